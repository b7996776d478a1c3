/* Routes about the host itself: its status, the API's description, and draining. */
#include "common/paths.h"
#include "daemon/front/api/routes.h"
#include "daemon/runtime/isolate/isolate.h"
#include "daemon/runtime/vm/qemu/doctor.h"
#include "daemon/sandbox/drain.h"

bool get_ping(Context *context, GError **error G_GNUC_UNUSED)
{
    return context_reply(context, 200, event_details("version", HUTCH_VERSION, NULL));
}

static void add_pools(json_object *reply, const GArray *buckets)
{
    json_object *pools = message_add_array(reply, "pools");

    for (guint i = 0; i < buckets->len; i++) {
        const PoolStatus *bucket = &g_array_index(buckets, PoolStatus, i);
        json_object *pool = json_object_new_object();

        message_set_string(pool, "template", bucket->template->name);
        message_set_string(pool, "template_version", bucket->template->version);
        message_set_string(pool, "tenant",
                           bucket->tenant && *bucket->tenant ? bucket->tenant : NULL);
        message_set_int(pool, "cpus", bucket->resources.cpus);
        message_set_int(pool, "memory_mb", bucket->resources.memory_mb);
        message_set_int(pool, "disk_mb", bucket->resources.disk_mb);
        message_set_int(pool, "ready", bucket->ready);
        message_set_int(pool, "size", bucket->size);
        json_object_array_add(pools, pool);
    }
}

static void add_warnings(json_object *reply, const Api *api)
{
    g_autoptr(GArray) findings = api_examine(api);
    json_object *warnings = message_add_array(reply, "warnings");

    for (guint i = 0; i < findings->len; i++) {
        const Finding *finding = &g_array_index(findings, Finding, i);

        if (finding->status != FINDING_OK)
            json_object_array_add(warnings, json_object_new_string(finding->detail));
    }
}

static void add_operators_view(json_object *reply, const Api *api, const Usage *usage)
{
    const AdmissionLimits *limits = sandboxes_limits(api->sandboxes);
    g_autoptr(GArray) buckets = vm_runtime_pools(api->vm);
    IsolateStatus isolates = isolate_runtime_status(api->isolates);

    message_set_int(reply, "pid", getpid());
    message_set_string(reply, "state_dir", limits->state_dir);
    message_set_string(reply, "listen", api->listen);
    message_set_string(reply, "monitor_listen", api->monitor_listen);

    json_object *capacity = message_add_object(reply, "capacity");
    message_set_int(capacity, "sandboxes", limits->max_sandboxes);
    message_set_int(capacity, "memory_mb", limits->max_memory >> 20);
    message_set_int(capacity, "memory_reserved_mb",
                    usage->running.memory_mb - usage->running.guestless_memory_mb);
    message_set_int(json_object_object_get(reply, "isolates"), "limit", isolates.max_isolates);

    json_object *pool = message_add_object(reply, "isolate_pool");
    message_set_int(pool, "ready", isolates.ready);
    message_set_int(pool, "size", isolates.wanted);
    add_pools(reply, buckets);
    add_warnings(reply, api);
}

bool get_status(Context *context, GError **error G_GNUC_UNUSED)
{
    const Api *api = context->api;
    Usage usage = sandboxes_usage(api->sandboxes, context->scope);
    g_autofree char *qemu_version = host_format_version(api->hypervisor->host.qemu_version);
    json_object *reply = json_object_new_object();

    message_set_string(reply, "version", HUTCH_VERSION);
    message_set_string(reply, "tenant", context->scope);
    message_set_string(reply, "accelerator", api->hypervisor->host.accelerator);
    message_set_string(reply, "launcher", api->hypervisor->host.launcher);
    message_set_string(reply, "transport", api->hypervisor->host.transport);
    message_set_string(reply, "qemu_version", qemu_version);
    message_set_bool(reply, "draining", sandboxes_are_draining(api->sandboxes));

    json_object *counts = message_add_object(reply, "sandboxes");
    message_set_int(counts, "running", usage.running.sandboxes);
    message_set_int(counts, "paused", usage.paused);
    message_set_int(message_add_object(reply, "isolates"), "running", usage.running.guestless);
    if (!context->scope)
        add_operators_view(reply, api, &usage);
    return context_reply(context, 200, reply);
}

/* The build makes this file from openapi/. */
bool get_description(Context *context, GError **error)
{
    g_autofree char *path = paths_built_or_installed("openapi.json", HUTCH_DATA_DIR);
    g_autofree char *text = NULL;
    gsize length;

    return g_file_get_contents(path, &text, &length, error) &&
           request_reply(context->request, 200, "application/json", text, length);
}

bool post_drain(Context *context, GError **error)
{
    int64_t count;

    events_emit(context->api->events, (Event){"host.draining", .actor = &context->actor});
    return sandboxes_drain(context->api->sandboxes, &count, error) &&
           context_reply(context, 200, event_with(NULL, "paused", count));
}

bool delete_drain(Context *context, GError **error)
{
    int64_t count;

    events_emit(context->api->events, (Event){"host.reopened", .actor = &context->actor});
    return sandboxes_undrain(context->api->sandboxes, &count, error) &&
           context_reply(context, 200, event_with(NULL, "resumed", count));
}
