/* Finding the daemon, and starting one where the user has none. */
#pragma once

#include "cli/client.h"

/* SOCKET_PATH is what --socket gave, or NULL. Only a daemon at the default socket is started. */
Client *locate_daemon(const char *socket_path, GError **error);

/* The same by the environment alone, and without starting one. It may be NULL, or not answer. */
Client *locate_running_daemon(void);
