/* A message on a Unix socket, together with descriptors. It needs no GLib. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PACKET_MAX_FDS = 32
};

typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(PACKET_MAX_FDS * sizeof(int))];
} PacketRights;

/* Whether all of it was sent. FD_COUNT is at most PACKET_MAX_FDS. */
static inline bool packet_send(int socket, const void *data, size_t length, const int *fds,
                               size_t fd_count)
{
    size_t size = fd_count * sizeof *fds;
    PacketRights rights = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)data, length}, .msg_iovlen = 1};

    if (fd_count > 0) {
        rights.header = (struct cmsghdr){CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(&rights.header), fds, size);
        message.msg_control = &rights;
        message.msg_controllen = CMSG_SPACE(size);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == (ssize_t)length;
}

/* Returns as recv() does. *FD_COUNT is the room in FDS, at most PACKET_MAX_FDS, and becomes the
 * number received. The caller closes those; any beyond the room are dropped. */
static inline ssize_t packet_receive(int socket, void *data, size_t size, int *fds,
                                     size_t *fd_count)
{
    PacketRights rights = {.bytes = {0}};
    struct msghdr message = {
        .msg_iov = &(struct iovec){data, size},
        .msg_iovlen = 1,
        .msg_control = &rights,
        .msg_controllen = CMSG_LEN(*fd_count * sizeof *fds),
    };
    ssize_t length = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));

    *fd_count = 0;
    if (rights.header.cmsg_level == SOL_SOCKET && rights.header.cmsg_type == SCM_RIGHTS) {
        *fd_count = (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof *fds;
        memcpy(fds, CMSG_DATA(&rights.header), *fd_count * sizeof *fds);
    }
    return length;
}
