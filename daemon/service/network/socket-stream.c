#include "daemon/service/network/socket-stream.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

/* Follows a call that has failed, and returns once that is worth another try. */
static bool await(const SocketStream *stream, short events, int linger_ms, GError **error)
{
    struct pollfd waits[] = {{stream->socket, events, 0}, {stream->cancel_fd, 0, 0}};

    if (errno != EAGAIN || TEMP_FAILURE_RETRY(poll(waits, G_N_ELEMENTS(waits), -1)) < 0)
        return fail(error, ERROR_FAILED, "the connection broke: %s", g_strerror(errno));
    return waits[0].revents || poll(waits, 1, linger_ms) > 0 || fail_caller_gone(error);
}

gssize socket_stream_read(const void **data, void *context, GError **error)
{
    SocketStream *stream = context;
    gssize count;

    *data = stream->buffer;
    while ((count = read(stream->socket, stream->buffer, sizeof stream->buffer)) < 0 &&
           await(stream, POLLIN, 0, error))
        continue;
    return count;
}

bool socket_stream_write(const void *data, size_t length, void *context, GError **error)
{
    const SocketStream *stream = context;

    for (size_t done = 0; done < length;) {
        gssize count = send(stream->socket, (const char *)data + done, length - done, MSG_NOSIGNAL);

        if (count >= 0)
            done += count;
        else if (!await(stream, POLLOUT, stream->linger_ms, error))
            return false;
    }
    return true;
}

bool socket_is_readable(int socket, int timeout_ms)
{
    return poll(&(struct pollfd){socket, POLLIN, 0}, 1, timeout_ms) > 0;
}
