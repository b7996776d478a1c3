/* Reading the sandboxes for the meter. Any thread may call. */
#pragma once

#include "daemon/sandbox/sandboxes.h"

/* Sums of UsageRows, as store_sum_usage() makes them, up to this moment. */
GPtrArray *sandboxes_report_usage(Sandboxes *sandboxes, const UsageQuery *query, GError **error);
