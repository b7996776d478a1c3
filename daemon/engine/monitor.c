/*
 * The one thread that watches all engines. Nothing is polled: each process has a timer on its CPU
 * clock, which signals this thread. A process can neither use up its time nor fill its memory
 * without computing, so that is when its limits are checked.
 *
 * An event names its engine by a serial number, because it may arrive after the engine is gone.
 */
#include "daemon/engine/private.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>

enum {
    /* In this much CPU time, a process can fill about 10 MB. */
    CHECK_EVERY_NS = 4 * 1000 * 1000,
    EVENTS_AT_ONCE = 64,
    TIMERS_SERIAL = 0, /* which no engine has */
};

static sigset_t timer_signal(void)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGRTMIN);
    return set;
}

static Engine *find(EngineMonitor *monitor, uint32_t serial)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&monitor->lock);
    Engine *engine = g_hash_table_lookup(monitor->engines, GUINT_TO_POINTER(serial));

    return engine ? engine_ref(engine) : NULL;
}

static void enter(EngineMonitor *monitor, Engine *engine)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&monitor->lock);

    do
        engine->serial = ++monitor->last_serial;
    while (engine->serial == TIMERS_SERIAL ||
           g_hash_table_contains(monitor->engines, GUINT_TO_POINTER(engine->serial)));
    g_hash_table_insert(monitor->engines, GUINT_TO_POINTER(engine->serial), engine_ref(engine));
}

/* The caller holds another reference. */
static void drop(EngineMonitor *monitor, Engine *engine)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&monitor->lock);

    g_hash_table_remove(monitor->engines, GUINT_TO_POINTER(engine->serial));
}

bool monitor_await(const Engine *engine, Source source, int fd, uint32_t events)
{
    struct epoll_event event = {events | EPOLLONESHOT,
                                {.u64 = (uint64_t)engine->serial << 32 | source}};
    int epoll = engine->monitor->epoll;

    return epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) == 0 ||
           (errno == EEXIST && epoll_ctl(epoll, EPOLL_CTL_MOD, fd, &event) == 0);
}

static bool start_watching(EngineMonitor *monitor, Engine *engine, GError **error)
{
    struct itimerspec period = {{.tv_nsec = CHECK_EVERY_NS}, {.tv_nsec = CHECK_EVERY_NS}};
    struct sigevent notice = {
        .sigev_value.sival_int = engine->serial,
        .sigev_signo = SIGRTMIN,
        .sigev_notify = SIGEV_THREAD_ID,
        ._sigev_un._tid = monitor->thread,
    };

    if (timer_create(engine->cpu_clock, &notice, &engine->cpu_timer) < 0)
        return fail_errno(error, "cannot make a timer for the engine's CPU time");
    if (timer_settime(engine->cpu_timer, 0, &period, NULL) == 0 &&
        monitor_await(engine, SOURCE_EXIT, engine->process.pidfd, EPOLLIN))
        return true;
    fail_errno(error, "cannot watch the engine");
    timer_delete(engine->cpu_timer);
    return false;
}

bool monitor_add(EngineMonitor *monitor, Engine *engine, GError **error)
{
    enter(monitor, engine);
    if (start_watching(monitor, engine, error))
        return true;
    drop(monitor, engine);
    return false;
}

static void handle_timers(EngineMonitor *monitor)
{
    struct signalfd_siginfo signals[EVENTS_AT_ONCE];
    ssize_t length = read(monitor->signals, signals, sizeof signals);

    for (ssize_t i = 0; i < length / (ssize_t)sizeof *signals; i++) {
        g_autoptr(Engine) engine = find(monitor, signals[i].ssi_int);

        if (engine)
            engine_check_limits(engine);
    }
}

static void handle_exit(EngineMonitor *monitor, Engine *engine)
{
    timer_delete(engine->cpu_timer);
    engine_note_exit(engine);
    engine_prune_connections(engine);
    drop(monitor, engine);
    monitor->exited(engine->id, monitor->context);
}

static void handle(EngineMonitor *monitor, uint32_t serial, Source source)
{
    g_autoptr(Engine) engine = find(monitor, serial);

    if (serial == TIMERS_SERIAL)
        handle_timers(monitor);
    else if (engine && source == SOURCE_EXIT)
        handle_exit(monitor, engine);
    else if (engine && source == SOURCE_HANG_UP)
        engine_prune_connections(engine);
    else if (engine)
        engine_accept(engine, (EnginePort)source);
}

/* The timers signal this thread alone, so no other need block their signal. */
static void *run(void *argument)
{
    EngineMonitor *monitor = argument;
    sigset_t blocked = timer_signal();

    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    g_mutex_lock(&monitor->lock);
    monitor->thread = gettid();
    g_cond_signal(&monitor->started);
    g_mutex_unlock(&monitor->lock);

    for (struct epoll_event events[EVENTS_AT_ONCE];;) {
        int count = epoll_wait(monitor->epoll, events, EVENTS_AT_ONCE, -1);

        for (int i = 0; i < count; i++)
            handle(monitor, events[i].data.u64 >> 32, (uint32_t)events[i].data.u64);
    }
    return NULL;
}

EngineMonitor *engine_monitor_start(Privileged *privileged, EngineExited exited, void *context,
                                    GError **error)
{
    sigset_t set = timer_signal();
    auto_fd int epoll = epoll_create1(EPOLL_CLOEXEC);
    auto_fd int signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);

    if (epoll < 0 || signals < 0 ||
        epoll_ctl(epoll, EPOLL_CTL_ADD, signals, &(struct epoll_event){.events = EPOLLIN}) < 0) {
        fail_errno(error, "cannot watch engines");
        return NULL;
    }

    EngineMonitor *monitor = g_new(EngineMonitor, 1);
    *monitor = (EngineMonitor){
        .privileged = privileged,
        .exited = exited,
        .context = context,
        .epoll = steal_fd(&epoll),
        .signals = steal_fd(&signals),
        .servers = g_thread_pool_new(engine_serve_connection, NULL, -1, FALSE, NULL),
        .engines = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)engine_unref),
        .shares = g_hash_table_new(g_str_hash, g_str_equal),
    };

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&monitor->lock);
    g_thread_unref(g_thread_new("engines", run, monitor));
    while (!monitor->thread)
        g_cond_wait(&monitor->started, &monitor->lock);
    return monitor;
}
