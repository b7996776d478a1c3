/* The life of one outbound connection, whether a guest or an isolate has asked for it. */
#include "daemon/service/network/private.h"
#include "daemon/service/network/sandbox-egress-private.h"

static void report_refusal(SandboxEgress *sandbox, const DialPlan *plan, const GError *error)
{
    Reporter *reporter = &sandbox->reporter;

    if (error_is(error, ERROR_DENIED))
        report_denied(reporter, &plan->destination, denial_of(plan->verdict));
    else if (error_is(error, ERROR_QUOTA))
        report_denied(reporter, &plan->destination,
                      (Denial){.reason = "limit", .hint = error->message});
    else
        report_failed(reporter, plan, error);
}

static bool resolve(const SandboxEgress *sandbox, DialPlan *plan, const EffectivePolicy *effective,
                    GError **error)
{
    plan->worker = outbound_routes_find(sandbox->routes, &plan->destination);
    if (!plan->worker)
        return dial_plan_resolve(plan, effective, &sandbox->options->egress->proxy, error);
    plan->verdict = inspector_verdict_for_worker(effective, &plan->destination);
    return verdict_check(plan->verdict, &plan->destination, error);
}

bool sandbox_egress_look_up(SandboxEgress *sandbox, const Destination *destination, GError **error)
{
    g_auto(EffectivePolicy) effective = sandbox_egress_policy(sandbox);
    DialPlan plan = {.destination = *destination};

    if (resolve(sandbox, &plan, &effective, error))
        return true;
    report_refusal(sandbox, &plan, *error);
    return false;
}

static bool make_room(Connection *connection, GError **error)
{
    while (!connection_register(connection, error)) {
        if (!idle_connections_evict(connection->sandbox))
            return false;
        g_clear_error(error);
    }
    return true;
}

static int dial(const Connection *connection, DialPlan *plan, int cancel_fd, GError **error)
{
    if (plan->worker)
        return worker_upstream_open(connection, error);
    return dial_plan_connect(plan, &connection->sandbox->options->egress->proxy, cancel_fd, error);
}

static int dial_again(void *context, unsigned beside, GError **error)
{
    Connection *connection = context;
    DialPlan plan = connection->plan;

    sandbox_egress_await_turn(connection->sandbox);
    return connection_count_sockets(connection, beside + 1, error)
               ? dial(connection, &plan, -1, error)
               : -1;
}

static UpstreamKind upstream_kind(const Connection *connection)
{
    if (connection->plan.worker)
        return UPSTREAM_WORKER;
    return connection->payload == CARRIES_HTTPS ? UPSTREAM_TLS : UPSTREAM_AS_GUEST;
}

/* Takes SOCKET, which is connected to the upstream. */
static bool open_proxy_connection(Connection *connection, int socket, GError **error)
{
    const SandboxEgress *sandbox = connection->sandbox;
    auto_fd int upstream = socket;
    g_auto(Interceptor) interceptor = {0};
    ProxyConnectionSpec spec = {
        .destination = &connection->plan.destination,
        .interceptor = &interceptor,
        .upstream = upstream_kind(connection),
        .dialer = {dial_again, connection},
    };

    if (!inspector_describe(connection->inspector, &spec, error))
        return false;
    connection->proxied =
        proxy_connection_open(sandbox->options->proxy, &spec, steal_fd(&upstream), error);
    return connection->proxied != NULL;
}

static Inspector *inspect(Connection *connection)
{
    SandboxEgress *sandbox = connection->sandbox;
    InspectorSpec spec = {
        .sandbox = sandbox->owner,
        .reporter = &sandbox->reporter,
        .authority = sandbox->options->authority,
        .secrets = sandbox->options->secrets,
        .plan = &connection->plan,
        .is_fetch = connection->payload != CARRIES_BYTES,
        .is_for_worker = connection->plan.worker != NULL,
    };

    return inspector_new(&spec, &connection->effective);
}

static bool establish(Connection *connection, int cancel_fd, GError **error)
{
    DialPlan *plan = &connection->plan;

    if (!resolve(connection->sandbox, plan, &connection->effective, error) ||
        !make_room(connection, error))
        return false;

    int upstream = dial(connection, plan, cancel_fd, error);
    if (upstream < 0)
        return false;
    connection->inspector = inspect(connection);
    return open_proxy_connection(connection, upstream, error) &&
           connection_confirm(connection, error);
}

static void connection_free(Connection *connection)
{
    g_clear_pointer(&connection->inspector, inspector_unref);
    effective_policy_clear(&connection->effective);
    sandbox_unref(connection->sandbox->owner);
    g_free(connection);
}

Connection *connection_open(SandboxEgress *sandbox, const ConnectionSpec *spec, GError **error)
{
    Connection *connection = g_new(Connection, 1);

    *connection =
        (Connection){sandbox, spec->outbound, spec->payload, sandbox_egress_policy(sandbox),
                     .plan.destination = spec->destination};
    sandbox_ref(sandbox->owner);
    if (establish(connection, spec->cancel_fd, error)) {
        report_connected(&sandbox->reporter, &connection->plan);
        return connection;
    }
    if (connection->proxied)
        proxy_connection_close(connection->proxied, 0);
    connection_unregister(connection);
    report_refusal(sandbox, &connection->plan, *error);
    connection_free(connection);
    return NULL;
}

/* What a worker gets has not left the host. If it forwards that, its own connection counts. */
ssize_t connection_admit(Direction direction, size_t length, void *context)
{
    Connection *connection = context;
    const SandboxEgress *sandbox = connection->sandbox;
    ssize_t granted = (ssize_t)connection_await_bandwidth(connection, direction, length);

    connection->bytes[direction] += granted;
    if (direction == TO_SOCKET && !connection->plan.worker)
        sandbox->options->count_sent(sandbox->owner, granted);
    return granted ?: -ECANCELED;
}

void connection_close(Connection *connection, bool cleanly)
{
    Reporter *reporter = &connection->sandbox->reporter;
    const DialPlan *plan = &connection->plan;
    int linger_ms = connection->payload == CARRIES_BYTES ? CONNECTION_LINGER_MS : RETIRED_LINGER_MS;

    connection_begin_closing(connection);

    ProxyResult end =
        proxy_connection_close(connection->proxied, cleanly ? deadline_after(linger_ms) : 0);
    connection_unregister(connection);
    if (end.kind == PROXY_REFUSED)
        report_denied(
            reporter, &plan->destination,
            (Denial){.reason = "refused", .rule = plan->verdict.rule, .hint = end.detail});
    if (end.kind == PROXY_BROKEN && !connection->is_cut)
        report_failed(reporter, plan, &(GError){.message = end.detail});

    const char *how = cleanly && end.kind == PROXY_DONE ? "finished" : "reset";
    report_closed(reporter, plan, connection->bytes[TO_SOCKET], connection->bytes[TO_STREAM],
                  connection->is_cut && !cleanly ? "cut" : how);
    connection_free(connection);
}
