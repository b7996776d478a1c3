/*
 * The connections that an engine makes to the host. Each takes a thread, so a port accepts only so
 * many, and leaves the others in its backlog until one has ended.
 */
#include "daemon/engine/private.h"

#include <sys/epoll.h>
#include <sys/socket.h>

enum {
    /* A tenant's share, and what is left of that while the host has many. */
    WHOLE_SHARE = 2048,
    MANY_ON_HOST = 4096,
    LEAST_SHARE = 256,
    /* What a port may have in any case. */
    FEW_CONNECTIONS = 2,
    ACCEPT_AGAIN_US = 100 * 1000,
};

static const struct {
    const char *name;
    unsigned most;
} kinds[PORT_COUNT] = {
    [ENGINE_MODULES] = {ENGINE_MODULES_NAME, 4},
    [ENGINE_BINDINGS] = {ENGINE_BINDINGS_NAME, 32},
    [ENGINE_EGRESS] = {ENGINE_EGRESS_NAME, 128},
};

/* The work for one thread. */
typedef struct {
    Engine *engine;
    Share *share;
    EnginePort port;
    int socket;     /* or -1 if there is none to serve */
    bool backs_off; /* after a failure to accept */
} Connection;

bool engine_open_ports(Engine *engine, GError **error)
{
    for (int port = 0; port < PORT_COUNT; port++)
        if ((engine->ports[port].socket = engine_bind(engine, kinds[port].name, error)) < 0)
            return false;
    return true;
}

Share *engine_share_of(EngineMonitor *monitor, const char *tenant)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&monitor->lock);
    Share *share = g_hash_table_lookup(monitor->shares, tenant);

    if (!share) {
        share = g_new0(Share, 1);
        share->held_back = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(monitor->shares, g_strdup(tenant), share);
    }
    return share;
}

static bool is_used_up(const EngineMonitor *monitor, const Share *share)
{
    return share->served >= (monitor->served >= MANY_ON_HOST ? LEAST_SHARE : WHOLE_SHARE);
}

/* Returns whether the engine must wait for release_held_back(). The flag is set before the counts
 * are read, so that a connection which ends meanwhile finds it. */
static bool hold_back(Engine *engine)
{
    EngineMonitor *monitor = engine->monitor;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&monitor->lock);

    monitor->holds_back = true;
    if (!is_used_up(monitor, engine->share))
        return false;
    if (g_hash_table_add(engine->share->held_back, engine))
        engine_ref(engine);
    return true;
}

/* These three need the lock. */

static bool has_room(Engine *engine, EnginePort port)
{
    unsigned served = engine->ports[port].served;

    return !engine->has_exited && served < kinds[port].most &&
           (served < FEW_CONNECTIONS || !is_used_up(engine->monitor, engine->share) ||
            !hold_back(engine));
}

static void await_connection(Engine *engine, EnginePort port)
{
    if (engine->ports[port].listener.serve && has_room(engine, port))
        monitor_await(engine, (Source)port, engine->ports[port].socket, EPOLLIN);
}

static void start_thread(Engine *engine, EnginePort port, int socket, bool backs_off)
{
    Connection connection = {engine_ref(engine), engine->share, port, socket, backs_off};

    engine->ports[port].served++;
    engine->share->served++;
    engine->monitor->served++;
    g_thread_pool_push(engine->monitor->servers, g_memdup2(&connection, sizeof connection), NULL);
}

/* A release may block, so it gets a thread too. */
void engine_listen(Engine *engine, EnginePort port, EngineListener listener)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&engine->lock);

    engine->ports[port].listener = listener;
    if (engine->has_exited)
        start_thread(engine, port, -1, false);
    await_connection(engine, port);
}

/* Without descriptors to spare, the connection stays in the backlog and would wake the monitor
 * again at once. */
void engine_accept(Engine *engine, EnginePort port)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&engine->lock);

    if (!has_room(engine, port))
        return;

    int socket = accept4(engine->ports[port].socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    bool has_failed = socket < 0 && errno != EAGAIN;
    if (socket >= 0 || has_failed)
        start_thread(engine, port, socket, has_failed);
    if (!has_failed)
        await_connection(engine, port);
}

/* A list, with a reference to each. */
static GList *take_releasable(EngineMonitor *monitor)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&monitor->lock);
    GList *engines = NULL;
    bool are_any_left = false;
    GHashTableIter next;

    g_hash_table_iter_init(&next, monitor->shares);
    for (void *each; g_hash_table_iter_next(&next, NULL, &each);) {
        Share *share = each;

        if (!is_used_up(monitor, share)) {
            engines = g_list_concat(g_hash_table_get_keys(share->held_back), engines);
            g_hash_table_remove_all(share->held_back);
        }
        are_any_left |= g_hash_table_size(share->held_back) > 0;
    }
    monitor->holds_back = are_any_left;
    return engines;
}

static void release_held_back(EngineMonitor *monitor)
{
    g_autolist(Engine) engines = monitor->holds_back ? take_releasable(monitor) : NULL;

    for (const GList *link = engines; link; link = link->next) {
        Engine *engine = link->data;
        g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&engine->lock);

        for (int port = 0; port < PORT_COUNT; port++)
            await_connection(engine, port);
    }
}

/* Returns the listener if it is now to be released. */
static EngineListener leave(Engine *engine, EnginePort number)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&engine->lock);
    Port *port = &engine->ports[number];

    port->served--;
    await_connection(engine, number);
    return engine->has_exited && port->served == 0 ? port->listener : (EngineListener){0};
}

void engine_serve_connection(void *argument, void *unused G_GNUC_UNUSED)
{
    g_autofree Connection *connection = argument;
    g_autoptr(Engine) engine = connection->engine;
    const EngineListener *listener = &engine->ports[connection->port].listener;

    if (connection->socket >= 0)
        listener->serve(connection->socket, listener->context);
    close_fd_at(&connection->socket);
    if (connection->backs_off)
        g_usleep(ACCEPT_AGAIN_US);

    connection->share->served--;
    engine->monitor->served--;

    EngineListener last = leave(engine, connection->port);
    release_held_back(engine->monitor);
    if (last.release)
        last.release(last.context);
}

void engine_close_ports(Engine *engine)
{
    for (int number = 0; number < PORT_COUNT; number++) {
        Port *port = &engine->ports[number];

        close_fd_at(&port->socket);
        if (port->listener.release)
            start_thread(engine, number, -1, false);
    }
}
