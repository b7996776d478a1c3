/* What the files in this directory share. */
#pragma once

#include "daemon/service/network/dial-plan.h"
#include "daemon/service/network/egress.h"

struct Egress {
    Store *store;
    UpstreamProxy proxy;
    Policy *internal, *default_cap, *no_cap, *internet_grant;
    int64_t max_bandwidth;

    GMutex changing;      /* held while a cap is changed, including the write to the store */
    GMutex lock;          /* guards the policies above, and all below */
    GHashTable *caps;     /* a Policy for each tenant that has its own */
    unsigned connections; /* of all sandboxes */
    GHashTable *tenant_connections; /* how many of those each tenant has, if any */
};

EffectivePolicy egress_effective_policy(Egress *egress, const char *tenant, const Policy *policy);

/* Counts a connection. Fails with ERROR_QUOTA if the host or the tenant is at its limit. */
bool egress_add_connection(Egress *egress, const char *tenant, GError **error);
void egress_remove_connection(Egress *egress, const char *tenant);
