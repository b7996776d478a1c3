#include "daemon/front/http/listener.h"

#include "common/scope.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

static bool make_way(const struct sockaddr_un *address, GError **error)
{
    const char *path = address->sun_path;
    g_autofree char *directory = g_path_get_dirname(path);
    auto_fd int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct stat status;

    if (lstat(path, &status) < 0)
        return g_mkdir_with_parents(directory, 0755) == 0 ||
               fail_errno(error, "cannot create %s", directory);
    if (!S_ISSOCK(status.st_mode))
        return fail(error, ERROR_CONFLICT, "%s exists, and is not a socket", path);
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) == 0)
        return fail(error, ERROR_CONFLICT, "another daemon is listening at %s", path);
    return unlink(path) == 0 || fail_errno(error, "cannot replace %s", path);
}

int listener_open_unix(const char *path, gid_t group, GError **error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    auto_fd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path) {
        fail(error, ERROR_INVALID, "the socket's path %s is too long: the limit is %zu bytes", path,
             sizeof address.sun_path - 1);
        return -1;
    }
    if (!make_way(&address, error))
        return -1;
    if (bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || chmod(path, 0660) < 0 ||
        chown(path, -1, group) < 0 || listen(fd, SOMAXCONN) < 0) {
        fail_errno(error, "cannot listen at %s", path);
        return -1;
    }
    return steal_fd(&fd);
}

typedef struct addrinfo AddressList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddressList, freeaddrinfo)

static AddressList *resolve(const char *address, GError **error)
{
    g_autofree char *url = g_strconcat("tcp://", address, NULL);
    g_autofree char *host = NULL;
    AddressList *list = NULL;
    int port;

    if (!g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &host, &port, NULL) || port < 0 ||
        !*host || strchr(address, '/')) {
        fail(error, ERROR_INVALID,
             "cannot listen at '%s': write ADDRESS:PORT, as in 127.0.0.1:7070", address);
        return NULL;
    }

    g_autofree char *service = g_strdup_printf("%d", port);
    int status = getaddrinfo(host, service, &(AddressList){.ai_socktype = SOCK_STREAM}, &list);
    if (status != 0)
        fail(error, ERROR_INVALID, "cannot listen at '%s': %s", address, gai_strerror(status));
    return list;
}

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} Address;

static Address address_of(int fd)
{
    Address address = {0};

    getsockname(fd, &address.any, &(socklen_t){sizeof address});
    return address;
}

static char *describe(Address address)
{
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

    getnameinfo(&address.any, sizeof address, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    return g_strdup_printf(address.any.sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

int listener_open_tcp(const char *address, char **bound, GError **error)
{
    g_autoptr(AddressList) list = resolve(address, error);
    if (!list)
        return -1;

    auto_fd int fd = socket(list->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, list->ai_addr, list->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0) {
        fail_errno(error, "cannot listen at %s", address);
        return -1;
    }
    *bound = describe(address_of(fd));
    return steal_fd(&fd);
}

bool listener_is_loopback(int fd)
{
    Address address = address_of(fd);

    return address.any.sa_family == AF_INET6
               ? IN6_IS_ADDR_LOOPBACK(&address.v6.sin6_addr)
               : ntohl(address.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

char *listener_describe_peer(const struct sockaddr *peer)
{
    char address[INET6_ADDRSTRLEN] = "";

    if (peer && peer->sa_family == AF_INET)
        inet_ntop(AF_INET, &((const struct sockaddr_in *)peer)->sin_addr, address, sizeof address);
    if (peer && peer->sa_family == AF_INET6)
        inet_ntop(AF_INET6, &((const struct sockaddr_in6 *)peer)->sin6_addr, address,
                  sizeof address);
    return g_strdup(address);
}

static bool peer_is_in_group(int fd, gid_t group)
{
    g_autofree gid_t *groups = g_new(gid_t, NGROUPS_MAX);
    socklen_t size = NGROUPS_MAX * sizeof *groups;

    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
        return false;
    for (size_t i = 0; i < size / sizeof *groups; i++)
        if (groups[i] == group)
            return true;
    return false;
}

bool listener_trusts_peer(int fd, gid_t group)
{
    struct ucred peer;
    socklen_t size = sizeof peer;

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return false;
    return peer.uid == 0 || peer.uid == geteuid() ||
           (group != (gid_t)-1 && (peer.gid == group || peer_is_in_group(fd, group)));
}
