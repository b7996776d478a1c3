/* An idle connection stays among its sandbox's, so the limits and a change of rules apply to it. */
#include "daemon/service/network/sandbox-egress-private.h"
#include "daemon/service/network/socket-stream.h"

#include <sys/socket.h>

enum {
    IDLE_MS = 30 * 1000
};

void connection_put_idle(Connection *connection, const void *keeper)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&connection->sandbox->lock);

    connection->idle_keeper = keeper;
    connection->idle_until = deadline_after(IDLE_MS);
}

/* A server has nothing to say between two requests but that it has closed. */
static bool is_fit(const Connection *connection)
{
    return !connection->is_cut && deadline_remaining(connection->idle_until) > 0 &&
           !socket_is_readable(proxy_connection_socket(connection->proxied), 0);
}

typedef bool (*Filter)(const Connection *connection, const void *context);

/* Of the idle connections that pass FILTER, takes the one that has been idle for longest. */
static Connection *take_oldest(SandboxEgress *sandbox, Filter filter, const void *context)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandbox->lock);
    Connection *oldest = NULL;

    for (guint i = 0; i < sandbox->connections->len; i++) {
        Connection *each = sandbox->connections->pdata[i];

        if (each->idle_keeper && (!oldest || each->idle_until < oldest->idle_until) &&
            (!filter || filter(each, context)))
            oldest = each;
    }
    if (oldest)
        oldest->idle_keeper = NULL;
    return oldest;
}

static bool suits(const Connection *connection, const void *context)
{
    const ConnectionSpec *spec = context;
    const Destination *destination = &connection->plan.destination;

    return connection->payload == spec->payload && destination->port == spec->destination.port &&
           g_str_equal(destination->host, spec->destination.host) && is_fit(connection);
}

Connection *idle_connections_take(SandboxEgress *sandbox, const ConnectionSpec *spec)
{
    return take_oldest(sandbox, suits, spec);
}

static void *close_cleanly(void *connection)
{
    connection_close(connection, true);
    return NULL;
}

void connection_retire(Connection *connection)
{
    connection_leave_sandbox(connection);
    shutdown(proxy_connection_socket(connection->proxied), SHUT_WR);

    GThread *thread = g_thread_try_new("closing", close_cleanly, connection, NULL);
    if (thread)
        g_thread_unref(thread);
    else
        connection_close(connection, false);
}

bool idle_connections_evict(SandboxEgress *sandbox)
{
    Connection *oldest = take_oldest(sandbox, NULL, NULL);

    if (oldest)
        connection_retire(oldest);
    return oldest != NULL;
}

typedef struct {
    const void *keeper;
    bool all;
    bool *has_more;
} Sweep;

static bool is_swept(const Connection *connection, const void *context)
{
    const Sweep *sweep = context;

    if (connection->idle_keeper != sweep->keeper)
        return false;
    if (sweep->all || !is_fit(connection))
        return true;
    *sweep->has_more = true;
    return false;
}

bool idle_connections_sweep(SandboxEgress *sandbox, const void *keeper, bool all)
{
    bool has_more = false;

    for (Connection *stale;
         (stale = take_oldest(sandbox, is_swept, &(Sweep){keeper, all, &has_more}));)
        connection_retire(stale);
    return has_more;
}
