/*
 * The meter turns readings into hourly usage, and tracks what each tenant has spent this month. Any
 * thread may call.
 *
 * Time alive and CPU time are cumulative counters, and only their growth since the last reading is
 * recorded. So repeating a reading is harmless, and the next reading makes up for one that a crash
 * lost.
 */
#pragma once

#include "daemon/service/meter/prices.h"
#include "daemon/service/tenant/tenants.h"

typedef struct Meter Meter;

/* PRICES is a file, or NULL. */
Meter *meter_open(Store *store, Tenants *tenants, const char *prices, GError **error);

/* NULL if there are none. */
const Prices *meter_prices(const Meter *meter);

/* A reading without a sandbox measures what the tenant stores outside sandboxes. */
typedef struct {
    const char *tenant, *sandbox, *name, *template, *task;
    int64_t cpus, memory_mb;
    int64_t born_at, time;
    int64_t total_alive_ms, total_cpu_ms;
    int64_t stored_bytes; /* charged for the time in which it was not running */
    int64_t disk_bytes;   /* charged for the time in which it was running */
    int64_t sent_bytes;   /* since the last reading */
    bool has_no_vcpus;    /* its CPU time counts as its time on vCPUs */
    bool is_last;         /* later readings are ignored */
} Reading;

/* Records the reading in memory. Only meter_save() waits for a commit. */
void meter_record(Meter *meter, const Reading *reading);

/* Stores the recorded usage. After a failure, the usage is kept for the next call. */
bool meter_save(Meter *meter, GError **error);

/* All readings up to this time have been stored. */
int64_t meter_saved_until(Meter *meter);

/* Returns what the tenant has spent this month, according to the price table. */
double meter_spent(Meter *meter, const char *tenant);

/* Fails with ERROR_QUOTA once the tenant has spent its budget. */
bool meter_check_budget(Meter *meter, const char *tenant, GError **error);
