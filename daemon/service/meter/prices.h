/* The operator's price table, which docs/metering.md describes. */
#pragma once

#include "daemon/store/usage-rows.h"

typedef struct {
    char currency[16];
    double vcpu_hour, cpu_hour, memory_gb_hour, storage_gb_month, sent_gb;
    bool charges_active_cpu; /* which of the two costs counts against budgets */
} Prices;

bool prices_load(const char *path, Prices *prices, GError **error);

/* The first charges for reserved vCPUs, and the second for the CPU time that was used. */
double cost_by_lifetime(const Prices *prices, const Amounts *amounts);
double cost_by_active_cpu(const Prices *prices, const Amounts *amounts);
