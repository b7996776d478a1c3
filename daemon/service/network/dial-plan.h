/*
 * From a destination to a socket. A name is looked up only if it is allowed, and only once: the
 * addresses that were checked are the ones that are dialled.
 */
#pragma once

#include "daemon/service/network/effective-policy.h"

enum {
    ITINERARY_MAX_ADDRESSES = 8
};

typedef struct {
    char *url; /* NULL: there is none */
    bool resolves;
} Proxy;

/* Fails unless URL names a proxy that can be used. */
bool proxy_check_url(const char *url, GError **error);

typedef struct {
    Destination destination;
    Verdict verdict;
    IpAddress addresses[ITINERARY_MAX_ADDRESSES];
    size_t count; /* 0 if the name is left to the proxy */
} Itinerary;

/* Fills in the rest of an itinerary that has its destination. Fails with ERROR_DENIED, or with
 * ERROR_NOT_FOUND if the name has no address. */
bool itinerary_plan(Itinerary *itinerary, const Permit *permit, const Proxy *proxy, GError **error);

/* Returns a non-blocking socket or -1, and leaves in the itinerary only the address that answered.
 * A closed port is ERROR_CONFLICT. Gives up once CANCEL_FD, which may be -1, is readable. */
int itinerary_dial(Itinerary *itinerary, const Proxy *proxy, int cancel_fd, GError **error);

/* Once it is dialled: whether a connection to the bare address would have been allowed too. */
bool itinerary_is_allowed_by_address(const Itinerary *itinerary, const Permit *permit);
