/* One request of a guest's, from the verdict to the last byte. */
#include "daemon/service/network/private.h"
#include "daemon/service/network/sandbox-egress-private.h"

enum {
    /* For the last bytes of a guest that is done, on their way to a slow upstream. */
    LINGER_MS = 60 * 1000
};

static void refuse(SandboxEgress *uplink, Outbound *outbound, const Itinerary *itinerary,
                   const GError *error)
{
    Reporter *reporter = &uplink->reporter;

    if (error_is(error, ERROR_DENIED))
        report_denied(reporter, &itinerary->destination, denial_of(itinerary->verdict));
    else if (error_is(error, ERROR_QUOTA))
        report_denied(reporter, &itinerary->destination, (Denial){"limit", NULL, error->message});
    else
        report_failed(reporter, itinerary, error);
    outbound_answer(outbound, error);
}

void lookup_serve(SandboxEgress *uplink, Outbound *outbound, const Destination *destination)
{
    g_auto(Permit) permit = uplink_permit(uplink);
    Itinerary itinerary = {.destination = *destination};
    g_autoptr(GError) error = NULL;

    if (itinerary_plan(&itinerary, &permit, &uplink->egress->proxy, &error))
        outbound_answer(outbound, NULL);
    else
        refuse(uplink, outbound, &itinerary, error);
}

/* Takes SOCKET, which is connected to the upstream. */
static bool open_proxy_connection(Connection *connection, int socket, GError **error)
{
    const SandboxEgressOwner *owner = &connection->uplink->owner;
    auto_fd int upstream = socket;
    g_auto(Interceptor) interceptor = {0};
    ProxyConnectionSpec spec = {&connection->itinerary.destination, connection->checks_name,
                                &interceptor};

    if (owner->intercept(owner->context, spec.destination, &interceptor, error))
        connection->passage = proxy_connection_open(connection->uplink->supervisor, &spec,
                                                    steal_fd(&upstream), error);
    return connection->passage != NULL;
}

static bool establish(Connection *connection, const Permit *permit, GError **error)
{
    const Proxy *proxy = &connection->uplink->egress->proxy;
    Itinerary *itinerary = &connection->itinerary;

    if (!itinerary_plan(itinerary, permit, proxy, error) || !uplink_enlist(connection, error))
        return false;

    auto_fd int upstream =
        itinerary_dial(itinerary, proxy, outbound_cancel_fd(connection->outbound), error);
    if (upstream < 0)
        return false;

    /* Where the address itself may be dialled, a server name proves nothing. */
    connection->checks_name = !itinerary_is_allowed_by_address(itinerary, permit);
    return uplink_confirm(connection, error) &&
           open_proxy_connection(connection, steal_fd(&upstream), error);
}

static ssize_t admit(Direction direction, size_t length, void *context)
{
    Connection *connection = context;
    const SandboxEgressOwner *owner = &connection->uplink->owner;
    ssize_t granted = (ssize_t)uplink_await_bandwidth(connection, direction, length);

    connection->bytes[direction] += granted;
    if (direction == TO_SOCKET)
        owner->count_sent(owner->context, granted);
    return granted ?: -ECANCELED;
}

static bool ended_in_order(void *connection)
{
    return proxy_connection_ended_cleanly(((Connection *)connection)->passage);
}

/* Returns whether both sides ended the connection in order. */
static bool carry(Connection *connection)
{
    Relay relay = {.socket = proxy_connection_socket(connection->passage),
                   .linger_ms = LINGER_MS,
                   .admit = admit,
                   .ended_in_order = ended_in_order,
                   .context = connection};

    report_connected(&connection->uplink->reporter, &connection->itinerary);
    return outbound_answer(connection->outbound, NULL) &&
           outbound_relay(connection->outbound, relay);
}

static void conclude(Connection *connection, bool in_order)
{
    Reporter *reporter = &connection->uplink->reporter;
    const Itinerary *itinerary = &connection->itinerary;
    ProxyResult end =
        proxy_connection_close(connection->passage, in_order ? deadline_after(LINGER_MS) : 0);

    uplink_dismiss(connection);
    if (end.kind == PROXY_REFUSED)
        report_denied(reporter, &itinerary->destination,
                      (Denial){"refused", itinerary->verdict.rule, end.detail});

    const char *how = in_order && end.kind == PROXY_DONE ? "finished" : "reset";
    report_closed(reporter, itinerary, connection->bytes[TO_SOCKET], connection->bytes[TO_STREAM],
                  connection->is_cut && !in_order ? "cut" : how);
}

void connection_serve(SandboxEgress *uplink, Outbound *outbound, const Destination *destination)
{
    g_auto(Permit) permit = uplink_permit(uplink);
    Connection connection = {uplink, outbound, .itinerary.destination = *destination};
    g_autoptr(GError) error = NULL;

    if (establish(&connection, &permit, &error)) {
        conclude(&connection, carry(&connection));
    } else {
        uplink_dismiss(&connection);
        refuse(uplink, outbound, &connection.itinerary, error);
    }
}
