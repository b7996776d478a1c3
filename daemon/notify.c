#include "daemon/notify.h"

#include "common/scope.h"

#include <glib.h>
#include <sys/socket.h>
#include <sys/un.h>

/* This replaces libsystemd, whose -dev package clashes with the backports' systemd. */
int notify_open(void)
{
    const char *path = g_getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (!path)
        return -1;

    auto_fd int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    g_strlcpy(address.sun_path, path, sizeof address.sun_path);
    if (connect(fd, &address, sizeof address) == 0)
        return steal_fd(&fd);
    g_warning("cannot reach the service manager at %s: %s", path, g_strerror(errno));
    return -1;
}

void notify_ready(int *fd)
{
    static const char state[] = "READY=1";

    if (*fd >= 0 && send(*fd, state, strlen(state), 0) < 0)
        g_warning("cannot notify the service manager: %s", g_strerror(errno));
    close_fd_at(fd);
}
