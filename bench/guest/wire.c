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

static int accept_vsock(void)
{
    struct sockaddr_vm address = {
        .svm_family = AF_VSOCK, .svm_cid = VMADDR_CID_ANY, .svm_port = LINK_VSOCK_PORT};
    int listener = socket(AF_VSOCK, SOCK_STREAM, 0);

    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listener, 1) < 0)
        err(EXIT_FAILURE, "cannot listen");
    return accept(listener, NULL, NULL);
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
    globfree(&ports);
    return fd;
}

static size_t moved(ssize_t result)
{
    if (result <= 0)
        errx(EXIT_FAILURE, "the host has gone");
    return result;
}

/* The kernel hands init the words after `--`: here, the transport's name. */
int main(int argc, char **argv)
{
    static char data[LINK_MAX_DATA];
    int fd = strcmp(argv[argc - 1], "vsock") == 0 ? accept_vsock() : open_port();
    struct {
        uint32_t take, give;
    } order = {.give = 1};

    if (fd < 0)
        err(EXIT_FAILURE, "cannot open the link");
    for (;;) {
        while (order.take > 0)
            order.take -= moved(read(fd, data, MIN(order.take, sizeof data)));
        while (order.give > 0)
            order.give -= moved(write(fd, data, MIN(order.give, sizeof data)));
        for (size_t length = 0; length < sizeof order;)
            length += moved(read(fd, (char *)&order + length, sizeof order - length));
    }
}
