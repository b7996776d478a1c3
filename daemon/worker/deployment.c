/* The version that serves, and what a worker shows of it. */
#include "common/timestamp.h"
#include "daemon/worker/private.h"

Deployment *deployment_new(const WorkerVersionRow *version, const char *key, int64_t deployed_at)
{
    g_auto(WorkerOptions) options = worker_options_parse(version->options);
    Deployment deployment = {
        .version = worker_version_row_copy(version),
        .key = g_strdup(key),
        .log_guard = options.workspaces ? g_strconcat(version->id, " ", key, NULL) : NULL,
        .deployed_at = deployed_at,
        .idle_timeout_ms = options.idle_timeout_ms,
        .max_isolates = options.max_isolates,
        .is_fresh = options.is_fresh,
        .is_public = options.is_public,
    };

    return g_atomic_rc_box_dup(sizeof deployment, &deployment);
}

static void deployment_clear(void *argument)
{
    Deployment *deployment = argument;

    worker_version_row_free(deployment->version);
    g_free(deployment->key);
    g_free(deployment->log_guard);
    g_clear_error(&deployment->refusal);
}

Deployment *deployment_ref(Deployment *deployment)
{
    return g_atomic_rc_box_acquire(deployment);
}

void deployment_unref(Deployment *deployment)
{
    g_atomic_rc_box_release_full(deployment, deployment_clear);
}

Deployment *worker_deployment_locked(const Worker *worker, GError **error)
{
    if (worker->current)
        return deployment_ref(worker->current);
    fail(error, ERROR_NOT_FOUND, "the worker has been removed");
    return NULL;
}

Deployment *worker_deployment(Worker *worker, GError **error)
{
    HOLD(worker);
    return worker_deployment_locked(worker, error);
}

bool deployment_check_key(const Deployment *deployment, const Worker *worker, GError **error)
{
    return !*deployment->key || tenants_have_key(worker->owner->tenants, deployment->key) ||
           fail(error, ERROR_UNAUTHORIZED,
                "the worker is stopped, since the API key that deployed it has been revoked");
}

const WorkerVersionRow *worker_version(const Worker *worker, int64_t number)
{
    for (guint i = 0; i < worker->versions->len; i++)
        if (((const WorkerVersionRow *)worker->versions->pdata[i])->number == number)
            return worker->versions->pdata[i];
    return NULL;
}

void worker_report(const Worker *worker, const Deployment *deployment, const char *isolate,
                   const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    worker_log_add(worker->facts.log,
                   &(WorkerLogEntry){deployment->version->number, isolate, "error", text, true,
                                     deployment->log_guard});
}

char *worker_copy_outbound(Worker *worker)
{
    g_autoptr(Deployment) current = worker_deployment(worker, NULL);
    g_auto(WorkerOptions) options =
        worker_options_parse(current ? current->version->options : "{}");

    return options.outbound ? g_strdup(message_text(options.outbound, NULL)) : NULL;
}

static json_object *describe_version(const WorkerVersionRow *row, const Deployment *current)
{
    json_object *version = json_object_new_object();

    message_set_int(version, "version", row->number);
    message_set_bool(version, "current", current && current->version->number == row->number);
    if (row->previous)
        message_set_int(version, "previous", row->previous);
    message_set_string(version, "key", *row->key ? row->key : NULL);
    message_set_int(version, "size_bytes", row->size_bytes);
    timestamp_set(version, "created_at", row->created_at);
    json_object_object_add(version, "options", worker_options_describe(row->options));
    return version;
}

static json_object *describe_isolate(const Isolate *isolate)
{
    json_object *description = json_object_new_object();

    message_set_string(description, "id", sandbox_facts(isolate->sandbox)->id);
    message_set_int(description, "version", isolate->deployment->version->number);
    message_set_int(description, "requests", isolate->calls);
    return description;
}

static void add_deployment(json_object *description, const Worker *worker)
{
    const Deployment *current = worker->current;
    const char *state = !deployment_check_key(current, worker, NULL) ? "stopped"
                        : worker->isolates->len > 0                  ? "running"
                                                                     : "idle";

    message_set_string(description, "state", state);
    message_set_int(description, "version", current->version->number);
    message_set_bool(description, "public", current->is_public);
    message_set_string(description, "key", *current->key ? current->key : NULL);
    timestamp_set(description, "deployed_at", current->deployed_at);
    json_object_object_add(description, "options",
                           worker_options_describe(current->version->options));
}

json_object *worker_describe(Worker *worker)
{
    const WorkerFacts *facts = &worker->facts;
    json_object *description = event_details("id", facts->id, "name", facts->name, "tenant",
                                             *facts->tenant ? facts->tenant : NULL, NULL);

    timestamp_set(description, "created_at", facts->created_at);

    HOLD(worker);
    if (worker->current)
        add_deployment(description, worker);

    json_object *isolates = message_add_array(description, "isolates");
    for (guint i = 0; i < worker->isolates->len; i++)
        json_object_array_add(isolates, describe_isolate(worker->isolates->pdata[i]));

    json_object *versions = message_add_array(description, "versions");
    for (guint i = 0; i < worker->versions->len; i++)
        json_object_array_add(versions,
                              describe_version(worker->versions->pdata[i], worker->current));
    return description;
}
