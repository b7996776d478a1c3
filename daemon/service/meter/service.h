/* Reads the sandboxes for the meter, and holds tenants to their budgets. Any thread may call. */
#pragma once

#include "daemon/service/meter/meter.h"
#include "daemon/service/sandbox-api.h"

typedef struct {
    Store *store;
    Tenants *tenants;
    Meter *meter;
    int64_t interval_ms, keep_usage_ms;
} MeteringOptions;

void metering_service_add(Sandboxes *sandboxes, const MeteringOptions *options);

/* Meters bytes that a Sandbox has sent to the network. It takes no lock. */
void sandbox_count_sent(void *sandbox, int64_t bytes);

/* Sums of UsageRows, as store_sum_usage() makes them, up to this moment. */
GPtrArray *sandboxes_report_usage(Sandboxes *sandboxes, const UsageQuery *query, GError **error);
