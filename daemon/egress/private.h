/* What the files in this directory share. */
#pragma once

#include "daemon/egress/egress.h"
#include "daemon/egress/itinerary.h"

#include <stdatomic.h>

struct Egress {
    Store *store;
    Proxy proxy;
    Policy *internal, *default_cap, *no_cap, *internet_grant;
    int64_t max_bandwidth;
    atomic_int connections; /* of all sandboxes */

    GMutex changing;  /* held by who changes a cap, across the store's write */
    GMutex lock;      /* for the policies above, too */
    GHashTable *caps; /* a Policy for each tenant that has its own */
};

Permit egress_permit(Egress *egress, const char *tenant, const Policy *policy);
