#include "daemon/front/preview/inbound.h"

#include "common/ids.h"
#include "daemon/service/meter/service.h"

enum {
    WRITER_TIMEOUT_MS = 30 * 1000
};

struct InboundTable {
    GMutex lock;
    GCond joined;
    GPtrArray *open;
};

struct InboundConnection {
    InboundTable *owner;
    char *id;
    Sandbox *sandbox; /* NULL for a worker */
    char *tenant;
    uint16_t port;
    Request *visitor;
    Session *session;
    Tunnel *tunnel;

    /* Under the owner's lock. */
    unsigned references;
    bool wants_writer;
};

#define HOLD(table) g_autoptr(GMutexLocker) held = g_mutex_locker_new(&(table)->lock)

InboundTable *inbound_table_new(void)
{
    InboundTable *table = g_new0(InboundTable, 1);

    g_mutex_init(&table->lock);
    g_cond_init(&table->joined);
    table->open = g_ptr_array_new();
    return table;
}

/* Workers have a count of their own, so that a public one's visitors cannot lock out SSH. */
static bool check_room(const InboundTable *table, const Sandbox *sandbox, const char *tenant,
                       GError **error)
{
    unsigned of_sandbox = 0, of_tenant = 0;

    for (guint i = 0; i < table->open->len; i++) {
        const InboundConnection *other = table->open->pdata[i];

        of_sandbox += sandbox && other->sandbox == sandbox;
        of_tenant += *tenant && !other->sandbox == !sandbox && g_str_equal(other->tenant, tenant);
    }
    if (of_sandbox >= MAX_INBOUND_PER_SANDBOX)
        return fail(error, ERROR_RATE_LIMITED,
                    "%d connections are open to the sandbox's ports, which is the limit",
                    MAX_INBOUND_PER_SANDBOX);
    return of_tenant < MAX_INBOUND_PER_TENANT ||
           fail(error, ERROR_RATE_LIMITED, "%d connections are open to %s, which is the limit",
                MAX_INBOUND_PER_TENANT,
                sandbox ? "the ports of the tenant's sandboxes" : "the tenant's workers");
}

static InboundConnection *reserve(InboundTable *table, InboundConnection wanted, const char *tenant,
                                  GError **error)
{
    HOLD(table);
    if (!check_room(table, wanted.sandbox, tenant, error))
        return NULL;

    InboundConnection *connection = g_memdup2(&wanted, sizeof wanted);
    connection->owner = table;
    connection->tenant = g_strdup(tenant);
    connection->references = 1;
    if (connection->sandbox) {
        sandbox_ref(connection->sandbox);
        connection->id = id_new();
    }
    g_ptr_array_add(table->open, connection);
    return connection;
}

InboundConnection *inbound_reserve(InboundTable *table, Sandbox *sandbox, uint16_t port,
                                   Request *visitor, GError **error)
{
    return reserve(table, (InboundConnection){.sandbox = sandbox, .port = port, .visitor = visitor},
                   sandbox_facts(sandbox)->tenant, error);
}

InboundConnection *inbound_reserve_room(InboundTable *table, const char *tenant, GError **error)
{
    return reserve(table, (InboundConnection){0}, tenant, error);
}

static bool release(InboundConnection *connection)
{
    HOLD(connection->owner);
    connection->wants_writer = false;
    return --connection->references == 0 &&
           g_ptr_array_remove_fast(connection->owner->open, connection);
}

void inbound_unref(InboundConnection *connection)
{
    if (!release(connection))
        return;
    g_clear_pointer(&connection->tunnel, tunnel_close);
    g_clear_pointer(&connection->session, session_end);
    g_clear_pointer(&connection->sandbox, sandbox_unref);
    g_free(connection->tenant);
    g_free(connection->id);
    g_free(connection);
}

void inbound_close_previews(InboundTable *table, const char *sandbox, PortTest is_cut,
                            void *context)
{
    HOLD(table);
    for (guint i = 0; i < table->open->len; i++) {
        const InboundConnection *connection = table->open->pdata[i];

        if (connection->visitor && g_str_equal(sandbox_facts(connection->sandbox)->id, sandbox) &&
            is_cut(connection->port, context))
            request_break(connection->visitor);
    }
}

bool inbound_connect(InboundConnection *connection, const Actor *actor, int cancel_fd,
                     GError **error)
{
    if (!(connection->session = session_begin(connection->sandbox, actor, cancel_fd, error)))
        return false;

    Tunnel *tunnel = tunnel_open(connection->session->caller, connection->port, error);
    if (tunnel)
        inbound_attach(connection, tunnel);
    else
        session_explain(connection->session, error);
    return tunnel != NULL;
}

void inbound_attach(InboundConnection *connection, Tunnel *tunnel)
{
    HOLD(connection->owner);
    connection->tunnel = tunnel;
    connection->wants_writer = !connection->visitor;
}

gssize inbound_read(const void **data, void *context, GError **error)
{
    InboundConnection *connection = context;
    gssize length = tunnel_read(connection->tunnel, data, error);

    sandbox_count_sent(connection->sandbox, MAX(length, 0));
    return length;
}

Tunnel *inbound_tunnel(const InboundConnection *connection)
{
    return connection->tunnel;
}

static bool write_tunnel(void *argument, const void *data, size_t length, Deadline deadline)
{
    const InboundConnection *connection = argument;

    return tunnel_write(connection->tunnel, data, length, request_socket(connection->visitor),
                        deadline, NULL);
}

static void cancel_tunnel(void *connection)
{
    tunnel_cancel(inbound_tunnel(connection));
}

static void explain(void *connection, GError **error)
{
    session_explain(((InboundConnection *)connection)->session, error);
}

static void end_tunnel(void *connection)
{
    tunnel_end(inbound_tunnel(connection));
}

Upstream inbound_upstream(InboundConnection *connection)
{
    static const UpstreamType type = {write_tunnel, inbound_read, cancel_tunnel, explain,
                                      .end = end_tunnel};

    return (Upstream){&type, .connection = connection};
}

const char *inbound_id(const InboundConnection *connection)
{
    return connection->id;
}

bool inbound_await_writer(InboundConnection *connection, GError **error)
{
    InboundTable *table = connection->owner;
    Deadline deadline = deadline_after(WRITER_TIMEOUT_MS);

    HOLD(table);
    while (connection->wants_writer && deadline_remaining(deadline) > 0)
        g_cond_wait_until(&table->joined, &table->lock, deadline * 1000);
    return !connection->wants_writer || fail(error, ERROR_TIMED_OUT, "the connection got no input");
}

InboundConnection *inbound_join(InboundTable *table, const Sandbox *sandbox, const char *id,
                                GError **error)
{
    HOLD(table);
    for (guint i = 0; i < table->open->len; i++) {
        InboundConnection *connection = table->open->pdata[i];

        if (connection->sandbox == sandbox && connection->wants_writer &&
            g_str_equal(connection->id, id)) {
            connection->wants_writer = false;
            connection->references++;
            g_cond_broadcast(&table->joined);
            return connection;
        }
    }
    fail(error, ERROR_NOT_FOUND, "no connection with that id is waiting for its input");
    return NULL;
}
