/* The signals with which a user or a shell ends the client. */
#pragma once

#include <signal.h>

/* Returns SIGINT, SIGTERM and, unless the client was started to ignore it, SIGHUP. */
sigset_t signals_terminating(void);
