#include "daemon/service/meter/meter.h"

#include "common/calendar.h"
#include "common/timestamp.h"

#include <math.h>

enum {
    /* The longest time between the end of a sandbox and its last reading. */
    LONGEST_DELAY_MS = 10 * 60 * 1000
};

/* What a tenant has spent in a month. It is summed from the store before the first reading is
 * recorded, and then updated in memory. */
typedef struct {
    int64_t month, tenant_created_at;
    double spent;
} MonthlySpend;

struct Meter {
    Store *store;
    Tenants *tenants;
    Prices *prices;

    GMutex saving; /* so that an older copy of a row is never stored over a newer */

    GMutex lock;
    GPtrArray *unsaved;          /* of UsageRow */
    GHashTable *latest;          /* the last of those, by account */
    GHashTable *spend_by_tenant; /* by tenant */
};

Meter *meter_open(Store *store, Tenants *tenants, const char *prices, GError **error)
{
    Prices loaded;

    if (prices && !prices_load(prices, &loaded, error))
        return NULL;

    Meter meter = {
        .store = store,
        .tenants = tenants,
        .prices = prices ? g_memdup2(&loaded, sizeof loaded) : NULL,
        .unsaved = g_ptr_array_new_with_free_func((GDestroyNotify)usage_row_free),
        .latest = g_hash_table_new(g_str_hash, g_str_equal),
        .spend_by_tenant = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    return g_memdup2(&meter, sizeof meter);
}

const Prices *meter_prices(const Meter *meter)
{
    return meter->prices;
}

static double charge_for(const Prices *prices, const Amounts *amounts)
{
    return (prices->charges_active_cpu ? cost_by_active_cpu : cost_by_lifetime)(prices, amounts);
}

/* Returns the unsaved row for that hour, or creates one from LAST. */
static UsageRow *row_to_write(Meter *meter, const UsageRow *last, int64_t hour)
{
    UsageRow *row = g_hash_table_lookup(meter->latest, last->account);

    if (row && row->hour == hour)
        return row;
    row = usage_row_copy(last);
    g_free(row->id);
    row->id = g_strdup_printf("%s/%016ld", row->account, hour);
    row->hour = hour;
    if (hour != last->hour)
        row->amounts = (Amounts){0};
    g_ptr_array_add(meter->unsaved, row);
    g_hash_table_replace(meter->latest, row->account, row);
    return row;
}

static void add(Meter *meter, UsageRow *row, const Amounts *more)
{
    MonthlySpend *spend = g_hash_table_lookup(meter->spend_by_tenant, row->tenant);

    row->amounts.alive_ms += more->alive_ms;
    row->amounts.vcpu_ms += more->vcpu_ms;
    row->amounts.memory_mb_ms += more->memory_mb_ms;
    row->amounts.cpu_ms += more->cpu_ms;
    row->amounts.stored_kb_s += more->stored_kb_s;
    row->amounts.sent_bytes += more->sent_bytes;
    if (spend && row->hour >= spend->month)
        spend->spent += charge_for(meter->prices, more);
}

/* A sandbox's stored size is most accurate after it has been paused for a while, so the new reading
 * is used. A tenant's storage may have just grown, so the previous reading is used. */
static Amounts growth_since(const UsageRow *last, const Reading *reading)
{
    int64_t alive_ms = MAX(0, reading->total_alive_ms - last->total_alive_ms);
    int64_t stored_ms = MAX(0, reading->time - last->read_at - alive_ms);
    int64_t bytes =
        reading->sandbox && reading->stored_bytes ? reading->stored_bytes : last->stored_bytes;

    /* A running sandbox's disk is assumed to have grown linearly. */
    double disk_bytes = (MIN(last->stored_bytes, reading->disk_bytes) + reading->disk_bytes) / 2.0;

    return (Amounts){
        .alive_ms = alive_ms,
        .cpu_ms = MAX(0, reading->total_cpu_ms - last->total_cpu_ms),
        .stored_kb_s = llround(((double)bytes * stored_ms + disk_bytes * alive_ms) / 1024 / 1000),
        .sent_bytes = reading->sent_bytes,
    };
}

static int64_t take(int64_t *amount, double fraction)
{
    int64_t part = *amount * fraction;

    *amount -= part;
    return part;
}

static Amounts take_share(Amounts *left, double fraction, const Reading *reading)
{
    int64_t alive_ms = take(&left->alive_ms, fraction);
    int64_t cpu_ms = take(&left->cpu_ms, fraction);

    return (Amounts){
        .alive_ms = alive_ms,
        .vcpu_ms = reading->has_no_vcpus ? cpu_ms : alive_ms * reading->cpus,
        .memory_mb_ms = alive_ms * reading->memory_mb,
        .cpu_ms = cpu_ms,
        .stored_kb_s = take(&left->stored_kb_s, fraction),
        .sent_bytes = take(&left->sent_bytes, fraction),
    };
}

/* Spreads the growth evenly over the hours since LAST. */
static void record_growth(Meter *meter, const UsageRow *last, const Reading *reading)
{
    Amounts left = growth_since(last, reading);
    int64_t from = last->read_at, until = MAX(from, reading->time);
    UsageRow *row;

    do {
        int64_t hour = from - from % HOUR_MS, to = MIN(hour + HOUR_MS, until);
        Amounts share =
            take_share(&left, to == until ? 1 : (double)(to - from) / (until - from), reading);

        row = row_to_write(meter, last, hour);
        add(meter, row, &share);
        row->read_at = from = to;
    } while (from < until);
    row->total_alive_ms = MAX(last->total_alive_ms, reading->total_alive_ms);
    row->total_cpu_ms = MAX(last->total_cpu_ms, reading->total_cpu_ms);
    row->stored_bytes = reading->is_last ? 0 : reading->stored_bytes ?: reading->disk_bytes;
    row->is_last = reading->is_last;
}

/* Returns the account's latest row, or NULL if it cannot be read now. */
static UsageRow *last_row(Meter *meter, const Reading *reading)
{
    g_autofree char *account = reading->sandbox
                                   ? g_strdup(reading->sandbox)
                                   : g_strdup_printf("%s@%ld", reading->tenant, reading->born_at);
    const UsageRow *unsaved = g_hash_table_lookup(meter->latest, account);

    if (unsaved)
        return usage_row_copy(unsaved);

    g_autoptr(GPtrArray) saved = store_last_usage_of(meter->store, account, NULL);
    if (!saved || saved->len > 0)
        return saved ? g_ptr_array_steal_index(saved, 0) : NULL;
    return usage_row_copy(&(UsageRow){
        .account = account,
        .tenant = (char *)reading->tenant,
        .sandbox = (char *)reading->sandbox,
        .name = (char *)reading->name,
        .template = (char *)reading->template,
        .task = (char *)reading->task,
        .read_at = reading->born_at,
    });
}

/* If the spending for WANTED's month is cached, fills it in and returns true. Otherwise returns
 * false and, if IS_SUMMED, caches WANTED. */
static bool find_spend(Meter *meter, const char *tenant, MonthlySpend *wanted, bool is_summed)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&meter->lock);
    const MonthlySpend *known = g_hash_table_lookup(meter->spend_by_tenant, tenant);

    if (known && known->month == wanted->month &&
        known->tenant_created_at == wanted->tenant_created_at) {
        wanted->spent = known->spent;
        return true;
    }
    if (is_summed)
        g_hash_table_replace(meter->spend_by_tenant, g_strdup(tenant),
                             g_memdup2(wanted, sizeof *wanted));
    return false;
}

static double spent_by(Meter *meter, const TenantRow *tenant)
{
    MonthlySpend spend = {calendar_month_start(now_ms()), tenant->created_at, 0};

    if (find_spend(meter, tenant->name, &spend, false))
        return spend.spent;

    UsageQuery query = {
        .tenant = tenant->name, .since = spend.month, .read_since = tenant->created_at};
    g_autoptr(GPtrArray) sums = store_sum_usage(meter->store, &query, NULL);
    if (sums && sums->len)
        spend.spent = charge_for(meter->prices, &((UsageRow *)sums->pdata[0])->amounts);
    find_spend(meter, tenant->name, &spend, sums != NULL);
    return spend.spent;
}

double meter_spent(Meter *meter, const char *tenant)
{
    g_autoptr(TenantRow) row = meter->prices ? tenants_find(meter->tenants, tenant, NULL) : NULL;

    return row ? spent_by(meter, row) : 0;
}

void meter_record(Meter *meter, const Reading *reading)
{
    /* This caches the month's spending while the store still holds all of it. */
    meter_spent(meter, reading->tenant);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&meter->lock);
    g_autoptr(UsageRow) last = last_row(meter, reading);

    if (!last || last->is_last)
        return;

    /* A tenant that stores nothing gets no rows. */
    if (!reading->sandbox && !last->stored_bytes)
        last->read_at = MAX(last->read_at, reading->time);
    if (reading->sandbox || last->stored_bytes || reading->stored_bytes)
        record_growth(meter, last, reading);
}

static GPtrArray *copy_unsaved(Meter *meter)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&meter->lock);
    GPtrArray *copies = g_ptr_array_new_with_free_func((GDestroyNotify)usage_row_free);

    for (guint i = 0; i < meter->unsaved->len; i++)
        g_ptr_array_add(copies, usage_row_copy(meter->unsaved->pdata[i]));
    return copies;
}

static bool is_same_row(const UsageRow *a, const UsageRow *b)
{
    return memcmp(&a->amounts, &b->amounts, sizeof a->amounts) == 0 && a->read_at == b->read_at &&
           a->stored_bytes == b->stored_bytes && a->is_last == b->is_last;
}

/* Rows are only appended, so SAVED holds copies of the first rows. Rows that have changed since are
 * kept. */
static void drop_saved(Meter *meter, const GPtrArray *saved)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&meter->lock);
    gsize count;
    g_autofree UsageRow **rows = (UsageRow **)g_ptr_array_steal(meter->unsaved, &count);

    g_hash_table_remove_all(meter->latest);
    for (gsize i = 0; i < count; i++) {
        if (i < saved->len && is_same_row(rows[i], saved->pdata[i])) {
            usage_row_free(rows[i]);
        } else {
            g_ptr_array_add(meter->unsaved, rows[i]);
            g_hash_table_replace(meter->latest, rows[i]->account, rows[i]);
        }
    }
}

bool meter_save(Meter *meter, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&meter->saving);
    g_autoptr(GPtrArray) rows = copy_unsaved(meter);

    if (rows->len > 0 && !store_put_usage(meter->store, rows, error))
        return false;
    drop_saved(meter, rows);
    return true;
}

int64_t meter_saved_until(Meter *meter)
{
    g_autoptr(GPtrArray) last = store_last_usage(meter->store, NULL);

    return last && last->len ? ((UsageRow *)last->pdata[0])->read_at - LONGEST_DELAY_MS : 0;
}

bool meter_check_budget(Meter *meter, const char *tenant, GError **error)
{
    double budget = tenants_quotas(meter->tenants, tenant).budget_cents / 100.0;
    double spent = budget > 0 ? meter_spent(meter, tenant) : 0;

    return budget == 0 || spent < budget ||
           fail(error, ERROR_QUOTA,
                "the tenant's budget is %.2f%s%s a month, and it has spent %.2f: the operator can "
                "raise it",
                budget, *meter->prices->currency ? " " : "", meter->prices->currency, spent);
}
