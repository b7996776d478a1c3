/*
 * Holding running sandboxes to their tenants' limits.
 *
 * Several threads each watch one Limit, and tell every running sandbox whether it applies. They
 * tell it again at each check, so nothing is lost if it cannot be acted on at once. The supervisor
 * then pauses the sandbox. A pause writes the guest's memory, so where the disk has no room for
 * that the sandbox is stopped instead: it keeps its instance, whose vCPUs stand still, and has no
 * link. It continues by itself once nothing applies any more. A sandbox without a guest can be
 * neither paused nor stopped, and is ended.
 */
#pragma once

#include "common/ids.h"
#include "daemon/runtime/host-resources.h"
#include "daemon/runtime/runtime.h"
#include "daemon/sandbox/sandbox.h"

typedef enum {
    LIMIT_HOST_DISK,
    LIMIT_HOST_MEMORY,
    LIMIT_STORAGE,
    LIMIT_BUDGET,
    LIMIT_GRANT,
    LIMIT_COUNT,
} Limit;

typedef struct {
    bool applies;
    int64_t size;     /* of the sandbox, at the last check; or 0 */
    int64_t baseline; /* its size when its tenant reached the limit */
} LimitState;

/* A member of each sandbox, under its mutex. */
typedef struct {
    LimitState limits[LIMIT_COUNT];
    Deadline
        continues_at; /* no sooner, so that a host at a threshold does not stop it over and over */
    Deadline overdue_at; /* while the supervisor waits for the operation lock */

    const char *stopped_for;              /* a reason, or NULL */
    char stopped_instance[ID_LENGTH + 1]; /* with another instance, it is no longer stopped */
    bool is_cut_off;                      /* stopped in the middle of an operation */
    bool is_stopping;                     /* and the runtime has yet to confirm that */

    _Atomic int64_t disk_bytes; /* what it has written, at the last check */
    _Atomic bool is_for_build;  /* its disk is in no quota */
} Enforcement;

/* What a tenant takes of the host, as last measured. */
typedef struct {
    _Atomic int64_t disk, memory;
} HostUse;

/* A member of the Sandboxes. */
typedef struct {
    HostUse largest;         /* of any tenant; 0 while the host has plenty */
    _Atomic int64_t claimed; /* of the disk, by snapshots that are being written */
} Pressure;

/* enforcement.c */

/* What a watcher has found. */
typedef struct {
    bool is_reached; /* by the tenant, so the limit applies if the sandbox grows */
    bool is_chosen;  /* it applies in any case */
    int64_t size;    /* 0 if it was not measured */
    int64_t grace;   /* it may grow by this much during an operation; 0 for any
                        amount */
} LimitReport;

/* These take the mutex. */
void sandbox_enforce(Sandbox *sandbox, Limit limit, LimitReport report);
LimitState sandbox_limit_state(Sandbox *sandbox, Limit limit);

/* Holds a sandbox without a guest to its tenant's grant of its runtime. */
void sandbox_review_grant(Sandbox *sandbox);

/* Returns a reference, or NULL unless it is running. */
Instance *sandbox_ref_instance(Sandbox *sandbox);

/* Fails if the sandbox was cut off, whose vCPUs nobody may start until its limit is lifted. */
bool sandbox_check_not_cut_off(Sandbox *sandbox, GError **error);

/* Whether the services, the tenant's storage and its share of the host allow a new sandbox. */
bool sandboxes_check_limits(Sandboxes *sandboxes, const SandboxRow *row, GError **error);

/* The same for a resume or a rollback. Needs the operation lock. */
bool sandbox_check_limits(Sandbox *sandbox, bool restores_memory, GError **error);

/* These two need the operation lock. */
void sandbox_stop(Sandbox *sandbox, const char *reason);
void sandbox_allow_to_continue(Sandbox *sandbox);

/* The rest need the mutex. */

/* That of the first limit that applies, or NULL. */
const char *sandbox_limit_reason(const Sandbox *sandbox);
bool sandbox_is_stopped(const Sandbox *sandbox);

/* Stops the vCPUs without the operation lock, and without waiting. */
void sandbox_cut_off(Sandbox *sandbox, const char *reason);

/* Gives a copy of a stopped sandbox's row its reason and detail. */
void sandbox_describe_stop(const Sandbox *sandbox, SandboxRow *row);

/* Fails, with the reason, while it is stopped. If WAITS, also while it is paused for lack of room,
 * since a request could otherwise wait for ever. */
bool sandbox_check_not_held(const Sandbox *sandbox, bool waits, GError **error);

/* A sentence for a limit's REASON, or NULL for any other. */
const char *limit_detail(const char *reason);

/* disk-pressure.c */

void sandboxes_watch_disk(Sandboxes *sandboxes);

/* Whether so little is left that tenants' use of the disk needs to be known. */
bool sandboxes_disk_is_low(Sandboxes *sandboxes);

/* How many more bytes the host has for that tenant. It may be negative. The flags say whether they
 * are saved from a sandbox, and whether that is about to be paused or ended. */
int64_t sandboxes_disk_room(Sandboxes *sandboxes, const char *tenant, bool is_save, bool is_last);

bool sandboxes_check_disk_share(Sandboxes *sandboxes, const char *tenant, GError **error);

/* Whether there is room to save BYTES for that tenant. Fails with ERROR_HOST_DISK_FULL. */
bool sandboxes_check_disk_for(Sandboxes *sandboxes, const char *tenant, int64_t bytes,
                              GError **error);

/* Room to save a sandbox, until it is freed. A snapshot also COPIES_DISK, and a pause does not.
 * Needs the operation lock, and fails with ERROR_HOST_DISK_FULL. */
typedef struct DiskClaim DiskClaim;
DiskClaim *sandbox_claim_disk(Sandbox *sandbox, bool copies_disk, GError **error);
void disk_claim_free(DiskClaim *claim);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DiskClaim, disk_claim_free)

/* memory-pressure.c */

void sandboxes_watch_memory(Sandboxes *sandboxes);

/* Whether the tenant would be within its share with NEEDED more bytes. */
bool sandboxes_check_memory_share(Sandboxes *sandboxes, const char *tenant, int64_t needed,
                                  GError **error);

/* The same for bytes that it has TAKEN already, outside its sandboxes. */
bool sandboxes_check_memory_with(Sandboxes *sandboxes, const char *tenant, int64_t taken,
                                 GError **error);

/* storage.c */

void sandboxes_watch_storage(Sandboxes *sandboxes);

/* Returns what a running sandbox has written, or 0, and adds its growth to its tenant's totals. */
int64_t sandbox_measure_disk(Sandbox *sandbox);

/* As sandboxes_check_storage(), if the tenant stored MORE bytes, which may be negative. */
bool sandboxes_check_storage_with(Sandboxes *sandboxes, const char *tenant, int64_t more,
                                  GError **error);

/* Whether its tenant would be within its quota if it ran. Needs the operation lock. */
bool sandbox_check_storage_to_run(Sandbox *sandbox, GError **error);
