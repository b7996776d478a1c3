#include "daemon/service/network/address.h"

#include <arpa/inet.h>
#include <glib.h>
#include <ifaddrs.h>

enum {
    IPV4_OFFSET = 12,
    IPV4_PREFIX_BITS = 8 * IPV4_OFFSET,
    ALL_BITS = 128,
};

static const char *const internal_ranges[] = {
    "0.0.0.0/8",        /* which reaches the host itself */
    "10.0.0.0/8",       /* private */
    "100.64.0.0/10",    /* carriers' NAT, and Alibaba's metadata */
    "127.0.0.0/8",      /* loopback */
    "168.63.129.16/32", /* Azure's host */
    "169.254.0.0/16",   /* link-local, and most clouds' metadata */
    "172.16.0.0/12",    /* private */
    "192.0.0.0/24",     /* reserved for protocols, and Oracle's metadata */
    "192.88.99.0/24",   /* 6to4 relays */
    "192.168.0.0/16",   /* private */
    "198.18.0.0/15",    /* for benchmarks, and the guests' fake IPs */
    "224.0.0.0/3",      /* multicast, reserved and broadcast */
    "2001::/23",        /* reserved for protocols, such as Teredo, which wraps an IPv4 address */
    "2002::/16",        /* 6to4, which does too */
};

static IpAddress of_ipv4(const void *bytes)
{
    IpAddress address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};

    memcpy(&address.s6_addr[IPV4_OFFSET], bytes, sizeof(struct in_addr));
    return address;
}

/* Where a connection to ADDRESS arrives. */
static IpAddress unwrap_nat64(const IpAddress *address)
{
    static const uint8_t prefix[IPV4_OFFSET] = {0x00, 0x64, 0xff, 0x9b};

    return memcmp(address, prefix, sizeof prefix) == 0 ? of_ipv4(&address->s6_addr[IPV4_OFFSET])
                                                       : *address;
}

bool address_parse(const char *text, IpAddress *address)
{
    struct in_addr ipv4;

    if (inet_pton(AF_INET, text, &ipv4) != 1)
        return inet_pton(AF_INET6, text, address) == 1;
    *address = of_ipv4(&ipv4);
    return true;
}

char *address_format(const IpAddress *address)
{
    char text[INET6_ADDRSTRLEN];

    if (IN6_IS_ADDR_V4MAPPED(address))
        return g_strdup(inet_ntop(AF_INET, &address->s6_addr[IPV4_OFFSET], text, sizeof text));
    return g_strdup(inet_ntop(AF_INET6, address, text, sizeof text));
}

bool address_of_socket(const struct sockaddr *socket, IpAddress *address)
{
    if (socket && socket->sa_family == AF_INET)
        *address = of_ipv4(&((const struct sockaddr_in *)socket)->sin_addr);
    else if (socket && socket->sa_family == AF_INET6)
        *address = ((const struct sockaddr_in6 *)socket)->sin6_addr;
    else
        return false;
    return true;
}

socklen_t address_to_socket(const IpAddress *address, unsigned port,
                            struct sockaddr_storage *socket)
{
    struct sockaddr_in ipv4 = {AF_INET, htons(port), {address->s6_addr32[3]}, {0}};
    struct sockaddr_in6 ipv6 = {AF_INET6, htons(port), .sin6_addr = *address};
    bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(address);
    socklen_t length = is_ipv4 ? sizeof ipv4 : sizeof ipv6;

    memcpy(socket, is_ipv4 ? (void *)&ipv4 : (void *)&ipv6, length);
    return length;
}

bool address_is_internal(const IpAddress *address)
{
    IpAddress real = unwrap_nat64(address);
    bool is_global_ipv6 = (real.s6_addr[0] & 0xe0) == 0x20;
    Range range;

    for (size_t i = 0; i < G_N_ELEMENTS(internal_ranges); i++)
        if (range_parse(internal_ranges[i], &range) && range_holds(&range, &real))
            return true;
    return !IN6_IS_ADDR_V4MAPPED(&real) && !is_global_ipv6;
}

bool address_is_own(const IpAddress *address)
{
    struct ifaddrs *interfaces;
    Range own = {.bits = ALL_BITS};
    bool found = false;

    if (getifaddrs(&interfaces) < 0)
        return true;
    for (const struct ifaddrs *next = interfaces; next && !found; next = next->ifa_next)
        found = address_of_socket(next->ifa_addr, &own.first) && range_holds(&own, address);
    freeifaddrs(interfaces);
    return found;
}

bool range_parse(const char *text, Range *range)
{
    g_auto(GStrv) parts = g_strsplit(text, "/", 2);
    unsigned implied = strchr(text, ':') ? 0 : IPV4_PREFIX_BITS;
    guint64 bits = ALL_BITS - implied;

    if (!parts[0] || !address_parse(parts[0], &range->first) ||
        (parts[1] && !g_ascii_string_to_unsigned(parts[1], 10, 0, bits, &bits, NULL)))
        return false;
    range->bits = implied + bits;
    return true;
}

static bool shares_prefix(const Range *range, const IpAddress *address)
{
    unsigned whole = range->bits / 8, rest = range->bits % 8;

    return IN6_IS_ADDR_V4MAPPED(&range->first) == IN6_IS_ADDR_V4MAPPED(address) &&
           memcmp(&range->first, address, whole) == 0 &&
           (rest == 0 ||
            (range->first.s6_addr[whole] ^ address->s6_addr[whole]) >> (8 - rest) == 0);
}

bool range_holds(const Range *range, const IpAddress *address)
{
    IpAddress real = unwrap_nat64(address);

    return shares_prefix(range, address) || shares_prefix(range, &real);
}

bool range_covers(const Range *outer, const Range *inner)
{
    return outer->bits <= inner->bits && shares_prefix(outer, &inner->first);
}

bool range_is_loopback(const Range *range)
{
    static const char *const loopback_ranges[] = {"127.0.0.0/8", "0.0.0.0", "::1", "::"};
    Range loopback;

    for (size_t i = 0; i < G_N_ELEMENTS(loopback_ranges); i++)
        if (range_parse(loopback_ranges[i], &loopback) && range_covers(&loopback, range))
            return true;
    return false;
}
