#include "daemon/service/network/private.h"
#include "daemon/service/network/sandbox-egress-private.h"

#include <sys/socket.h>

enum {
    /* How often a sandbox that is over its bandwidth limit tries again. */
    TICKS_PER_SECOND = 20,
};

static const TokenRate request_rate = {.per_second = 500, .capacity = 2000};

static void emit(void *sandbox, const char *type, json_object *details)
{
    sandbox_emit(sandbox, NULL, type, details);
}

SandboxEgress *sandbox_egress_new(const NetworkOptions *options, Sandbox *owner,
                                  const SandboxRow *row)
{
    SandboxEgress *sandbox = g_new(SandboxEgress, 1);

    *sandbox = (SandboxEgress){
        .options = options,
        .owner = owner,
        .tenant = sandbox_facts(owner)->tenant,
        .routes = outbound_routes_from_text(row->outbound),
        .reporter = {.emit = emit, .context = owner},
        .policy = policy_from_text(row->network),
        .connections = g_ptr_array_new(),
    };
    return sandbox;
}

void sandbox_egress_free(SandboxEgress *sandbox)
{
    policy_unref(sandbox->policy);
    outbound_routes_free(sandbox->routes);
    g_ptr_array_unref(sandbox->connections);
    g_free(sandbox);
}

static EffectivePolicy current_policy(const SandboxEgress *sandbox)
{
    return egress_effective_policy(sandbox->options->egress, sandbox->tenant, sandbox->policy);
}

EffectivePolicy sandbox_egress_policy(SandboxEgress *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    return current_policy(sandbox);
}

/* An idle connection has nothing to interrupt, and is left to end in order. */
static void cut(Connection *connection)
{
    connection->is_cut = true;
    if (connection->outbound)
        stream_cancel(connection->outbound->stream);
    else if (connection->is_established && !connection->idle_keeper)
        shutdown(proxy_connection_socket(connection->proxied), SHUT_RDWR);
}

bool connection_is_cut(Connection *connection)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&connection->sandbox->lock);

    return connection->is_cut;
}

void connection_begin_closing(Connection *connection)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&connection->sandbox->lock);

    connection->is_established = false;
}

void sandbox_egress_apply_policy(SandboxEgress *sandbox, Policy *policy)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    if (policy) {
        policy_unref(sandbox->policy);
        sandbox->policy = policy;
    }

    g_auto(EffectivePolicy) effective = current_policy(sandbox);
    for (guint i = 0; i < sandbox->connections->len; i++) {
        Connection *connection = sandbox->connections->pdata[i];

        if (connection->is_established && !inspector_review(connection->inspector, &effective))
            cut(connection);
    }
}

static void close_all(SandboxEgress *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    for (guint i = 0; i < sandbox->connections->len; i++)
        cut(sandbox->connections->pdata[i]);
    reporter_flush(&sandbox->reporter);
}

/* The least of the limits that are set, or 0. */
static int64_t lowest_limit(int64_t first, int64_t second)
{
    return first && second ? MIN(first, second) : MAX(first, second);
}

/* Needs the lock. */
static bool add_socket(Connection *connection, GError **error)
{
    const SandboxEgress *sandbox = connection->sandbox;
    g_autoptr(Policy) cap = egress_cap(sandbox->options->egress, sandbox->tenant);
    int64_t most =
        lowest_limit(policy_max_connections(sandbox->policy), policy_max_connections(cap))
            ?: POLICY_MAX_CONNECTIONS;
    unsigned open = 0;

    for (guint i = 0; i < sandbox->connections->len; i++)
        open += ((const Connection *)sandbox->connections->pdata[i])->sockets;
    if (open >= most)
        return fail(error, ERROR_QUOTA, "the sandbox has %u connections open, which is the limit",
                    open);
    if (!egress_add_connection(sandbox->options->egress, sandbox->tenant, error))
        return false;
    connection->sockets++;
    return true;
}

bool connection_register(Connection *connection, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&connection->sandbox->lock);

    if (!add_socket(connection, error))
        return false;
    g_ptr_array_add(connection->sandbox->connections, connection);
    return true;
}

bool connection_count_sockets(Connection *connection, unsigned sockets, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&connection->sandbox->lock);

    while (connection->sockets < sockets)
        if (!add_socket(connection, error))
            return false;
    return true;
}

void connection_leave_sandbox(Connection *connection)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&connection->sandbox->lock);

    g_ptr_array_remove_fast(connection->sandbox->connections, connection);
}

void connection_unregister(Connection *connection)
{
    const SandboxEgress *sandbox = connection->sandbox;

    connection_leave_sandbox(connection);
    for (unsigned i = 0; i < connection->sockets; i++)
        egress_remove_connection(sandbox->options->egress, sandbox->tenant);
}

bool connection_confirm(Connection *connection, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&connection->sandbox->lock);
    g_auto(EffectivePolicy) effective = current_policy(connection->sandbox);

    connection->is_established = inspector_review(connection->inspector, &effective);
    return connection->is_established ||
           fail(error, ERROR_CANCELLED, "the rules changed meanwhile");
}

static void await_tick(void)
{
    g_usleep(G_USEC_PER_SEC / TICKS_PER_SECOND);
}

static int64_t take_bytes(SandboxEgress *sandbox, Direction direction, int64_t wanted)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);
    g_autoptr(Policy) cap = egress_cap(sandbox->options->egress, sandbox->tenant);
    int64_t limit = lowest_limit(
        lowest_limit(policy_bytes_per_second(sandbox->policy), policy_bytes_per_second(cap)),
        sandbox->options->egress->max_bandwidth);

    if (!limit)
        return wanted;
    return token_bucket_take(&sandbox->bytes[direction], (TokenRate){limit, limit},
                             MIN(wanted, limit / TICKS_PER_SECOND), wanted);
}

static bool is_cancelled(Connection *connection)
{
    return connection->outbound ? outbound_is_cancelled(connection->outbound)
                                : connection_is_cut(connection);
}

size_t connection_await_bandwidth(Connection *connection, Direction direction, size_t length)
{
    for (; !is_cancelled(connection); await_tick()) {
        int64_t granted = take_bytes(connection->sandbox, direction, length);

        if (granted > 0)
            return granted;
    }
    return 0;
}

static bool take_request(SandboxEgress *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);

    return token_bucket_take(&sandbox->requests, request_rate, 1, 1);
}

void sandbox_egress_await_turn(SandboxEgress *sandbox)
{
    while (!take_request(sandbox))
        await_tick();
}

static void release_owner(void *sandbox)
{
    sandbox_unref(((SandboxEgress *)sandbox)->owner);
}

void sandbox_egress_attach(SandboxEgress *sandbox, Guest *guest)
{
    close_all(sandbox);
    if (guest) {
        sandbox_ref(sandbox->owner);
        guest_listen(guest, (GuestListener){guest_egress_serve, sandbox, release_owner});
    }
}

void sandbox_egress_attach_engine(SandboxEgress *sandbox, Engine *engine)
{
    sandbox_ref(sandbox->owner);
    engine_listen(engine, ENGINE_EGRESS,
                  (EngineListener){engine_egress_serve, sandbox, release_owner});
}
