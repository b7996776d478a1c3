#include "guest-agent/transport.h"

#include "guest-agent/knob.h"
#include "guest-agent/thread.h"

#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include <linux/vm_sockets.h>

enum {
    PORT_NAMING_TIMEOUT_MS = 60 * 1000,
    PORT_NAMING_INTERVAL_US = 5 * 1000,
};

typedef struct {
    int fd;
    const LinkHandlers *handlers;
    pthread_t thread;
} Connection;

static int listen_on_vsock(void)
{
    /* A restored guest has a new CID, and only a listener that is bound to any CID survives
     * that. */
    struct sockaddr_vm address = {
        .svm_family = AF_VSOCK,
        .svm_cid = VMADDR_CID_ANY,
        .svm_port = LINK_VSOCK_PORT,
    };
    int fd = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, 8) < 0)
        err(EXIT_FAILURE, "cannot listen on vsock");
    return fd;
}

/* Every process on the host has the host's CID, including other machines' QEMUs, so the port is
 * checked too. */
static int accept_host(int listener)
{
    for (;;) {
        struct sockaddr_vm peer = {0};
        socklen_t length = sizeof peer;
        auto_fd int fd = accept4(listener, (struct sockaddr *)&peer, &length, SOCK_CLOEXEC);

        if (fd >= 0 && peer.svm_cid == VMADDR_CID_HOST && peer.svm_port <= LINK_LAST_HOST_PORT)
            return steal_fd(&fd);
    }
}

static void *serve_connection(void *argument)
{
    Connection *connection = argument;

    link_serve(connection->fd, connection->handlers);
    shutdown(connection->fd, SHUT_RDWR);
    return NULL;
}

static void *serve_vsock(void *handlers)
{
    int listener = listen_on_vsock();
    Connection connection = {.fd = -1, .handlers = handlers};

    for (;;) {
        int fd = accept_host(listener);

        if (connection.fd >= 0) {
            shutdown(connection.fd, SHUT_RDWR);
            pthread_join(connection.thread, NULL);
            close(connection.fd);
        }
        connection.fd = fd;
        if (thread_start(serve_connection, &connection, &connection.thread) < 0)
            close_fd_at(&connection.fd);
    }
    return NULL;
}

static int open_port(void)
{
    glob_t names = {0};
    int fd = -1;

    glob("/sys/class/virtio-ports/*/name", 0, NULL, &names);
    for (size_t i = 0; i < names.gl_pathc && fd < 0; i++) {
        char text[64];

        knob_read(AT_FDCWD, names.gl_pathv[i], text, sizeof text);
        if (strcmp(text, LINK_SERIAL_PORT_NAME "\n") != 0)
            continue;
        snprintf(text, sizeof text, "/dev/%s", basename(dirname(names.gl_pathv[i])));
        fd = open(text, O_RDWR | O_CLOEXEC);
    }
    globfree(&names);
    return fd;
}

/* The driver learns of its ports and their names from the device, a moment after it has probed. */
static int await_port(void)
{
    Deadline deadline = deadline_after(PORT_NAMING_TIMEOUT_MS);
    int fd;

    while ((fd = open_port()) < 0) {
        if (deadline_remaining(deadline) == 0)
            errx(EXIT_FAILURE, "no virtio-serial port is named " LINK_SERIAL_PORT_NAME);
        usleep(PORT_NAMING_INTERVAL_US);
    }
    return fd;
}

static void *serve_serial(void *handlers)
{
    int port = await_port();

    for (;;)
        link_serve(port, handlers);
    return NULL;
}

void transport_start(LinkHandlers *handlers)
{
    char command_line[4096];

    knob_read(AT_FDCWD, "/proc/cmdline", command_line, sizeof command_line);
    bool vsock = strstr(command_line, "hutch.link=vsock");
    if (!vsock && !strstr(command_line, "hutch.link=serial"))
        errx(EXIT_FAILURE, "the kernel's command line needs hutch.link=vsock or hutch.link=serial");
    if (thread_start(vsock ? serve_vsock : serve_serial, handlers, NULL) < 0)
        errx(EXIT_FAILURE, "cannot start the link's thread");
}
