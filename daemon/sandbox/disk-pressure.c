/*
 * The host's disk, when it runs short: see margin.h. A pause frees none of it, so of the sandboxes
 * of a tenant past its share, only those that go on writing are stopped.
 *
 * This thread looks only at the layers that guests write to, so that it is never late. storage.c
 * measures the rest.
 */
#include "daemon/sandbox/margin.h"
#include "daemon/sandbox/private.h"

enum {
    TICK_MS = 100,
    MOST_LEFT_BY_SAVES = 64 * 1024 * 1024,
};

struct DiskClaim {
    Pressure *pressure;
    int64_t bytes;
};

static Supply read_supply(Sandboxes *sandboxes)
{
    const AdmissionLimits *limits = &sandboxes->options.limits;
    int64_t reserve = limits->min_free_disk;

    return (Supply){host_free_disk(limits->state_dir) - reserve, reserve,
                    sandboxes->pressure.largest.disk};
}

static bool is_low(Supply supply)
{
    return supply.spare < 2 * supply.widest;
}

bool sandboxes_disk_is_low(Sandboxes *sandboxes)
{
    return is_low(read_supply(sandboxes));
}

/* While there is plenty, nobody is measured, and each could be the largest. */
static int64_t used_by(Sandboxes *sandboxes, Supply supply, const char *tenant)
{
    return is_low(supply) ? sandboxes_tenant_state(sandboxes, tenant)->use.disk
                          : MAX(supply.widest, supply.largest);
}

/* Such a tenant's pauses and writes may use the reserve. */
static bool is_small(Supply supply, int64_t used)
{
    return used <= (supply.widest + MIN(supply.spare, 0)) / 4;
}

/* The reserve is there to let a sandbox's saves finish. Its last save always may use it, and any
 * other only if its tenant is small, since those could be repeated without end. They leave a little
 * for the database. */
int64_t sandboxes_disk_room(Sandboxes *sandboxes, const char *tenant, bool is_save, bool is_last)
{
    Supply supply = read_supply(sandboxes);
    int64_t used = used_by(sandboxes, supply, tenant), reserve = supply.widest;

    return is_last || (is_save && is_small(supply, used))
               ? supply.spare + reserve - MIN(reserve / 16, MOST_LEFT_BY_SAVES)
               : margin_room(supply, used);
}

/* Below the reserve it is admission that refuses, and not for anything that this tenant did. */
bool sandboxes_check_disk_share(Sandboxes *sandboxes, const char *tenant, GError **error)
{
    Supply supply = read_supply(sandboxes);

    return supply.spare < 0 || margin_room(supply, used_by(sandboxes, supply, tenant)) >= 0 ||
           fail(error, ERROR_HOST_FULL,
                "the host's disk is running short, and the tenant has used its share: remove "
                "sandboxes, snapshots or workspaces");
}

/* CLAIMED is what is about to be written, with these BYTES. */
static bool check_room(Sandboxes *sandboxes, const char *tenant, int64_t bytes, int64_t claimed,
                       GError **error)
{
    Supply supply = read_supply(sandboxes);
    int64_t used = used_by(sandboxes, supply, tenant) + bytes;

    supply.spare -= claimed;
    return margin_room(supply, used) >= 0 || is_small(supply, used) ||
           fail(error, ERROR_HOST_DISK_FULL,
                "the host's disk is too full to save %ld MB more for this tenant: remove "
                "sandboxes, snapshots or workspaces",
                (bytes >> 20) + 1);
}

bool sandboxes_check_disk_for(Sandboxes *sandboxes, const char *tenant, int64_t bytes,
                              GError **error)
{
    return check_room(sandboxes, tenant, bytes, sandboxes->pressure.claimed + bytes, error);
}

static int64_t bytes_to_save(const Sandbox *sandbox, bool copies_disk)
{
    Instance *instance = sandbox->instance;

    if (!instance)
        return sandbox->runtime->snapshot_footprint(sandbox->runtime, sandbox->row->saved).disk;
    return instance_usage(instance, USAGE_MEMORY) +
           (copies_disk ? instance_usage(instance, USAGE_DISK) : 0);
}

DiskClaim *sandbox_claim_disk(Sandbox *sandbox, bool copies_disk, GError **error)
{
    DiskClaim wanted = {&sandbox->facts.owner->pressure, bytes_to_save(sandbox, copies_disk)};
    g_autoptr(DiskClaim) claim = g_memdup2(&wanted, sizeof wanted);
    int64_t claimed = claim->pressure->claimed += claim->bytes;

    return check_room(sandbox->facts.owner, sandbox->facts.tenant, claim->bytes, claimed, error)
               ? g_steal_pointer(&claim)
               : NULL;
}

void disk_claim_free(DiskClaim *claim)
{
    claim->pressure->claimed -= claim->bytes;
    g_free(claim);
}

static int64_t find_largest(Sandboxes *sandboxes)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandboxes->lock);
    int64_t largest = 0;
    GHashTableIter next;

    g_hash_table_iter_init(&next, sandboxes->tenant_states);
    for (void *state; g_hash_table_iter_next(&next, NULL, &state);)
        largest = MAX(largest, ((TenantState *)state)->use.disk);
    return largest;
}

static LimitReport judge(Sandbox *sandbox, Supply supply)
{
    int64_t used = used_by(sandbox->facts.owner, supply, sandbox->facts.tenant);
    bool is_spared = used < supply.largest && is_small(supply, used);

    return (LimitReport){
        .is_reached = margin_room(supply, used) < 0 && !is_spared,
        .size = sandbox->enforcement.disk_bytes,
        .grace = MIN(supply.widest, supply.largest) / 4,
    };
}

static void look(Sandboxes *sandboxes, Supply supply)
{
    g_autoptr(GPtrArray) running = sandboxes_running(sandboxes);
    bool low = is_low(supply);

    for (guint i = 0; low && i < running->len; i++)
        sandbox_measure_disk(running->pdata[i]);
    sandboxes->pressure.largest.disk = supply.largest = low ? find_largest(sandboxes) : 0;
    for (guint i = 0; i < running->len; i++)
        sandbox_enforce(running->pdata[i], LIMIT_HOST_DISK,
                        low ? judge(running->pdata[i], supply) : (LimitReport){0});
}

static void *watch(void *argument)
{
    Sandboxes *sandboxes = argument;

    for (bool was_low = false;; g_usleep(TICK_MS * 1000)) {
        Supply supply = read_supply(sandboxes);

        if (was_low || is_low(supply))
            look(sandboxes, supply);
        was_low = is_low(supply);
    }
    return NULL;
}

void sandboxes_watch_disk(Sandboxes *sandboxes)
{
    g_thread_unref(g_thread_new("disk", watch, sandboxes));
}
