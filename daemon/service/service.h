/*
 * A service is a feature of sandboxes, such as their network or their workspaces. It fills in this
 * table, and the life cycle in sandbox/ calls the hooks without knowing whose they are.
 *
 * Every hook is optional. Services are called in the order in which parts.c added them. A hook that
 * fails makes the whole operation fail, and later services are then not called.
 */
#pragma once

#include "daemon/engine/engine.h"
#include "daemon/guest/guest.h"
#include "daemon/service/spec.h"
#include "daemon/store/sandbox-rows.h"
#include "daemon/store/snapshot-rows.h"

typedef struct Sandboxes Sandboxes;
typedef struct Sandbox Sandbox;
typedef struct Session Session;

typedef enum {
    BEFORE_PAUSE,
    BEFORE_SNAPSHOT,
    /* After these two, the guest is gone for good. */
    BEFORE_ROLLBACK,
    BEFORE_END,
} SaveReason;

typedef struct {
    /* Without this, `open` is called only for sandboxes that have a guest. */
    bool serves_engines;

    /* These get the CONTEXT that the service was added with. */

    /* The first comes once the sandboxes of the last hutchd are adopted, and before anything else
     * happens to them. The second comes after the last operation. */
    bool (*start)(void *context, Sandboxes *sandboxes, GError **error);
    void (*stop)(void *context, Sandboxes *sandboxes);

    /* Checks the service's part of SPEC, and fills in its part of the new ROW. ORIGIN is the
     * snapshot that the sandbox starts from, or NULL. A fork gets its parent's row instead. */
    bool (*prepare)(void *context, const SandboxSpec *spec, const SnapshotRow *origin,
                    SandboxRow *row, GError **error);

    /* Whether a sandbox like ROW may start or, unless it IS_NEW, run again. */
    bool (*admit)(void *context, const SandboxRow *row, bool is_new, GError **error);

    /* Whether a create with SPEC may return SANDBOX, which has the same name. */
    bool (*check_reuse)(void *context, const SandboxSpec *spec, Sandbox *sandbox, GError **error);

    /* Whether the sandbox of ROW may go back to SNAPSHOT. */
    bool (*check_rollback)(void *context, const SandboxRow *row, const SnapshotRow *snapshot,
                           GError **error);

    /* Sets up a guest that has just started from a template or a snapshot, for the sandbox ROW. A
     * fork's guest has all that its parent's had. */
    bool (*provision)(void *context, const SandboxRow *row, Guest *guest, GError **error);

    /* Keeps what ROW refers to from being removed while sandboxes or a snapshot are made from it.
     * If it sets *CLAIM, the next two hooks are called with that. */
    bool (*claim)(void *context, const SandboxRow *row, void **claim, GError **error);

    /* The last change to a new sandbox's ROW before it is stored. PARENT describes a fork's, or is
     * NULL. */
    bool (*assign)(void *claim, const SandboxSpec *spec, const SnapshotRow *parent, SandboxRow *row,
                   GError **error);

    /* Comes after what was made can be listed, if it WAS_STORED at all. */
    void (*release)(void *claim, bool was_stored);

    /* The bytes that count against the tenant's storage quota. */
    int64_t (*stored_bytes)(void *context, const char *tenant);

    /* Comes every few seconds, to delete what nothing needs any more. It may wait for the disk. */
    void (*collect)(void *context);

    /* Returns the service's STATE for a sandbox that is new, or loaded from ROW. That may have
     * ended long ago. With NULL, none of the hooks below is called for it. */
    void *(*open)(void *context, Sandbox *sandbox, const SandboxRow *row);
    void (*close)(void *state);

    /* These are called with no lock held. */

    /* The sandbox, which is no fork, is stored and running, and its creator waits. Abort it before
     * failing. */
    bool (*created)(void *state, const SandboxSpec *spec, GError **error);

    /* Its guest has been booted from the disk, and so has no processes. */
    void (*booted)(void *state);

    /* Comes ten times a second while it runs, and perhaps once afterwards. It must not block. */
    void (*tick)(void *state);

    /* Returns the service's state for the session. With NULL, `session_end` is not called. */
    void *(*session_begin)(void *state, Session *session);
    void (*session_end)(void *session_state);

    /* These may be called under the sandbox's mutex. They must not block, and may call only the
     * functions of sandbox-api.h that take no lock. */

    /* GUEST is the new link, or NULL if there is none now. The one before is being hung up. */
    void (*attached)(void *state, Guest *guest);

    /* For a sandbox without a guest: comes once it is created or adopted. */
    void (*engine_attached)(void *state, Engine *engine);

    /* Whether the guest can hold work that must be saved before it ends. */
    bool (*holds_work)(void *state);

    /* Whether `before_save` is under way and still has time. A removal then waits for it. */
    bool (*is_saving)(void *state);

    /* The rest are called with the operation lock. */

    /* Saves what the guest holds for the service. Every service is called, and gets `after_save`
     * once the sandbox has been saved or ended. After a failure the sandbox is not ended, but
     * paused and kept. */
    bool (*before_save)(void *state, SaveReason reason, GError **error);
    void (*after_save)(void *state);

    /* Fills in the service's part of the row of a snapshot that is being taken. */
    void (*describe_snapshot)(void *state, SnapshotRow *snapshot);

    /* Comes just before the rollback is stored. If anything fails, every service is then called
     * with a description of the state before. */
    bool (*roll_back)(void *state, const Actor *actor, const SnapshotRow *snapshot, GError **error);

    void (*before_resume)(void *state);

    /* ROW is its last. The sandbox itself is still as it was before. */
    void (*ended)(void *state, const SandboxRow *row);
} Service;

enum {
    MAX_SERVICES = 20
};

/* Services, each with its context, or its state for one sandbox, claim or session. */
typedef struct {
    size_t count;
    struct {
        const Service *service;
        void *data;
    } each[MAX_SERVICES];
} ServiceList;

/* That of SERVICE, or NULL. */
static inline void *service_data(const ServiceList *list, const Service *service)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->each[i].service == service)
            return list->each[i].data;
    return NULL;
}
