#include "daemon/sandbox/instance.h"

enum {
    REDIAL_MS = 10
};

static Guest *reach(const Instance *instance, const char *id, Deadline deadline, GError **error)
{
    int fd = machine_connect(instance->machine, error);
    Guest *guest = fd < 0 ? NULL : guest_dial(fd, instance->session, deadline, error);

    if (guest && !guest_renew(guest, id, error))
        g_clear_pointer(&guest, guest_hang_up);
    return guest;
}

bool instance_start(Instance *instance, const char *id, int64_t timeout_ms, int64_t patience_ms,
                    GError **error)
{
    Machine *machine = instance->machine;
    Deadline deadline = deadline_after(timeout_ms);
    g_autoptr(GError) cause = NULL;

    if (!machine_start_cpus(machine, error))
        return false;

    /* A guest that is still booting refuses vsock, and a restored one resets it once. */
    do {
        g_clear_error(&cause);
        if ((instance->guest = reach(instance, id, deadline, &cause))) {
            guest_set_timeout(instance->guest, patience_ms);
            return true;
        }
    } while (deadline_remaining(deadline) > 0 &&
             !machine_await_exit(machine, deadline_after(REDIAL_MS)));

    g_autofree char *words = machine_log_tail(machine);
    return fail(error, cause->code, "the guest did not start: %s", *words ? words : cause->message);
}

void instance_set_deadline(const Instance *instance, const SandboxRow *row)
{
    int64_t cpu_limit_ms = MAX(1, row->machine_cpu_ms + row->cpu_time_ms - row->cpu_used_ms);

    if (instance->machine)
        machine_set_deadline(instance->machine, row->expires_at,
                             row->cpu_time_ms ? cpu_limit_ms : 0);
}

void instance_clear(Instance *instance)
{
    g_clear_pointer(&instance->machine, machine_discard);
    g_clear_pointer(&instance->guest, guest_hang_up);
}

Instance instance_steal(Instance *instance)
{
    Instance stolen = *instance;

    *instance = (Instance){0};
    return stolen;
}
