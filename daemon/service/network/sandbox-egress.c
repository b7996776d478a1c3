#include "daemon/service/network/private.h"
#include "daemon/service/network/sandbox-egress-private.h"

enum {
    /* A limited sandbox's bytes pass in this many parts a second. */
    TICKS_PER_SECOND = 20,
};

static const TokenRate request_rate = {.per_second = 500, .capacity = 2000};

SandboxEgress *sandbox_egress_new(Egress *egress, ProxySupervisor *supervisor,
                                  const SandboxEgressOwner *owner, Policy *policy)
{
    SandboxEgress *uplink = g_new(SandboxEgress, 1);

    *uplink = (SandboxEgress){
        .egress = egress,
        .supervisor = supervisor,
        .owner = *owner,
        .reporter = {.emit = owner->emit, .context = owner->context},
        .policy = policy,
        .connections = g_ptr_array_new(),
    };
    return uplink;
}

void sandbox_egress_free(SandboxEgress *uplink)
{
    policy_unref(uplink->policy);
    g_ptr_array_unref(uplink->connections);
    g_free(uplink);
}

static Permit permit_in_force(const SandboxEgress *uplink)
{
    return egress_permit(uplink->egress, uplink->owner.tenant, uplink->policy);
}

Permit uplink_permit(SandboxEgress *uplink)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&uplink->lock);

    return permit_in_force(uplink);
}

/* A connection whose server name went unchecked could be to any name at its address. */
static bool is_still_allowed(const Permit *permit, const Connection *connection)
{
    const Itinerary *itinerary = &connection->itinerary;
    const IpAddress *address = itinerary->count ? itinerary->addresses : NULL;

    return permit_judge(permit, &itinerary->destination, address).kind == VERDICT_ALLOWED &&
           (connection->checks_name || itinerary_is_allowed_by_address(itinerary, permit));
}

static void cut(Connection *connection)
{
    connection->is_cut = true;
    outbound_cancel(connection->outbound);
}

void sandbox_egress_apply_policy(SandboxEgress *uplink, Policy *policy)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&uplink->lock);

    if (policy) {
        policy_unref(uplink->policy);
        uplink->policy = policy;
    }

    g_auto(Permit) permit = permit_in_force(uplink);
    for (guint i = 0; i < uplink->connections->len; i++) {
        Connection *connection = uplink->connections->pdata[i];

        if (connection->is_made && !is_still_allowed(&permit, connection))
            cut(connection);
    }
}

void sandbox_egress_close_all(SandboxEgress *uplink)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&uplink->lock);

    for (guint i = 0; i < uplink->connections->len; i++)
        cut(uplink->connections->pdata[i]);
    reporter_flush(&uplink->reporter);
}

/* The least of the limits that are set, or 0. */
static int64_t tightest(int64_t first, int64_t second)
{
    return first && second ? MIN(first, second) : MAX(first, second);
}

bool uplink_enlist(Connection *connection, GError **error)
{
    SandboxEgress *uplink = connection->uplink;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&uplink->lock);
    g_autoptr(Policy) cap = egress_cap(uplink->egress, uplink->owner.tenant);
    int64_t most = tightest(policy_max_connections(uplink->policy), policy_max_connections(cap))
                       ?: POLICY_MAX_CONNECTIONS;

    if (uplink->connections->len >= most)
        return fail(error, ERROR_QUOTA, "the sandbox has its %u connections open already",
                    uplink->connections->len);
    if (!egress_enlist(uplink->egress, uplink->owner.tenant, error))
        return false;
    g_ptr_array_add(uplink->connections, connection);
    return true;
}

void uplink_dismiss(Connection *connection)
{
    SandboxEgress *uplink = connection->uplink;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&uplink->lock);

    if (g_ptr_array_remove_fast(uplink->connections, connection))
        egress_dismiss(uplink->egress, uplink->owner.tenant);
}

bool uplink_confirm(Connection *connection, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&connection->uplink->lock);
    g_auto(Permit) permit = permit_in_force(connection->uplink);

    connection->is_made = is_still_allowed(&permit, connection);
    return connection->is_made || fail(error, ERROR_CANCELLED, "the rules changed meanwhile");
}

static void await_tick(void)
{
    g_usleep(G_USEC_PER_SEC / TICKS_PER_SECOND);
}

static int64_t take_bytes(SandboxEgress *uplink, Direction direction, int64_t wanted)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&uplink->lock);
    g_autoptr(Policy) cap = egress_cap(uplink->egress, uplink->owner.tenant);
    int64_t limit =
        tightest(tightest(policy_bytes_per_second(uplink->policy), policy_bytes_per_second(cap)),
                 uplink->egress->max_bandwidth);

    if (!limit)
        return wanted;
    return token_bucket_take(&uplink->bytes[direction], (TokenRate){limit, limit},
                             MIN(wanted, limit / TICKS_PER_SECOND), wanted);
}

size_t uplink_await_bandwidth(Connection *connection, Direction direction, size_t length)
{
    for (; !outbound_is_cancelled(connection->outbound); await_tick()) {
        int64_t granted = take_bytes(connection->uplink, direction, length);

        if (granted > 0)
            return granted;
    }
    return 0;
}

static bool take_request(SandboxEgress *uplink)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&uplink->lock);

    return token_bucket_take(&uplink->requests, request_rate, 1, 1);
}

void sandbox_egress_serve(SandboxEgress *uplink, Stream *stream)
{
    g_auto(Outbound) outbound = {0};
    g_autoptr(GError) error = NULL;
    Destination destination;

    /* The link holds only so many streams, so a guest that asks too fast is made to wait. */
    while (!take_request(uplink))
        await_tick();
    if (!outbound_read(&outbound, stream, &error) ||
        !destination_parse(outbound.host, outbound.port, &destination, &error))
        outbound_answer(&outbound, error);
    else if (outbound.connects)
        connection_serve(uplink, &outbound, &destination);
    else
        lookup_serve(uplink, &outbound, &destination);
}
