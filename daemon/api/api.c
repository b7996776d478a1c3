#include "daemon/api/routes.h"
#include "daemon/http/listener.h"
#include "daemon/http/router.h"

#define SANDBOX "/v1/sandboxes/*"
#define PROCESS SANDBOX "/processes/*"

typedef struct {
    RouteKey key;
    Handler *handler;
    /* What the handler reads. The rest is checked to be empty. */
    enum {
        NOTHING,
        BODY,
        QUERY, /* and perhaps a raw body */
    } input;
} Route;

static const Route routes[] = {
    {{"GET", "/v1/ping"}, get_ping, NOTHING},
    {{"GET", "/v1/status"}, get_status, NOTHING},
    {{"GET", "/v1/doctor"}, get_doctor, NOTHING},
    {{"GET", "/v1/templates"}, get_templates, NOTHING},
    {{"GET", "/v1/templates/*"}, get_template, NOTHING},

    {{"POST", "/v1/sandboxes"}, post_sandbox, BODY},
    {{"GET", "/v1/sandboxes"}, get_sandboxes, QUERY},
    {{"GET", SANDBOX}, get_sandbox, NOTHING},
    {{"DELETE", SANDBOX}, delete_sandbox, NOTHING},
    {{"POST", SANDBOX "/timeout"}, post_timeout, BODY},
    {{"POST", SANDBOX "/pause"}, post_pause, NOTHING},
    {{"POST", SANDBOX "/resume"}, post_resume, BODY},
    {{"POST", SANDBOX "/fork"}, post_fork, BODY},
    {{"POST", SANDBOX "/rollback"}, post_rollback, BODY},

    {{"POST", SANDBOX "/exec"}, post_exec, BODY},
    {{"POST", SANDBOX "/processes"}, post_process, BODY},
    {{"GET", SANDBOX "/processes"}, get_processes, NOTHING},
    {{"GET", PROCESS "/output"}, get_output, QUERY},
    {{"POST", PROCESS "/input"}, post_input, QUERY},
    {{"POST", PROCESS "/signal"}, post_signal, BODY},
    {{"POST", PROCESS "/resize"}, post_resize, BODY},

    {{"GET", SANDBOX "/file"}, get_file, QUERY},
    {{"PUT", SANDBOX "/file"}, put_file, QUERY},
    {{"DELETE", SANDBOX "/file"}, delete_file, QUERY},
    {{"GET", SANDBOX "/stat"}, get_stat, QUERY},
    {{"GET", SANDBOX "/directory"}, get_directory, QUERY},
    {{"POST", SANDBOX "/directory"}, post_directory, QUERY},
    {{"POST", SANDBOX "/move"}, post_move, QUERY},
    {{"GET", SANDBOX "/tree"}, get_tree, QUERY},
    {{"PUT", SANDBOX "/tree"}, put_tree, QUERY},
    {{"GET", SANDBOX "/watch"}, get_watch, QUERY},
    {{"GET", SANDBOX "/changes"}, get_changes, NOTHING},

    {{"POST", SANDBOX "/snapshots"}, post_snapshot, BODY},
    {{"GET", "/v1/snapshots"}, get_snapshots, NOTHING},
    {{"POST", "/v1/snapshots/import"}, post_import, QUERY},
    {{"GET", "/v1/snapshots/*"}, get_snapshot, NOTHING},
    {{"DELETE", "/v1/snapshots/*"}, delete_snapshot, NOTHING},
    {{"GET", "/v1/snapshots/*/export"}, get_export, NOTHING},
};

static bool dispatch(Context *context, GError **error)
{
    const Route *route = ROUTER_FIND(context->request, routes, &context->segments, error);

    if (!route || (route->input != QUERY && !context_read_query(context, NULL, NULL, error)) ||
        (route->input == NOTHING && !context_read_body(context, NULL, NULL, error)))
        return false;
    if (g_str_has_prefix(route->key.pattern, SANDBOX) &&
        !(context->sandbox = sandboxes_find(context->api->sandboxes, context->segments[0], error)))
        return false;
    return route->handler(context, error);
}

static void report(Context *context, const GError *error)
{
    Request *request = context->request;
    json_object *body = json_object_new_object();

    if (error_http_status(error) == 500)
        g_warning("%s %s: %s", request_method(request), request_path(request), error->message);
    message_set_string(body, "code", error_code(error));
    message_set_string(body, "message", error->message);

    if (!request_is_streaming(request)) {
        if (error_is(error, ERROR_HOST_FULL))
            request_add_header(request, "Retry-After", "1");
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

static bool check_peer(const Context *context, GError **error)
{
    return listener_trusts_peer(request_socket(context->request), context->api->group) ||
           fail(error, ERROR_DENIED,
                "this socket serves only root, the daemon's user, and the members of the group in "
                "its `group` setting");
}

void api_serve_socket(Request *request, void *api)
{
    Context context = {.api = api, .request = request};
    g_autoptr(GError) error = NULL;

    if (!check_peer(&context, &error) || !request_check_size(request, &error) ||
        !dispatch(&context, &error)) {
        if (context.visit)
            visit_explain(context.visit, &error);
        report(&context, error);
    }
    g_clear_pointer(&context.visit, visit_end);
    g_clear_pointer(&context.sandbox, sandbox_unref);
    g_strfreev(context.segments);
}
