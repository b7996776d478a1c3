/* A connection to a server in the guest, at a Unix socket or a TCP port. */
#include "guest-agent/operations.h"
#include "proto/send-buffer.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

typedef struct {
    Request *request;
    int socket;
    Record *record; /* the latest record from the host */
    size_t written; /* of its data */
    bool host_done, peer_done;
} Relay;

enum {
    /* How long the peer may take to read the last data of a stream that the host has closed. */
    LINGER_MS = 10 * 1000,
    CONNECT_SECONDS = 20,
};

static bool has_unwritten(const Relay *relay)
{
    return relay->record->data && relay->written < relay->record->length;
}

static int take_from_host(Relay *relay)
{
    int result = stream_receive(relay->request->stream, relay->record, DEADLINE_NEVER);

    relay->written = 0;
    if (result == 0 && relay->record->kind == RECORD_END) {
        shutdown(relay->socket, SHUT_WR);
        relay->host_done = true;
    }
    return result;
}

/* Data that the peer refuses is dropped, because its answer may still be readable. */
static void give_to_peer(Relay *relay)
{
    size_t left = relay->record->length - relay->written;
    ssize_t count = send(relay->socket, relay->record->data + relay->written, left, MSG_NOSIGNAL);

    if (count >= 0 || errno != EAGAIN) {
        relay->written += count < 0 ? left : (size_t)count;
        relay->host_done = count < 0;
    }
}

static int pass_to_host(Relay *relay)
{
    SendBuffer send_buffer;
    ssize_t count = read(relay->socket, send_buffer.data, SEND_BUFFER_BYTES);

    if (count > 0)
        return stream_send_buffer(relay->request->stream, CHANNEL_MAIN, &send_buffer, count,
                                  DEADLINE_NEVER);
    if (count < 0 && errno == EAGAIN)
        return 0;
    relay->peer_done = true;
    return reply_empty(relay->request);
}

static int step(Relay *relay, int host)
{
    bool writing = has_unwritten(relay);
    short events = (relay->peer_done ? 0 : POLLIN) | (writing ? POLLOUT : 0);
    struct pollfd waits[] = {
        {events ? relay->socket : -1, events, 0},
        {writing ? -1 : host, POLLIN, 0},
    };

    if (poll(waits, 2, writing ? LINGER_MS : -1) == 0)
        return stream_check(relay->request->stream);
    if (writing && waits[0].revents & ~POLLIN)
        give_to_peer(relay);

    int result = !relay->peer_done && waits[0].revents & ~POLLOUT ? pass_to_host(relay) : 0;
    return result == 0 && waits[1].revents ? take_from_host(relay) : result;
}

static int relay_socket(Request *request, int fd)
{
    auto_record Record record = {0};
    Relay relay = {.request = request, .socket = fd, .record = &record};
    int host = stream_poll_fd(request->stream);

    if (host < 0)
        return fail_with(&request->failure, host, "cannot watch the link");

    int result = reply_empty(request);
    while (result == 0 && !(relay.host_done && relay.peer_done))
        result = step(&relay, host);
    return result;
}

static int dial_path(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    auto_fd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (strlen(path) >= sizeof address.sun_path)
        return -ENAMETOOLONG;
    memcpy(address.sun_path, path, strlen(path) + 1);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return -errno;
    return steal_fd(&fd);
}

int op_socket_connect(Request *request)
{
    auto_fd int fd = dial_path(request->path);

    if (fd == -ECONNREFUSED)
        return fail(&request->failure, "not_found", "nothing listens at %s", request->path);
    if (fd < 0)
        return fail_with(&request->failure, fd, "cannot connect to %s", request->path);
    return relay_socket(request, fd);
}

/* connect() blocks if the server's queue is full. The send timeout bounds that wait. */
static int dial_address(const struct sockaddr *address, socklen_t size)
{
    const struct timeval timeout = {.tv_sec = CONNECT_SECONDS};
    auto_fd int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
        connect(fd, address, size) < 0 || fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
        return errno == EINPROGRESS ? -ETIMEDOUT : -errno;
    return steal_fd(&fd);
}

/* A server that binds "localhost" may have taken either family's address. */
static int dial_port(uint16_t port)
{
    struct sockaddr_in v4 = {AF_INET, htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 v6 = {AF_INET6, htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    int fd = dial_address((struct sockaddr *)&v4, sizeof v4);

    return fd == -ECONNREFUSED ? dial_address((struct sockaddr *)&v6, sizeof v6) : fd;
}

int op_port_connect(Request *request)
{
    int64_t port = message_int(request->message, "port", 0);

    if (port < 1 || port > UINT16_MAX)
        return fail(&request->failure, "invalid", "port must be from 1 to %d", UINT16_MAX);

    auto_fd int fd = dial_port(port);
    if (fd == -ECONNREFUSED)
        return fail(&request->failure, "not_found", "nothing listens on port %ld in the sandbox",
                    port);
    if (fd < 0)
        return fail_with(&request->failure, fd, "cannot connect to port %ld in the sandbox", port);
    return relay_socket(request, fd);
}
