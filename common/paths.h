/* Where the daemon and its client meet when nobody says otherwise. The caller frees each result. */
#pragma once

/* The socket of a daemon that root runs. */
#define SYSTEM_SOCKET_PATH "/run/hutch/hutch.sock"

/* The socket and the state directory of a daemon run by the calling user. */
char *paths_default_socket(void);
char *paths_default_state_dir(void);

/* The file NAME in the directory of the running program. */
char *paths_beside_program(const char *name);
