/*
 * A guest's PID 1 in place of the agent, which only moves bytes over the link's transport.
 *
 * It sends one byte when it is ready. Each order from the host is then two 32-bit counts: the bytes
 * that follow it, and the bytes to send back.
 */
#include "proto/link.h"

#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* After <sys/socket.h>, whose types it uses. */
#include <linux/vm_sockets.h>

static int listen_on_vsock(void)
{
    struct sockaddr_vm address = {
        .svm_family = AF_VSOCK, .svm_cid = VMADDR_CID_ANY, .svm_port = LINK_VSOCK_PORT};
    int listener = socket(AF_VSOCK, SOCK_STREAM, 0);

    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        err(EXIT_FAILURE, "cannot listen");
    return listener;
}

/* The machine's only port, which appears a moment after the boot. */
static int open_port(void)
{
    glob_t ports;

    mkdir("/dev", 0755);
    if (mount("devtmpfs", "/dev", "devtmpfs", 0, NULL) < 0)
        err(EXIT_FAILURE, "cannot mount /dev");
    while (glob("/dev/vport*", 0, NULL, &ports) != 0)
        usleep(1000);

    int fd = open(ports.gl_pathv[0], O_RDWR);
    if (fd < 0)
        err(EXIT_FAILURE, "cannot open %s", ports.gl_pathv[0]);
    globfree(&ports);
    return fd;
}

/* Returns when the host has gone. */
static void serve(int fd)
{
    static char data[LINK_MAX_DATA];
    struct {
        uint32_t take, give;
    } order = {.give = 1};

    for (ssize_t count;;) {
        for (; order.take > 0; order.take -= count)
            if ((count = read(fd, data, MIN(order.take, sizeof data))) <= 0)
                return;
        for (; order.give > 0; order.give -= count)
            if ((count = write(fd, data, MIN(order.give, sizeof data))) <= 0)
                return;
        for (size_t length = 0; length < sizeof order; length += count)
            if ((count = read(fd, (char *)&order + length, sizeof order - length)) <= 0)
                return;
    }
}

/* The kernel hands init the words after `--`: here, the transport's name. */
int main(int argc, char **argv)
{
    if (strcmp(argv[argc - 1], "vsock") != 0) {
        serve(open_port());
        errx(EXIT_FAILURE, "the host has gone");
    }

    /* The first connections may be those that the host has given up on. */
    for (int listener = listen_on_vsock();;) {
        int fd = accept(listener, NULL, NULL);

        serve(fd);
        close(fd);
    }
}
