#include "proto/relay.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/socket.h>

enum {
    STACK_SIZE = 256 * 1024,
    /* No single wait covers both a stream and a socket, so each side checks the other this
     * often. */
    STALLED_CHECK_MS = 250,
    IDLE_CHECK_MS = 10 * 1000,
};

typedef struct {
    const Relay *relay;
    _Atomic enum {
        SENDING,
        SENT_ALL,
        SEND_FAILED,
    } sender;
    _Atomic enum {
        DELIVERING,
        DELIVERED_ALL,
        SOCKET_WRITE_FAILED, /* data that it sent earlier may still be readable */
    } receiver;
} Progress;

static ssize_t admit(const Relay *relay, Direction direction, size_t length)
{
    return relay->admit ? relay->admit(direction, length, relay->context) : (ssize_t)length;
}

static int await_socket(const Relay *relay, short events, int timeout_ms)
{
    return poll(&(struct pollfd){relay->socket, events, 0}, 1, timeout_ms);
}

static int send_admitted(const Relay *relay, const char *data, size_t length)
{
    for (ssize_t part; length > 0; data += part, length -= part) {
        if ((part = admit(relay, TO_STREAM, length)) < 0)
            return part;

        int status = stream_send_data(relay->stream, CHANNEL_MAIN, data, part, DEADLINE_NEVER);
        if (status < 0)
            return status;
    }
    return 0;
}

static int send_all(const Relay *relay)
{
    char data[LINK_MAX_DATA];
    int status = 0;

    for (ssize_t count; status == 0 && (count = read(relay->socket, data, sizeof data)) != 0;) {
        if (count > 0)
            status = send_admitted(relay, data, count);
        else if (errno == EAGAIN)
            await_socket(relay, POLLIN, -1);
        else
            status = -ECONNABORTED;
    }
    if (status == 0 && relay->ended_in_order && !relay->ended_in_order(relay->context))
        status = -ECONNABORTED;
    return status ?: stream_send_end(relay->stream, DEADLINE_NEVER);
}

static void *run_sender(void *argument)
{
    Progress *progress = argument;
    int status = send_all(progress->relay);

    /* A stream that the other side has closed may still hold data, and the receiver ends by itself
     * after reading it. */
    progress->sender = status == 0 ? SENT_ALL : SEND_FAILED;
    if (status != -EPIPE && (status < 0 || progress->receiver != DELIVERING))
        stream_cancel(progress->relay->stream);
    return NULL;
}

/* Returns whether to keep waiting for a socket that has accepted no data since STALLED_AT. */
static bool is_worth_waiting(const Progress *progress, Deadline stalled_at)
{
    const Relay *relay = progress->relay;
    int status = stream_check(relay->stream);

    if (status != -EPIPE)
        return status == 0;
    return progress->sender != SEND_FAILED &&
           (!relay->linger_ms || deadline_remaining(stalled_at + relay->linger_ms) > 0);
}

static bool write_all(Progress *progress, const char *data, size_t length)
{
    const Relay *relay = progress->relay;
    Deadline stalled_at = deadline_after(0);

    while (length > 0 && progress->receiver == DELIVERING) {
        ssize_t count = send(relay->socket, data, length, MSG_NOSIGNAL);

        if (count >= 0) {
            data += count;
            length -= count;
            stalled_at = deadline_after(0);
        } else if (errno != EAGAIN) {
            progress->receiver = SOCKET_WRITE_FAILED;
        } else if (await_socket(relay, POLLOUT, STALLED_CHECK_MS) <= 0 &&
                   !is_worth_waiting(progress, stalled_at)) {
            return false;
        }
    }
    return true;
}

static bool deliver(Progress *progress, const char *data, size_t length)
{
    for (ssize_t part; length > 0 && progress->receiver == DELIVERING; data += part, length -= part)
        if ((part = admit(progress->relay, TO_SOCKET, length)) < 0 ||
            !write_all(progress, data, part))
            return false;
    return true;
}

/* Returns whether there may be more to receive. */
static bool receive_next(Progress *progress)
{
    const Relay *relay = progress->relay;
    auto_record Record record = {0};
    int status = stream_receive(relay->stream, &record, deadline_after(IDLE_CHECK_MS));

    if (status == -ETIMEDOUT) {
        if (progress->receiver == DELIVERING && await_socket(relay, 0, 0) > 0)
            progress->receiver = SOCKET_WRITE_FAILED;
        return true;
    }
    if (status < 0 || record.kind == RECORD_MESSAGE)
        return false;
    if (record.kind == RECORD_DATA)
        return deliver(progress, record.data, record.length);
    shutdown(relay->socket, SHUT_WR);
    if (progress->receiver == DELIVERING)
        progress->receiver = DELIVERED_ALL;
    return true;
}

static bool start_sender(Progress *progress, pthread_t *thread)
{
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int cause = pthread_create(thread, &attributes, run_sender, progress);
    pthread_attr_destroy(&attributes);
    return cause == 0;
}

bool relay_run(const Relay *relay)
{
    Progress progress = {.relay = relay};
    pthread_t sender;

    if (!start_sender(&progress, &sender))
        return false;
    while ((progress.receiver == DELIVERING || progress.sender == SENDING) &&
           receive_next(&progress))
        continue;

    /* These wake the sender wherever it waits. In this order, it mistakes neither for a clean
     * EOF. */
    stream_cancel(relay->stream);
    if (progress.sender == SENDING)
        shutdown(relay->socket, SHUT_RD);
    pthread_join(sender, NULL);
    return progress.sender == SENT_ALL && progress.receiver == DELIVERED_ALL;
}
