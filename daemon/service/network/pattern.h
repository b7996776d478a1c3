/* Where a connection goes, and the patterns that rules match it with. */
#pragma once

#include "common/errors.h"
#include "daemon/service/network/address.h"

/* The name under which a sandbox reaches the loopback of its host. */
#define HOST_NAME "host.hutch.internal"

enum {
    MAX_HOST_LENGTH = 253,
    MAX_PORT = 65535,
    /* Given in place of a port, to ask whether the name may be looked up. */
    ANY_PORT = 0,
};

typedef struct {
    char host[MAX_HOST_LENGTH + 1]; /* a name in lower case, or an address in its usual spelling */
    unsigned port;
    bool is_address;
    IpAddress address;
} Destination;

/* HOST may come from a guest. Whatever libc would read as an address becomes that address. */
bool destination_parse(const char *host, int64_t port, Destination *destination, GError **error);

/* Whether it means the machine that connects, as 127.0.0.1 and localhost do. */
bool destination_is_loopback(const Destination *destination);

typedef struct {
    enum {
        PATTERN_ANY,
        PATTERN_NAME,
        PATTERN_SUBDOMAINS, /* `name` starts with the dot */
        PATTERN_RANGE,
    } kind;
    char name[MAX_HOST_LENGTH + 1];
    Range range;
    unsigned first_port, last_port;
} Pattern;

/* HOST[:PORT[-PORT]], where HOST is a name, *.NAME, *, an address or a range. IPv6 takes brackets
 * before a port. */
bool pattern_parse(const char *text, Pattern *pattern, GError **error);

/* A range matches no name, whatever that resolves to. */
bool pattern_matches(const Pattern *pattern, const Destination *destination);
bool pattern_matches_host(const Pattern *pattern, const Destination *destination);

/* Whether OUTER matches all that INNER does. */
bool pattern_covers(const Pattern *outer, const Pattern *inner);

/* Whether some destination matches both. */
bool pattern_overlaps(const Pattern *first, const Pattern *second);

/* The pattern that matches nothing else. */
Pattern pattern_of_destination(const Destination *destination);

bool pattern_is_for_names(const Pattern *pattern);
bool pattern_has_all_ports(const Pattern *pattern);

/* Whether it matches only destinations that are loopback. */
bool pattern_is_loopback(const Pattern *pattern);
