/*
 * The meter turns readings into usage by the hour, and knows what each tenant has spent this month.
 * Any thread may call.
 *
 * Time alive and CPU time are read as totals, as from an odometer, and only their growth since the
 * last booking is booked. So a reading may be repeated, and one that a crash loses is made up for
 * by the next.
 */
#pragma once

#include "daemon/service/meter/prices.h"
#include "daemon/service/tenant/tenants.h"

typedef struct Meter Meter;

/* PRICES is a file, or NULL. */
Meter *meter_open(Store *store, Tenants *tenants, const char *prices, GError **error);

/* NULL if there are none. */
const Prices *meter_prices(const Meter *meter);

/* Without a sandbox, it is of what the tenant stores outside sandboxes. */
typedef struct {
    const char *tenant, *sandbox, *name, *template, *task;
    int64_t cpus, memory_mb;
    int64_t born_at, time;
    int64_t total_alive_ms, total_cpu_ms;
    int64_t stored_bytes; /* counts for the time in which it was not alive */
    int64_t disk_bytes;   /* and this for the time in which it was */
    int64_t sent_bytes;   /* since the last reading */
    bool is_last;         /* none after it counts */
} Reading;

/* Books in memory. Only meter_save() ever waits for a commit. */
void meter_record(Meter *meter, const Reading *reading);

/* Stores what has been booked. After a failure, that is kept for the next time. */
bool meter_save(Meter *meter, GError **error);

/* All readings up to this time have been stored. */
int64_t meter_saved_until(Meter *meter);

/* In this month, by the prices. */
double meter_spent(Meter *meter, const char *tenant);

/* Fails with ERROR_QUOTA once the tenant has spent its budget. */
bool meter_check_budget(Meter *meter, const char *tenant, GError **error);
