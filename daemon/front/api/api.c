#include "daemon/front/api/routes.h"
#include "daemon/front/dashboard/pages.h"
#include "daemon/front/http/listener.h"
#include "daemon/front/http/router.h"
#include "daemon/front/operations.h"

#define SANDBOX "/v1/sandboxes/*"
#define PROCESS SANDBOX "/processes/*"
#define SERVICE SANDBOX "/services/*"
#define WORKSPACE "/v1/workspaces/*"

typedef struct {
    RouteKey key;
    Handler *handler;
    /* What the handler reads. The rest is checked to be empty. */
    enum {
        NOTHING,
        BODY,
        QUERY, /* and perhaps a raw body */
    } input;
    enum {
        ANYONE,
        OPERATOR,
    } caller;
} Route;

static const Route routes[] = {
    {{"GET", "/v1/ping"}, get_ping, NOTHING, ANYONE},
    {{"GET", "/v1/ready"}, get_ready, NOTHING, ANYONE},
    {{"GET", "/v1/openapi.json"}, get_description, NOTHING, ANYONE},
    {{"GET", "/v1/metrics"}, get_metrics, NOTHING, OPERATOR},
    {{"GET", "/v1/status"}, get_status, NOTHING, ANYONE},
    {{"GET", "/v1/doctor"}, get_doctor, NOTHING, OPERATOR},
    {{"POST", "/v1/drain"}, post_drain, NOTHING, OPERATOR},
    {{"DELETE", "/v1/drain"}, delete_drain, NOTHING, OPERATOR},
    {{"POST", "/v1/dashboard/tokens"}, post_dashboard_token, BODY, OPERATOR},
    {{"DELETE", "/v1/dashboard/tokens"}, delete_dashboard_tokens, NOTHING, OPERATOR},
    {{"GET", "/v1/templates"}, get_templates, QUERY, ANYONE},
    {{"GET", "/v1/templates/*"}, get_template, QUERY, ANYONE},
    {{"DELETE", "/v1/templates/*"}, delete_template, QUERY, ANYONE},
    {{"POST", "/v1/templates/*/tags"}, post_tags, BODY, ANYONE},

    {{"GET", "/v1/datasets"}, get_datasets, QUERY, ANYONE},
    {{"GET", "/v1/datasets/*"}, get_dataset, QUERY, ANYONE},
    {{"PUT", "/v1/datasets/*"}, put_dataset, QUERY, ANYONE},
    {{"DELETE", "/v1/datasets/*"}, delete_dataset, QUERY, ANYONE},

    {{"GET", "/v1/workers"}, get_workers, QUERY, ANYONE},
    {{"GET", "/v1/workers/*"}, get_worker, QUERY, ANYONE},
    {{"PUT", "/v1/workers/*"}, put_worker, BODY, ANYONE},
    {{"DELETE", "/v1/workers/*"}, delete_worker, QUERY, ANYONE},
    {{"POST", "/v1/workers/*/rollback"}, post_worker_rollback, BODY, ANYONE},
    {{"GET", "/v1/workers/*/logs"}, get_worker_logs, QUERY, ANYONE},

    {{"POST", "/v1/archives"}, post_archive, QUERY, ANYONE},
    {{"GET", "/v1/archives/*"}, get_archive, QUERY, ANYONE},
    {{"POST", "/v1/builds"}, post_build, BODY, ANYONE},
    {{"GET", "/v1/builds"}, get_builds, NOTHING, ANYONE},
    {{"GET", "/v1/builds/*"}, get_build, NOTHING, ANYONE},
    {{"DELETE", "/v1/builds/*"}, delete_build, NOTHING, ANYONE},
    {{"GET", "/v1/builds/*/log"}, get_build_log, QUERY, ANYONE},
    {{"POST", "/v1/builds/*/images"}, post_build_image, BODY, ANYONE},
    {{"GET", "/v1/build-cache"}, get_build_cache, QUERY, ANYONE},
    {{"DELETE", "/v1/build-cache"}, delete_build_cache, QUERY, ANYONE},

    {{"POST", "/v1/sandboxes"}, post_sandbox, BODY, ANYONE},
    {{"GET", "/v1/sandboxes"}, get_sandboxes, QUERY, ANYONE},
    {{"GET", SANDBOX}, get_sandbox, NOTHING, ANYONE},
    {{"PATCH", SANDBOX}, patch_sandbox, BODY, ANYONE},
    {{"DELETE", SANDBOX}, delete_sandbox, QUERY, ANYONE},
    {{"POST", SANDBOX "/timeout"}, post_timeout, BODY, ANYONE},
    {{"POST", SANDBOX "/pause"}, post_pause, NOTHING, ANYONE},
    {{"POST", SANDBOX "/resume"}, post_resume, BODY, ANYONE},
    {{"POST", SANDBOX "/fork"}, post_fork, BODY, ANYONE},
    {{"POST", SANDBOX "/rollback"}, post_rollback, BODY, ANYONE},
    {{"GET", SANDBOX "/samples"}, get_samples, QUERY, ANYONE},
    {{"GET", "/v1/samples"}, get_all_samples, QUERY, ANYONE},

    {{"GET", SANDBOX "/network"}, get_network, NOTHING, ANYONE},
    {{"PUT", SANDBOX "/network"}, put_network, BODY, ANYONE},
    {{"PATCH", SANDBOX "/network"}, patch_network, BODY, ANYONE},

    {{"POST", SANDBOX "/exec"}, post_exec, BODY, ANYONE},
    {{"POST", SANDBOX "/processes"}, post_process, BODY, ANYONE},
    {{"GET", SANDBOX "/processes"}, get_processes, NOTHING, ANYONE},
    {{"GET", PROCESS "/output"}, get_output, QUERY, ANYONE},
    {{"POST", PROCESS "/input"}, post_input, QUERY, ANYONE},
    {{"POST", PROCESS "/signal"}, post_signal, BODY, ANYONE},
    {{"POST", PROCESS "/resize"}, post_resize, BODY, ANYONE},

    {{"POST", SANDBOX "/services"}, post_service, BODY, ANYONE},
    {{"GET", SANDBOX "/services"}, get_services, NOTHING, ANYONE},
    {{"GET", SERVICE}, get_service, NOTHING, ANYONE},
    {{"DELETE", SERVICE}, delete_service, QUERY, ANYONE},
    {{"POST", SERVICE "/start"}, post_service_start, NOTHING, ANYONE},
    {{"POST", SERVICE "/restart"}, post_service_restart, NOTHING, ANYONE},
    {{"POST", SERVICE "/stop"}, post_service_stop, BODY, ANYONE},
    {{"GET", SERVICE "/logs"}, get_service_logs, QUERY, ANYONE},

    {{"POST", "/v1/run"}, post_run, BODY, ANYONE},
    {{"POST", SANDBOX "/run"}, post_sandbox_run, BODY, ANYONE},

    {{"POST", SANDBOX "/code"}, post_code, BODY, ANYONE},
    {{"POST", SANDBOX "/contexts"}, post_context, BODY, ANYONE},
    {{"GET", SANDBOX "/contexts"}, get_contexts, NOTHING, ANYONE},
    {{"POST", SANDBOX "/contexts/*/restart"}, post_context_restart, NOTHING, ANYONE},
    {{"DELETE", SANDBOX "/contexts/*"}, delete_context, NOTHING, ANYONE},

    {{"GET", SANDBOX "/file"}, get_file, QUERY, ANYONE},
    {{"PUT", SANDBOX "/file"}, put_file, QUERY, ANYONE},
    {{"DELETE", SANDBOX "/file"}, delete_file, QUERY, ANYONE},
    {{"GET", SANDBOX "/stat"}, get_stat, QUERY, ANYONE},
    {{"GET", SANDBOX "/directory"}, get_directory, QUERY, ANYONE},
    {{"POST", SANDBOX "/directory"}, post_directory, QUERY, ANYONE},
    {{"POST", SANDBOX "/move"}, post_move, QUERY, ANYONE},
    {{"GET", SANDBOX "/tree"}, get_tree, QUERY, ANYONE},
    {{"PUT", SANDBOX "/tree"}, put_tree, QUERY, ANYONE},
    {{"GET", SANDBOX "/watch"}, get_watch, QUERY, ANYONE},
    {{"GET", SANDBOX "/changes"}, get_changes, NOTHING, ANYONE},

    {{"GET", SANDBOX "/ports"}, get_ports, NOTHING, ANYONE},
    {{"PUT", SANDBOX "/ports/*"}, put_port, BODY, ANYONE},
    {{"DELETE", SANDBOX "/ports/*"}, delete_port, NOTHING, ANYONE},
    {{"POST", SANDBOX "/ports/*/connections"}, post_connection, NOTHING, ANYONE},
    {{"POST", SANDBOX "/ssh"}, post_ssh, BODY, ANYONE},
    {{"POST", SANDBOX "/connections/*"}, post_connection_input, QUERY, ANYONE},

    {{"POST", SANDBOX "/snapshots"}, post_snapshot, BODY, ANYONE},
    {{"GET", "/v1/snapshots"}, get_snapshots, NOTHING, ANYONE},
    {{"POST", "/v1/snapshots/import"}, post_import, QUERY, OPERATOR},
    {{"GET", "/v1/snapshots/*"}, get_snapshot, NOTHING, ANYONE},
    {{"DELETE", "/v1/snapshots/*"}, delete_snapshot, NOTHING, ANYONE},
    {{"GET", "/v1/snapshots/*/export"}, get_export, NOTHING, ANYONE},

    {{"GET", "/v1/secrets"}, get_secrets, NOTHING, ANYONE},
    {{"GET", "/v1/secrets/*"}, get_secret, QUERY, ANYONE},
    {{"PUT", "/v1/secrets/*"}, put_secret, QUERY, ANYONE},
    {{"DELETE", "/v1/secrets/*"}, delete_secret, QUERY, ANYONE},

    {{"GET", "/v1/events"}, get_events, QUERY, ANYONE},
    {{"GET", "/v1/audit"}, get_audit, QUERY, ANYONE},
    {{"GET", "/v1/audit/verification"}, get_audit_verification, QUERY, ANYONE},
    {{"GET", "/v1/usage"}, get_usage, QUERY, ANYONE},

    {{"POST", SANDBOX "/save"}, post_save, NOTHING, ANYONE},
    {{"POST", SANDBOX "/keep"}, post_keep, NOTHING, ANYONE},
    {{"POST", "/v1/workspaces"}, post_workspace, BODY, ANYONE},
    {{"GET", "/v1/workspaces"}, get_workspaces, NOTHING, ANYONE},
    {{"GET", WORKSPACE}, get_workspace, NOTHING, ANYONE},
    {{"DELETE", WORKSPACE}, delete_workspace, NOTHING, ANYONE},
    {{"POST", WORKSPACE "/limits"}, post_workspace_limits, BODY, ANYONE},
    {{"POST", WORKSPACE "/grants"}, post_grant, BODY, ANYONE},
    {{"DELETE", WORKSPACE "/grants"}, delete_grant, QUERY, ANYONE},
    {{"POST", WORKSPACE "/prune"}, post_prune, BODY, ANYONE},
    {{"POST", WORKSPACE "/rollback"}, post_workspace_rollback, BODY, ANYONE},
    {{"GET", WORKSPACE "/branches"}, get_branches, NOTHING, ANYONE},
    {{"GET", WORKSPACE "/versions"}, get_versions, QUERY, ANYONE},
    {{"GET", WORKSPACE "/changes"}, get_workspace_changes, QUERY, ANYONE},
    {{"GET", WORKSPACE "/diff"}, get_workspace_diff, QUERY, ANYONE},
    {{"GET", WORKSPACE "/directory"}, get_workspace_directory, QUERY, ANYONE},
    {{"GET", WORKSPACE "/file"}, get_workspace_file, QUERY, ANYONE},
    {{"PUT", WORKSPACE "/file"}, put_workspace_file, QUERY, ANYONE},
    {{"DELETE", WORKSPACE "/file"}, delete_workspace_file, QUERY, ANYONE},
    {{"GET", WORKSPACE "/tree"}, get_workspace_tree, QUERY, ANYONE},
    {{"PUT", WORKSPACE "/tree"}, put_workspace_tree, QUERY, ANYONE},
    {{"GET", WORKSPACE "/repository"}, get_repository, QUERY, ANYONE},

    {{"GET", "/v1/tenants"}, get_tenants, NOTHING, OPERATOR},
    {{"GET", "/v1/tenants/*"}, get_tenant, NOTHING, OPERATOR},
    {{"PUT", "/v1/tenants/*"}, put_tenant, BODY, OPERATOR},
    {{"DELETE", "/v1/tenants/*"}, delete_tenant, NOTHING, OPERATOR},
    {{"GET", "/v1/tenants/*/network"}, get_network_cap, NOTHING, OPERATOR},
    {{"PUT", "/v1/tenants/*/network"}, put_network_cap, BODY, OPERATOR},
    {{"DELETE", "/v1/tenants/*/network"}, delete_network_cap, NOTHING, OPERATOR},
    {{"POST", "/v1/keys"}, post_key, BODY, OPERATOR},
    {{"GET", "/v1/keys"}, get_keys, NOTHING, OPERATOR},
    {{"DELETE", "/v1/keys/*"}, delete_key, NOTHING, OPERATOR},
};

/* A sandbox's branches can be kept after its record is gone. */
static bool find_sandbox(Context *context, const Route *route, GError **error)
{
    g_autoptr(GError) cause = NULL;

    context->sandbox =
        sandboxes_find(context->api->sandboxes, context->scope, context->segments[0], &cause);
    if (context->sandbox)
        return sandbox_check_caller(context->sandbox, context->scope, &context->actor, error);
    if (route->handler == post_keep && error_is(cause, ERROR_SANDBOX_NOT_FOUND))
        return true;
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

static bool dispatch(Context *context, GError **error)
{
    const Route *route = ROUTER_FIND(context->request, routes, &context->segments, error);

    if (!route)
        return false;
    if (route->caller == OPERATOR && context->scope) {
        context_emit(context, "request.denied",
                     event_details("method", route->key.method, "route", route->key.pattern, NULL));
        return fail(error, ERROR_DENIED, "only the operator may do that, at the management socket");
    }
    if (!context_read_labels(context, error) ||
        (route->input != QUERY && !context_read_query(context, NULL, NULL, error)) ||
        (route->input == NOTHING && !context_read_body(context, NULL, NULL, error)))
        return false;
    if (g_str_has_prefix(route->key.pattern, SANDBOX) && !find_sandbox(context, route, error))
        return false;
    if (g_str_has_prefix(route->key.pattern, WORKSPACE) &&
        !(context->workspace = workspaces_find(context_workspaces(context), &context->author,
                                               context->segments[0], error)))
        return false;
    return route->handler(context, error);
}

void context_report(Context *context, GError **failure)
{
    context_explain(context, failure);

    Request *request = context->request;
    const GError *error = *failure;
    json_object *body = event_details("code", error_code(error), "message", error->message, NULL);
    if (!request_is_streaming(request)) {
        request_add_error_headers(request, error);
        request_reply_json(request, error_http_status(error), body);
    } else if (context->write_event) {
        json_object *event = json_object_new_object();

        json_object_object_add(event, "error", body);
        context->write_event(context, event, NULL);
        request_end_stream(request);
    } else {
        json_object_put(body);
    }
}

/* Takes REFUSAL, the reason why the caller is not served, which may be NULL. */
static void serve(Context context, GError *refusal)
{
    g_autoptr(GError) error = refusal;

    if (error || !request_check_limits(context.request, &error) || !dispatch(&context, &error))
        context_report(&context, &error);
    context_clear(&context);
}

void api_serve_socket(Request *request, void *context)
{
    const Api *api = context;
    GError *refusal = NULL;

    if (!listener_trusts_peer(request_socket(request), api->group))
        fail(&refusal, ERROR_DENIED,
             "this socket serves only root, the daemon's user, and the members of the group in its "
             "`group` setting");
    serve((Context){.api = api, .request = request}, refusal);
}

void api_serve_monitor(Request *request, void *context)
{
    static const struct {
        RouteKey key;
        Handler *handler;
    } probes[] = {
        {{"GET", "/metrics"}, get_metrics},
        {{"GET", "/healthz"}, get_ping},
        {{"GET", "/readyz"}, get_ready},
    };
    g_auto(Context) own = {.api = context, .request = request, .scope = ""};
    g_autoptr(GError) error = NULL;
    typeof(&probes[0]) probe = ROUTER_FIND(request, probes, &own.segments, &error);

    if (!probe || !probe->handler(&own, &error))
        context_report(&own, &error);
}

void api_serve_dashboard(Request *request, void *context)
{
    const Api *api = context;
    GError *refusal = NULL;

    if (pages_have(request) && dashboard_is_addressed(request)) {
        pages_serve(request);
        return;
    }

    g_autoptr(TokenUse) use = dashboard_admit(api->dashboard, request, &refusal);
    serve((Context){.api = api, .request = request, .actor.key = "dashboard"}, refusal);
}

void api_serve_tenant(Request *request, const Api *api)
{
    GError *refusal = NULL;
    Context context = {.api = api, .request = request};

    context_set_key_use(
        &context, tenants_admit_api_key(api->tenants, request_api_key(request), request, &refusal));
    serve(context, refusal);
}
