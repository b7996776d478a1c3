/* The usage that the meter has recorded. Times are milliseconds since 1970. */
#pragma once

#include "daemon/store/store.h"

typedef struct {
    int64_t alive_ms;
    int64_t vcpu_ms, memory_mb_ms; /* reserved */
    int64_t cpu_ms;                /* really used */
    int64_t stored_kb_s;
    int64_t sent_bytes;
} Amounts;

/* One hour of usage by one account. An account is a sandbox, or a tenant's storage outside
 * sandboxes. */
typedef struct {
    char *id; /* ACCOUNT/HOUR */
    char *account;
    int64_t hour;
    char *tenant, *sandbox, *name, *template, *task;
    Amounts amounts;

    /* The last reading that was recorded. */
    int64_t read_at, total_alive_ms, total_cpu_ms, stored_bytes, is_last;
} UsageRow;

UsageRow *usage_row_copy(const UsageRow *row);
void usage_row_free(UsageRow *row);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(UsageRow, usage_row_free)

/* Stores all the UsageRows, or none. */
bool store_put_usage(Store *store, const GPtrArray *rows, GError **error);
bool store_delete_usage_before(Store *store, int64_t time, GError **error);

/* The remaining functions return arrays that own their rows. These two return the latest row, if
 * any. */
GPtrArray *store_last_usage(Store *store, GError **error);
GPtrArray *store_last_usage_of(Store *store, const char *account, GError **error);

enum {
    USAGE_MAX_SUMS = 50 * 1000
};

/* A member that is 0 or NULL does not filter. */
typedef struct {
    const char *tenant;
    const char *sandbox; /* a prefix of an id */
    const char *task;
    int64_t since, until; /* include every hour that the range overlaps */
    int64_t read_since;
    enum {
        USAGE_BY_TENANT,
        USAGE_BY_SANDBOX,
        USAGE_BY_TASK,
    } by;
    enum {
        USAGE_PER_WHOLE,
        USAGE_PER_HOUR,
        USAGE_PER_DAY,
        USAGE_PER_MONTH,
    } per;
} UsageQuery;

/* Returns sums. Each row's id is its period, and only the names that it is grouped by are set.
 * Fails with ERROR_TOO_LARGE if there are more than USAGE_MAX_SUMS. */
GPtrArray *store_sum_usage(Store *store, const UsageQuery *query, GError **error);
