/* The first step of hutchd's start: all that it does with the privileges that it was started with.
 */
#pragma once

#include "daemon/confinement/bind-mounts.h"
#include "daemon/daemon.h"

/*
 * Claims the state directory, binds the sockets and starts the privileged helper. Then the process
 * becomes hutchd's user, if it is root, and loads its seccomp filter. It must have only one thread.
 *
 * Files that the settings name stay readable until the caller frees the result.
 */
BindMounts *privileges_use_and_drop(Daemon *daemon, GError **error);
