#include "daemon/runtime/vm/qemu/emulator.h"

#include "common/files.h"
#include "common/packet.h"
#include "common/scope.h"
#include "daemon/runtime/vm/qemu/command-line.h"
#include "daemon/runtime/vm/qemu/unix-socket.h"
#include "helpers/emulator/protocol.h"

#include <fcntl.h>
#include <sys/socket.h>

struct Emulator {
    const Launcher *launcher;
    const Launch *launch;
    char *socket_path, *directory;
    int listener, directory_fd, log_fd;
    GThread *thread;
    GError *error;
};

/* The descriptors that libvirt has opened for QEMU. */
typedef struct {
    int received[EMULATOR_MAX_FDS];
    size_t count, used;
    int by_number[QEMU_CONSOLE_FD + 1]; /* the same, at the numbers that they get in QEMU */
} PassedFds;

static void passed_fds_clear(PassedFds *fds)
{
    for (size_t i = 0; i < fds->count; i++)
        close(fds->received[i]);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PassedFds, passed_fds_clear)

/* The next argument that the jailed QEMU needs, or NULL. *TEXT holds strings up to an empty one. */
static const char *next_argument(const char **text)
{
    while (**text) {
        const char *argument = *text;

        *text += strlen(argument) + 1;

        /* The key is a file outside the jail, for secrets that these domains do not have. */
        if (g_str_equal(argument, "-object") && strstr(*text, "\"masterKey0\""))
            *text += strlen(*text) + 1;
        /* With this, QEMU would wait after its guest's shutdown for a signal from libvirt. */
        else if (!g_str_equal(argument, "-no-shutdown"))
            return argument;
    }
    return NULL;
}

/* The domain is always described as an emulated one, so that libvirt needs no /dev/kvm. */
static void switch_to_kvm(const char *option, GString *value)
{
    if (g_str_equal(option, "-accel"))
        g_string_assign(value, "kvm");
    if (g_str_equal(option, "-cpu"))
        g_string_replace(value, "max", "host", 1);
}

static int number_in_qemu(const char *argument)
{
    if (g_str_has_prefix(argument, "socket,id=charmonitor,"))
        return QEMU_MONITOR_FD;
    return g_str_has_prefix(argument, "socket,") ? QEMU_LINK_FD : QEMU_CONSOLE_FD;
}

static void renumber_fd(GString *argument, PassedFds *fds)
{
    const char *digits = emulator_find_fd(argument->str);

    if (!digits || fds->used == fds->count)
        return;

    int number = number_in_qemu(argument->str);
    g_autofree char *rest = g_strdup(digits + strspn(digits, "0123456789"));
    fds->by_number[number] = fds->received[fds->used++];
    g_string_truncate(argument, digits - argument->str);
    g_string_append_printf(argument, "%d%s", number, rest);
}

static GStrv adapt_arguments(const Emulator *emulator, const char *text, PassedFds *fds)
{
    g_autoptr(GStrvBuilder) adapted = g_strv_builder_new();

    for (const char *previous = "", *given; (given = next_argument(&text)); previous = given) {
        g_autoptr(GString) argument = g_string_new(given);

        g_string_replace(argument, emulator->directory, ".", 0);
        renumber_fd(argument, fds);
        if (!host_is_emulating(emulator->launch->host))
            switch_to_kvm(previous, argument);
        g_strv_builder_add(adapted, argument->str);
    }
    return g_strv_builder_end(adapted);
}

static bool receive_and_spawn(Emulator *emulator, int connection)
{
    g_auto(PassedFds) fds = {
        .count = EMULATOR_MAX_FDS,
        .by_number = {[QEMU_MONITOR_FD] = -1, [QEMU_LINK_FD] = -1, [QEMU_CONSOLE_FD] = -1},
    };
    pid_t sender;

    if (packet_receive(connection, &sender, sizeof sender, fds.received, &fds.count) !=
        sizeof sender)
        return false;

    g_autofree char *path = files_path("/proc", "%d/cmdline", sender);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, &emulator->error) || !*text)
        return false;

    g_auto(GStrv) arguments = adapt_arguments(emulator, text + strlen(text) + 1, &fds);
    return launcher_spawn(emulator->launcher, emulator->launch, arguments,
                          fds.by_number[QEMU_MONITOR_FD], fds.by_number[QEMU_LINK_FD],
                          fds.by_number[QEMU_CONSOLE_FD], &emulator->log_fd, &emulator->error);
}

static void *serve(void *argument)
{
    Emulator *emulator = argument;
    auto_fd int connection = accept4(emulator->listener, NULL, NULL, SOCK_CLOEXEC);

    if (connection < 0 || !receive_and_spawn(emulator, connection))
        return NULL;

    JailedProcess qemu = privileged_find(emulator->launcher->privileged, emulator->launch->id, 0);
    if (qemu.pidfd >= 0)
        send(connection, &qemu.pid, sizeof qemu.pid, MSG_NOSIGNAL);
    jailed_process_clear(&qemu);
    return NULL;
}

Emulator *emulator_listen(const Launcher *launcher, const Launch *launch, const char *socket_path,
                          GError **error)
{
    auto_fd int directory = files_open(launch->directory, O_PATH, error);
    int listener = directory < 0 ? -1 : unix_socket_listen(socket_path, error);

    if (listener < 0)
        return NULL;

    Emulator *emulator = g_new(Emulator, 1);
    *emulator = (Emulator){
        .launcher = launcher,
        .launch = launch,
        .socket_path = g_strdup(socket_path),
        /* Unlike the real path, this holds nothing that libvirt would escape in an argument. */
        .directory = files_path("/proc/self/fd", "%d", directory),
        .listener = listener,
        .log_fd = -1,
    };
    emulator->directory_fd = steal_fd(&directory);
    emulator->thread = g_thread_new("emulator", serve, emulator);
    return emulator;
}

const char *emulator_directory(const Emulator *emulator)
{
    return emulator->directory;
}

bool emulator_finish(Emulator *emulator, int *log_fd, GError **error)
{
    /* This ends the thread's wait if libvirt has given up before running hutch-emulator. */
    shutdown(emulator->listener, SHUT_RDWR);
    g_thread_join(emulator->thread);

    bool served = !emulator->error;
    if (!served)
        g_propagate_error(error, emulator->error);
    *log_fd = emulator->log_fd;
    unlink(emulator->socket_path);
    close(emulator->listener);
    close(emulator->directory_fd);
    g_free(emulator->socket_path);
    g_free(emulator->directory);
    g_free(emulator);
    return served;
}
