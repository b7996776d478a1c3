/* Listening sockets. Each function returns a descriptor, or -1. */
#pragma once

#include "common/errors.h"

#include <sys/socket.h>

/* A socket with mode 0660 that belongs to GROUP, unless that is -1. It replaces a dead one. */
int listener_open_unix(const char *path, gid_t group, GError **error);

/* ADDRESS is HOST:PORT or [HOST]:PORT. *BOUND, which the caller frees, has numbers for both. */
int listener_open_tcp(const char *address, char **bound, GError **error);

bool listener_is_loopback(int fd);

/* Whether the process at the other end of FD is root, this user, or a member of GROUP. This user
 * owns the state directory, so it gains nothing here. If root made the socket, its mode keeps that
 * user out as well. */
bool listener_trusts_peer(int fd, gid_t group);

/* The network address in PEER without its port, or "" if it has none. The caller frees it. */
char *listener_describe_peer(const struct sockaddr *peer);
