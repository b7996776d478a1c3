/* The route for usage and its cost. */
#include "common/calendar.h"
#include "common/timestamp.h"
#include "daemon/front/api/history-filter.h"
#include "daemon/service/meter/service.h"

typedef struct {
    HistoryQuery filter;
    int by, per;
} Parameters;

static void set_decimal(json_object *object, const char *name, const char *format, double value)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];

    g_ascii_formatd(text, sizeof text, format, value);
    json_object_object_add(object, name, json_object_new_double_s(value, text));
}

static json_object *describe(Context *context, void *item)
{
    const UsageRow *row = item;
    const Amounts *amounts = &row->amounts;
    const Prices *prices = meter_prices(context->api->meter);
    json_object *reply = json_object_new_object();

    message_set_string(reply, "period", row->id);
    message_set_string(reply, "tenant", *row->tenant ? row->tenant : NULL);
    message_set_string(reply, "sandbox", row->sandbox);
    message_set_string(reply, "name", row->name);
    message_set_string(reply, "template", row->template);
    message_set_string(reply, "task", row->task);
    set_decimal(reply, "alive_seconds", "%.3f", amounts->alive_ms / 1000.0);
    set_decimal(reply, "vcpu_seconds", "%.3f", amounts->vcpu_ms / 1000.0);
    set_decimal(reply, "memory_gb_seconds", "%.3f", amounts->memory_mb_ms / 1024.0 / 1000);
    set_decimal(reply, "cpu_seconds", "%.3f", amounts->cpu_ms / 1000.0);
    set_decimal(reply, "stored_gb_seconds", "%.6f", amounts->stored_kb_s / 1024.0 / 1024);
    message_set_int(reply, "stored_bytes", row->stored_bytes);
    message_set_int(reply, "sent_bytes", amounts->sent_bytes);
    if (prices) {
        set_decimal(reply, "cost_by_lifetime", "%.6f", cost_by_lifetime(prices, amounts));
        set_decimal(reply, "cost_by_active_cpu", "%.6f", cost_by_active_cpu(prices, amounts));
        message_set_string(reply, "currency", *prices->currency ? prices->currency : NULL);
    }
    return reply;
}

/* A whole sandbox, or else the month in which the period ends. */
static int64_t default_start(const HistoryFilter *filter)
{
    return *filter->sandbox ? 0 : calendar_month_start((filter->until ?: now_ms() + 1) - 1);
}

bool get_usage(Context *context, GError **error)
{
    static const char *const groups[] = {"tenant", "sandbox", "task", NULL};
    static const char *const periods[] = {"whole", "hour", "day", "month", NULL};
    static const Field fields[] = {
        HISTORY_FIELDS(Parameters),
        {FIELD("by", CHOICE, Parameters, by), .choices = groups},
        {FIELD("per", CHOICE, Parameters, per), .choices = periods},
        {0},
    };
    Parameters asked = {.by = -1};
    HistoryFilter filter;

    if (!context_read_query(context, fields, &asked, error) ||
        !history_filter_resolve(context, &asked.filter, &filter, error))
        return false;
    if (asked.by < 0)
        asked.by = *filter.sandbox ? USAGE_BY_SANDBOX : USAGE_BY_TENANT;

    UsageQuery query = {
        .tenant = filter.tenant,
        .sandbox = *filter.sandbox ? filter.sandbox : NULL,
        .task = filter.task,
        .since = filter.since ?: default_start(&filter),
        .until = filter.until,
        .read_since = filter.visible_since,
        .by = asked.by,
        .per = asked.per,
    };
    g_autoptr(GPtrArray) sums = sandboxes_report_usage(context->api->sandboxes, &query, error);
    return context_reply_list(context, 200, sums, describe);
}
