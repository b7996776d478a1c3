/* Authorizes a request at a worker's URL, and forwards it. Only an authorized one starts an
 * isolate.
 */
#include "daemon/front/preview/private.h"
#include "daemon/front/preview/proxy.h"
#include "daemon/service/meter/service.h"
#include "daemon/worker/access.h"
#include "daemon/worker/call.h"

#include <poll.h>
#include <sys/socket.h>

enum {
    WRITE_BYTES = 32 * 1024 /* a socket that is writable takes that many at once */
};

/* It is on the heap, since a streamed reply goes on in another thread. */
typedef struct {
    Previews *previews;
    Request *request;
    ProxyRequest proxied;

    Worker *worker;
    bool is_anonymous;
    KeyUse *key_use; /* NULL if the visitor has no token, or the operator's */
    InboundConnection *room;
    WorkerCall *call;
    Proxy *proxy;
} WorkerRequest;

static void worker_request_free(WorkerRequest *visit)
{
    g_clear_pointer(&visit->proxy, proxy_close);
    g_clear_pointer(&visit->call, worker_call_end);
    g_clear_pointer(&visit->room, inbound_unref);
    g_clear_pointer(&visit->key_use, key_use_end);
    g_clear_pointer(&visit->worker, worker_unref);
    proxy_request_clear(&visit->proxied);
    g_free(visit);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(WorkerRequest, worker_request_free)

/* The upstream's connection is the WorkerRequest. */

static EngineRequest *engine_request_of(const WorkerRequest *visit)
{
    return worker_call_request(visit->call);
}

/* The whole of an inline request fits into the socket. */
static bool await_room(const WorkerRequest *visit, Deadline deadline)
{
    struct pollfd waits[] = {{.fd = engine_request_fd(engine_request_of(visit)), .events = POLLOUT},
                             {.fd = request_socket(visit->request), .events = POLLRDHUP}};

    return request_is_inline(visit->request) ||
           (poll(waits, G_N_ELEMENTS(waits), deadline_remaining(deadline)) > 0 && waits[0].revents);
}

static bool write_call(void *visit, const void *data, size_t length, Deadline deadline)
{
    for (size_t at = 0; at < length; at += WRITE_BYTES)
        if (!await_room(visit, deadline) ||
            !engine_request_write((const char *)data + at, MIN(length - at, WRITE_BYTES),
                                  engine_request_of(visit), NULL))
            return false;
    return true;
}

static gssize read_call(const void **data, void *argument, GError **error)
{
    const WorkerRequest *visit = argument;
    gssize length = engine_request_read(data, engine_request_of(visit), error);

    sandbox_count_sent(worker_call_sandbox(visit->call), MAX(length, 0));
    return length;
}

static void cancel_call(void *visit)
{
    engine_request_cancel(engine_request_of(visit));
}

static void explain_call(void *visit, GError **error)
{
    worker_call_explain(((WorkerRequest *)visit)->call, error);
}

static void end_upload(void *visit)
{
    shutdown(engine_request_fd(engine_request_of(visit)), SHUT_WR);
}

static void keep_call_alive(void *visit)
{
    engine_request_keep_alive(engine_request_of(visit));
}

static void note_reply(void *visit, const HttpHead *reply)
{
    worker_call_note_reply(((WorkerRequest *)visit)->call, reply);
}

static const UpstreamType call_type = {
    write_call, read_call, cancel_call, explain_call, end_upload, keep_call_alive, note_reply,
};

/* Revoking the token's key then ends the request. */
static bool use_token(const char *token, void *argument)
{
    WorkerRequest *visit = argument;
    g_autofree char *key = worker_key_of_token(visit->worker, token);

    return key && worker_check_caller(visit->worker, key, NULL) &&
           (!*key || (visit->key_use = tenants_admit_visitor(visit->previews->tenants, key,
                                                             visit->request, NULL)));
}

static bool authorize(WorkerRequest *visit, GError **error)
{
    if (proxy_request_find_token(&visit->proxied, use_token, visit))
        return true;
    visit->is_anonymous = true;
    request_mark_anonymous(visit->request);
    return worker_is_public(visit->worker) ||
           fail(error, ERROR_DENIED,
                "This worker is private. Use the whole URL that `hutch worker url` prints. A URL "
                "or a token ends with the API key that got it.");
}

static bool admit(WorkerRequest *visit, const char *id, GError **error)
{
    if (!(visit->worker = workers_get(visit->previews->workers, id, NULL)))
        return fail(error, ERROR_NOT_FOUND, "The worker was not found");
    return authorize(visit, error) &&
           (visit->room = inbound_reserve_room(visit->previews->inbound,
                                               worker_facts(visit->worker)->tenant, error));
}

static bool redirect(const WorkerRequest *visit)
{
    if (!proxy_request_needs_redirect(&visit->proxied))
        return false;

    g_autofree char *key = worker_key_of_token(visit->worker, visit->proxied.query_token);
    return previews_redirect(visit->previews, visit->request, &visit->proxied, key != NULL);
}

static void limit_stalls(const WorkerRequest *visit)
{
    request_limit_stalls(visit->request, visit->previews->options.server.idle_seconds);
}

static bool forward(WorkerRequest *visit, GError **error)
{
    const Previews *previews = visit->previews;
    Rewrite rewrite = {.is_secure = previews->site.is_secure,
                       .tokens = (const char *[]){worker_token_prefix(visit->worker), NULL},
                       .is_for_worker = true};
    g_autofree char *head = rewrite_request(&visit->proxied, &rewrite, error);

    if (!request_is_inline(visit->request))
        limit_stalls(visit);
    if (!head ||
        !(visit->call = (visit->is_anonymous ? worker_call_begin_anonymous : worker_call_begin)(
              visit->worker, request_socket(visit->request), error)))
        return false;

    Upstream upstream = {&call_type, visit,
                         admission_budget(sandboxes_admission(previews->sandboxes),
                                          worker_facts(visit->worker)->tenant)};
    return (visit->proxy = proxy_open(visit->request, &visit->proxied, head, upstream, error));
}

static void send_error(const WorkerRequest *visit, const GError *error)
{
    if (!request_is_streaming(visit->request))
        error_page_send_for_worker(visit->request, proxy_request_is_for_page(&visit->proxied),
                                   error);
}

/* Takes a WorkerRequest. */
static void relay(void *argument)
{
    g_autoptr(WorkerRequest) visit = argument;
    g_autoptr(GError) error = NULL;

    if (!proxy_relay(visit->proxy, &error))
        send_error(visit, error);
}

void previews_serve_worker(Previews *previews, Request *request, const char *id)
{
    g_autoptr(Headers) headers = request_headers(request);
    g_autoptr(WorkerRequest) visit = g_new(WorkerRequest, 1);
    g_autoptr(GError) error = NULL;

    *visit = (WorkerRequest){previews, request,
                             .proxied = proxy_request_read(request_method(request),
                                                           request_target(request), headers,
                                                           previews->site.is_secure)};
    if (!request_check_limits(request, &error) || !admit(visit, id, &error) ||
        !(redirect(visit) || forward(visit, &error))) {
        send_error(visit, error);
    } else if (visit->proxy && proxy_await_whole_reply(visit->proxy)) {
        relay(g_steal_pointer(&visit));
    } else if (visit->proxy) {
        limit_stalls(visit);
        request_continue(request, relay, g_steal_pointer(&visit));
    }
}
