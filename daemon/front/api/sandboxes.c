/* Routes for a sandbox's life cycle. */
#include "common/timestamp.h"
#include "daemon/front/api/creation.h"
#include "daemon/front/api/routes.h"
#include "daemon/sandbox/pause-options.h"
#include "daemon/service/mount/branches.h"
#include "daemon/service/secret/grants.h"

static void set_if_any(json_object *object, const char *key, int64_t value)
{
    if (value)
        message_set_int(object, key, value);
}

static void add_options(json_object *reply, const SandboxRow *row)
{
    message_set_string(reply, "template", row->template);
    message_set_string(reply, "template_version", row->template_version);
    message_set_string(reply, "runtime", row->runtime);
    message_set_string(reply, "from", row->origin);
    message_set_int(reply, "cpus", row->cpus);
    message_set_int(reply, "memory_mb", row->memory_mb);
    set_if_any(reply, "disk_mb", row->disk_mb);
    message_set_int(reply, "timeout_ms", row->timeout_ms);
    set_if_any(reply, "cpu_time_ms", row->cpu_time_ms);
    message_set_string(reply, "on_timeout", timeout_actions[row->pause_on_timeout]);
    set_if_any(reply, "idle_pause_ms", row->idle_pause_ms);
    message_set_bool(reply, "wake", row->wake);
    if (row->mounts)
        json_object_object_add(reply, "workspaces", mounts_describe(row->mounts));
    if (row->datasets)
        json_object_object_add(reply, "datasets", json_tokener_parse(row->datasets));
    json_object_object_add(reply, "metadata", json_tokener_parse(row->metadata));
    if (row->outbound)
        json_object_object_add(reply, "outbound", json_tokener_parse(row->outbound));
    if (row->network)
        json_object_object_add(reply, "network", json_tokener_parse(row->network));
}

json_object *describe_sandbox(Context *context, void *sandbox)
{
    g_auto(SandboxInfo) info =
        sandbox == context->sandbox ? sandbox_inspect(sandbox) : sandbox_inspect_cached(sandbox);
    const SandboxRow *row = info.row;
    json_object *reply = json_object_new_object();

    message_set_string(reply, "id", row->id);
    message_set_string(reply, "tenant", *row->tenant ? row->tenant : NULL);
    message_set_string(reply, "name", row->name);
    message_set_string(reply, "worker", row->worker);
    message_set_string(reply, "controller", row->controller);
    message_set_string(reply, "key", row->key);
    message_set_string(reply, "task", row->task);
    message_set_string(reply, "step", row->step);
    message_set_string(reply, "state", row->state);
    message_set_string(reply, "reason", row->reason);
    message_set_string(reply, "detail", row->detail);
    message_set_string(reply, "unsaved", *(row->unsaved ?: "") ? row->unsaved : NULL);
    add_options(reply, row);
    grants_describe(row->secrets, reply);
    timestamp_set(reply, "created_at", row->created_at);
    timestamp_set(reply, "expires_at", row->expires_at);
    timestamp_set(reply, "ended_at", row->ended_at);
    message_set_int(reply, "cpu_used_ms", info.cpu_used_ms);
    if (row->saved)
        message_set_int(reply, "stored_bytes", info.stored_bytes);
    if (info.pid && !context->scope) {
        json_object *machine = message_add_object(reply, "machine");

        message_set_int(machine, "pid", info.pid);
        message_set_int(machine, "uid", info.uid);
    }
    return reply;
}

bool post_sandbox(Context *context, GError **error)
{
    json_object *body = request_json(context->request, error);
    g_auto(Creation) creation = {0};
    bool existed;

    if (!body || !creation_read(&creation, context, body, error))
        return false;
    context->sandbox = sandboxes_create(context->api->sandboxes, &creation.spec, &existed, error);
    return context->sandbox &&
           context_reply(context, existed ? 200 : 201, describe_sandbox(context, context->sandbox));
}

/* The parameters of the other routes. */
typedef struct {
    bool all, cold, force, share_workspaces;
    int64_t timeout_ms, count;
    const char *snapshot;
} Parameters;

bool get_sandboxes(Context *context, GError **error)
{
    static const Field fields[] = {{FIELD("all", BOOL, Parameters, all)}, {0}};
    Parameters asked = {0};

    if (!context_read_query(context, fields, &asked, error))
        return false;

    g_autoptr(GPtrArray) list =
        sandboxes_list(context->api->sandboxes, context->scope, asked.all, error);
    return context_reply_list(context, 200, list, describe_sandbox);
}

bool get_sandbox(Context *context, GError **error G_GNUC_UNUSED)
{
    return context_reply(context, 200, describe_sandbox(context, context->sandbox));
}

bool patch_sandbox(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("on_timeout", CHOICE, PauseOptions, pause_on_timeout), .choices = timeout_actions},
        {FIELD("idle_pause_ms", INT, PauseOptions, idle_pause_ms), .most = MAX_TIMEOUT_MS},
        {FIELD("wake", BOOL, PauseOptions, wake)},
        {0},
    };
    PauseOptions options = {.pause_on_timeout = -1, .idle_pause_ms = -1};

    if (!context_read_body(context, fields, &options, error))
        return false;
    options.sets_wake = json_object_object_get(request_json(context->request, NULL), "wake");
    return sandbox_set_pause_options(context->sandbox, &context->actor, options, error) &&
           get_sandbox(context, error);
}

bool delete_sandbox(Context *context, GError **error)
{
    static const Field fields[] = {{FIELD("force", BOOL, Parameters, force)}, {0}};
    Parameters asked = {0};

    if (!context_read_query(context, fields, &asked, error))
        return false;
    if (!sandbox_remove(context->sandbox, &context->actor, asked.force, error) &&
        error_is(*error, ERROR_UNSAVED))
        return false;
    g_clear_error(error); /* it had ended already */
    return context_reply_empty(context);
}

bool post_timeout(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("timeout_ms", INT, Parameters, timeout_ms), TIMEOUT_RANGE, .required = true},
        {0},
    };
    Parameters asked = {0};

    return context_read_body(context, fields, &asked, error) &&
           sandbox_set_timeout(context->sandbox, &context->actor, asked.timeout_ms, error) &&
           get_sandbox(context, error);
}

bool post_pause(Context *context, GError **error)
{
    return sandbox_pause(context->sandbox, &context->actor, false, error) &&
           get_sandbox(context, error);
}

bool post_resume(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("timeout_ms", INT, Parameters, timeout_ms), TIMEOUT_RANGE},
        {FIELD("cold", BOOL, Parameters, cold)},
        {0},
    };
    Parameters asked = {0};

    return context_read_body(context, fields, &asked, error) &&
           sandbox_resume(context->sandbox, &context->actor, asked.timeout_ms, asked.cold, error) &&
           get_sandbox(context, error);
}

bool post_fork(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("count", INT, Parameters, count), .least = 1, .most = MAX_FORKS},
        {FIELD("share_workspaces", BOOL, Parameters, share_workspaces)},
        {FIELD("timeout_ms", INT, Parameters, timeout_ms), TIMEOUT_RANGE},
        {0},
    };
    Parameters asked = {.count = 1};

    if (!context_read_body(context, fields, &asked, error))
        return false;

    SandboxSpec spec = {.actor = context->actor,
                        .controller = context->controller,
                        .timeout_ms = asked.timeout_ms,
                        .shares_workspaces = asked.share_workspaces};
    g_autoptr(GPtrArray) forks = sandbox_fork(context->sandbox, &spec, asked.count, error);
    return context_reply_list(context, 201, forks, describe_sandbox);
}

bool post_rollback(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("snapshot", TEXT, Parameters, snapshot), .required = true},
        {FIELD("force", BOOL, Parameters, force)},
        {0},
    };
    Parameters asked = {0};

    if (!context_read_body(context, fields, &asked, error) ||
        !sandbox_rollback(context->sandbox, &context->actor, asked.snapshot, asked.force, error))
        return false;

    json_object *reply = describe_sandbox(context, context->sandbox);
    sandbox_add_notices(context->sandbox, reply);
    return context_reply(context, 200, reply);
}
