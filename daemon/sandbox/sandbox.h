/*
 * One sandbox and its life:
 *
 *   running <--> paused
 *       \        /
 *         ended
 *
 * Any thread may call. Changes to a sandbox take turns, and each is stored before it is reported.
 * An ACTOR is who asked, or NULL for hutch itself.
 */
#pragma once

#include "daemon/service/event/events.h"
#include "daemon/service/template/template.h"
#include "daemon/store/sandbox-rows.h"

#include <sys/types.h>

typedef struct Sandboxes Sandboxes;
typedef struct Sandbox Sandbox;

Sandbox *sandbox_ref(Sandbox *sandbox);
void sandbox_unref(Sandbox *sandbox);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sandbox, sandbox_unref)

/* Its creator's token, which never changes and stays the sandbox's. */
const char *sandbox_token(const Sandbox *sandbox);

/* Emits an event about it, with its creator's labels where ACTOR has none. Takes DETAILS, which may
 * be NULL. Like the next function, it needs no lock and takes none of the sandbox's. */
void sandbox_emit(const Sandbox *sandbox, const Actor *actor, const char *type,
                  json_object *details);

/* Meters bytes that it has sent to the network. */
void sandbox_count_sent(Sandbox *sandbox, int64_t bytes);

/* The version that it started from, which stays the sandbox's. NULL if this host lacks it. */
const Template *sandbox_template(const Sandbox *sandbox);

/* Its row as it is now. */
SandboxRow *sandbox_copy_row(Sandbox *sandbox);

/* A sandbox as it was at one moment. */
typedef struct {
    SandboxRow *row;
    int64_t cpu_used_ms;
    pid_t pid; /* of its machine, or 0 */
    uid_t uid;
    int64_t stored_bytes; /* while paused */
} SandboxInfo;

SandboxInfo sandbox_inspect(Sandbox *sandbox);

/* For lists: its stored bytes may be those of the last inspection, such as the meter's. */
SandboxInfo sandbox_inspect_cached(Sandbox *sandbox);
void sandbox_info_clear(SandboxInfo *info);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SandboxInfo, sandbox_info_clear)

/* Ends it, whatever its guest is doing. Fails if it had ended already. Without FORCE, it also fails
 * with ERROR_UNSAVED, and keeps the sandbox, if changes to its workspaces cannot be saved. */
bool sandbox_remove(Sandbox *sandbox, const Actor *actor, bool force, GError **error);

/* Its lifetime now ends TIMEOUT_MS from now or, while it is paused, from its resume. */
bool sandbox_set_timeout(Sandbox *sandbox, const Actor *actor, int64_t timeout_ms, GError **error);

/* The same for a running sandbox whose lifetime would end sooner. Any other stays as it is. */
bool sandbox_extend(Sandbox *sandbox, const Actor *actor, int64_t timeout_ms, GError **error);

/* Both succeed if the sandbox is in that state already. A TIMEOUT_MS of 0 grants the lifetime that
 * was last set. COLD, in either, gives up the memory: the resume boots from the disk. */
bool sandbox_pause(Sandbox *sandbox, const Actor *actor, bool cold, GError **error);
bool sandbox_resume(Sandbox *sandbox, const Actor *actor, int64_t timeout_ms, bool cold,
                    GError **error);

/* Makes COUNT running copies, or none. Each gets its own branch of the workspaces, unless they are
 * to be shared. Returns an array that holds a reference to each. */
GPtrArray *sandbox_fork(Sandbox *sandbox, const Actor *actor, int64_t count, int64_t timeout_ms,
                        bool share_workspaces, GError **error);

/* Replaces its memory and disk by the snapshot's, and leaves it running. FORCE is as for a removal.
 */
bool sandbox_rollback(Sandbox *sandbox, const Actor *actor, const char *snapshot, bool force,
                      GError **error);
