/* Routes for those who watch the host. They tell nothing about any one tenant. */
#include "daemon/front/api/routes.h"

static void write_gauges(Sandboxes *sandboxes, GString *text)
{
    const AdmissionLimits *limits = sandboxes_limits(sandboxes);
    Usage usage = sandboxes_usage(sandboxes, NULL);
    g_autoptr(GArray) shelves = sandboxes_pools(sandboxes);
    int64_t ready = 0, wanted = 0;

    for (guint i = 0; i < shelves->len; i++) {
        ready += g_array_index(shelves, PoolStatus, i).ready;
        wanted += g_array_index(shelves, PoolStatus, i).size;
    }

    const struct {
        const char *name, *help;
        int64_t value;
    } gauges[] = {
        {"hutch_ready", "Whether there is room for a new sandbox.",
         sandboxes_check_ready(sandboxes, NULL)},
        {"hutch_sandboxes_running", "Sandboxes that run or start.", usage.running.sandboxes},
        {"hutch_sandboxes_paused", "Sandboxes that are paused.", usage.paused},
        {"hutch_sandboxes_limit", "The setting max-sandboxes.", limits->max_sandboxes},
        {"hutch_vcpus_reserved", "The vCPUs of running sandboxes.", usage.running.cpus},
        {"hutch_memory_reserved_bytes", "The memory of running sandboxes.",
         usage.running.memory_mb << 20},
        {"hutch_memory_limit_bytes", "The setting max-memory.", limits->max_memory},
        {"hutch_pool_guests_ready", "Warm guests in all pools.", ready},
        {"hutch_pool_guests_wanted", "Warm guests that the pools should hold.", wanted},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(gauges); i++)
        metrics_write_gauge(text, gauges[i].name, gauges[i].help, gauges[i].value);
}

bool get_metrics(Context *context, GError **error G_GNUC_UNUSED)
{
    g_autoptr(GString) text = g_string_new(NULL);

    write_gauges(context->api->sandboxes, text);
    metrics_write(context->api->metrics, text);
    return request_reply(context->request, 200, METRICS_TYPE, text->str, text->len);
}

bool get_ready(Context *context, GError **error)
{
    return sandboxes_check_ready(context->api->sandboxes, error) && get_ping(context, error);
}
