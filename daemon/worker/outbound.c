#include "daemon/worker/outbound.h"

#include "daemon/service/script/handler.h"
#include "daemon/worker/access.h"
#include "daemon/worker/call.h"

/* Percent-encoded JSON, which the shim gives to the handler as `ctx.sandbox`. */
#define SANDBOX_HEADER WORKER_HEADER_PREFIX "Sandbox"

enum {
    /* Of workers that answer each other's requests. */
    MAX_WORKERS_REACHED = 64
};

static json_object *parse_routes(const char *text)
{
    return (text ? message_parse(text, strlen(text), NULL) : NULL) ?: json_object_new_object();
}

/* Adds to NAMES the workers that WORKER's own requests could go to. */
static void add_successors(Worker *worker, GPtrArray *names)
{
    g_autofree char *text = worker_copy_outbound(worker);
    auto_json json_object *routes = parse_routes(text);

    json_object_object_foreach (routes, host, value) {
        const char *name = json_object_get_string(value);

        if (host && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
            g_ptr_array_add(names, g_strdup(name));
    }
}

/*
 * Fails if a request from the worker whose id is ASKER to the worker NAME could come back to ASKER.
 * Code need not pass a count of hops on, and may send a request after its reply. So this goes by
 * the workers' options.
 */
static bool check_no_cycle(Workers *workers, const char *tenant, const char *asker,
                           const char *name, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

    g_ptr_array_add(names, g_strdup(name));
    for (guint i = 0; i < names->len; i++) {
        g_autoptr(Worker) worker = workers_find(workers, tenant, names->pdata[i], NULL);

        if (i == MAX_WORKERS_REACHED)
            return fail(error, ERROR_INVALID, "its requests could reach more than %d workers",
                        MAX_WORKERS_REACHED);
        if (worker && g_str_equal(worker_facts(worker)->id, asker))
            return fail(error, ERROR_INVALID,
                        "the requests of the worker '%s' would come back to it",
                        worker_facts(worker)->name);
        if (worker)
            add_successors(worker, names);
    }
    return true;
}

/* ROW is the sandbox that asks. A deploy can change the answer, so each request asks again. */
static Worker *find_worker(Workers *workers, const SandboxRow *row, const char *name,
                           GError **error)
{
    if (row->worker && !check_no_cycle(workers, row->tenant, row->worker, name, error))
        return NULL;

    g_autoptr(Worker) worker = workers_find(workers, row->tenant, name, error);
    return worker && worker_check_caller(worker, row->key ?: "", error) ? g_steal_pointer(&worker)
                                                                        : NULL;
}

/* Creating a sandbox */

static bool check_workers(Workers *workers, json_object *routes, const SandboxRow *row,
                          GError **error)
{
    json_object_object_foreach (routes, host, name) {
        g_autoptr(Worker) worker = find_worker(workers, row, json_object_get_string(name), error);

        if (!worker)
            return fail_within(error, "the outbound host '%.80s'", host);
    }
    return true;
}

/* Whether ROW is one more isolate of a worker that has its routes already. It must start even if
 * one of their workers has gone since, as most of its requests may not need that one. */
static bool is_deployed(Workers *workers, const SandboxRow *row)
{
    g_autoptr(Worker) worker = row->worker ? workers_get(workers, row->worker, NULL) : NULL;
    g_autofree char *routes = worker ? worker_copy_outbound(worker) : NULL;

    return g_strcmp0(routes, row->outbound) == 0;
}

static bool prepare(void *sandboxes, const SandboxSpec *spec,
                    const SnapshotRow *origin G_GNUC_UNUSED, SandboxRow *row, GError **error)
{
    if (!spec->outbound || json_object_object_length(spec->outbound) == 0)
        return true;

    Workers *workers = workers_of(sandboxes);
    g_autoptr(OutboundRoutes) routes = outbound_routes_from_json(spec->outbound, error);
    row->outbound = g_strdup(message_text(spec->outbound, NULL));
    return routes &&
           (is_deployed(workers, row) || check_workers(workers, spec->outbound, row, error));
}

static bool check_reuse(void *sandboxes G_GNUC_UNUSED, const SandboxSpec *spec, Sandbox *sandbox,
                        GError **error)
{
    g_autoptr(SandboxRow) row = sandbox_copy_row(sandbox);
    auto_json json_object *own = parse_routes(row->outbound);

    return !spec->outbound || json_object_object_length(spec->outbound) == 0 ||
           json_object_equal(spec->outbound, own) ||
           fail(error, ERROR_EXISTS, "a sandbox named '%s' exists, and has other outbound workers",
                row->name);
}

static const Service service = {.prepare = prepare, .check_reuse = check_reuse};

void outbound_service_add(Sandboxes *sandboxes)
{
    sandboxes_add_service(sandboxes, &service, sandboxes);
}

/* One request */

static void remove_reserved(Headers *headers)
{
    for (guint i = headers->len; i-- > 0;)
        if (g_ascii_strncasecmp(headers_at(headers, i)->name, WORKER_HEADER_PREFIX,
                                strlen(WORKER_HEADER_PREFIX)) == 0)
            g_array_remove_index(headers, i);
}

static void name_sandbox(Headers *headers, const SandboxRow *row)
{
    auto_json json_object *sandbox =
        event_details("id", row->id, "name", row->name, "controller", row->controller, NULL);

    json_object_object_add(sandbox, "metadata", json_tokener_parse(row->metadata));

    g_autofree char *text = g_uri_escape_string(message_text(sandbox, NULL), NULL, FALSE);
    remove_reserved(headers);
    headers_add(headers, SANDBOX_HEADER, text);
}

/* What it threw is in the worker's log, and is not for the sandbox's eyes. */
static bool review_reply(HttpHead *reply, void *call, GError **error)
{
    worker_call_note_reply(call, reply);
    if (headers_find(reply->headers, HANDLER_FAILED_HEADER))
        return fail(error, ERROR_FAILED, "its handler threw an error, which its log shows");
    remove_reserved(reply->headers);
    return true;
}

static gssize read_reply(const void **data, void *call, GError **error)
{
    return engine_request_read(data, worker_call_request(call), error);
}

static bool write_request(const void *data, size_t length, void *call, GError **error)
{
    return engine_request_write(data, length, worker_call_request(call), error);
}

static void cancel_request(void *call)
{
    engine_request_cancel(worker_call_request(call));
}

static ForwardOutcome forward(WorkerCall *call, Forwarder *forwarder, GError **error)
{
    HttpServer server = {
        .read = read_reply,
        .write = write_request,
        .finish = cancel_request,
        .cancel = cancel_request,
        .review = review_reply,
        .context = call,
    };
    ForwardOutcome outcome = forwarder_forward(forwarder, &server, error);

    if (outcome == FORWARD_REUSABLE)
        engine_request_keep_alive(worker_call_request(call));
    if (*error)
        worker_call_explain(call, error);
    return outcome;
}

ForwardOutcome outbound_ask_worker(void *sandbox, const WorkerRequest *request, GError **error)
{
    Workers *workers = workers_of(sandbox_facts(sandbox)->owner);
    g_autoptr(SandboxRow) row = sandbox_copy_row(sandbox);
    g_autoptr(Worker) worker = find_worker(workers, row, request->worker, error);
    g_autoptr(WorkerCall) call =
        worker ? worker_call_begin(worker, request->cancel_fd, error) : NULL;

    if (!call)
        return FORWARD_UNANSWERED;
    name_sandbox(request->head->headers, row);
    return forward(call, request->forwarder, error);
}
