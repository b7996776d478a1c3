#include "daemon/runtime/vm/boot-monitor.h"

enum {
    TICK_MS = 100
};

struct BootMonitor {
    const RuntimeLimits *limits;
    const char *tenant;
    Instance *instance;
    GAsyncQueue *finished;
    GThread *thread;
};

static bool check(const BootMonitor *monitor, GError **error)
{
    return monitor->limits->check_boot(monitor->limits->context, monitor->tenant,
                                       instance_usage(monitor->instance, USAGE_DISK),
                                       instance_usage(monitor->instance, USAGE_MEMORY), error);
}

/* Returns why it killed the machine, or NULL. */
static void *run_monitor(void *argument)
{
    BootMonitor *monitor = argument;
    GError *error = NULL;

    while (!error &&
           !g_async_queue_timeout_pop(monitor->finished, TICK_MS * G_TIME_SPAN_MILLISECOND))
        if (!check(monitor, &error))
            monitor->instance->runtime->kill(monitor->instance);
    return error;
}

BootMonitor *boot_monitor_start(const RuntimeLimits *limits, const char *tenant, Instance *instance)
{
    BootMonitor *monitor = g_new(BootMonitor, 1);

    *monitor = (BootMonitor){limits, tenant, instance, g_async_queue_new(), NULL};
    monitor->thread = g_thread_new("boot-monitor", run_monitor, monitor);
    return monitor;
}

bool boot_monitor_finish(BootMonitor *monitor, GError **error)
{
    g_async_queue_push(monitor->finished, monitor);

    GError *reason = g_thread_join(monitor->thread);
    g_async_queue_unref(monitor->finished);
    g_free(monitor);
    if (!reason)
        return true;
    g_clear_error(error);
    g_propagate_error(error, reason);
    return false;
}
