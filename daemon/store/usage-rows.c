#include "daemon/store/usage-rows.h"

#include "daemon/store/table.h"

#define AMOUNT_COLUMN(member)                                   \
    {                                                           \
        #member, offsetof(UsageRow, amounts.member), COLUMN_INT \
    }

/* A row of sums has all of these columns except the last six. */
static const Column columns[] = {
    TEXT_COLUMN(UsageRow, id), /* the key */
    TEXT_COLUMN(UsageRow, tenant),
    TEXT_COLUMN(UsageRow, sandbox),
    TEXT_COLUMN(UsageRow, name),
    TEXT_COLUMN(UsageRow, template),
    TEXT_COLUMN(UsageRow, task),
    AMOUNT_COLUMN(alive_ms),
    AMOUNT_COLUMN(vcpu_ms),
    AMOUNT_COLUMN(memory_mb_ms),
    AMOUNT_COLUMN(cpu_ms),
    AMOUNT_COLUMN(stored_kb_s),
    AMOUNT_COLUMN(sent_bytes),
    INT_COLUMN(UsageRow, stored_bytes),
    TEXT_COLUMN(UsageRow, account),
    INT_COLUMN(UsageRow, hour),
    INT_COLUMN(UsageRow, read_at),
    INT_COLUMN(UsageRow, total_alive_ms),
    INT_COLUMN(UsageRow, total_cpu_ms),
    INT_COLUMN(UsageRow, is_last),
};

DEFINE_TABLE(usage, "usage", columns, UsageRow, usage_row_free);

#define SUMS                                                                                 \
    "sum(alive_ms) AS alive_ms, sum(vcpu_ms) AS vcpu_ms, sum(memory_mb_ms) AS memory_mb_ms," \
    "sum(cpu_ms) AS cpu_ms, sum(stored_kb_s) AS stored_kb_s, sum(sent_bytes) AS sent_bytes"

/* The inner query sums each account, and its max() makes SQLite take stored_bytes from the last
 * hour. */
static const Table sums = {
    "(SELECT period AS id, tenant, iif(?7 = 'sandbox', sandbox, NULL) AS sandbox,"
    "    iif(?7 = 'sandbox', name, NULL) AS name, iif(?7 = 'sandbox', template, NULL) AS template,"
    "    iif(?7 = 'tenant', NULL, task) AS task, sum(stored_bytes) AS stored_bytes, " SUMS
    "  FROM (SELECT strftime(?8, hour / 1000, 'unixepoch') AS period, tenant, sandbox, name,"
    "      template, task, max(hour), stored_bytes, " SUMS "    FROM usage WHERE " IN_SCOPE
    " AND (?2 IS NULL OR sandbox BETWEEN ?2 AND ?2 || 'g')"
    "      AND (?3 IS NULL OR task = ?3) AND hour > ?4 - 3600000 AND hour < ?5 AND read_at >= ?6"
    "    GROUP BY period, account)"
    "  GROUP BY 1, 2, 3, 6)",
    columns, G_N_ELEMENTS(columns) - 6, sizeof(UsageRow), (GDestroyNotify)usage_row_free};

UsageRow *usage_row_copy(const UsageRow *row)
{
    return table_copy_row(&usage, row);
}

bool store_put_usage(Store *store, const GPtrArray *rows, GError **error)
{
    return table_put(store, &usage, (const void *const *)rows->pdata, rows->len, error);
}

static char *number(int64_t value)
{
    return g_strdup_printf("%" G_GINT64_FORMAT, value);
}

bool store_delete_usage_before(Store *store, int64_t time, GError **error)
{
    g_autofree char *text = number(time);

    return table_delete(store, &usage, (Clause){"WHERE hour < ?1 - 3600000", {text}}, error);
}

GPtrArray *store_last_usage(Store *store, GError **error)
{
    return table_select(store, &usage, (Clause){"ORDER BY hour DESC LIMIT 1", {0}}, error);
}

GPtrArray *store_last_usage_of(Store *store, const char *account, GError **error)
{
    Clause clause = {"WHERE id BETWEEN ?1 || '/' AND ?1 || '/:' ORDER BY id DESC LIMIT 1",
                     {account}};

    return table_select(store, &usage, clause, error);
}

GPtrArray *store_sum_usage(Store *store, const UsageQuery *query, GError **error)
{
    static const char *const groups[] = {"tenant", "sandbox", "task"};
    static const char *const periods[] = {NULL, "%Y-%m-%dT%H:00Z", "%Y-%m-%d", "%Y-%m"};
    g_autofree char *since = number(query->since), *until = number(query->until ?: INT64_MAX);
    g_autofree char *read_since = number(query->read_since), *limit = number(USAGE_MAX_SUMS + 1);
    Clause clause = {"ORDER BY id, tenant, task, name, sandbox LIMIT ?9",
                     {query->tenant, query->sandbox, query->task, since, until, read_since,
                      groups[query->by], periods[query->per], limit}};
    g_autoptr(GPtrArray) rows = table_select(store, &sums, clause, error);

    if (rows && rows->len > USAGE_MAX_SUMS) {
        fail(error, ERROR_TOO_LARGE,
             "the report has more than %d rows: ask for a shorter time, or for fewer groups",
             USAGE_MAX_SUMS);
        return NULL;
    }
    return g_steal_pointer(&rows);
}
