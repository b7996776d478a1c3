/* What others may read of a sandbox. */
#include "daemon/sandbox/private.h"

enum {
    /* Just after a pause, its files are still shared with the instance that is being removed. */
    SIZE_SETTLES_MS = 2000,
};

const SandboxFacts *sandbox_facts(const Sandbox *sandbox)
{
    return &sandbox->facts;
}

void *sandbox_state(const Sandbox *sandbox, const Service *service)
{
    return service_data(&sandbox->services, service);
}

const SandboxRow *sandbox_row(const Sandbox *sandbox)
{
    return sandbox->row;
}

bool sandbox_has_instance(const Sandbox *sandbox)
{
    return sandbox->instance != NULL;
}

Guest *sandbox_guest(const Sandbox *sandbox)
{
    return sandbox->instance ? sandbox->instance->guest : NULL;
}

Guest *sandbox_ref_guest(Sandbox *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    return sandbox_guest(sandbox) && !sandbox->is_busy ? guest_ref(sandbox_guest(sandbox)) : NULL;
}

int64_t sandbox_cpu_used(const Sandbox *sandbox)
{
    int64_t total = sandbox->instance ? instance_usage(sandbox->instance, USAGE_CPU_MS) : 0;

    return sandbox->row->cpu_used_ms + MAX(0, total - sandbox->row->machine_cpu_ms);
}

SandboxActivity sandbox_activity(Sandbox *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    return (SandboxActivity){sandbox_cpu_used(sandbox), sandbox->last_used_at, sandbox->generation,
                             sandbox->sessions};
}

int64_t sandbox_memory_used(Sandbox *sandbox)
{
    g_autoptr(Instance) instance = sandbox_ref_instance(sandbox);

    return instance ? instance_usage(instance, USAGE_MEMORY) : 0;
}

const char *sandbox_token(const Sandbox *sandbox)
{
    return sandbox->token;
}

SandboxRow *sandbox_copy_row(Sandbox *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    return sandbox_row_copy(sandbox->row);
}

static SandboxInfo read_info(Sandbox *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);
    Instance *instance = sandbox->instance;
    SandboxRow *row = sandbox_row_copy(sandbox->row);

    sandbox_describe_stop(sandbox, row);
    return (SandboxInfo){
        .row = row,
        .cpu_used_ms = sandbox_cpu_used(sandbox),
        .pid = instance ? instance->pid : 0,
        .uid = instance ? instance->uid : 0,
        .stored_bytes = sandbox->stored_bytes,
    };
}

static SandboxInfo measure(Sandbox *sandbox, SandboxInfo info)
{
    if (!info.row->saved)
        return info;

    bool has_settled = now_ms() - info.row->paused_at > SIZE_SETTLES_MS;
    info.stored_bytes =
        sandbox->runtime->snapshot_size(sandbox->runtime, info.row->saved, NULL).own;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);
    if (has_settled && g_strcmp0(sandbox->row->saved, info.row->saved) == 0)
        sandbox->stored_bytes = info.stored_bytes;
    return info;
}

SandboxInfo sandbox_inspect(Sandbox *sandbox)
{
    return measure(sandbox, read_info(sandbox));
}

SandboxInfo sandbox_inspect_cached(Sandbox *sandbox)
{
    SandboxInfo info = read_info(sandbox);

    return info.stored_bytes ? info : measure(sandbox, info);
}

void sandbox_info_clear(SandboxInfo *info)
{
    sandbox_row_free(info->row);
}
