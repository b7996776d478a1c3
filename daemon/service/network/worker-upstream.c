/*
 * Stands in for the server of a host that a worker answers for. hutch-egress has parsed and checked
 * what the sandbox sent, and writes plain HTTP/1.1 to a socket pair, whose other end has a thread
 * here. That thread ends when hutch-egress hangs up, which may be after the Connection has ended.
 */
#include "daemon/service/network/sandbox-egress-private.h"
#include "daemon/service/network/url.h"

#include <sys/socket.h>

typedef struct {
    SandboxEgress *sandbox;
    DialPlan plan;
    bool adds_tls; /* the URLs are https, although hutch-egress has seen no TLS */
    int socket;
} WorkerUpstream;

static void worker_upstream_free(WorkerUpstream *upstream)
{
    close_fd_at(&upstream->socket);
    sandbox_unref(upstream->sandbox->owner);
    g_free(upstream);
}

/* The origin is written from what the policy has judged, whatever the request says. */
static bool write_url(const WorkerUpstream *upstream, HttpHead *request, GError **error)
{
    Destination named;
    bool tls;

    if (!url_take_origin(request->target, &named, &tls, error))
        return false;
    tls |= upstream->adds_tls;
    g_string_prepend(request->target,
                     url_set_host(request->headers, &upstream->plan.destination, tls));
    g_string_prepend(request->target, tls ? "https://" : "http://");
    return true;
}

static void answer(const WorkerUpstream *upstream, Forwarder *forwarder, HttpHead *request)
{
    SandboxEgress *sandbox = upstream->sandbox;
    WorkerRequest asked = {upstream->plan.worker, request, forwarder, upstream->socket};
    g_autoptr(GError) error = NULL;
    ForwardOutcome outcome = write_url(upstream, request, &error)
                                 ? sandbox->options->ask_worker(sandbox->owner, &asked, &error)
                                 : FORWARD_UNANSWERED;

    if (!error)
        return;
    fail_within(&error, "the outbound worker '%s' failed", asked.worker);
    if (!error_is(error, ERROR_CANCELLED))
        report_failed(&sandbox->reporter, &upstream->plan, error);
    if (outcome == FORWARD_UNANSWERED)
        forwarder_refuse(forwarder, error->message);
}

static void *serve(void *context)
{
    WorkerUpstream *upstream = context;
    Forwarder *forwarder = forwarder_new(upstream->socket);

    for (HttpHead *request; (request = forwarder_next(forwarder));)
        answer(upstream, forwarder, request);
    forwarder_free(forwarder);
    worker_upstream_free(upstream);
    return NULL;
}

int worker_upstream_open(const Connection *connection, GError **error)
{
    SandboxEgress *sandbox = connection->sandbox;
    WorkerUpstream *upstream = g_new(WorkerUpstream, 1);
    int pair[2];

    *upstream =
        (WorkerUpstream){sandbox, connection->plan, connection->payload == CARRIES_HTTPS, -1};
    sandbox_ref(sandbox->owner);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0) {
        fail_errno(error, "cannot make a socket pair");
        worker_upstream_free(upstream);
        return -1;
    }
    upstream->socket = pair[0];

    auto_fd int other = pair[1];
    GThread *thread = g_thread_try_new("outbound", serve, upstream, error);
    if (!thread) {
        worker_upstream_free(upstream);
        return -1;
    }
    g_thread_unref(thread);
    return steal_fd(&other);
}
