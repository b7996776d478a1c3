#include "daemon/service/meter/prices.h"

#include "common/assignments.h"

#define GB (1024.0 * 1024 * 1024)
#define MS_AN_HOUR 3600e3
#define SECONDS_A_MONTH (730 * 3600.0)

static const struct {
    const char *name;
    size_t offset;
} items[] = {
    {"vcpu-hour", offsetof(Prices, vcpu_hour)},
    {"cpu-hour", offsetof(Prices, cpu_hour)},
    {"memory-gb-hour", offsetof(Prices, memory_gb_hour)},
    {"storage-gb-month", offsetof(Prices, storage_gb_month)},
    {"sent-gb", offsetof(Prices, sent_gb)},
};

static bool read_price(const char *text, double *price, GError **error)
{
    *price = g_ascii_strtod(text, NULL);
    return g_regex_match_simple("^(\\d{1,9}(\\.\\d+)?|\\.\\d+)\\z", text, G_REGEX_RAW, 0) ||
           fail(error, ERROR_INVALID,
                "'%.80s' is not a price: write it like 0.05, with a point and no currency", text);
}

static bool read_currency(const char *text, Prices *prices, GError **error)
{
    return g_strlcpy(prices->currency, text, sizeof prices->currency) < sizeof prices->currency ||
           fail(error, ERROR_INVALID, "the currency is too long: write it like EUR");
}

static bool read_charge(const char *text, Prices *prices, GError **error)
{
    prices->charges_active_cpu = g_ascii_strcasecmp(text, "active-cpu") == 0;
    return prices->charges_active_cpu || g_ascii_strcasecmp(text, "lifetime") == 0 ||
           fail(error, ERROR_INVALID, "'%.80s' is not one of lifetime|active-cpu", text);
}

static bool read_line(const Assignment *line, Prices *prices, GError **error)
{
    g_autofree char *name = g_strdelimit(g_ascii_strdown(line->key, -1), "_", '-');
    g_autoptr(GString) known = g_string_new("currency, charge");

    if (g_str_equal(name, "currency"))
        return read_currency(line->value, prices, error);
    if (g_str_equal(name, "charge"))
        return read_charge(line->value, prices, error);
    for (size_t i = 0; i < G_N_ELEMENTS(items); i++) {
        if (g_str_equal(name, items[i].name))
            return read_price(line->value, G_STRUCT_MEMBER_P(prices, items[i].offset), error);
        g_string_append_printf(known, ", %s", items[i].name);
    }
    return fail(error, ERROR_INVALID, "'%.80s' is not one of %s", line->key, known->str);
}

bool prices_load(const char *path, Prices *prices, GError **error)
{
    g_autoptr(GPtrArray) lines = assignments_load(path, error);

    *prices = (Prices){0};
    for (guint i = 0; lines && i < lines->len; i++) {
        const Assignment *line = lines->pdata[i];

        if (!read_line(line, prices, error))
            return fail_within(error, "%s: line %u", path, line->line);
    }
    return lines && (lines->len > 0 || fail(error, ERROR_INVALID, "%s has no prices", path));
}

static double cost_of_the_rest(const Prices *prices, const Amounts *amounts)
{
    return prices->memory_gb_hour * amounts->memory_mb_ms / 1024 / MS_AN_HOUR +
           prices->storage_gb_month * amounts->stored_kb_s * 1024 / GB / SECONDS_A_MONTH +
           prices->sent_gb * amounts->sent_bytes / GB;
}

double cost_by_lifetime(const Prices *prices, const Amounts *amounts)
{
    return prices->vcpu_hour * amounts->vcpu_ms / MS_AN_HOUR + cost_of_the_rest(prices, amounts);
}

double cost_by_active_cpu(const Prices *prices, const Amounts *amounts)
{
    return prices->cpu_hour * amounts->cpu_ms / MS_AN_HOUR + cost_of_the_rest(prices, amounts);
}
