/*
 * What happens to a running sandbox without anyone asking: deadlines, limits, idleness, a lost link
 * and a dead instance. One thread checks each sandbox against a table of rules, ten times a second.
 * When a rule applies, it takes the operation lock and hands it to a worker. That thread never
 * waits for the disk.
 *
 * Sandboxes without a guest are many, and their runtime reports their exits. So one of those is
 * checked only when its lifetime ends, or when something has changed.
 */
#include "common/quantity.h"
#include "daemon/sandbox/private.h"

enum {
    TICK_MS = 100,
    FULL_CHECK_EVERY_TICKS = 10,
    /* Longer than any service's save may take. */
    GUEST_TIMEOUTS_UNTIL_OVERDUE = 5,
    EXIT_GRACE_MS = 50,
};

/* After a pause has failed, it is neither paused nor ended for a while. */
static bool may_retry(const Sandbox *sandbox)
{
    return now_ms() >= sandbox->pause_retry_at;
}

static bool has_broken_protocol(const Sandbox *sandbox)
{
    return sandbox_guest(sandbox) &&
           guest_condition(sandbox_guest(sandbox)) == GUEST_BROKE_PROTOCOL;
}

static bool must_end_for_fault(const Sandbox *sandbox)
{
    return has_broken_protocol(sandbox) && may_retry(sandbox);
}

static void end_for_fault(Sandbox *sandbox)
{
    sandbox_end(sandbox, REASON_GUEST_FAULT, "its guest broke the link's protocol");
}

static bool has_no_link(const Sandbox *sandbox)
{
    Guest *guest = sandbox_guest(sandbox);

    return sandbox->facts.has_guest && (!guest || guest_condition(guest) != GUEST_CONNECTED);
}

static bool has_exited(const Sandbox *sandbox)
{
    return (!sandbox->facts.has_guest || has_no_link(sandbox)) &&
           instance_has_exited(sandbox->instance);
}

static void end_for_exit(Sandbox *sandbox)
{
    static const char *const reasons[] = {
        [EXITED_BY_CRASH] = REASON_CRASHED,
        [EXITED_BY_SHUTDOWN] = REASON_SHUTDOWN,
        [EXITED_FOR_CPU_TIME] = REASON_CPU_TIME,
        [EXITED_FOR_TIMEOUT] = REASON_TIMEOUT,
    };
    InstanceExit exit = sandbox->runtime->describe_exit(sandbox->instance);

    sandbox_end(sandbox, reasons[exit.cause], exit.detail);
    g_free(exit.detail);
}

static bool is_out_of_cpu_time(const Sandbox *sandbox)
{
    return sandbox->row->cpu_time_ms && sandbox->facts.has_guest &&
           sandbox_cpu_used(sandbox) >= sandbox->row->cpu_time_ms;
}

static bool must_end_for_cpu_time(const Sandbox *sandbox)
{
    return is_out_of_cpu_time(sandbox) && may_retry(sandbox);
}

static void end_for_limit(Sandbox *sandbox, const char *reason, const char *what, int64_t limit_ms)
{
    g_autofree char *limit = quantity_format_duration(limit_ms);
    g_autofree char *detail = g_strdup_printf("it used up its %s of %s", what, limit);

    sandbox_end(sandbox, reason, detail);
}

static void end_for_cpu_time(Sandbox *sandbox)
{
    end_for_limit(sandbox, REASON_CPU_TIME, "CPU time", sandbox->row->cpu_time_ms);
}

static bool has_expired(const Sandbox *sandbox)
{
    return now_ms() >= sandbox->row->expires_at;
}

static bool must_end_for_timeout(const Sandbox *sandbox)
{
    return !sandbox->row->pause_on_timeout && has_expired(sandbox) && may_retry(sandbox);
}

static void end_for_timeout(Sandbox *sandbox)
{
    end_for_limit(sandbox, REASON_TIMEOUT, "lifetime", sandbox->row->timeout_ms);
}

/* Why it may not go on computing, or NULL. */
static const char *reason_to_halt(const Sandbox *sandbox)
{
    const char *limit = sandbox_limit_reason(sandbox);

    if (limit)
        return limit;
    if (has_broken_protocol(sandbox))
        return REASON_GUEST_FAULT;
    if (is_out_of_cpu_time(sandbox))
        return REASON_CPU_TIME;
    return has_expired(sandbox) ? REASON_TIMEOUT : NULL;
}

/* The same for the operation lock's holder. */
static const char *read_reason_to_halt(Sandbox *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    return reason_to_halt(sandbox);
}

/* A sandbox without a guest can be neither paused nor stopped. */
static bool must_end_for_host_limit(const Sandbox *sandbox)
{
    return !sandbox->facts.has_guest && sandbox_limit_reason(sandbox);
}

static void end_for_host_limit(Sandbox *sandbox)
{
    const char *reason = read_reason_to_halt(sandbox);

    if (limit_detail(reason))
        sandbox_end(sandbox, reason, limit_detail(reason));
}

/* A pause would only take more of the disk. */
static bool lacks_disk(const Sandbox *sandbox)
{
    return sandbox->enforcement.limits[LIMIT_HOST_DISK].applies;
}

static bool must_pause(const Sandbox *sandbox)
{
    return may_retry(sandbox) && !lacks_disk(sandbox) && reason_to_halt(sandbox);
}

/* A pause for a limit keeps the memory, even if its owner chose cold pauses. */
static void pause_for(Sandbox *sandbox, const char *reason)
{
    const char *detail = limit_detail(reason);
    Pause pause = {
        .reason = reason, .detail = detail, .cold = !detail && sandbox->row->pauses_cold};
    g_autoptr(GError) error = NULL;

    if (sandbox_pause_locked(sandbox, &pause, &error))
        return;
    g_warning("sandbox %s: %s", sandbox->facts.id, error->message);
    sandbox->pause_retry_at = now_ms() + PAUSE_RETRY_MS;
}

static void pause_for_limit(Sandbox *sandbox)
{
    const char *reason = read_reason_to_halt(sandbox);

    if (reason)
        pause_for(sandbox, reason);
}

/* With a link, it has been started again by somebody who needed its guest. */
static bool must_stop(const Sandbox *sandbox)
{
    return (lacks_disk(sandbox) || !may_retry(sandbox)) && reason_to_halt(sandbox) &&
           (!sandbox_is_stopped(sandbox) || sandbox_guest(sandbox));
}

static void stop(Sandbox *sandbox)
{
    const char *reason = read_reason_to_halt(sandbox);

    if (reason)
        sandbox_stop(sandbox, reason);
}

static bool is_idle(const Sandbox *sandbox)
{
    int64_t idle_ms = sandbox->row->idle_pause_ms;

    return idle_ms && sandbox->sessions == 0 && now_ms() >= sandbox->last_used_at + idle_ms &&
           may_retry(sandbox);
}

/* If that fails, it runs on: its owner asked for its state to be kept. */
static void pause_for_idleness(Sandbox *sandbox)
{
    pause_for(sandbox, REASON_IDLE);
}

/* A link is usually lost because the instance is exiting, which the next tick then finds. */
static void reconnect(Sandbox *sandbox)
{
    g_autoptr(GError) error = NULL;
    if (sandbox_guest(sandbox) &&
        sandbox->runtime->await_exit(sandbox->instance, deadline_after(EXIT_GRACE_MS)))
        return;
    if (!sandbox_reconnect(sandbox, RECONNECT_TIMEOUT_MS, &error) &&
        !instance_has_exited(sandbox->instance))
        g_warning("sandbox %s has no link: %s", sandbox->facts.id, error->message);
}

static bool may_continue(const Sandbox *sandbox)
{
    const Enforcement *enforcement = &sandbox->enforcement;

    return sandbox_is_stopped(sandbox) && !enforcement->is_stopping &&
           deadline_remaining(enforcement->continues_at) == 0 && !reason_to_halt(sandbox);
}

static void continue_running(Sandbox *sandbox)
{
    sandbox_allow_to_continue(sandbox);
    reconnect(sandbox);
}

static bool can_leave_stall(const Sandbox *sandbox)
{
    return sandbox->runtime->can_leave_stall(sandbox->instance);
}

static void leave_stall(Sandbox *sandbox)
{
    if (sandbox->runtime->run(sandbox->instance, NULL) && sandbox_guest(sandbox))
        guest_thaw(sandbox_guest(sandbox), NULL);
}

typedef enum {
    /* It goes before all who wait for the operation lock. Otherwise a client could put it off for
     * ever. */
    RULE_URGENT = 1 << 0,
    /* It is not for a sandbox that is stopped. */
    RULE_NEEDS_CPUS = 1 << 1,
    /* It is rare, and costs too much to ask at every tick. */
    RULE_RARE = 1 << 2,
    RULE_NEEDS_GUEST = 1 << 3,
} RuleFlags;

/* The first that is due is done. `is_due` runs under the mutex, and `perform` with the operation
 * lock. */
typedef struct {
    bool (*is_due)(const Sandbox *sandbox);
    void (*perform)(Sandbox *sandbox);
    RuleFlags flags;
} Rule;

static const Rule rules[] = {
    {must_end_for_fault, end_for_fault, RULE_URGENT},
    {has_exited, end_for_exit, 0},
    {must_end_for_cpu_time, end_for_cpu_time, RULE_URGENT},
    {must_end_for_timeout, end_for_timeout, RULE_URGENT},
    {must_end_for_host_limit, end_for_host_limit, RULE_URGENT},
    {must_stop, stop, RULE_URGENT | RULE_NEEDS_GUEST},
    {must_pause, pause_for_limit, RULE_URGENT | RULE_NEEDS_GUEST},
    {may_continue, continue_running, 0},
    {is_idle, pause_for_idleness, RULE_NEEDS_CPUS},
    {has_no_link, reconnect, RULE_NEEDS_CPUS},
    {can_leave_stall, leave_stall, RULE_NEEDS_CPUS | RULE_RARE | RULE_NEEDS_GUEST},
};

typedef struct {
    Sandbox *sandbox;
    const Rule *rule;
} Task;

static void perform(void *argument, void *sandboxes)
{
    g_autofree Task *task = argument;
    g_autoptr(Sandbox) sandbox = task->sandbox;

    shutdown_guard_take(sandboxes);
    task->rule->perform(sandbox);
    operation_unlock(sandbox);
}

static const Rule *find_rule(const Sandbox *sandbox, bool only_urgent, bool is_full_check)
{
    RuleFlags barred = (is_full_check ? 0 : RULE_RARE) |
                       (sandbox_is_stopped(sandbox) ? RULE_NEEDS_CPUS : 0) |
                       (sandbox->facts.has_guest ? 0 : RULE_NEEDS_GUEST);

    for (const Rule *rule = rules; rule < rules + G_N_ELEMENTS(rules); rule++)
        if (!(rule->flags & barred) && (!only_urgent || rule->flags & RULE_URGENT) &&
            rule->is_due(sandbox))
            return rule;
    return NULL;
}

/* A guest can prolong some operations, and must not compute for all that time. */
static void wait_for_operation(Sandbox *sandbox)
{
    Enforcement *enforcement = &sandbox->enforcement;
    const char *reason = reason_to_halt(sandbox);

    if (!sandbox->supervisor_waits)
        enforcement->overdue_at = deadline_after(GUEST_TIMEOUTS_UNTIL_OVERDUE *
                                                 sandbox->facts.owner->options.guest_timeout_ms);
    sandbox->supervisor_waits = true;
    if (reason && deadline_remaining(enforcement->overdue_at) == 0 && !sandbox_is_stopped(sandbox))
        sandbox_cut_off(sandbox, reason);
}

static void check_sandbox(Sandbox *sandbox, bool is_full_check)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);
    bool is_busy = sandbox->is_busy || sandbox->removers;
    const Rule *rule = sandbox->instance ? find_rule(sandbox, is_busy, is_full_check) : NULL;

    sandbox->check_at = rule || is_busy || sandbox->facts.has_guest ? 0 : sandbox->row->expires_at;
    if (rule && is_busy) {
        wait_for_operation(sandbox);
        return;
    }
    if (sandbox->supervisor_waits)
        g_cond_broadcast(&sandbox->changed);
    sandbox->supervisor_waits = false;
    if (rule) {
        Task task = {sandbox_ref(sandbox), rule};

        sandbox->is_busy = true;
        g_thread_pool_push(sandbox->facts.owner->workers, g_memdup2(&task, sizeof task), NULL);
    }
}

/* Before the supervisor has started, its first tick is soon enough. */
void sandbox_supervise_now(Sandbox *sandbox)
{
    if (sandbox->facts.owner->workers)
        check_sandbox(sandbox, false);
}

/* The full checks are spread over the ticks. */
static void check_all(Sandboxes *sandboxes, uint64_t tick)
{
    g_autoptr(GPtrArray) running = sandboxes_running(sandboxes);
    int64_t now = now_ms();

    for (guint i = 0; i < running->len; i++) {
        Sandbox *sandbox = running->pdata[i];
        bool is_full_check = (tick + sandbox->created_at) % FULL_CHECK_EVERY_TICKS == 0;

        if (now >= sandbox->check_at)
            check_sandbox(sandbox, is_full_check);
        if (!sandboxes->closing)
            SERVICES_CALL(&sandbox->services, tick);
    }
}

static void *supervise(void *argument)
{
    Sandboxes *sandboxes = argument;

    for (uint64_t tick = 0;; tick++) {
        check_all(sandboxes, tick);
        g_usleep(TICK_MS * 1000);
    }
    return NULL;
}

void sandboxes_supervise(Sandboxes *sandboxes)
{
    sandboxes->workers = g_thread_pool_new(perform, sandboxes, -1, FALSE, NULL);
    g_thread_unref(g_thread_new("supervisor", supervise, sandboxes));
}
