/*
 * hutch-emulator: the program that embedded libvirt runs in place of QEMU.
 *
 * libvirt runs inside hutchd, without root, and so cannot make a jail. This program passes
 * libvirt's arguments and descriptors to hutchd, which has the real QEMU started in one. It then
 * lives until that QEMU or hutchd exits, because libvirt signals the pid that it started when a
 * domain ends, and that pid must not have gone to another process by then.
 */
#include "common/packet.h"
#include "helpers/emulator/protocol.h"

#include <err.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define QEMU_PROGRAM "qemu-system-x86_64"

static int connect_to_daemon(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);

    strncpy(address.sun_path, path, sizeof address.sun_path - 1);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        err(EXIT_FAILURE, "cannot reach hutchd at %s", path);
    return fd;
}

static void send_request(int daemon, char **arguments)
{
    pid_t self = getpid();
    int fds[EMULATOR_MAX_FDS];
    size_t count = 0;

    for (char **argument = arguments; *argument; argument++) {
        const char *number = emulator_find_fd(*argument);

        if (number && count == EMULATOR_MAX_FDS)
            errx(EXIT_FAILURE, "libvirt passes more descriptors than a machine has");
        if (number)
            fds[count++] = strtol(number, NULL, 10);
    }
    if (!packet_send(daemon, &self, sizeof self, fds, count))
        err(EXIT_FAILURE, "cannot send descriptors to hutchd");
}

static void await_exit(pid_t qemu)
{
    struct pollfd exited = {.fd = pidfd_open(qemu, 0), .events = POLLIN};

    if (exited.fd >= 0)
        TEMP_FAILURE_RETRY(poll(&exited, 1, -1));
}

int main(int argc, char **argv)
{
    const char *path = getenv(EMULATOR_SOCKET_VARIABLE);
    pid_t qemu;

    if (argc < 2)
        errx(EXIT_FAILURE, "this program is run by hutchd");

    /* To learn QEMU's features, libvirt starts it without a guest. That needs no jail. */
    if (!path) {
        argv[0] = QEMU_PROGRAM;
        execvp(argv[0], argv);
        err(EXIT_FAILURE, "cannot run " QEMU_PROGRAM);
    }

    /* libvirt sends SIGTERM whenever QEMU reports a shutdown, true or not. hutchd is the parent. */
    signal(SIGTERM, SIG_IGN);
    prctl(PR_SET_PDEATHSIG, SIGKILL);

    int daemon = connect_to_daemon(path);
    send_request(daemon, argv + 1);
    if (read(daemon, &qemu, sizeof qemu) != sizeof qemu)
        errx(EXIT_FAILURE, "hutchd has not started QEMU");

    /* libvirt learns of QEMU's exit from the monitor's socket, so no copy of that may stay open. */
    close_range(0, ~0U, 0);
    await_exit(qemu);
    return EXIT_SUCCESS;
}
