/* The Unix sockets behind a machine's monitor and link. Each function returns one, or -1. */
#pragma once

#include "common/errors.h"

int unix_socket_listen(const char *path, GError **error);

/* The socket does not block, and neither does dialling. Sets errno. */
int unix_socket_dial(const char *path);
