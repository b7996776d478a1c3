#include "guest-agent/tunnel.h"

#include "common/scope.h"
#include "guest-agent/knob.h"
#include "guest-agent/netfilter.h"

#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <net/if.h>
#include <net/route.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ioctl.h>

#include <linux/if_tun.h>

#define DEVICE "hutch0"

static const struct {
    const char *path, *value;
} settings[] = {
    /* The packets that the agent reinjects come from one of the guest's own addresses. */
    {"/proc/sys/net/ipv4/conf/" DEVICE "/accept_local", "1"},
    {"/proc/sys/net/ipv6/conf/" DEVICE "/disable_ipv6", "1"},
    /* Loopback's connections are tracked too, and must not fill the table. */
    {"/proc/sys/net/netfilter/nf_conntrack_max", "262144"},
    /* Otherwise a half-closed connection would lose its conntrack entry after a minute or two of
     * silence. */
    {"/proc/sys/net/netfilter/nf_conntrack_tcp_timeout_close_wait", "86400"},
    {"/proc/sys/net/netfilter/nf_conntrack_tcp_timeout_fin_wait", "86400"},
};

static bool configure(int control)
{
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr = {inet_addr(TUNNEL_ADDRESS)}};
    struct ifreq address = {.ifr_name = DEVICE};
    struct ifreq mtu = {.ifr_name = DEVICE, .ifr_mtu = TUNNEL_MTU};
    struct ifreq up = {.ifr_name = DEVICE, .ifr_flags = IFF_UP | IFF_NOARP};
    struct rtentry default_route = {
        .rt_dst.sa_family = AF_INET,
        .rt_genmask.sa_family = AF_INET,
        .rt_flags = RTF_UP,
        .rt_dev = DEVICE,
    };

    memcpy(&address.ifr_addr, &own, sizeof own);
    return ioctl(control, SIOCSIFADDR, &address) == 0 && ioctl(control, SIOCSIFMTU, &mtu) == 0 &&
           ioctl(control, SIOCSIFFLAGS, &up) == 0 && ioctl(control, SIOCADDRT, &default_route) == 0;
}

int tunnel_open(void)
{
    struct ifreq device = {.ifr_name = DEVICE, .ifr_flags = IFF_TUN | IFF_NO_PI};
    auto_fd int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int fd = open("/dev/net/tun", O_RDWR | O_CLOEXEC);

    if (fd < 0 || ioctl(fd, TUNSETIFF, &device) < 0)
        err(EXIT_FAILURE, "cannot make " DEVICE);
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        if (knob_write(AT_FDCWD, settings[i].path, settings[i].value) < 0)
            err(EXIT_FAILURE, "cannot set %s", settings[i].path);
    if (!configure(control))
        err(EXIT_FAILURE, "cannot configure " DEVICE);
    if ((errno = -netfilter_install(if_nametoindex(DEVICE))))
        err(EXIT_FAILURE, "cannot install the rules for " DEVICE);
    return fd;
}
