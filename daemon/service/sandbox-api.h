/*
 * What a service may ask of sandboxes. As with an nbdkit plugin, the host of the hooks implements
 * it: see sandbox/. Any thread may call, unless a comment says otherwise.
 *
 * A SCOPE is a tenant, or NULL for the operator. An ACTOR is who asked, or NULL for hutch itself.
 */
#pragma once

#include "common/timestamp.h"
#include "daemon/service/event/events.h"
#include "daemon/service/service.h"

#include <sys/types.h>

/* How long the sandbox of ROW has run in all, at the time NOW. */
static inline int64_t row_alive_ms(const SandboxRow *row, int64_t now)
{
    return row->alive_ms + (row->running_since ? MAX(0, now - row->running_since) : 0);
}

/* All sandboxes. */

/* Only before sandboxes_start(). CONTEXT must not be NULL. */
void sandboxes_add_service(Sandboxes *sandboxes, const Service *service, void *context);
void *sandboxes_context(const Sandboxes *sandboxes, const Service *service);

/* REFERENCE is an id, a name or a unique prefix of an id. Live sandboxes come before ended ones.
 * The operator's scope has every sandbox, but only the names of its own. */
Sandbox *sandboxes_find(Sandboxes *sandboxes, const char *scope, const char *reference,
                        GError **error);

/* An array that holds a reference to each that has not ended. */
GPtrArray *sandboxes_live(Sandboxes *sandboxes, const char *scope);
int64_t sandboxes_count_paused(Sandboxes *sandboxes, const char *scope);

/* All that counts against the tenant's storage quota, with each file once. */
int64_t sandboxes_stored_bytes(Sandboxes *sandboxes, const char *tenant);

/* How many more bytes the tenant may store. ID is the sandbox from whose disk they come, or NULL.
 * *WHY names the limit, and is the caller's. */
int64_t sandboxes_room_left(Sandboxes *sandboxes, const char *tenant, const char *id, GError **why);

/* Whether the tenant has so many sandboxes with unsaved work that it may start no more. */
bool sandboxes_keep_too_many(Sandboxes *sandboxes, const char *tenant);

enum {
    MAX_KEPT_SANDBOXES = 32
};

/* One sandbox. */

Sandbox *sandbox_ref(Sandbox *sandbox);
void sandbox_unref(Sandbox *sandbox);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sandbox, sandbox_unref)

/* What never changes. */
typedef struct {
    Sandboxes *owner;
    char *id, *tenant;
    Actor creator;
    bool has_guest; /* or else an engine */

    /* These two are NULL if it had ended when it was loaded. */
    Template *template; /* also NULL if this host lacks it */
    ReplyBudget *budget;
} SandboxFacts;

/* These three take no lock, nor does sandbox_ref(). sandbox_emit() takes DETAILS, which may be
 * NULL, and gives the event the creator's labels where ACTOR has none. */
const SandboxFacts *sandbox_facts(const Sandbox *sandbox);
void *sandbox_state(const Sandbox *sandbox, const Service *service);
void sandbox_emit(const Sandbox *sandbox, const Actor *actor, const char *type,
                  json_object *details);

/* Fails with ERROR_UNSUPPORTED, and says what to use instead, if it has none. It takes no lock. */
bool sandbox_check_has_guest(const Sandbox *sandbox, GError **error);

SandboxRow *sandbox_copy_row(Sandbox *sandbox);

/* A sandbox as it was at one moment. */
typedef struct {
    SandboxRow *row;
    int64_t cpu_used_ms;
    pid_t pid; /* of its instance, or 0 */
    uid_t uid;
    int64_t stored_bytes; /* while paused */
} SandboxInfo;

SandboxInfo sandbox_inspect(Sandbox *sandbox);
void sandbox_info_clear(SandboxInfo *info);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SandboxInfo, sandbox_info_clear)

/* While these stay the same, nothing has happened in the sandbox. */
typedef struct {
    int64_t cpu_ms, last_used_at;
    unsigned generation, sessions;
} SandboxActivity;

SandboxActivity sandbox_activity(Sandbox *sandbox);

/* The bytes of the host's memory that it holds, or 0 unless it is running. */
int64_t sandbox_memory_used(Sandbox *sandbox);

/* What it had written to its disk when it last ran, if that counts as its tenant's storage. */
int64_t sandbox_charged_disk(Sandbox *sandbox);

/* While this is set, the supervisor pauses it. */
void sandbox_set_over_budget(Sandbox *sandbox, bool is_over);

/* A reference, or NULL while it has no link or an operation is under way. */
Guest *sandbox_ref_guest(Sandbox *sandbox);

/* Ends it, whatever its guest is doing. Fails if it had ended already. Without FORCE, it also fails
 * with ERROR_UNSAVED, and keeps the sandbox, if a service cannot save the work in it. */
bool sandbox_remove(Sandbox *sandbox, const Actor *actor, bool force, GError **error);

/* Waits until no other operation is changing the sandbox. Fails if that has ended. */
typedef Sandbox OperationLock;
OperationLock *operation_lock(Sandbox *sandbox, GError **error);
void operation_unlock(OperationLock *operation);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(OperationLock, operation_unlock)

/* The rest need the operation lock. What they return is valid until the next change. */

const SandboxRow *sandbox_row(const Sandbox *sandbox);

/* Stores *ROW, which has the same state as the present one, and takes it. */
bool sandbox_update(Sandbox *sandbox, SandboxRow **row, GError **error);

bool sandbox_has_instance(const Sandbox *sandbox);

/* NULL if it has no link. */
Guest *sandbox_guest(const Sandbox *sandbox);

/* The same, after trying for that long to replace a link that is lost. */
Guest *sandbox_reach_guest(Sandbox *sandbox, int64_t timeout_ms);

/* Ends a sandbox that its creator will never get, whatever it holds. */
void sandbox_abort(Sandbox *sandbox, const char *detail);
