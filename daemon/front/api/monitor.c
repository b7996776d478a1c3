/* Routes for monitoring. They reveal nothing about any one tenant. */
#include "daemon/front/api/routes.h"
#include "daemon/runtime/isolate/isolate.h"

/* Fails, as a request for one would, unless the host has room for a sandbox of the default size. */
static bool check_ready(Sandboxes *sandboxes, GError **error)
{
    return admission_check_ready(sandboxes_admission(sandboxes), DEFAULT_MEMORY_MB, error);
}

static void write_gauges(const Api *api, GString *text)
{
    Sandboxes *sandboxes = api->sandboxes;
    const AdmissionLimits *limits = sandboxes_limits(sandboxes);
    Usage usage = sandboxes_usage(sandboxes, NULL);
    g_autoptr(GArray) buckets = vm_runtime_pools(api->vm);
    IsolateStatus isolates = isolate_runtime_status(api->isolates);
    int64_t ready = 0, wanted = 0;

    for (guint i = 0; i < buckets->len; i++) {
        ready += g_array_index(buckets, PoolStatus, i).ready;
        wanted += g_array_index(buckets, PoolStatus, i).size;
    }

    const struct {
        const char *name, *help;
        int64_t value;
    } gauges[] = {
        {"hutch_ready", "Whether there is room for a new sandbox.", check_ready(sandboxes, NULL)},
        {"hutch_sandboxes_running", "Machines that run or start.",
         usage.running.sandboxes - usage.running.guestless},
        {"hutch_sandboxes_paused", "Sandboxes that are paused.", usage.paused},
        {"hutch_sandboxes_limit", "The setting max-sandboxes.", limits->max_sandboxes},
        {"hutch_vcpus_reserved", "The vCPUs of running machines.",
         usage.running.cpus - usage.running.guestless},
        {"hutch_memory_reserved_bytes", "The memory of running machines.",
         (usage.running.memory_mb - usage.running.guestless_memory_mb) << 20},
        {"hutch_memory_limit_bytes", "The setting max-memory.", limits->max_memory},
        {"hutch_pool_guests_ready", "Warm guests in all pools.", ready},
        {"hutch_pool_guests_wanted", "Warm guests that the pools should hold.", wanted},
        {"hutch_isolates_running", "Isolates that run or start.", usage.running.guestless},
        {"hutch_isolates_limit", "The setting max-isolates.", isolates.max_isolates},
        {"hutch_pool_isolates_ready", "Processes that wait to become isolates.", isolates.ready},
        {"hutch_pool_isolates_wanted", "Such processes that the pool should hold.",
         isolates.wanted},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(gauges); i++)
        metrics_write_gauge(text, gauges[i].name, gauges[i].help, gauges[i].value);
}

bool get_metrics(Context *context, GError **error G_GNUC_UNUSED)
{
    g_autoptr(GString) text = g_string_new(NULL);

    write_gauges(context->api, text);
    metrics_write(context->api->metrics, text);
    return request_reply(context->request, 200, METRICS_TYPE, text->str, text->len);
}

bool get_ready(Context *context, GError **error)
{
    return check_ready(context->api->sandboxes, error) && get_ping(context, error);
}
