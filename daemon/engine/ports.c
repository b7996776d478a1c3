/*
 * The connections that an engine makes to the host. Each takes a thread, so a port accepts only so
 * many, and leaves the others in its backlog until one has ended.
 */
#include "daemon/engine/private.h"

#include <sys/epoll.h>
#include <sys/socket.h>

enum {
    /* While all engines together have that many, a port gets no more than the few. */
    MANY_CONNECTIONS = 2048,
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

/* These three need the lock. */

static bool has_room(const Engine *engine, EnginePort port)
{
    bool is_crowded = engine->monitor->served >= MANY_CONNECTIONS;

    return !engine->has_exited &&
           engine->ports[port].served < (is_crowded ? FEW_CONNECTIONS : kinds[port].most);
}

static void await_connection(const Engine *engine, EnginePort port)
{
    if (has_room(engine, port))
        monitor_await(engine, (Source)port, engine->ports[port].socket, EPOLLIN);
}

static void start_thread(Engine *engine, EnginePort port, int socket, bool backs_off)
{
    Connection connection = {engine_ref(engine), port, socket, backs_off};

    engine->ports[port].served++;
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

/* Returns the listener if it is now to be released. */
static EngineListener leave(Engine *engine, EnginePort number)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&engine->lock);
    Port *port = &engine->ports[number];

    port->served--;
    engine->monitor->served--;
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

    EngineListener last = leave(engine, connection->port);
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
