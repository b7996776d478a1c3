#include "daemon/runtime/vm/vm-instance.h"

#include "daemon/guest/datasets.h"
#include "daemon/runtime/vm/qemu/footprint.h"

typedef struct {
    Instance instance;
    Machine *machine;
} Vm;

Instance *vm_instance_new(Runtime *runtime, Machine *machine)
{
    if (!machine)
        return NULL;

    Vm *vm = g_atomic_rc_box_new0(Vm);
    *vm = (Vm){{runtime, machine_id(machine), machine_pid(machine), .uid = machine_uid(machine)},
               machine};
    return &vm->instance;
}

static Machine *machine_of(Instance *instance)
{
    return ((Vm *)instance)->machine;
}

Instance *vm_instance_with_datasets(Runtime *runtime, Machine *machine,
                                    const DatasetMounts *datasets, bool boots)
{
    Instance *instance = vm_instance_new(runtime, machine);
    size_t inherited = machine ? machine_inherited_datasets(machine) : 0;

    /* A disk may hold the only copy of somebody's work. So it boots even if root has put something
     * in the place of a dataset. */
    for (size_t i = boots ? 0 : inherited; instance && i < datasets->count; i++) {
        instance->unmounted = instance->unmounted ?: json_object_new_array();
        guest_list_dataset(instance->unmounted, i, datasets->each[i].path, i < inherited);
    }
    return instance;
}

static bool vm_run(Instance *vm, GError **error)
{
    return machine_start_cpus(machine_of(vm), error);
}

static bool vm_stop(Instance *vm, GError **error)
{
    return machine_stop_cpus(machine_of(vm), error);
}

static int vm_connect(Instance *vm, GError **error)
{
    return machine_connect(machine_of(vm), error);
}

static bool vm_save(Instance *vm, const char *snapshot, bool keeps_running, GError **error)
{
    return machine_capture(machine_of(vm), snapshot, keeps_running, error);
}

static void vm_set_deadline(Instance *vm, int64_t expires_at_ms, int64_t cpu_limit_ms)
{
    machine_set_deadline(machine_of(vm), expires_at_ms, cpu_limit_ms);
}

static void vm_kill(Instance *vm)
{
    machine_kill(machine_of(vm));
}

static void vm_remove(Instance *vm)
{
    machine_discard(machine_ref(machine_of(vm)));
}

static void vm_clear(Instance *vm)
{
    json_object_put(vm->unmounted);
    machine_unref(machine_of(vm));
}

static int64_t vm_usage(Instance *vm, UsageKind kind)
{
    Machine *machine = machine_of(vm);

    return kind == USAGE_CPU_MS   ? machine_cpu_ms(machine)
           : kind == USAGE_MEMORY ? machine_written_memory(machine)
                                  : machine_written_disk(machine);
}

static Footprint vm_footprint(Instance *vm, GHashTable *counted)
{
    return machine_footprint(machine_of(vm), counted);
}

static bool vm_await_exit(Instance *vm, Deadline deadline)
{
    return machine_await_exit(machine_of(vm), deadline);
}

static InstanceExit vm_describe_exit(Instance *vm)
{
    if (machine_was_shut_down(machine_of(vm)))
        return (InstanceExit){EXITED_BY_SHUTDOWN,
                              g_strdup("its guest powered off, rebooted or panicked")};

    g_autofree char *log = machine_log_tail(machine_of(vm));
    return (InstanceExit){EXITED_BY_CRASH,
                          g_strconcat("its QEMU process died", *log ? ": " : NULL, log, NULL)};
}

static char *vm_log_tail(Instance *vm)
{
    return machine_log_tail(machine_of(vm));
}

static bool vm_can_leave_stall(Instance *vm)
{
    return machine_can_leave_stall(machine_of(vm));
}

void vm_instance_fill_table(Runtime *runtime)
{
    runtime->run = vm_run;
    runtime->stop = vm_stop;
    runtime->connect = vm_connect;
    runtime->save = vm_save;
    runtime->set_deadline = vm_set_deadline;
    runtime->kill = vm_kill;
    runtime->remove = vm_remove;
    runtime->clear = vm_clear;
    runtime->usage = vm_usage;
    runtime->footprint = vm_footprint;
    runtime->await_exit = vm_await_exit;
    runtime->describe_exit = vm_describe_exit;
    runtime->log_tail = vm_log_tail;
    runtime->can_leave_stall = vm_can_leave_stall;
}
