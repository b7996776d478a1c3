/*
 * Workspaces in sandboxes. A sandbox has a copy of each on its own disk, and exchanges changes with
 * the host at the moments below. For a sandbox with no workspace, each function returns at once.
 *
 * A row keeps its sandbox's MOUNTS as text, or NULL. They name the key that made the sandbox, whose
 * grants hold for all that happens in it.
 */
#pragma once

#include "daemon/service/session.h"
#include "daemon/service/workspace/workspaces.h"

#define DEFAULT_MOUNT_PATH "/workspace"

enum {
    MAX_MOUNTS = 8
};

/* service.c */

/* Opens the workspaces too. */
bool mount_service_add(Sandboxes *sandboxes, Store *store, Events *events, const char *state_dir,
                       int64_t guest_timeout_ms, GError **error);

Workspaces *sandboxes_workspaces(Sandboxes *sandboxes);

/* list.c: who may have which. */

/* A key that a grant restricts may not use another key's sandbox or snapshot with that workspace,
 * for it could reach there what it may not. SCOPE and ACTOR are the caller's. */
bool mounts_check_caller(Sandboxes *sandboxes, const char *mounts, const char *scope,
                         const Actor *actor, GError **error);
bool sandbox_check_caller(Sandbox *sandbox, const char *scope, const Actor *actor, GError **error);

/* A new array of {name, path, read_only}. */
json_object *mounts_describe(const char *mounts);

/* For an isolate, which has no copies: a reference to the workspace at the place INDEX of that
 * array. Fails if the caller WRITES and it is read-only. */
Workspace *mounts_open(Sandboxes *sandboxes, const char *mounts, const char *index, bool writes,
                       GError **error);

/* The name of the first workspace in MOUNTS that HELD lacks or, with *IS_READ_ONLY, may only read
 * where MOUNTS may write; or NULL. The caller frees it. */
char *mounts_first_beyond(const char *mounts, const char *held, bool *is_read_only);

/* jobs.c: when changes are exchanged. */

/* Before a command or a cell: brings in what others have saved. A failure becomes a notice. */
void mounts_catch_up(Session *session);

/* Notes who has started the command PID or, if that is 0, a cell. If the session ends before it
 * does, its changes are saved all the same. */
void mounts_note_start(Session *session, int64_t pid, const char *text);

/* For a process that no request started, and that has ended: saves what it changed, in the
 * background. */
void mounts_save_later(Sandbox *sandbox, Guest *guest, int64_t pid, const char *text);

/* As mounts_note_start(), before a request that changes files, such as "upload" to PATH. */
void mounts_note_write(Session *session, const char *verb, const char *path);

/* Each of these three saves what was changed, and comes before the reply. Changes that are refused
 * become a notice, and stay in the sandbox, which is then kept. They fail only if the sandbox has
 * ended or gone back meanwhile, and then nothing may be acknowledged. */

/* UNSAVED is whether the guest says that there is anything. */
bool mounts_save_command(Session *session, int64_t pid, bool unsaved, GError **error);

/* DONE is the cell's last event, and gets the notices. */
bool mounts_save_cell(Session *session, json_object *done, GError **error);

/* This one also fails if the write was forbidden, or met a conflict. */
bool mounts_save_write(Session *session, GError **error);

/* Moves to OBJECT's `notices` the conflicts, refusals and failures that nobody has been told of. */
void mounts_add_notices(Session *session, json_object *object);

/* Saves now. Returns {versions, notices}, the first by each workspace's name. */
json_object *mounts_save(Session *session, GError **error);

/* As mounts_add_notices(), for those that no session has caused, such as a rollback's. Earlier
 * failures to save are left out: they were about the guest that is gone. */
void sandbox_add_notices(Sandbox *sandbox, json_object *object);
