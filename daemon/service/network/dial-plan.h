/*
 * Turns a destination into a connected socket. A name is looked up only if it is allowed, and only
 * once: the addresses that were checked are the ones that are dialled.
 */
#pragma once

#include "daemon/service/network/effective-policy.h"

enum {
    DIAL_MAX_ADDRESSES = 8
};

/* The operator's HTTP proxy, from the settings `proxy` and `proxy-resolves`. */
typedef struct {
    char *url; /* NULL if there is no proxy */
    bool resolves;
} UpstreamProxy;

/* Fails unless URL names a proxy that can be used. */
bool upstream_proxy_check_url(const char *url, GError **error);

typedef struct {
    Destination destination;
    const char *worker; /* if set, it answers in the destination's place, and nothing is dialled */
    Verdict verdict;
    IpAddress addresses[DIAL_MAX_ADDRESSES];
    size_t count; /* 0 if the name is left to the proxy */
} DialPlan;

/* Given a plan with its destination, fills in the verdict and the allowed addresses. Fails with
 * ERROR_DENIED, or with ERROR_NOT_FOUND if the name has no address. */
bool dial_plan_resolve(DialPlan *plan, const EffectivePolicy *effective, const UpstreamProxy *proxy,
                       GError **error);

/* Returns a non-blocking socket or -1, and leaves in the plan only the address that answered.
 * A closed port is ERROR_CONFLICT. Gives up once CANCEL_FD, which may be -1, is readable. */
int dial_plan_connect(DialPlan *plan, const UpstreamProxy *proxy, int cancel_fd, GError **error);
