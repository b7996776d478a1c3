/* IP addresses and ranges of them. An IPv4 address is held in its IPv6 form, ::ffff:A.B.C.D. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

typedef struct in6_addr IpAddress;

typedef struct {
    IpAddress first;
    unsigned bits; /* of all 128 */
} Range;

/* Takes the dotted quad and IPv6's forms, and none of the other spellings that libc knows. */
bool address_parse(const char *text, IpAddress *address);

/* The caller frees the result. */
char *address_format(const IpAddress *address);

/* Fails for a socket address of another family, and for NULL. */
bool address_of_socket(const struct sockaddr *socket, IpAddress *address);
socklen_t address_to_socket(const IpAddress *address, unsigned port,
                            struct sockaddr_storage *socket);

/* Whether it is loopback, private, link-local, a cloud's metadata service, or otherwise no part of
 * the public internet. */
bool address_is_internal(const IpAddress *address);

/* Whether one of this host's interfaces has it now. True if that cannot be found out. */
bool address_is_own(const IpAddress *address);

/* "10.0.0.0/8", "fd00::/8", or an address alone. */
bool range_parse(const char *text, Range *range);

/* An IPv4 range also holds the addresses that NAT64 translates into it. An IPv6 range holds no IPv4
 * address. */
bool range_holds(const Range *range, const IpAddress *address);
bool range_covers(const Range *outer, const Range *inner);

/* Whether a connection to any address of it stays in the machine that makes it. */
bool range_is_loopback(const Range *range);
