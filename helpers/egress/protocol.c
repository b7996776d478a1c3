#include "helpers/egress/protocol.h"

#include "common/packet.h"
#include "common/scope.h"

#include <poll.h>

bool proxy_message_send(int fd, json_object *message, const int sockets[SOCKET_COUNT])
{
    size_t length, count = 0;
    const char *text = message_text(message, &length);

    while (sockets && count < SOCKET_COUNT && sockets[count] >= 0)
        count++;
    return packet_send(fd, text, length, sockets, count);
}

/* The length of the next packet, or 0 or less if there is none. */
static ssize_t await_packet(int fd, Deadline deadline)
{
    struct pollfd readable = {.fd = fd, .events = POLLIN};

    if (TEMP_FAILURE_RETRY(poll(&readable, 1, deadline_remaining(deadline))) <= 0)
        return -1;
    return recv(fd, NULL, 0, MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT);
}

json_object *proxy_message_receive(int fd, Deadline deadline, int sockets[SOCKET_COUNT])
{
    ssize_t length = await_packet(fd, deadline);
    auto_free char *text = length > 0 ? malloc(length) : NULL;
    size_t count = sockets ? SOCKET_COUNT : 0;

    for (size_t i = 0; i < count; i++)
        sockets[i] = -1;
    if (!text || packet_receive(fd, text, length, sockets, &count) != length)
        return NULL;
    return message_parse(text, length, NULL);
}

void proxy_close_sockets(const int sockets[SOCKET_COUNT])
{
    for (int i = 0; i < SOCKET_COUNT; i++)
        if (sockets[i] >= 0)
            close(sockets[i]);
}
