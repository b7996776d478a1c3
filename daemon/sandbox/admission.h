/* Decides whether the host, and a tenant's quotas, have room for more. Any thread may call. */
#pragma once

#include "daemon/guest/budget.h"
#include "daemon/runtime/host-resources.h"
#include "daemon/runtime/runtime.h"
#include "daemon/service/tenant/tenants.h"
#include "daemon/store/sandbox-rows.h"

/* The numbers may change at any time. */
typedef struct {
    _Atomic int64_t max_sandboxes;
    _Atomic int64_t max_memory; /* bytes, as are the next two */
    _Atomic int64_t min_free_memory, min_free_disk;
    const char *state_dir;
    const char *memory_cgroup; /* for host_memory_supply() */
} AdmissionLimits;

/* What running sandboxes hold. */
typedef struct {
    int64_t sandboxes, cpus, memory_mb;

    /* Of those, what `max_sandboxes` and `max_memory` do not limit. */
    int64_t guestless, guestless_memory_mb;
} Load;

typedef struct Admission Admission;

/* LIMITS must last as long as it does. */
Admission *admission_new(const AdmissionLimits *limits, Tenants *tenants);

/* The runtime of the rows that name one, which has limits of its own. Set it first. */
void admission_set_guestless_runtime(Admission *admission, Runtime *runtime);

/* While it is closed, nothing is admitted. */
void admission_set_closed(Admission *admission, bool closed);
bool admission_is_closed(Admission *admission);

/* Room for sandboxes that are about to start. Unless it is kept, freeing it gives the room back. */
typedef struct Reservation Reservation;

/* For COUNT sandboxes like ROW. Never waits: it fails with ERROR_HOST_FULL, with
 * ERROR_HOST_TOO_SMALL if they would not fit an empty host, or with either error of a quota. */
Reservation *admission_reserve(Admission *admission, const SandboxRow *row, int64_t count,
                               GError **error);

/* Fails with ERROR_RATE_LIMITED if the tenant's queue of starts is long. That is for a client, who
 * can try again. The daemon's own work would be lost, and so it joins a queue of any length. */
bool reservation_check_queue(const Reservation *reservation, GError **error);

/* Waits, in the order of arrival, until the tenant has only a few other starts under way, so that
 * its burst queues behind itself and not before other tenants. Take no operation lock after this.
 */
void reservation_await_start(Reservation *reservation);
void reservation_keep(Reservation *reservation);
void reservation_free(Reservation *reservation);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reservation, reservation_free)

/* Counts a sandbox in or out without asking: one that is adopted, or one that stops running. */
void admission_adopt(Admission *admission, const SandboxRow *row);
void admission_release(Admission *admission, const SandboxRow *row);

/* Whether the host's memory and disk, as they are now, have room for one more machine. */
bool admission_check_host(const Admission *admission, GError **error);

/* Says that the host has far more free memory than its reserve. For a moment, sandboxes without a
 * guest are then admitted without reading the kernel's reports again. */
void admission_note_plenty(Admission *admission);
bool admission_has_plenty(const Admission *admission);

/* The same as admission_check_host(), and whether it is open and within its limits for a sandbox of
 * that size. */
bool admission_check_ready(Admission *admission, int64_t memory_mb, GError **error);

/* Lasts as long as the daemon. */
ReplyBudget *admission_budget(Admission *admission, const char *tenant);

/* Of one tenant or, for NULL, of the host. */
Load admission_load(Admission *admission, const char *scope);
