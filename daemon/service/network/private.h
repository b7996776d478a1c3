/* What the files in this directory share. */
#pragma once

#include "daemon/service/network/dial-plan.h"
#include "daemon/service/network/egress.h"

struct Egress {
    Store *store;
    Proxy proxy;
    Policy *internal, *default_cap, *no_cap, *internet_grant;
    int64_t max_bandwidth;

    GMutex changing;      /* held by who changes a cap, across the store's write */
    GMutex lock;          /* for the policies above, too */
    GHashTable *caps;     /* a Policy for each tenant that has its own */
    unsigned connections; /* of all sandboxes */
    GHashTable *shares;   /* how many of those each tenant has, if any */
};

Permit egress_permit(Egress *egress, const char *tenant, const Policy *policy);

/* Counts a connection. Fails with ERROR_QUOTA if the host or the tenant has all that it may. */
bool egress_enlist(Egress *egress, const char *tenant, GError **error);
void egress_dismiss(Egress *egress, const char *tenant);
