/* Serves one request of a guest: a name lookup, or a connection until it closes. */
#include "daemon/service/network/private.h"
#include "daemon/service/network/sandbox-egress-private.h"

enum {
    /* How long a slow upstream gets to take the last bytes of a guest that has finished. */
    LINGER_MS = 60 * 1000
};

static void refuse(SandboxEgress *sandbox, Outbound *outbound, const DialPlan *plan,
                   const GError *error)
{
    Reporter *reporter = &sandbox->reporter;

    if (error_is(error, ERROR_DENIED))
        report_denied(reporter, &plan->destination, denial_of(plan->verdict));
    else if (error_is(error, ERROR_QUOTA))
        report_denied(reporter, &plan->destination, (Denial){"limit", NULL, error->message});
    else
        report_failed(reporter, plan, error);
    outbound_answer(outbound, error);
}

void lookup_serve(SandboxEgress *sandbox, Outbound *outbound, const Destination *destination)
{
    g_auto(EffectivePolicy) effective = sandbox_egress_policy(sandbox);
    DialPlan plan = {.destination = *destination};
    g_autoptr(GError) error = NULL;

    if (dial_plan_resolve(&plan, &effective, &sandbox->options->egress->proxy, &error))
        outbound_answer(outbound, NULL);
    else
        refuse(sandbox, outbound, &plan, error);
}

/* Takes SOCKET, which is connected to the upstream. */
static bool open_proxy_connection(Connection *connection, int socket, GError **error)
{
    const SandboxEgress *sandbox = connection->sandbox;
    auto_fd int upstream = socket;
    g_auto(Interceptor) interceptor = {0};
    ProxyConnectionSpec spec = {.destination = &connection->plan.destination,
                                .checks_name = connection->checks_name,
                                .interceptor = &interceptor};

    if (sandbox->options->intercept(sandbox->owner, spec.destination, &interceptor, error))
        connection->proxied =
            proxy_connection_open(sandbox->options->proxy, &spec, steal_fd(&upstream), error);
    return connection->proxied != NULL;
}

static bool establish(Connection *connection, const EffectivePolicy *effective, GError **error)
{
    const UpstreamProxy *proxy = &connection->sandbox->options->egress->proxy;
    DialPlan *plan = &connection->plan;

    if (!dial_plan_resolve(plan, effective, proxy, error) ||
        !connection_register(connection, error))
        return false;

    /* Until it has its answer, the stream becomes readable only if the request is cancelled. */
    auto_fd int upstream =
        dial_plan_connect(plan, proxy, stream_poll_fd(connection->outbound->stream), error);
    if (upstream < 0)
        return false;

    /* If the guest may connect to the bare address, checking the server name gains nothing. */
    connection->checks_name = !dial_plan_is_allowed_by_address(plan, effective);
    return connection_confirm(connection, error) &&
           open_proxy_connection(connection, steal_fd(&upstream), error);
}

static ssize_t throttle(Direction direction, size_t length, void *context)
{
    Connection *connection = context;
    const SandboxEgress *sandbox = connection->sandbox;
    ssize_t granted = (ssize_t)connection_await_bandwidth(connection, direction, length);

    connection->bytes[direction] += granted;
    if (direction == TO_SOCKET)
        sandbox->options->count_sent(sandbox->owner, granted);
    return granted ?: -ECANCELED;
}

static bool ended_in_order(void *connection)
{
    return proxy_connection_ended_cleanly(((Connection *)connection)->proxied);
}

/* Returns whether both sides closed the connection cleanly. */
static bool relay_bytes(Connection *connection)
{
    Relay relay = {.stream = connection->outbound->stream,
                   .socket = proxy_connection_socket(connection->proxied),
                   .linger_ms = LINGER_MS,
                   .admit = throttle,
                   .ended_in_order = ended_in_order,
                   .context = connection};

    report_connected(&connection->sandbox->reporter, &connection->plan);
    return outbound_answer(connection->outbound, NULL) && relay_run(&relay);
}

static void finish(Connection *connection, bool cleanly)
{
    Reporter *reporter = &connection->sandbox->reporter;
    const DialPlan *plan = &connection->plan;
    ProxyResult end =
        proxy_connection_close(connection->proxied, cleanly ? deadline_after(LINGER_MS) : 0);

    connection_unregister(connection);
    if (end.kind == PROXY_REFUSED)
        report_denied(reporter, &plan->destination,
                      (Denial){"refused", plan->verdict.rule, end.detail});

    const char *how = cleanly && end.kind == PROXY_DONE ? "finished" : "reset";
    report_closed(reporter, plan, connection->bytes[TO_SOCKET], connection->bytes[TO_STREAM],
                  connection->is_cut && !cleanly ? "cut" : how);
}

void connection_serve(SandboxEgress *sandbox, Outbound *outbound, const Destination *destination)
{
    g_auto(EffectivePolicy) effective = sandbox_egress_policy(sandbox);
    Connection connection = {sandbox, outbound, .plan.destination = *destination};
    g_autoptr(GError) error = NULL;

    if (establish(&connection, &effective, &error)) {
        finish(&connection, relay_bytes(&connection));
    } else {
        connection_unregister(&connection);
        refuse(sandbox, outbound, &connection.plan, error);
    }
}
