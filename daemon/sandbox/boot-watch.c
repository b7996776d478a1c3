#include "daemon/sandbox/boot-watch.h"

#include "daemon/runtime/vm/qemu/footprint.h"
#include "daemon/sandbox/private.h"

enum {
    TICK_MS = 100
};

struct BootWatch {
    Sandboxes *sandboxes;
    const char *tenant;
    Machine *machine;
    GAsyncQueue *finished;
    GThread *thread;
};

/* Its snapshot is still to come, with its memory and a copy of its disk. */
static bool check(const BootWatch *watch, GError **error)
{
    int64_t disk = machine_written_disk(watch->machine);
    int64_t memory = machine_written_memory(watch->machine);

    return sandboxes_check_storage_with(watch->sandboxes, watch->tenant, disk, error) &&
           sandboxes_check_disk_for(watch->sandboxes, watch->tenant, disk + memory, error) &&
           sandboxes_check_memory_with(watch->sandboxes, watch->tenant, memory, error);
}

/* Returns why it killed the machine, or NULL. */
static void *keep_watch(void *argument)
{
    BootWatch *watch = argument;
    GError *error = NULL;

    while (!error && !g_async_queue_timeout_pop(watch->finished, TICK_MS * G_TIME_SPAN_MILLISECOND))
        if (!check(watch, &error))
            machine_kill(watch->machine);
    return error;
}

BootWatch *boot_watch_start(Sandboxes *sandboxes, const char *tenant, Machine *machine)
{
    BootWatch *watch = g_new(BootWatch, 1);

    *watch = (BootWatch){sandboxes, tenant, machine, g_async_queue_new(), NULL};
    watch->thread = g_thread_new("boot-watch", keep_watch, watch);
    return watch;
}

bool boot_watch_finish(BootWatch *watch, GError **error)
{
    g_async_queue_push(watch->finished, watch);

    GError *reason = g_thread_join(watch->thread);
    g_async_queue_unref(watch->finished);
    g_free(watch);
    if (!reason)
        return true;
    g_clear_error(error);
    g_propagate_error(error, reason);
    return false;
}
