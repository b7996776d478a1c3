#include "daemon/service/monitor/metrics.h"

/* Label values come from hutch's own fixed vocabulary, so they are few and need no escaping. */
typedef struct {
    const char *name;
    const char *type;   /* of the events that it counts, or NULL for all, by type */
    const char *label;  /* a member of their details, or NULL */
    const char *values; /* space-separated label values that are exported from the start */
    bool is_histogram;  /* of their `took_ms` */
    const char *help;
    const char *runtime; /* in the details of the events that it counts */
} Family;

static const Family families[] = {
    {"hutch_events_total", NULL, "type",
     "audit.lost network.denied sandbox.stopped webhook.abandoned", false,
     .help = "Events of each type."},
    {"hutch_sandbox_ends_total", "sandbox.ended", "reason", "crashed guest-fault removed timeout",
     false, .help = "Sandboxes that ended."},
    {"hutch_sandbox_creation_failures_total", "creation.failed", "code",
     "failed host_full quota_exceeded", false, .help = "Requests that got no sandbox."},
    {"hutch_sandbox_start_seconds", "sandbox.created", "source", "fork pool snapshot template",
     true,
     .help = "Time to hand out a machine. The source is pool for a hit, and template for a miss."},
    {"hutch_isolate_start_seconds", "sandbox.created", "source", "pool template", true,
     .help = "The same for an isolate.", .runtime = "isolate"},
    {"hutch_sandbox_pause_seconds", "sandbox.paused", NULL, NULL, true, .help = "Time to pause."},
    {"hutch_sandbox_resume_seconds", "sandbox.resumed", NULL, NULL, true,
     .help = "Time to resume."},
};

static const int64_t bounds_ms[] = {5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10000, 30000};

typedef struct {
    int64_t count, sum_ms;
    int64_t within[G_N_ELEMENTS(bounds_ms)];
} Series;

struct Metrics {
    GMutex lock;
    GTree *series[G_N_ELEMENTS(families)]; /* by the label's value */
};

static Series *series_for(GTree *all, const char *value)
{
    if (!g_tree_lookup(all, value))
        g_tree_insert(all, g_strdup(value), g_new0(Series, 1));
    return g_tree_lookup(all, value);
}

static void observe(Series *series, int64_t took_ms)
{
    series->count++;
    series->sum_ms += took_ms;
    for (size_t i = 0; i < G_N_ELEMENTS(bounds_ms); i++)
        series->within[i] += took_ms <= bounds_ms[i];
}

static const char *label_value(const Family *family, const Event *event)
{
    if (!family->type)
        return event->type;
    return family->label ? message_string(event->details, family->label, "") : "";
}

static bool counts(const Family *family, const Event *event)
{
    return !family->type ||
           (g_str_equal(family->type, event->type) &&
            g_strcmp0(family->runtime, message_string(event->details, "runtime", NULL)) == 0);
}

static void count(const Event *event, void *context)
{
    Metrics *metrics = context;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&metrics->lock);
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        if (counts(&families[i], event))
            observe(series_for(metrics->series[i], label_value(&families[i], event)),
                    message_int(event->details, "took_ms", 0));
}

Metrics *metrics_new(Events *events)
{
    Metrics *metrics = g_new(Metrics, 1);

    g_mutex_init(&metrics->lock);
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        g_auto(GStrv) values = g_strsplit(families[i].values ?: "", " ", -1);

        metrics->series[i] = g_tree_new((GCompareFunc)strcmp);
        for (char **value = values; *value; value++)
            series_for(metrics->series[i], *value);
        if (!families[i].label)
            series_for(metrics->series[i], "");
    }
    events_listen(events, count, metrics);
    return metrics;
}

static void write_heading(GString *text, const char *name, const char *kind, const char *help)
{
    g_string_append_printf(text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, kind);
}

static void write_series(GString *text, const Family *family, const char *value,
                         const Series *series)
{
    const char *name = family->name;
    g_autofree char *label =
        family->label ? g_strdup_printf("%s=\"%s\"", family->label, value) : g_strdup("");
    g_autofree char *bucket = g_strconcat(name, "_bucket{", label, *label ? "," : "", "le=", NULL);

    if (!family->is_histogram) {
        g_string_append_printf(text, "%s{%s} %ld\n", name, label, series->count);
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(bounds_ms); i++)
        g_string_append_printf(text, "%s\"%g\"} %ld\n", bucket, bounds_ms[i] / 1000.0,
                               series->within[i]);
    g_string_append_printf(text, "%s\"+Inf\"} %ld\n", bucket, series->count);
    g_string_append_printf(text, "%s_sum{%s} %.3f\n", name, label, series->sum_ms / 1000.0);
    g_string_append_printf(text, "%s_count{%s} %ld\n", name, label, series->count);
}

void metrics_write(Metrics *metrics, GString *text)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&metrics->lock);
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        const Family *family = &families[i];

        write_heading(text, family->name, family->is_histogram ? "histogram" : "counter",
                      family->help);
        for (GTreeNode *node = g_tree_node_first(metrics->series[i]); node;
             node = g_tree_node_next(node))
            write_series(text, family, g_tree_node_key(node), g_tree_node_value(node));
    }
}

void metrics_write_gauge(GString *text, const char *name, const char *help, int64_t value)
{
    write_heading(text, name, "gauge", help);
    g_string_append_printf(text, "%s %ld\n", name, value);
}
