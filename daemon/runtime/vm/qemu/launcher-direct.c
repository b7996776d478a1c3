/*
 * Starts QEMU without libvirt, by way of hutch-jail.
 *
 * hutchd makes the sockets and QEMU inherits them, listening. So nothing has to wait for a socket
 * to appear, QEMU needs no path out of its directory, and the next hutchd can dial them again.
 */
#include "common/files.h"
#include "common/scope.h"
#include "daemon/runtime/vm/qemu/command-line.h"
#include "daemon/runtime/vm/qemu/jail.h"
#include "daemon/runtime/vm/qemu/launcher.h"
#include "daemon/runtime/vm/qemu/qmp-socket.h"
#include "daemon/runtime/vm/qemu/unix-socket.h"
#include "daemon/runtime/vm/qemu/vsock.h"
#include "helpers/jail/terms.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/wait.h>

#define QEMU_PROGRAM "qemu-system-x86_64"

typedef struct {
    Launcher launcher;
    char *jailer, *qemu, *monitors_dir, *machines_dir;

    GMutex lock;
    GHashTable *monitors; /* QmpSockets, by the machine's id */
} Direct;

/* What QEMU inherits. */
typedef struct {
    int log, monitor, link, console;
} Descriptors;

static void descriptors_clear(Descriptors *fds)
{
    close_fd_at(&fds->log);
    close_fd_at(&fds->monitor);
    close_fd_at(&fds->link);
    close_fd_at(&fds->console);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Descriptors, descriptors_clear)

static char *monitor_path(const Direct *direct, const char *id)
{
    return files_path(direct->monitors_dir, "%s", id);
}

/* That of an adopted machine is dialled at its first use. */
static QmpSocket *monitor_of(Launcher *launcher, const char *id, GError **error)
{
    Direct *direct = (Direct *)launcher;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&direct->lock);
    QmpSocket *qmp = g_hash_table_lookup(direct->monitors, id);

    if (qmp)
        return qmp_socket_ref(qmp);

    g_autofree char *path = monitor_path(direct, id);
    int fd = unix_socket_dial(path);
    if (fd < 0) {
        fail(error, ERROR_FAILED, "cannot reach QEMU: %s", g_strerror(errno));
        return NULL;
    }
    qmp = qmp_socket_new(fd);
    g_hash_table_insert(direct->monitors, g_strdup(id), qmp);
    return qmp_socket_ref(qmp);
}

/* A guest can make QEMU log without end. What does not fit into the pipe is dropped. */
static bool open_log(Descriptors *fds, int *log_fd, GError **error)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno(error, "cannot make a pipe");
    *log_fd = ends[0];
    fds->log = ends[1];
    return true;
}

static bool open_channels(const Direct *direct, const Launch *launch, Descriptors *fds,
                          GError **error)
{
    g_autofree char *monitor = monitor_path(direct, launch->id);
    g_autofree char *console = files_path(launch->directory, FILE_CONSOLE);

    if ((fds->monitor = unix_socket_listen(monitor, error)) < 0)
        return false;
    fds->link = launch->config->vsock ? files_open(VSOCK_DEVICE, O_RDWR, error)
                                      : unix_socket_listen(launch->link_socket, error);
    return fds->link >= 0 &&
           (!launch->logs_console || (fds->console = files_create(console, error)) >= 0);
}

static GStrv describe(const Direct *direct, const Launch *launch)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autofree char *disk = disk_layer_path("", launch->config->layers - 1);
    g_autofree char *uid = g_strdup_printf("%u", launch->uid);

    g_strv_builder_add_many(
        words, direct->jailer, "--directory", launch->directory, "--disk", disk, "--last-fd",
        launch->logs_console ? G_STRINGIFY(QEMU_CONSOLE_FD) : G_STRINGIFY(QEMU_LINK_FD), NULL);
    if (jail_is_available())
        g_strv_builder_add_many(words, "--uid", uid, NULL);
    if (launch->cgroup)
        g_strv_builder_add_many(words, "--cgroup", launch->cgroup, NULL);
    if (!host_is_emulating(launch->host))
        g_strv_builder_add(words, "--kvm");
    g_strv_builder_add_many(words, "--", direct->qemu, NULL);
    command_line_describe(launch, words);
    return g_strv_builder_end(words);
}

/* With these flags GLib spawns without copying the daemon. hutch-jail closes all other descriptors,
 * and exits once it has stored the pid of its child. */
static bool run_jailer(const Direct *direct, const Launch *launch, const Descriptors *fds,
                       GError **error)
{
    g_auto(GStrv) argv = describe(direct, launch);
    const int sources[] = {fds->monitor, fds->link, fds->console};
    const int targets[] = {QEMU_MONITOR_FD, QEMU_LINK_FD, QEMU_CONSOLE_FD};
    GPid jailer;

    if (!g_spawn_async_with_pipes_and_fds(
            NULL, (const char **)argv, (const char *[]){NULL},
            G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_LEAVE_DESCRIPTORS_OPEN, NULL, NULL, -1, fds->log,
            fds->log, sources, targets, launch->logs_console ? 3 : 2, &jailer, NULL, NULL, NULL,
            error))
        return false;
    TEMP_FAILURE_RETRY(waitpid(jailer, NULL, 0));
    return true;
}

/* Whatever fails from here on closes the monitor's socket, and says why in the log. */
static bool spawn(const Direct *direct, const Launch *launch, int *log_fd, GError **error)
{
    g_auto(Descriptors) fds = {-1, -1, -1, -1};

    return open_log(&fds, log_fd, error) && open_channels(direct, launch, &fds, error) &&
           run_jailer(direct, launch, &fds, error);
}

static bool start(Launcher *launcher, const Launch *launch, int *log_fd, GError **error)
{
    g_autoptr(QmpSocket) qmp = NULL;

    return (spawn((Direct *)launcher, launch, log_fd, error) &&
            (qmp = monitor_of(launcher, launch->id, error)) &&
            qmp_socket_await_ready(qmp, deadline_after(QMP_TIMEOUT_MS), error)) ||
           fail_within(error, "cannot start QEMU");
}

static char *pid_file(const Launcher *launcher, const char *id)
{
    return files_path(((const Direct *)launcher)->machines_dir, "%s/" FILE_PID, id);
}

static json_object *execute(Launcher *launcher, const char *id, json_object *command, int fd,
                            GError **error)
{
    g_autoptr(QmpSocket) qmp = monitor_of(launcher, id, error);
    Deadline deadline = deadline_after(QMP_TIMEOUT_MS);
    json_object *reply = qmp ? qmp_socket_execute(qmp, command, fd, deadline, error) : NULL;

    if (!reply && deadline_remaining(deadline) == 0)
        launcher_give_up(launcher, id);
    return reply;
}

static bool saw_shutdown(Launcher *launcher, const char *id)
{
    g_autoptr(QmpSocket) qmp = monitor_of(launcher, id, NULL);

    return qmp && qmp_socket_saw_shutdown(qmp);
}

static bool saw_stall(Launcher *launcher, const char *id)
{
    g_autoptr(QmpSocket) qmp = monitor_of(launcher, id, NULL);

    return qmp && qmp_socket_saw_stall(qmp);
}

static void forget(Launcher *launcher, const char *id)
{
    Direct *direct = (Direct *)launcher;
    g_autofree char *path = monitor_path(direct, id);

    unlink(path);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&direct->lock);
    g_hash_table_remove(direct->monitors, id);
}

static char *find_qemu(GError **error)
{
    g_autofree char *found = g_find_program_in_path(QEMU_PROGRAM);
    auto_free char *path = found ? realpath(found, NULL) : NULL;

    if (!path)
        fail(error, ERROR_FAILED, "cannot find " QEMU_PROGRAM ": install qemu-system-x86");
    else if (!g_str_has_prefix(path, JAIL_PROGRAMS "/"))
        fail(error, ERROR_FAILED, "%s is outside " JAIL_PROGRAMS ", which is all that a jail shows",
             path);
    else
        return g_strdup(path);
    return NULL;
}

/* Of the system calls that it needs, mount_setattr() is the newest. */
static bool check_jailer(const char *jailer, GError **error)
{
    if (mount_setattr(-1, "", 0, NULL, 0) < 0 && errno == ENOSYS)
        return fail(error, ERROR_INCOMPATIBLE, "the direct launcher needs Linux 5.12 or later");
    return access(jailer, X_OK) == 0 || fail_errno(error, "cannot run %s", jailer);
}

static bool ask_version(const char *qemu, unsigned long *version, GError **error)
{
    g_autofree char *output = NULL;
    g_autoptr(GRegex) pattern = g_regex_new("version (\\d+)\\.(\\d+)\\.(\\d+)", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    if (!g_spawn_sync(NULL, (char *[]){(char *)qemu, "-version", NULL}, NULL, G_SPAWN_DEFAULT, NULL,
                      NULL, &output, NULL, NULL, error))
        return false;
    if (!g_regex_match(pattern, output, 0, &match))
        return fail(error, ERROR_FAILED, "%s does not tell its version", qemu);
    for (int part = 1; part <= 3; part++) {
        g_autofree char *number = g_match_info_fetch(match, part);

        *version = *version * 1000 + g_ascii_strtoull(number, NULL, 10);
    }
    return true;
}

Launcher *launcher_open_direct(const char *jailer, const char *runtime_dir,
                               const char *machines_dir, GError **error)
{
    g_autofree char *qemu = find_qemu(error);
    g_autofree char *monitors_dir = files_path(runtime_dir, "monitors");
    unsigned long version = 0;

    if (!qemu || !check_jailer(jailer, error) || !ask_version(qemu, &version, error) ||
        !files_make_directory(monitors_dir, 0700, error))
        return NULL;

    Direct *direct = g_new(Direct, 1);
    *direct = (Direct){
        .launcher = {LAUNCHER_DIRECT, version, .builds_jail = true, .start = start,
                     .pid_file = pid_file, .qmp = execute, .saw_shutdown = saw_shutdown,
                     .saw_stall = saw_stall, .forget = forget},
        .jailer = g_strdup(jailer),
        .qemu = g_steal_pointer(&qemu),
        .monitors_dir = g_steal_pointer(&monitors_dir),
        .machines_dir = g_strdup(machines_dir),
        .monitors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                          (GDestroyNotify)qmp_socket_unref),
    };
    return &direct->launcher;
}
