/* The route tables of E2B's API, and the dispatch of a request. */
#include "daemon/front/e2b/access.h"
#include "daemon/front/http/router.h"
#include "daemon/front/operations.h"

#define SANDBOX "/sandboxes/*"
#define TEMPLATE "/templates/*"
#define VOLUME_CONTENT "/volumecontent/*"
#define PROCESS "/process.Process/"
#define FILESYSTEM "/filesystem.Filesystem/"

typedef struct {
    RouteKey key;
    Handler *handler;
    Access access;
    Protocol protocol;
} Route;

static const Route control_routes[] = {
    {{"POST", "/sandboxes"}, e2b_create, BY_KEY, PROTOCOL_REST},
    {{"POST", "/v2/sandboxes"}, e2b_create, BY_KEY, PROTOCOL_REST},
    {{"GET", "/sandboxes"}, e2b_list_running, BY_KEY, PROTOCOL_REST},
    {{"GET", "/v2/sandboxes"}, e2b_list, BY_KEY, PROTOCOL_REST},
    {{"GET", "/sandboxes/metrics"}, e2b_latest_metrics, BY_KEY, PROTOCOL_REST},

    {{"GET", SANDBOX}, e2b_info, BY_KEY_LIVE, PROTOCOL_REST},
    {{"DELETE", SANDBOX}, e2b_kill, BY_KEY_LIVE, PROTOCOL_REST},
    {{"POST", SANDBOX "/timeout"}, e2b_set_timeout, BY_KEY_LIVE, PROTOCOL_REST},
    {{"POST", SANDBOX "/refreshes"}, e2b_refresh, BY_KEY_LIVE, PROTOCOL_REST},
    {{"POST", SANDBOX "/pause"}, e2b_pause, BY_KEY_LIVE, PROTOCOL_REST},
    {{"POST", SANDBOX "/resume"}, e2b_resume, BY_KEY_LIVE, PROTOCOL_REST},
    {{"POST", SANDBOX "/connect"}, e2b_connect, BY_KEY_LIVE, PROTOCOL_REST},
    {{"POST", "/v2" SANDBOX "/connect"}, e2b_connect, BY_KEY_LIVE, PROTOCOL_REST},
    {{"POST", SANDBOX "/fork"}, e2b_fork, BY_KEY_LIVE, PROTOCOL_REST},
    {{"PUT", SANDBOX "/network"}, e2b_set_network, BY_KEY_LIVE, PROTOCOL_REST},
    {{"PUT", SANDBOX "/paused-retention"}, e2b_set_retention, BY_KEY_LIVE, PROTOCOL_REST},
    {{"GET", SANDBOX "/metrics"}, e2b_metrics, BY_KEY_LIVE, PROTOCOL_REST},
    {{"GET", SANDBOX "/logs"}, e2b_logs, BY_KEY_ANY, PROTOCOL_REST},
    {{"GET", "/v2" SANDBOX "/logs"}, e2b_logs_v2, BY_KEY_ANY, PROTOCOL_REST},

    {{"POST", SANDBOX "/snapshots"}, e2b_take_snapshot, BY_KEY_LIVE, PROTOCOL_REST},
    {{"GET", "/snapshots"}, e2b_list_snapshots, BY_KEY, PROTOCOL_REST},

    {{"GET", "/templates"}, e2b_list_templates, BY_KEY, PROTOCOL_REST},
    {{"GET", "/v2/templates"}, e2b_list_templates, BY_KEY, PROTOCOL_REST},
    {{"GET", "/v2" TEMPLATE}, e2b_template_info, BY_KEY, PROTOCOL_REST},
    {{"GET", "/templates/aliases/*"}, e2b_template_info, BY_KEY, PROTOCOL_REST},
    {{"POST", "/templates/tags"}, e2b_assign_tags, BY_KEY, PROTOCOL_REST},
    {{"DELETE", "/templates/tags"}, e2b_remove_tags, BY_KEY, PROTOCOL_REST},
    {{"GET", TEMPLATE "/tags"}, e2b_list_tags, BY_KEY, PROTOCOL_REST},
    {{"DELETE", TEMPLATE}, e2b_delete_template, BY_KEY, PROTOCOL_REST},
    {{"POST", "/v3/templates"}, e2b_request_build, BY_KEY, PROTOCOL_REST},
    {{"GET", TEMPLATE "/files/*"}, e2b_link_files, BY_KEY, PROTOCOL_REST},
    {{"PUT", TEMPLATE "/files/*"}, e2b_store_files, BY_HANDLER, PROTOCOL_REST},
    {{"POST", "/v2" TEMPLATE "/builds/*"}, e2b_start_build, BY_KEY, PROTOCOL_REST},
    {{"GET", TEMPLATE "/builds/*/status"}, e2b_build_status, BY_KEY, PROTOCOL_REST},

    {{"POST", "/volumes"}, e2b_create_volume, BY_KEY, PROTOCOL_REST},
    {{"GET", "/volumes"}, e2b_list_volumes, BY_KEY, PROTOCOL_REST},
    {{"GET", "/volumes/*"}, e2b_get_volume, BY_KEY, PROTOCOL_REST},
    {{"DELETE", "/volumes/*"}, e2b_delete_volume, BY_KEY, PROTOCOL_REST},
    {{"GET", VOLUME_CONTENT "/path"}, e2b_volume_stat, BY_VOLUME_TOKEN, PROTOCOL_REST},
    {{"PATCH", VOLUME_CONTENT "/path"}, e2b_volume_update, BY_VOLUME_TOKEN, PROTOCOL_REST},
    {{"DELETE", VOLUME_CONTENT "/path"}, e2b_volume_remove, BY_VOLUME_TOKEN, PROTOCOL_REST},
    {{"GET", VOLUME_CONTENT "/dir"}, e2b_volume_list, BY_VOLUME_TOKEN, PROTOCOL_REST},
    {{"POST", VOLUME_CONTENT "/dir"}, e2b_volume_mkdir, BY_VOLUME_TOKEN, PROTOCOL_REST},
    {{"GET", VOLUME_CONTENT "/file"}, e2b_volume_read, BY_VOLUME_TOKEN, PROTOCOL_REST},
    {{"PUT", VOLUME_CONTENT "/file"}, e2b_volume_write, BY_VOLUME_TOKEN, PROTOCOL_REST},
};

static const Route envd_routes[] = {
    {{"GET", "/health"}, e2b_health, BY_TOKEN, PROTOCOL_REST},
    {{"GET", "/envs"}, e2b_environment, BY_TOKEN, PROTOCOL_REST},
    {{"GET", "/files"}, e2b_download, BY_SIGNATURE, PROTOCOL_REST},
    {{"POST", "/files"}, e2b_upload, BY_SIGNATURE, PROTOCOL_REST},

    {{"POST", PROCESS "Start"}, rpc_start, BY_TOKEN, PROTOCOL_STREAM},
    {{"POST", PROCESS "Connect"}, rpc_connect, BY_TOKEN, PROTOCOL_STREAM},
    {{"POST", PROCESS "List"}, rpc_list, BY_TOKEN, PROTOCOL_UNARY},
    {{"POST", PROCESS "Update"}, rpc_update, BY_TOKEN, PROTOCOL_UNARY},
    {{"POST", PROCESS "SendSignal"}, rpc_send_signal, BY_TOKEN, PROTOCOL_UNARY},
    {{"POST", PROCESS "SendInput"}, rpc_send_input, BY_TOKEN, PROTOCOL_UNARY},
    {{"POST", PROCESS "StreamInput"}, rpc_stream_input, BY_TOKEN, PROTOCOL_STREAM},
    {{"POST", PROCESS "CloseStdin"}, rpc_close_stdin, BY_TOKEN, PROTOCOL_UNARY},

    {{"POST", FILESYSTEM "Stat"}, rpc_stat, BY_TOKEN, PROTOCOL_UNARY},
    {{"POST", FILESYSTEM "MakeDir"}, rpc_make_dir, BY_TOKEN, PROTOCOL_UNARY},
    {{"POST", FILESYSTEM "Move"}, rpc_move, BY_TOKEN, PROTOCOL_UNARY},
    {{"POST", FILESYSTEM "ListDir"}, rpc_list_dir, BY_TOKEN, PROTOCOL_UNARY},
    {{"POST", FILESYSTEM "Remove"}, rpc_remove, BY_TOKEN, PROTOCOL_UNARY},
    {{"POST", FILESYSTEM "WatchDir"}, rpc_watch_dir, BY_TOKEN, PROTOCOL_STREAM},
    {{"POST", FILESYSTEM "CreateWatcher"}, rpc_create_watcher, BY_TOKEN, PROTOCOL_UNARY},
    {{"POST", FILESYSTEM "GetWatcherEvents"}, rpc_get_watcher_events, BY_TOKEN, PROTOCOL_UNARY},
    {{"POST", FILESYSTEM "RemoveWatcher"}, rpc_remove_watcher, BY_TOKEN, PROTOCOL_UNARY},
};

/* On the routes of contexts, the clients send the traffic token alone. */
static const Route interpreter_routes[] = {
    {{"POST", "/execute"}, e2b_execute, BY_TOKEN, PROTOCOL_REST},
    {{"POST", "/contexts"}, e2b_create_context, BY_TRAFFIC_TOKEN, PROTOCOL_REST},
    {{"GET", "/contexts"}, get_contexts, BY_TRAFFIC_TOKEN, PROTOCOL_REST},
    {{"POST", "/contexts/*/restart"}, post_context_restart, BY_TRAFFIC_TOKEN, PROTOCOL_REST},
    {{"DELETE", "/contexts/*"}, delete_context, BY_TRAFFIC_TOKEN, PROTOCOL_REST},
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

static const Route *find_route(Context *context, int64_t port)
{
    for (size_t i = 0; i < G_N_ELEMENTS(services); i++)
        if (services[i].port == port)
            return router_find(context->request, services[i].routes, services[i].count,
                               sizeof(Route), &context->segments, NULL);
    return NULL;
}

/* Never a 404, which the clients would take for "there is no such template" and the like. */
static bool refuse(Context *context, const Address *address, GError **error)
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

static bool dispatch(Context *context, GError **error)
{
    g_auto(Address) address = address_of(context->request, context->api->previews);
    const Route *route = find_route(context, address.port);

    context->e2b->is_for_port = address.port != 0;
    if (!route)
        return refuse(context, &address, error);
    context->e2b->protocol = route->protocol;
    if (route->access == BY_HANDLER)
        return route->handler(context, error);
    return access_check(context, route->access, &address, error) &&
           (!context->sandbox ||
            sandbox_check_caller(context->sandbox, context->scope, &context->actor, error)) &&
           context_read_labels(context, error) && route->handler(context, error);
}

void e2b_serve(Request *request, const Api *api)
{
    E2bState state = {0};
    g_auto(Context) context = {.api = api, .request = request, .scope = "", .e2b = &state};
    g_autoptr(GError) error = NULL;

    if (!request_check_limits(request, &error) || !dispatch(&context, &error)) {
        context_explain(&context, &error);
        e2b_report(&context, error);
    }
    g_clear_pointer(&state.row, sandbox_row_free);
    json_object_put(state.message);
}
