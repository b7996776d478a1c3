/* A connection to a Unix socket in the guest. */
#include "guest-agent/operations.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

typedef struct {
    Request *request;
    int socket;
    Record *record; /* the host's latest */
    size_t written; /* of its data */
} Relay;

enum {
    FINISHED = 1
};

static bool has_unwritten(const Relay *relay)
{
    return relay->record->data && relay->written < relay->record->length;
}

static int take_from_host(Relay *relay)
{
    int result = stream_receive(relay->request->stream, relay->record, DEADLINE_NEVER);

    relay->written = 0;
    if (result == 0 && relay->record->kind == RECORD_END)
        shutdown(relay->socket, SHUT_WR);
    return result;
}

/* What the peer will not take is dropped: its answer may still be there to read. */
static void give_to_peer(Relay *relay)
{
    size_t left = relay->record->length - relay->written;
    ssize_t count = send(relay->socket, relay->record->data + relay->written, left, MSG_NOSIGNAL);

    if (count >= 0 || errno != EAGAIN)
        relay->written += count < 0 ? left : (size_t)count;
}

static int pass_to_host(Relay *relay)
{
    char data[LINK_MAX_DATA];
    ssize_t count = read(relay->socket, data, sizeof data);

    if (count > 0)
        return stream_send_data(relay->request->stream, CHANNEL_MAIN, data, count, DEADLINE_NEVER);
    return count < 0 && errno == EAGAIN ? 0 : FINISHED;
}

static int step(Relay *relay, int host)
{
    bool writing = has_unwritten(relay);
    struct pollfd waits[] = {
        {relay->socket, POLLIN | (writing ? POLLOUT : 0), 0},
        {writing ? -1 : host, POLLIN, 0},
    };

    poll(waits, 2, -1);
    if (waits[1].revents)
        return take_from_host(relay);
    if (waits[0].revents & POLLOUT)
        give_to_peer(relay);
    return waits[0].revents & ~POLLOUT ? pass_to_host(relay) : 0;
}

static int dial(const char *path)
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
    auto_fd int fd = dial(request->path);
    int host = stream_poll_fd(request->stream);

    if (fd == -ECONNREFUSED)
        return fail(&request->failure, "not_found", "nothing listens at %s", request->path);
    if (fd < 0 || host < 0)
        return fail_with(&request->failure, fd < 0 ? fd : host, "cannot connect to %s",
                         request->path);

    auto_record Record record = {0};
    Relay relay = {request, fd, &record, 0};
    int result = reply_empty(request);
    while (result == 0)
        result = step(&relay, host);
    return result == FINISHED ? reply_empty(request) : result;
}
