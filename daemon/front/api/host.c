/* Routes about the host itself. */
#include "daemon/front/api/routes.h"
#include "daemon/runtime/vm/qemu/doctor.h"
#include "daemon/sandbox/drain.h"
#include "daemon/sandbox/trial.h"

bool get_ping(Context *context, GError **error G_GNUC_UNUSED)
{
    json_object *reply = json_object_new_object();

    message_set_string(reply, "version", HUTCH_VERSION);
    return request_reply_json(context->request, 200, reply);
}

static void add_pools(json_object *reply, const GArray *shelves)
{
    json_object *pools = message_add_array(reply, "pools");

    for (guint i = 0; i < shelves->len; i++) {
        const PoolStatus *shelf = &g_array_index(shelves, PoolStatus, i);
        json_object *pool = json_object_new_object();

        message_set_string(pool, "template", shelf->template->name);
        message_set_string(pool, "template_version", shelf->template->version);
        message_set_string(pool, "tenant", shelf->tenant && *shelf->tenant ? shelf->tenant : NULL);
        message_set_int(pool, "cpus", shelf->resources.cpus);
        message_set_int(pool, "memory_mb", shelf->resources.memory_mb);
        message_set_int(pool, "disk_mb", shelf->resources.disk_mb);
        message_set_int(pool, "ready", shelf->ready);
        message_set_int(pool, "size", shelf->size);
        json_object_array_add(pools, pool);
    }
}

static void add_warnings(json_object *reply, const Sandboxes *sandboxes)
{
    g_autoptr(GArray) findings = sandboxes_examine(sandboxes);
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
    g_autoptr(GArray) shelves = sandboxes_pools(api->sandboxes);

    message_set_int(reply, "pid", getpid());
    message_set_string(reply, "state_dir", limits->state_dir);
    message_set_string(reply, "listen", api->listen);
    message_set_string(reply, "monitor_listen", api->monitor_listen);

    json_object *capacity = message_add_object(reply, "capacity");
    message_set_int(capacity, "sandboxes", limits->max_sandboxes);
    message_set_int(capacity, "memory_mb", limits->max_memory >> 20);
    message_set_int(capacity, "memory_reserved_mb", usage->running.memory_mb);
    add_pools(reply, shelves);
    add_warnings(reply, api->sandboxes);
}

bool get_status(Context *context, GError **error G_GNUC_UNUSED)
{
    const Api *api = context->api;
    Usage usage = sandboxes_usage(api->sandboxes, context->scope);
    g_autofree char *qemu_version = host_format_version(api->host->qemu_version);
    json_object *reply = json_object_new_object();

    message_set_string(reply, "version", HUTCH_VERSION);
    message_set_string(reply, "tenant", context->scope);
    message_set_string(reply, "accelerator", api->host->accelerator);
    message_set_string(reply, "launcher", api->host->launcher);
    message_set_string(reply, "transport", api->host->transport);
    message_set_string(reply, "qemu_version", qemu_version);
    message_set_bool(reply, "draining", sandboxes_are_draining(api->sandboxes));

    json_object *counts = message_add_object(reply, "sandboxes");
    message_set_int(counts, "running", usage.running.sandboxes);
    message_set_int(counts, "paused", usage.paused);
    if (!context->scope)
        add_operators_view(reply, api, &usage);
    return request_reply_json(context->request, 200, reply);
}

bool get_doctor(Context *context, GError **error G_GNUC_UNUSED)
{
    static const char *const statuses[] = {
        [FINDING_OK] = "ok", [FINDING_WARNING] = "warning", [FINDING_FAILED] = "failed"};
    g_autoptr(GArray) findings = sandboxes_examine(context->api->sandboxes);
    json_object *list = json_object_new_array();

    doctor_examine_limits(findings, sandboxes_limits(context->api->sandboxes)->max_sandboxes);
    sandboxes_try_guest(context->api->sandboxes, findings);
    for (guint i = 0; i < findings->len; i++) {
        const Finding *finding = &g_array_index(findings, Finding, i);
        json_object *item = json_object_new_object();

        message_set_string(item, "check", finding->check);
        message_set_string(item, "status", statuses[finding->status]);
        message_set_string(item, "detail", finding->detail);
        message_set_string(item, "fix", finding->fix);
        json_object_array_add(list, item);
    }
    return request_reply_json(context->request, 200, list);
}
