/* An engine's process: what it uses, its limits, and why it ends. */
#include "daemon/engine/private.h"

#include <fcntl.h>

enum {
    NS_PER_MS = 1000 * 1000,
    KILL_AGAIN_MS = 200,
    /* From the moment that a process gives up its memory until the monitor has seen its exit. */
    EXIT_TIMEOUT_MS = 5000,
    LOG_READ_BYTES = 64 * 1024,
    LOG_KEPT_BYTES = 4 * 1024,
    LOG_SHOWN_BYTES = 300,
};

bool engine_watch(Engine *engine, JailedProcess process, GError **error)
{
    engine->process = process;
    if (clock_getcpuclockid(process.pid, &engine->cpu_clock) != 0)
        return engine_fail_lost(error);
    cpu_budget_reset(&engine->budget, engine_read_cpu(engine));
    return monitor_add(engine->monitor, engine, error);
}

bool engine_fail_lost(GError **error)
{
    return fail(error, ERROR_GUEST_LOST, "the isolate's process has ended");
}

void engine_set_limits(Engine *engine, const char *tenant, EngineLimits limits)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&engine->lock);

    engine->limits = limits;
    engine->share = engine_share_of(engine->monitor, tenant);
}

/* The clock is named by the pid, which another process may get after the exit. */
CpuReading engine_read_cpu(Engine *engine)
{
    struct timespec now;

    if (!engine->has_exited && clock_gettime(engine->cpu_clock, &now) == 0)
        engine->cpu_ns = MAX(engine->cpu_ns, now.tv_sec * 1000 * NS_PER_MS + now.tv_nsec);
    return (CpuReading){engine->cpu_ns, g_get_monotonic_time() * 1000};
}

int64_t engine_cpu_ns(Engine *engine)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&engine->lock);

    return engine_read_cpu(engine).cpu;
}

/* The file has the process's size, its resident pages, and those of them that files back. */
int64_t engine_memory(Engine *engine)
{
    char text[128] = "", *next = text;

    if (pread(engine->process.statm, text, sizeof text - 1, 0) <= 0)
        return 0;
    g_ascii_strtoll(next, &next, 10);

    int64_t resident = g_ascii_strtoll(next, &next, 10);
    return (resident - g_ascii_strtoll(next, NULL, 10)) * getpagesize();
}

/* The state follows the program's name, which is in parentheses and may hold any character. */
bool engine_is_computing(Engine *engine)
{
    g_autofree char *path =
        g_strdup_printf("/proc/%d/task/%d/stat", engine->process.pid, engine->process.pid);
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    char text[64] = "";
    const char *state = read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;

    return state && g_str_has_prefix(state, ") R");
}

bool engine_await_exit(Engine *engine, Deadline deadline)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&engine->lock);

    while (!engine->has_exited && deadline_remaining(deadline) != 0)
        g_cond_wait_until(&engine->exit_seen, &engine->lock,
                          MIN(deadline, deadline_after(EXIT_TIMEOUT_MS)) * 1000);
    return engine->has_exited;
}

static EngineFate known_fate(Engine *engine)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&engine->lock);

    return engine->fate;
}

/* A process loses its memory first, then its sockets, and only then does its pidfd say so. */
EngineFate engine_fate(Engine *engine)
{
    if (known_fate(engine) == ENGINE_RUNNING && engine_memory(engine) == 0)
        engine_await_exit(engine, deadline_after(EXIT_TIMEOUT_MS));
    return known_fate(engine);
}

/* Returns whether to send the signal. The clock is read now, since it goes with the process. */
static bool condemn(Engine *engine, EngineFate fate)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&engine->lock);

    engine_read_cpu(engine);
    if (engine->fate == ENGINE_RUNNING)
        engine->fate = fate;
    if (engine->has_exited || deadline_remaining(engine->kill_again_at) > 0)
        return false;
    engine->kill_again_at = deadline_after(KILL_AGAIN_MS);
    return true;
}

void engine_kill(Engine *engine, EngineFate fate)
{
    if (condemn(engine, fate))
        privileged_begin_kill(engine->monitor->privileged, engine->id);
}

void engine_retire(Engine *engine)
{
    g_mutex_lock(&engine->lock);
    if (engine->fate == ENGINE_RUNNING)
        engine->fate = ENGINE_KILLED;
    g_mutex_unlock(&engine->lock);
    if (engine_has_requests(engine))
        engine_kill(engine, ENGINE_KILLED);
}

/* Needs the lock. One read empties the pipe, and a process that keeps writing gains no more. */
static void read_log(Engine *engine)
{
    char text[LOG_READ_BYTES];
    ssize_t length = read(engine->log, text, sizeof text);

    if (length <= 0)
        return;

    GString *tail = engine->log_tail = engine->log_tail ?: g_string_new(NULL);
    ssize_t kept = MIN(length, LOG_KEPT_BYTES);
    for (ssize_t i = length - kept; i < length; i++)
        g_string_append_c(tail, g_ascii_isprint(text[i]) ? text[i] : ' ');
    g_string_erase(tail, 0, tail->len - MIN(tail->len, LOG_KEPT_BYTES));
}

char *engine_log_tail(Engine *engine)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&engine->lock);

    read_log(engine);

    const GString *tail = engine->log_tail;
    return g_strstrip(
        g_strdup(tail ? tail->str + tail->len - MIN(tail->len, LOG_SHOWN_BYTES) : ""));
}

/* These two need the lock. */

static bool is_budget_spent(Engine *engine)
{
    int64_t spent_ms = cpu_budget_spent(&engine->budget, engine_read_cpu(engine)) / NS_PER_MS;

    return engine->limits.cpu_time_ms && spent_ms >= engine->limits.cpu_time_ms;
}

static bool is_out_of_cpu_time(Engine *engine)
{
    if (!is_budget_spent(engine))
        return false;
    engine_confirm_requests(engine);
    return is_budget_spent(engine);
}

/* One that computes although its fate is sealed is killed, also if that was tried before. */
static EngineFate judge(Engine *engine, int64_t memory)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&engine->lock);

    read_log(engine);
    if (engine->limits.memory && memory > engine->limits.memory)
        return ENGINE_OUT_OF_MEMORY;
    return is_out_of_cpu_time(engine) ? ENGINE_OUT_OF_CPU_TIME : engine->fate;
}

void engine_check_limits(Engine *engine)
{
    EngineFate fate = judge(engine, engine_memory(engine));

    if (fate != ENGINE_RUNNING)
        engine_kill(engine, fate);
}

/* V8 aborts when its heap is full, and says so. Code that forges this mislabels only its own end.
 */
static bool ran_out_of_memory(Engine *engine)
{
    read_log(engine);
    return (engine->log_tail && strcasestr(engine->log_tail->str, "out of memory")) ||
           jail_ran_out_of_memory(engine->id);
}

void engine_note_exit(Engine *engine)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&engine->lock);

    if (engine->fate == ENGINE_RUNNING)
        engine->fate = ran_out_of_memory(engine) ? ENGINE_OUT_OF_MEMORY : ENGINE_CRASHED;
    engine->has_exited = true;
    engine_close_ports(engine);
    g_cond_broadcast(&engine->exit_seen);
}
