/* The routes, and the way of a request through them. */
#include "daemon/front/e2b/access.h"
#include "daemon/front/e2b/templates.h"
#include "daemon/front/e2b/volumes.h"
#include "daemon/front/http/router.h"

#define SANDBOX "/sandboxes/*"
#define TEMPLATE "/templates/*"
#define VOLUME_CONTENT "/volumecontent/*"
#define PROCESS "/process.Process/"
#define FILESYSTEM "/filesystem.Filesystem/"

typedef struct {
    RouteKey key;
    E2bHandler *handler;
    Access access;
    Wire wire;
} Route;

static const Route control_routes[] = {
    {{"POST", "/sandboxes"}, e2b_create, BY_KEY, WIRE_REST},
    {{"POST", "/v2/sandboxes"}, e2b_create, BY_KEY, WIRE_REST},
    {{"GET", "/sandboxes"}, e2b_list_running, BY_KEY, WIRE_REST},
    {{"GET", "/v2/sandboxes"}, e2b_list, BY_KEY, WIRE_REST},
    {{"GET", "/sandboxes/metrics"}, e2b_latest_metrics, BY_KEY, WIRE_REST},

    {{"GET", SANDBOX}, e2b_info, BY_KEY_LIVE, WIRE_REST},
    {{"DELETE", SANDBOX}, e2b_kill, BY_KEY_LIVE, WIRE_REST},
    {{"POST", SANDBOX "/timeout"}, e2b_set_timeout, BY_KEY_LIVE, WIRE_REST},
    {{"POST", SANDBOX "/refreshes"}, e2b_refresh, BY_KEY_LIVE, WIRE_REST},
    {{"POST", SANDBOX "/pause"}, e2b_pause, BY_KEY_LIVE, WIRE_REST},
    {{"POST", SANDBOX "/resume"}, e2b_resume, BY_KEY_LIVE, WIRE_REST},
    {{"POST", SANDBOX "/connect"}, e2b_connect, BY_KEY_LIVE, WIRE_REST},
    {{"POST", "/v2" SANDBOX "/connect"}, e2b_connect, BY_KEY_LIVE, WIRE_REST},
    {{"POST", SANDBOX "/fork"}, e2b_fork, BY_KEY_LIVE, WIRE_REST},
    {{"PUT", SANDBOX "/network"}, e2b_set_network, BY_KEY_LIVE, WIRE_REST},
    {{"PUT", SANDBOX "/paused-retention"}, e2b_set_retention, BY_KEY_LIVE, WIRE_REST},
    {{"GET", SANDBOX "/metrics"}, e2b_metrics, BY_KEY_LIVE, WIRE_REST},
    {{"GET", SANDBOX "/logs"}, e2b_logs, BY_KEY_ANY, WIRE_REST},
    {{"GET", "/v2" SANDBOX "/logs"}, e2b_logs_v2, BY_KEY_ANY, WIRE_REST},

    {{"POST", SANDBOX "/snapshots"}, e2b_take_snapshot, BY_KEY_LIVE, WIRE_REST},
    {{"GET", "/snapshots"}, e2b_list_snapshots, BY_KEY, WIRE_REST},

    {{"GET", "/templates"}, e2b_list_templates, BY_KEY, WIRE_REST},
    {{"GET", "/v2/templates"}, e2b_list_templates, BY_KEY, WIRE_REST},
    {{"GET", "/v2" TEMPLATE}, e2b_template_info, BY_KEY, WIRE_REST},
    {{"GET", "/templates/aliases/*"}, e2b_template_info, BY_KEY, WIRE_REST},
    {{"POST", "/templates/tags"}, e2b_assign_tags, BY_KEY, WIRE_REST},
    {{"DELETE", "/templates/tags"}, e2b_remove_tags, BY_KEY, WIRE_REST},
    {{"GET", TEMPLATE "/tags"}, e2b_list_tags, BY_KEY, WIRE_REST},
    {{"DELETE", TEMPLATE}, e2b_delete_template, BY_KEY, WIRE_REST},
    {{"POST", "/v3/templates"}, e2b_request_build, BY_KEY, WIRE_REST},
    {{"GET", TEMPLATE "/files/*"}, e2b_link_files, BY_KEY, WIRE_REST},
    {{"PUT", TEMPLATE "/files/*"}, e2b_store_files, BY_HANDLER, WIRE_REST},
    {{"POST", "/v2" TEMPLATE "/builds/*"}, e2b_start_build, BY_KEY, WIRE_REST},
    {{"GET", TEMPLATE "/builds/*/status"}, e2b_build_status, BY_KEY, WIRE_REST},

    {{"POST", "/volumes"}, e2b_create_volume, BY_KEY, WIRE_REST},
    {{"GET", "/volumes"}, e2b_list_volumes, BY_KEY, WIRE_REST},
    {{"GET", "/volumes/*"}, e2b_get_volume, BY_KEY, WIRE_REST},
    {{"DELETE", "/volumes/*"}, e2b_delete_volume, BY_KEY, WIRE_REST},
    {{"GET", VOLUME_CONTENT "/path"}, e2b_volume_stat, BY_HANDLER, WIRE_REST},
    {{"PATCH", VOLUME_CONTENT "/path"}, e2b_volume_update, BY_HANDLER, WIRE_REST},
    {{"DELETE", VOLUME_CONTENT "/path"}, e2b_volume_remove, BY_HANDLER, WIRE_REST},
    {{"GET", VOLUME_CONTENT "/dir"}, e2b_volume_list, BY_HANDLER, WIRE_REST},
    {{"POST", VOLUME_CONTENT "/dir"}, e2b_volume_mkdir, BY_HANDLER, WIRE_REST},
    {{"GET", VOLUME_CONTENT "/file"}, e2b_volume_read, BY_HANDLER, WIRE_REST},
    {{"PUT", VOLUME_CONTENT "/file"}, e2b_volume_write, BY_HANDLER, WIRE_REST},
};

static const Route envd_routes[] = {
    {{"GET", "/health"}, e2b_health, BY_TOKEN, WIRE_REST},
    {{"GET", "/envs"}, e2b_environment, BY_TOKEN, WIRE_REST},
    {{"GET", "/files"}, e2b_download, BY_SIGNATURE, WIRE_REST},
    {{"POST", "/files"}, e2b_upload, BY_SIGNATURE, WIRE_REST},

    {{"POST", PROCESS "Start"}, rpc_start, BY_TOKEN, WIRE_STREAM},
    {{"POST", PROCESS "Connect"}, rpc_connect, BY_TOKEN, WIRE_STREAM},
    {{"POST", PROCESS "List"}, rpc_list, BY_TOKEN, WIRE_UNARY},
    {{"POST", PROCESS "Update"}, rpc_update, BY_TOKEN, WIRE_UNARY},
    {{"POST", PROCESS "SendSignal"}, rpc_send_signal, BY_TOKEN, WIRE_UNARY},
    {{"POST", PROCESS "SendInput"}, rpc_send_input, BY_TOKEN, WIRE_UNARY},
    {{"POST", PROCESS "StreamInput"}, rpc_stream_input, BY_TOKEN, WIRE_STREAM},
    {{"POST", PROCESS "CloseStdin"}, rpc_close_stdin, BY_TOKEN, WIRE_UNARY},

    {{"POST", FILESYSTEM "Stat"}, rpc_stat, BY_TOKEN, WIRE_UNARY},
    {{"POST", FILESYSTEM "MakeDir"}, rpc_make_dir, BY_TOKEN, WIRE_UNARY},
    {{"POST", FILESYSTEM "Move"}, rpc_move, BY_TOKEN, WIRE_UNARY},
    {{"POST", FILESYSTEM "ListDir"}, rpc_list_dir, BY_TOKEN, WIRE_UNARY},
    {{"POST", FILESYSTEM "Remove"}, rpc_remove, BY_TOKEN, WIRE_UNARY},
    {{"POST", FILESYSTEM "WatchDir"}, rpc_watch_dir, BY_TOKEN, WIRE_STREAM},
    {{"POST", FILESYSTEM "CreateWatcher"}, rpc_create_watcher, BY_TOKEN, WIRE_UNARY},
    {{"POST", FILESYSTEM "GetWatcherEvents"}, rpc_get_watcher_events, BY_TOKEN, WIRE_UNARY},
    {{"POST", FILESYSTEM "RemoveWatcher"}, rpc_remove_watcher, BY_TOKEN, WIRE_UNARY},
};

/* On the routes of contexts, the clients send the traffic token alone. */
static const Route interpreter_routes[] = {
    {{"POST", "/execute"}, e2b_execute, BY_TOKEN, WIRE_REST},
    {{"POST", "/contexts"}, e2b_create_context, BY_TRAFFIC_TOKEN, WIRE_REST},
    {{"GET", "/contexts"}, e2b_list_contexts, BY_TRAFFIC_TOKEN, WIRE_REST},
    {{"POST", "/contexts/*/restart"}, e2b_restart_context, BY_TRAFFIC_TOKEN, WIRE_REST},
    {{"DELETE", "/contexts/*"}, e2b_remove_context, BY_TRAFFIC_TOKEN, WIRE_REST},
};

static const struct {
    int64_t port;
    const Route *routes;
    size_t count;
} services[] = {
    {0, control_routes, G_N_ELEMENTS(control_routes)},
    {PORT_ENVD, envd_routes, G_N_ELEMENTS(envd_routes)},
    {PORT_INTERPRETER, interpreter_routes, G_N_ELEMENTS(interpreter_routes)},
};

static const Route *find_route(E2bContext *context, int64_t port)
{
    for (size_t i = 0; i < G_N_ELEMENTS(services); i++)
        if (services[i].port == port)
            return router_find(context->request, services[i].routes, services[i].count,
                               sizeof(Route), &context->segments, NULL);
    return NULL;
}

/* Never a 404, which the clients would take for "there is no such template" and the like. */
static bool refuse(E2bContext *context, const Address *address, GError **error)
{
    const char *method = request_method(context->request), *path = request_path(context->request);

    if (!access_check(context, address->port ? BY_TRAFFIC_TOKEN : BY_KEY, address, error))
        return false;
    if (address->port)
        return fail(error, ERROR_UNSUPPORTED,
                    "hutch does not serve %.20s %.200s on port %ld of a sandbox here: its own "
                    "servers are at the hosts that getHost() gives",
                    method, path, address->port);
    return fail(error, ERROR_UNSUPPORTED,
                "hutch does not serve %.20s %.200s: of E2B's API it has sandboxes, snapshots, "
                "templates and volumes, but no secrets or teams",
                method, path);
}

static bool identify(E2bContext *context, GError **error)
{
    Request *request = context->request;

    actor_complete(&context->actor, key_use_key(context->pass), NULL, NULL);
    if (context->sandbox &&
        !sandbox_check_caller(context->sandbox, e2b_tenant(context), &context->actor, error))
        return false;
    return actor_label(&context->actor, request_header(request, HEADER_TASK),
                       request_header(request, HEADER_STEP), error);
}

static bool dispatch(E2bContext *context, GError **error)
{
    g_auto(Address) address = address_of(context->request, context->api->previews);
    const Route *route = find_route(context, address.port);

    context->is_inside = address.port != 0;
    if (!route)
        return refuse(context, &address, error);
    context->wire = route->wire;
    if (route->access == BY_HANDLER)
        return route->handler(context, error);
    return access_check(context, route->access, &address, error) && identify(context, error) &&
           route->handler(context, error);
}

void e2b_serve(Request *request, const Api *api)
{
    E2bContext context = {.api = api, .request = request};
    g_autoptr(GError) error = NULL;

    if (!request_check_limits(request, &error) || !dispatch(&context, &error)) {
        if (context.session)
            session_explain(context.session, &error);
        e2b_report(&context, error);
    }
    g_clear_pointer(&context.session, session_end);
    g_clear_pointer(&context.pass, key_use_end);
    e2b_set_sandbox(&context, NULL);
    json_object_put(context.message);
    g_strfreev(context.segments);
}
