#include "daemon/sandbox/waiting.h"

enum {
    /* A tenant's template runs the tenant's code, which nobody pays for until it is claimed.
     * Starting the vCPUs again would slow a claim, so only a guest that uses this much is stopped.
     */
    CPU_ALLOWANCE_MS = 1000,
    /* A guest's clock drifts, and misses the steps of the host's. */
    SET_CLOCK_EVERY_MS = 5 * 60 * 1000,
    MAX_STEP_MS = 100,
};

static void note_clock_set(Waiting *waiting)
{
    waiting->set_at = deadline_after(0);
    waiting->set_to_ms = g_get_real_time() / 1000;
}

Waiting *waiting_grow(Seeds *seeds, const Order *order, const Progress *progress, GError **error)
{
    g_autoptr(Waiting) waiting = g_new0(Waiting, 1);

    waiting->id = id_new();
    if (!seeds_grow(seeds, order, progress, waiting->id, &waiting->instance, error))
        return NULL;
    note_clock_set(waiting);
    return g_steal_pointer(&waiting);
}

void waiting_free(Waiting *waiting)
{
    instance_clear(&waiting->instance);
    g_free(waiting->id);
    g_free(waiting);
}

void waiting_limit_cpu(Waiting *waiting)
{
    waiting->cpu_limit_ms = machine_cpu_ms(waiting->instance.machine) + CPU_ALLOWANCE_MS;
}

static bool has_link(const Waiting *waiting)
{
    return guest_condition(waiting->instance.guest) == GUEST_CONNECTED;
}

static bool is_busy(const Waiting *waiting)
{
    return waiting->cpu_limit_ms &&
           machine_cpu_ms(waiting->instance.machine) > waiting->cpu_limit_ms;
}

static bool is_clock_stale(const Waiting *waiting)
{
    int64_t age_ms = deadline_after(0) - waiting->set_at;
    int64_t step_ms = g_get_real_time() / 1000 - waiting->set_to_ms - age_ms;

    return age_ms > SET_CLOCK_EVERY_MS || ABS(step_ms) > MAX_STEP_MS;
}

static bool set_clock(Waiting *waiting)
{
    note_clock_set(waiting);
    return guest_thaw(waiting->instance.guest, NULL);
}

bool waiting_needs_care(const Waiting *waiting)
{
    return !has_link(waiting) ||
           (!waiting->stopped && (is_busy(waiting) || is_clock_stale(waiting)));
}

bool waiting_take_care(Waiting *waiting)
{
    if (!has_link(waiting))
        return false;
    if (!is_busy(waiting))
        return set_clock(waiting);
    waiting->stopped = true;
    return machine_stop_cpus(waiting->instance.machine, NULL);
}

bool waiting_wake(Waiting *waiting)
{
    Machine *machine = waiting->instance.machine;

    if (!has_link(waiting) || machine_await_exit(machine, 0))
        return false;
    if (waiting->stopped)
        return machine_start_cpus(machine, NULL) && set_clock(waiting);
    return !is_clock_stale(waiting) || set_clock(waiting);
}
