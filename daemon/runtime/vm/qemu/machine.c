#include "common/files.h"
#include "common/scope.h"
#include "daemon/privsep/watchdog.h"
#include "daemon/runtime/vm/qemu/dataset-files.h"
#include "daemon/runtime/vm/qemu/disk.h"
#include "daemon/runtime/vm/qemu/host-paths.h"
#include "daemon/runtime/vm/qemu/machine-private.h"
#include "daemon/runtime/vm/qemu/memory.h"
#include "daemon/runtime/vm/qemu/snapshot-files.h"
#include "daemon/runtime/vm/qemu/unix-socket.h"

#include <fcntl.h>
#include <poll.h>

enum {
    EXIT_TIMEOUT_MS = 60 * 1000,
    KILL_AGAIN_MS = 100,
    LOG_TAIL_BYTES = 600,
    MAX_LOG_BYTES = 4 * 1024 * 1024,
};

Machine *machine_new(Hypervisor *hypervisor, const char *id)
{
    Machine *machine = g_atomic_rc_box_new0(Machine);

    machine->hypervisor = hypervisor;
    machine->launcher = hypervisor->launcher;
    machine->id = g_strdup(id);
    machine->directory = files_path(hypervisor->machines_dir, "%s", id);
    machine->link_socket = files_path(hypervisor->links_dir, "%s", id);
    machine->qemu = JAILED_PROCESS_NONE;
    machine->log_fd = machine->vsock_fd = -1;
    return machine;
}

static void machine_clear(void *argument)
{
    Machine *machine = argument;

    jailed_process_clear(&machine->qemu);
    close_fd_at(&machine->log_fd);
    close_fd_at(&machine->vsock_fd);
    g_free(machine->id);
    g_free(machine->directory);
    g_free(machine->link_socket);
}

Machine *machine_ref(Machine *machine)
{
    return g_atomic_rc_box_acquire(machine);
}

void machine_unref(Machine *machine)
{
    g_atomic_rc_box_release_full(machine, machine_clear);
}

bool machine_confine_worker(Machine *machine, GError **error)
{
    const Hypervisor *hypervisor = machine->hypervisor;
    pid_t worker;

    if (!machine->config.vsock)
        return true;
    if (!privileged_confine_worker(hypervisor->privileged, machine->id, &worker, error))
        return false;
    machine->worker_pid = worker == machine->qemu.pid ? 0 : worker;
    return worker || hypervisor->vsock.problem ||
           fail(error, ERROR_FAILED, "cannot find the kernel's thread for the guest's vsock");
}

/* One that an earlier hutchd has left. Its config's layout is 0 if it was never described. */
static Machine *find(Hypervisor *hypervisor, const char *id)
{
    Machine *machine = machine_new(hypervisor, id);
    g_autofree char *path = files_path(machine->directory, FILE_MACHINE);
    auto_json json_object *description = files_read_json(path, NULL);

    machine->launcher = hypervisor_launcher_of(hypervisor, id);
    machine->qemu =
        privileged_adopt(hypervisor->privileged, id, launcher_read_pid(machine->launcher, id));
    machine->uid = message_int(description, "uid", 0);
    if (!vm_config_from_json(&machine->config, description, NULL))
        machine->config.layout = 0;
    return machine;
}

Machine *machine_adopt(Hypervisor *hypervisor, const char *id)
{
    g_autoptr(Machine) machine = find(hypervisor, id);
    g_autoptr(GError) error = NULL;

    /* The helper also finds a QEMU that has exited, until init reaps it. */
    if (machine_await_exit(machine, 0) || !machine->config.layout)
        return NULL;
    if (!machine_confine_worker(machine, &error))
        g_warning("machine %s: %s", id, error->message);

    /* Asking makes the launcher listen, so that it hears of a shutdown from now on. */
    machine_was_shut_down(machine);
    return g_steal_pointer(&machine);
}

/* The directory goes last: while it is there, the next hutchd knows to finish the job. */
static void remove_machine(void *discarded)
{
    g_autoptr(Machine) machine = discarded;
    g_autoptr(GError) error = NULL;

    if (machine->qemu.pidfd < 0 || !machine_await_exit(machine, deadline_after(KILL_AGAIN_MS)))
        machine_kill(machine);
    machine_await_exit(machine, deadline_after(EXIT_TIMEOUT_MS));
    if (!privileged_destroy(machine->hypervisor->privileged, machine->id, &error)) {
        g_warning("machine %s is left for the next hutchd to remove: %s", machine->id,
                  error->message);
        return;
    }
    close_fd_at(&machine->vsock_fd);
    machine->launcher->forget(machine->launcher, machine->id);
    unlink(machine->link_socket);
    watchdog_forget(machine->hypervisor->privileged, machine->id);
    files_remove(machine->directory);
}

void machines_sweep(Hypervisor *hypervisor, GHashTable *keep)
{
    g_auto(GStrv) ids = files_list(hypervisor->machines_dir);

    for (char **id = ids; *id; id++) {
        if (g_hash_table_contains(keep, *id))
            continue;

        /* It may still have the disk of a sandbox that is about to resume. */
        Machine *machine = find(hypervisor, *id);
        machine_kill(machine);
        machine_await_exit(machine, deadline_after(EXIT_TIMEOUT_MS));
        machine_discard(machine);
    }
}

void machine_discard(Machine *machine)
{
    /* A start that failed may have left a QEMU. */
    if (machine->qemu.pidfd < 0)
        machine->qemu = launcher_find(machine->launcher, machine->id);
    if (!machine_await_exit(machine, 0))
        privileged_begin_kill(machine->hypervisor->privileged, machine->id);

    /* Now, so that the next request finds these datasets unused. */
    dataset_files_remove(&machine->config, machine->directory);
    background_add(machine->hypervisor->background, remove_machine, machine);
}

void machine_kill(Machine *machine)
{
    if (machine->qemu.pidfd < 0 || !machine_await_exit(machine, 0))
        privileged_kill(machine->hypervisor->privileged, machine->id);
}

bool machine_await_exit(Machine *machine, Deadline deadline)
{
    struct pollfd exited = {.fd = machine->qemu.pidfd, .events = POLLIN};

    return machine->qemu.pidfd < 0 || poll(&exited, 1, deadline_remaining(deadline)) > 0;
}

bool machine_was_shut_down(Machine *machine)
{
    return machine->launcher->saw_shutdown(machine->launcher, machine->id);
}

bool machine_can_leave_stall(Machine *machine)
{
    bool stalled = machine->launcher->saw_stall(machine->launcher, machine->id);

    if (!atomic_exchange(&machine->stalled, stalled) && stalled)
        g_warning("machine %s is stopped until the host's disk has room", machine->id);
    return stalled && hypervisor_check_room(machine->hypervisor, 0, NULL);
}

const char *machine_id(const Machine *machine)
{
    return machine->id;
}

pid_t machine_pid(const Machine *machine)
{
    return machine->qemu.pid;
}

uid_t machine_uid(const Machine *machine)
{
    return machine->hypervisor->host.jails ? machine->uid : geteuid();
}

size_t machine_inherited_datasets(const Machine *machine)
{
    return machine->inherited_datasets;
}

static bool add_cpu_ms(pid_t pid, int64_t *total)
{
    clockid_t clock;
    struct timespec used;

    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
        return false;
    *total += used.tv_sec * 1000 + used.tv_nsec / 1000000;
    return true;
}

int64_t machine_cpu_ms(Machine *machine)
{
    int64_t total = 0;

    if (add_cpu_ms(machine->qemu.pid, &total) &&
        (!machine->worker_pid || add_cpu_ms(machine->worker_pid, &total)) &&
        !machine_await_exit(machine, 0))
        machine->cpu_ms = total;
    return machine->cpu_ms;
}

void machine_set_deadline(Machine *machine, int64_t expires_at_ms, int64_t cpu_limit_ms)
{
    JailDeadline deadline = {machine->qemu.pid, .expires_at_ms = expires_at_ms,
                             .cpu_limit_ms = cpu_limit_ms};
    g_autoptr(GError) error = NULL;

    if (!machine_await_exit(machine, 0) &&
        !watchdog_set_deadline(machine->hypervisor->privileged, machine->id, deadline, &error))
        g_warning("machine %s: cannot record its deadline: %s", machine->id, error->message);
}

static bool save(Machine *machine, Draft *draft, bool frozen, GError **error)
{
    VmConfig *config = &machine->config;
    const char *from = machine->directory, *to = draft->directory;
    g_autofree char *devices = files_path(to, FILE_DEVICES);
    g_auto(QemuMemory) memory = QEMU_MEMORY_NONE;

    return machine_stop_cpus(machine, error) && qmp_save_devices(machine, devices, error) &&
           privileged_open_memory(machine->hypervisor->privileged, machine->id, &memory, error) &&
           memory_save_difference(&memory, vm_config_memory_bytes(config), to, error) &&
           snapshot_share(from, to, FILE_MEMORY, error) &&
           snapshot_share(from, to, FILE_IMAGE, error) &&
           dataset_files_share(config, from, to, error) &&
           disk_hand_over(from, to, frozen ? DISK_COPY : DISK_MOVE, config, error) &&
           draft_describe(draft, config, &machine->hypervisor->host, frozen, error);
}

bool machine_capture(Machine *machine, const char *id, bool frozen, GError **error)
{
    HIDE_HOST_PATHS(machine->hypervisor, error);
    g_auto(Draft) draft = {0};

    /* A machine that goes on need not wait for the disk. */
    if (draft_begin(&draft, machine->hypervisor, id, error) &&
        save(machine, &draft, frozen, error) && (!frozen || machine_start_cpus(machine, error)) &&
        draft_publish(&draft, error))
        return true;
    machine_start_cpus(machine, NULL);
    return false;
}

/* A socket that is closed while QEMU is still exiting keeps its port for 8 s, waiting for the guest
 * to answer. There are only 1,023 such ports, so a copy stays open until the exit. */
static int connect_vsock(Machine *machine, GError **error)
{
    close_fd_at(&machine->vsock_fd);
    machine->vsock_fd = privileged_dial(machine->hypervisor->privileged, machine->id, error);
    return machine->vsock_fd < 0 ? -1 : fcntl(machine->vsock_fd, F_DUPFD_CLOEXEC, 0);
}

int machine_connect(Machine *machine, GError **error)
{
    g_autoptr(GError) cause = NULL;
    int fd = machine->config.vsock ? connect_vsock(machine, &cause)
                                   : unix_socket_dial(machine->link_socket);

    if (fd < 0)
        fail(error, ERROR_GUEST_LOST, "cannot connect to the guest: %s",
             cause ? cause->message : g_strerror(errno));
    return fd;
}

/* Reads FD, a file or a pipe, from where it stands. The caller frees the result. */
static char *read_tail(int fd, size_t most)
{
    GString *tail = g_string_new(NULL);
    char bytes[16 * 1024];

    for (ssize_t count, total = 0;
         total < MAX_LOG_BYTES && (count = read(fd, bytes, sizeof bytes)) > 0; total += count) {
        g_string_append_len(tail, bytes, count);
        if (tail->len > most)
            g_string_erase(tail, 0, tail->len - most);
    }
    return g_string_free(tail, FALSE);
}

char *machine_log_tail(Machine *machine)
{
    g_autofree char *path = files_path(machine->directory, FILE_CONSOLE);
    auto_fd int console = files_open(path, O_RDONLY, NULL);

    lseek(console, -LOG_TAIL_BYTES, SEEK_END);

    /* It is cut to length only once the paths are gone, since half of one would go unnoticed. */
    g_autofree char *console_tail = read_tail(console, LOG_TAIL_BYTES);
    g_autofree char *log = read_tail(machine->log_fd, LOG_TAIL_BYTES + 4 * PATH_MAX);
    g_autofree char *qemu_log = host_paths_remove(machine->hypervisor, log);
    size_t length = strlen(qemu_log);
    char *tail = g_strconcat(console_tail, qemu_log + length - MIN(length, LOG_TAIL_BYTES), NULL);
    return g_strstrip(g_strdelimit(tail, "\r\n", ' '));
}
