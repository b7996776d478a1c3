#include "daemon/front/http/upgrade.h"

#include "daemon/front/http/exchange.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

enum {
    DECRYPTION_GRACE_MS = 1000
};

static void on_upgraded(void *request, struct MHD_Connection *connection G_GNUC_UNUSED,
                        void *slot G_GNUC_UNUSED, const char *early, size_t length,
                        MHD_socket socket, struct MHD_UpgradeResponseHandle *handle)
{
    GByteArray *unread = g_byte_array_append(g_byte_array_new(), (const guint8 *)early, length);

    exchange_offer_upgrade(request, (Upgrade){handle, socket, unread});
}

bool upgrade_begin(Request *request, GError **error)
{
    request->streaming = true;
    exchange_respond(request, MHD_HTTP_SWITCHING_PROTOCOLS,
                     MHD_create_response_for_upgrade(on_upgraded, request));
    if (!exchange_await_upgrade(request, error))
        return false;
    setsockopt(request->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return true;
}

/* Under TLS the library does not pass a hang-up on, so the client's own socket is watched too. */
static bool await_data(const Request *request)
{
    struct pollfd waits[] = {
        {.fd = request->upgrade.socket, .events = POLLIN},
        {.fd = request->socket, .events = POLLRDHUP},
    };

    while (poll(waits, 2, -1) < 0)
        continue;
    return waits[0].revents || poll(waits, 1, DECRYPTION_GRACE_MS) > 0;
}

size_t upgrade_receive(Request *request, void *buffer, size_t room)
{
    GByteArray *unread = request->upgrade.unread;
    ssize_t count = MIN(room, unread->len);

    if (count > 0) {
        memcpy(buffer, unread->data, count);
        g_byte_array_remove_range(unread, 0, count);
        return count;
    }
    while (await_data(request))
        if ((count = recv(request->upgrade.socket, buffer, room, 0)) >= 0 || errno != EAGAIN)
            break;
    return MAX(count, 0);
}

bool upgrade_send(Request *request, const void *data, size_t length)
{
    struct pollfd client = {.fd = request->upgrade.socket, .events = POLLOUT};

    for (size_t done = 0; done < length;) {
        ssize_t count = send(client.fd, (const char *)data + done, length - done, MSG_NOSIGNAL);

        if (count >= 0)
            done += count;
        else if (errno == EAGAIN)
            poll(&client, 1, -1);
        else
            return false;
    }
    return true;
}

void upgrade_stop_receiving(Request *request)
{
    shutdown(request->upgrade.socket, SHUT_RD);
}
