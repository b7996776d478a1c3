#include "helpers/egress/protocol.h"

#include "common/scope.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

typedef union {
    struct cmsghdr header;
    char room[CMSG_SPACE(SOCKET_COUNT * sizeof(int))];
} DescriptorMessage;

bool proxy_message_send(int fd, json_object *message, const int sockets[SOCKET_COUNT])
{
    struct iovec text;
    struct msghdr packet = {.msg_iov = &text, .msg_iovlen = 1};
    DescriptorMessage rights = {0};
    size_t count = 0;

    text.iov_base = (char *)message_text(message, &text.iov_len);
    while (sockets && count < SOCKET_COUNT && sockets[count] >= 0)
        count++;
    if (count) {
        rights.header.cmsg_len = CMSG_LEN(count * sizeof(int));
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&rights.header), sockets, count * sizeof(int));
        packet.msg_control = &rights;
        packet.msg_controllen = CMSG_SPACE(count * sizeof(int));
    }
    return TEMP_FAILURE_RETRY(sendmsg(fd, &packet, MSG_NOSIGNAL)) >= 0;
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
    DescriptorMessage rights = {0};
    struct msghdr packet = {
        .msg_iov = &(struct iovec){text, length},
        .msg_iovlen = 1,
        .msg_control = &rights,
        .msg_controllen = sockets ? sizeof rights : 0,
    };

    for (int i = 0; sockets && i < SOCKET_COUNT; i++)
        sockets[i] = -1;
    if (!text || recvmsg(fd, &packet, MSG_CMSG_CLOEXEC | MSG_DONTWAIT) != length)
        return NULL;
    if (sockets && rights.header.cmsg_type == SCM_RIGHTS)
        memcpy(sockets, CMSG_DATA(&rights.header), rights.header.cmsg_len - CMSG_LEN(0));
    return message_parse(text, length, NULL);
}

void proxy_close_sockets(const int sockets[SOCKET_COUNT])
{
    for (int i = 0; i < SOCKET_COUNT; i++)
        if (sockets[i] >= 0)
            close(sockets[i]);
}
