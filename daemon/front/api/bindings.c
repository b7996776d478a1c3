#include "daemon/front/api/bindings.h"

#include "daemon/front/api/routes.h"
#include "daemon/front/http/router.h"
#include "daemon/front/http/server.h"
#include "daemon/service/binding/controlled.h"
#include "daemon/service/binding/delegation.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#define SANDBOX "/sandboxes/*"
#define WORKSPACE "/workspaces/*"

enum {
    /* Each engine has a much lower limit of its own. */
    MAX_CONNECTIONS = 8192,
    IDLE_SECONDS = 120,
};

typedef struct {
    const Api *api;
    Server *server;
    GMutex lock;
    GCond handled;
    GHashTable *connections; /* those that are open, by their sockets' cookies */
} Bindings;

/* The service's state for an isolate. */
typedef struct {
    Bindings *bindings;
    Sandbox *sandbox;
} Isolate;

/* The lock guards its number of handlers. */
typedef struct {
    const Isolate *isolate;
    unsigned handlers;
} Connection;

/* Machines are driven with the key that made the isolate, and so under its rate limit, and only
 * until it is revoked. */
static bool use_key(Context *context, GError **error)
{
    const char *key = context->actor.key;

    return !*key || (context->key_use =
                         tenants_admit_token(context->api->tenants, key, context->request, error));
}

static bool find_own_machine(Context *context, GError **error)
{
    return use_key(context, error) &&
           (context->sandbox = controlled_find(context->api->sandboxes, context->controller,
                                               context->segments[0], error));
}

/* A worker's machine may hold what an earlier version had, or another key. */
static bool find_machine(Context *context, GError **error)
{
    if (!find_own_machine(context, error))
        return false;

    g_autoptr(SandboxRow) row = sandbox_copy_row(context->sandbox);
    return delegation_check(row, context->controller, error) &&
           sandbox_check_caller(context->sandbox, context->scope, &context->actor, error);
}

/* As a machine does, an isolate sees only the newest version, and no branch. */
static bool check_query(Context *context, GError **error)
{
    json_object *query = request_query(context->request);

    return (!json_object_object_get(query, "version") &&
            !json_object_object_get(query, "branch")) ||
           fail(error, ERROR_DENIED, "an isolate sees only a workspace's newest version");
}

static bool find_workspace(Context *context, GError **error)
{
    bool writes = !g_str_equal(request_method(context->request), "GET");

    return check_query(context, error) &&
           (context->workspace = mounts_open(context->api->sandboxes, context->controller->mounts,
                                             context->segments[0], writes, error));
}

static bool get_mounts(Context *context, GError **error G_GNUC_UNUSED)
{
    return context_reply(context, 200, mounts_describe(context->controller->mounts));
}

static bool get_machines(Context *context, GError **error G_GNUC_UNUSED)
{
    g_autoptr(GPtrArray) list = controlled_list(context->api->sandboxes, context->controller);

    return context_reply_list(context, 200, list, describe_sandbox);
}

static const struct {
    RouteKey key;
    Handler *admit, *handler;
} routes[] = {
    {{"GET", "/workspaces"}, NULL, get_mounts},
    {{"GET", WORKSPACE "/directory"}, find_workspace, get_workspace_directory},
    {{"GET", WORKSPACE "/file"}, find_workspace, get_workspace_file},
    {{"PUT", WORKSPACE "/file"}, find_workspace, put_workspace_file},
    {{"DELETE", WORKSPACE "/file"}, find_workspace, delete_workspace_file},

    {{"POST", "/sandboxes"}, use_key, post_sandbox},
    {{"GET", "/sandboxes"}, use_key, get_machines},
    {{"GET", SANDBOX}, find_own_machine, get_sandbox},
    {{"DELETE", SANDBOX}, find_own_machine, delete_sandbox},
    {{"POST", SANDBOX "/timeout"}, find_machine, post_timeout},
    {{"POST", SANDBOX "/pause"}, find_machine, post_pause},
    {{"POST", SANDBOX "/resume"}, find_machine, post_resume},
    {{"POST", SANDBOX "/fork"}, find_machine, post_fork},
    {{"POST", SANDBOX "/keep"}, find_machine, post_keep},
    {{"POST", SANDBOX "/exec"}, find_machine, post_exec},
    {{"POST", SANDBOX "/code"}, find_machine, post_code},
    {{"GET", SANDBOX "/directory"}, find_machine, get_directory},
    {{"GET", SANDBOX "/file"}, find_machine, get_file},
    {{"PUT", SANDBOX "/file"}, find_machine, put_file},
};

static bool dispatch(Context *context, GError **error)
{
    typeof(&routes[0]) route = ROUTER_FIND(context->request, routes, &context->segments, error);

    return route && (!route->admit || route->admit(context, error)) &&
           route->handler(context, error);
}

/* The kernel gives no two sockets the same one. */
static uint64_t cookie_of(int socket)
{
    uint64_t cookie = 0;

    getsockopt(socket, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){sizeof cookie});
    return cookie;
}

/* NULL once the isolate has hung up. */
static Connection *enter(Bindings *bindings, const Request *request)
{
    uint64_t cookie = cookie_of(request_socket(request));
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&bindings->lock);
    Connection *connection = g_hash_table_lookup(bindings->connections, &cookie);

    if (connection)
        connection->handlers++;
    return connection;
}

static void leave(Connection *connection)
{
    Bindings *bindings = connection->isolate->bindings;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&bindings->lock);

    connection->handlers--;
    g_cond_broadcast(&bindings->handled);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Connection, leave)

static void serve_request(Request *request, void *argument)
{
    Bindings *bindings = argument;
    g_autoptr(Connection) connection = enter(bindings, request);

    if (!connection) {
        request_reply_empty(request, 410);
        return;
    }

    Sandbox *sandbox = connection->isolate->sandbox;
    const SandboxFacts *facts = sandbox_facts(sandbox);
    g_autoptr(SandboxRow) row = sandbox_copy_row(sandbox);
    g_autoptr(GError) error = NULL;
    g_auto(Context) context = {
        .api = bindings->api,
        .request = request,
        .scope = facts->tenant,
        .actor = facts->creator,
        .author = {facts->tenant, facts->creator, .sandbox = facts->id},
        .controller = row,
    };

    if (!request_check_limits(request, &error) || !dispatch(&context, &error))
        context_report(&context, &error);
}

/* It lasts as long as the connection and its last handler, which so count against the engine's
 * limit. */
static void serve_connection(int socket, void *argument)
{
    const Isolate *isolate = argument;
    Bindings *bindings = isolate->bindings;
    Connection connection = {.isolate = isolate};
    uint64_t cookie = cookie_of(socket);

    g_mutex_lock(&bindings->lock);
    g_hash_table_insert(bindings->connections, &cookie, &connection);
    g_mutex_unlock(&bindings->lock);

    int copy = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0 && server_add_connection(bindings->server, copy))
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = socket}, 1, -1));

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&bindings->lock);
    g_hash_table_remove(bindings->connections, &cookie);
    while (connection.handlers > 0)
        g_cond_wait(&bindings->handled, &bindings->lock);
}

static void *open_sandbox(void *bindings, Sandbox *sandbox, const SandboxRow *row G_GNUC_UNUSED)
{
    return sandbox_facts(sandbox)->has_guest
               ? NULL
               : g_memdup2(&(Isolate){bindings, sandbox}, sizeof(Isolate));
}

static void release_sandbox(void *isolate)
{
    sandbox_unref(((Isolate *)isolate)->sandbox);
}

static void engine_attached(void *state, Engine *engine)
{
    Isolate *isolate = state;

    sandbox_ref(isolate->sandbox);
    engine_listen(engine, ENGINE_BINDINGS,
                  (EngineListener){serve_connection, isolate, release_sandbox});
}

bool bindings_service_add(Sandboxes *sandboxes, const Api *api, GError **error)
{
    static const Service service = {
        .serves_engines = true,
        .open = open_sandbox,
        .close = g_free,
        .engine_attached = engine_attached,
    };
    Bindings *bindings = g_new(Bindings, 1);
    ServerOptions options = {.max_connections = MAX_CONNECTIONS, .idle_seconds = IDLE_SECONDS};

    *bindings = (Bindings){api, .connections = g_hash_table_new(g_int64_hash, g_int64_equal)};
    sandboxes_add_service(sandboxes, &service, bindings);
    return (bindings->server = server_start(-1, &options, serve_request, bindings, error));
}
