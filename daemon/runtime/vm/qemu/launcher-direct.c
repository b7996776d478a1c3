/*
 * Starts QEMU without libvirt, by way of hutch-privileged.
 *
 * hutchd makes the sockets and QEMU inherits them, listening. So nothing has to wait for a socket
 * to appear, QEMU needs no path out of its directory, and the next hutchd can dial them again.
 */
#include "common/files.h"
#include "common/scope.h"
#include "daemon/runtime/vm/qemu/command-line.h"
#include "daemon/runtime/vm/qemu/launcher.h"
#include "daemon/runtime/vm/qemu/qmp-socket.h"
#include "daemon/runtime/vm/qemu/unix-socket.h"

#include <sys/utsname.h>

/* Earlier releases wrote it into the machine's directory. */
#define FILE_PID "qemu.pid"

typedef struct {
    Launcher launcher;
    char *monitors_dir, *machines_dir;

    GMutex lock;
    GHashTable *monitors; /* QmpSockets, by the machine's id */
} Direct;

/* What QEMU inherits. */
typedef struct {
    int monitor, link, console;
} Descriptors;

static void descriptors_clear(Descriptors *fds)
{
    close_fd_at(&fds->monitor);
    close_fd_at(&fds->link);
    close_fd_at(&fds->console);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Descriptors, descriptors_clear)

char *launcher_direct_monitor(const Launcher *launcher, const char *id)
{
    return files_path(((const Direct *)launcher)->monitors_dir, "%s", id);
}

/* That of an adopted machine is dialled at its first use. */
static QmpSocket *monitor_of(Launcher *launcher, const char *id, GError **error)
{
    Direct *direct = (Direct *)launcher;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&direct->lock);
    QmpSocket *qmp = g_hash_table_lookup(direct->monitors, id);

    if (qmp)
        return qmp_socket_ref(qmp);

    g_autofree char *path = launcher_direct_monitor(launcher, id);
    int fd = unix_socket_dial(path);
    if (fd < 0) {
        fail(error, ERROR_FAILED, "cannot reach QEMU: %s", g_strerror(errno));
        return NULL;
    }
    qmp = qmp_socket_new(fd);
    g_hash_table_insert(direct->monitors, g_strdup(id), qmp);
    return qmp_socket_ref(qmp);
}

static bool open_channels(const Direct *direct, const Launch *launch, Descriptors *fds,
                          GError **error)
{
    g_autofree char *monitor = launcher_direct_monitor(&direct->launcher, launch->id);
    g_autofree char *console = files_path(launch->directory, FILE_CONSOLE);

    if ((fds->monitor = unix_socket_listen(monitor, error)) < 0)
        return false;
    if (!launch->config->vsock && (fds->link = unix_socket_listen(launch->link_socket, error)) < 0)
        return false;
    return !launch->logs_console || (fds->console = files_create(console, error)) >= 0;
}

/* If QEMU fails after this, it closes the monitor's socket, and says why in the log. */
static bool spawn(const Direct *direct, const Launch *launch, int *log_fd, GError **error)
{
    g_auto(Descriptors) fds = {-1, -1, -1};
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();

    command_line_describe(launch, words);

    g_auto(GStrv) arguments = g_strv_builder_end(words);
    return open_channels(direct, launch, &fds, error) &&
           launcher_spawn(&direct->launcher, launch, arguments, fds.monitor, fds.link, fds.console,
                          log_fd, error);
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
    g_autofree char *path = launcher_direct_monitor(launcher, id);

    unlink(path);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&direct->lock);
    g_hash_table_remove(direct->monitors, id);
}

/* Of the system calls that the helper needs, mount_setattr() is the newest. */
static bool check_kernel(GError **error)
{
    struct utsname kernel;

    uname(&kernel);
    return strverscmp(kernel.release, "5.12") >= 0 ||
           fail(error, ERROR_INCOMPATIBLE, "the jail needs Linux 5.12 or later");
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

Launcher *launcher_open_direct(Privileged *privileged, const char *machines_dir, GError **error)
{
    const char *qemu = privileged_qemu(privileged, error);
    g_autofree char *monitors_dir = files_path(privileged_runtime_dir(privileged), "monitors");
    unsigned long version = 0;

    if (!qemu || !check_kernel(error) || !ask_version(qemu, &version, error) ||
        !files_make_directory(monitors_dir, 0700, error))
        return NULL;

    Direct *direct = g_new(Direct, 1);
    *direct = (Direct){
        .launcher = {LAUNCHER_DIRECT, version, .builds_jail = true, .privileged = privileged,
                     .start = start, .pid_file = pid_file, .qmp = execute,
                     .saw_shutdown = saw_shutdown, .saw_stall = saw_stall, .forget = forget},
        .monitors_dir = g_steal_pointer(&monitors_dir),
        .machines_dir = g_strdup(machines_dir),
        .monitors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                          (GDestroyNotify)qmp_socket_unref),
    };
    return &direct->launcher;
}
