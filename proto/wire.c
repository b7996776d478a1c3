#include "proto/wire.h"

#include "common/scope.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HANGUP_SETTLE_MS = 500,
    HANGUP_RECHECK_US = 2000,
};

Wire wire_of(int fd)
{
    struct stat status;

    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
    return (Wire){.fd = fd, .is_socket = fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode)};
}

/*
 * A serial port learns of host connections on a separate queue, so it can report the previous
 * host's hang-up after the next host's first bytes. So a hang-up counts only if it persists.
 */
static int wait_for(Wire wire, short event, Deadline deadline)
{
    Deadline settled = DEADLINE_NEVER;

    for (;;) {
        struct pollfd watched = {.fd = wire.fd, .events = event};
        int ready = poll(&watched, 1, deadline_remaining(deadline));

        if (ready == 0)
            return -ETIMEDOUT;
        if (ready < 0 || (watched.revents & event))
            return 0;
        if (settled == DEADLINE_NEVER)
            settled = deadline_after(HANGUP_SETTLE_MS);
        if (wire.is_socket || deadline_remaining(settled) == 0)
            return -ECONNRESET;
        usleep(HANGUP_RECHECK_US);
    }
}

/*
 * poll() always reports a port without a host as readable, so only an edge-triggered wait can
 * sleep. The call that creates *EDGES returns at once and the caller reads again, so no edge is
 * missed.
 */
static int wait_for_host(Wire wire, int *edges, Deadline deadline)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};

    if (*edges < 0 && ((*edges = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
                       epoll_ctl(*edges, EPOLL_CTL_ADD, wire.fd, &event) < 0))
        return -errno;
    return epoll_wait(*edges, &event, 1, deadline_remaining(deadline)) == 0 ? -ETIMEDOUT : 0;
}

static bool is_final(Wire wire, ssize_t count)
{
    return count == 0 ? wire.is_socket : errno != EAGAIN && errno != EINTR;
}

ssize_t wire_read(Wire wire, void *buffer, size_t length, Deadline deadline)
{
    auto_fd int edges = -1;

    for (;;) {
        ssize_t count = read(wire.fd, buffer, length);
        if (count > 0)
            return count;
        if (is_final(wire, count))
            return -ECONNRESET;

        int status =
            count == 0 ? wait_for_host(wire, &edges, deadline) : wait_for(wire, POLLIN, deadline);
        if (status < 0)
            return status;
    }
}

ssize_t wire_write(Wire wire, const void *data, size_t length, Deadline deadline)
{
    for (;;) {
        ssize_t count = wire.is_socket ? send(wire.fd, data, length, MSG_NOSIGNAL)
                                       : write(wire.fd, data, length);
        if (count > 0)
            return count;

        int status = is_final(wire, count) ? -ECONNRESET : wait_for(wire, POLLOUT, deadline);
        if (status < 0)
            return status;
    }
}

void wire_hang_up(Wire wire)
{
    if (wire.is_socket)
        shutdown(wire.fd, SHUT_RDWR);
}
