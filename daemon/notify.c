#include "daemon/notify.h"

#include "common/scope.h"

#include <glib.h>
#include <sys/socket.h>
#include <sys/un.h>

/* One datagram, in place of libsystemd, whose -dev package clashes with the backports' systemd. */
void notify_service_manager(const char *state)
{
    const char *path = g_getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (!path)
        return;

    auto_fd int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    g_strlcpy(address.sun_path, path, sizeof address.sun_path);
    if (sendto(fd, state, strlen(state), 0, &address, sizeof address) < 0)
        g_warning("cannot notify %s: %s", path, g_strerror(errno));
}
