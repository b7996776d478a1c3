/*
 * The host's rules for outbound connections that are made for tenants. Any thread may call.
 *
 * A connection must be allowed by its own policy and by the operator's cap on its tenant. One to an
 * internal address must also be in the setting allow-private. A TENANT of NULL or "" is the
 * operator, who has no cap.
 */
#pragma once

#include "daemon/service/network/policy.h"
#include "daemon/store/store.h"

typedef struct Egress Egress;

/* The daemon's settings of the same names. Rules are separated by commas. */
typedef struct {
    const char *allow_private, *tenant_cap, *e2b_internet;
    const char *proxy;
    bool proxy_resolves;
    int64_t max_bandwidth; /* bytes a second for each sandbox, or 0 */
} EgressOptions;

Egress *egress_open(Store *store, const EgressOptions *options, GError **error);

/* Applies the three options that are lists of rules. If one is invalid, nothing changes. */
bool egress_reconfigure(Egress *egress, const EgressOptions *options, GError **error);

/* A request that hutchd itself makes. */
typedef struct {
    const char *host;
    unsigned port;
    RequestLine line;
} EgressRequest;

/*
 * Checks the request's host, looks it up, checks the addresses and the request, and connects to one
 * of those, through the proxy if there is one. Returns a non-blocking socket or -1, with
 * ERROR_DENIED for a denial. Gives up once CANCEL_FD, which may be -1, is readable.
 */
int egress_dial(Egress *egress, const char *tenant, const Policy *policy,
                const EgressRequest *request, int cancel_fd, GError **error);

/* Fails with ERROR_DENIED if POLICY, which may be NULL, allows more than the tenant's cap, and
 * as loopback_check_rules() does. */
bool egress_check_cap(Egress *egress, const char *tenant, const Policy *policy, GError **error);

/* The same for the host of a secret, of which the cap need allow only some requests. */
bool egress_check_secret_host(Egress *egress, const char *tenant, const Policy *policy,
                              GError **error);

/* Returns a reference. */
Policy *egress_cap(Egress *egress, const char *tenant);

/* With a CAP of NULL, the setting tenant-cap applies to the tenant again. */
bool egress_set_cap(Egress *egress, const char *tenant, Policy *cap, GError **error);

/* Appends to the array RULES what the tenant gets when an E2B client asks for the internet. */
void egress_list_internet_grant(Egress *egress, const char *tenant, json_object *rules);
