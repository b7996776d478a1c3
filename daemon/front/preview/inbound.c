#include "daemon/front/preview/inbound.h"

#include "common/ids.h"

enum {
    WRITER_PATIENCE_MS = 30 * 1000
};

struct InboundTable {
    GMutex lock;
    GCond joined;
    GPtrArray *open;
};

struct InboundConnection {
    InboundTable *owner;
    char *id;
    Sandbox *sandbox;
    SandboxRow *row;
    uint16_t port;
    Request *visitor;
    Session *session;
    Tunnel *tunnel;

    /* Under the owner's lock. */
    unsigned references;
    bool wants_writer;
};

#define HOLD(inlets) g_autoptr(GMutexLocker) held = g_mutex_locker_new(&(inlets)->lock)

InboundTable *inbound_table_new(void)
{
    InboundTable *inlets = g_new0(InboundTable, 1);

    g_mutex_init(&inlets->lock);
    g_cond_init(&inlets->joined);
    inlets->open = g_ptr_array_new();
    return inlets;
}

static bool check_room(const InboundTable *inlets, const SandboxRow *row, GError **error)
{
    unsigned of_sandbox = 0, of_tenant = 0;

    for (guint i = 0; i < inlets->open->len; i++) {
        const InboundConnection *other = inlets->open->pdata[i];

        of_sandbox += g_str_equal(other->row->id, row->id);
        of_tenant += *row->tenant && g_str_equal(other->row->tenant, row->tenant);
    }
    if (of_sandbox >= MAX_INLETS_PER_SANDBOX)
        return fail(error, ERROR_RATE_LIMITED,
                    "%d connections are open to the sandbox's ports, which is the limit",
                    MAX_INLETS_PER_SANDBOX);
    return of_tenant < MAX_INLETS_PER_TENANT ||
           fail(
               error, ERROR_RATE_LIMITED,
               "%d connections are open to the ports of the tenant's sandboxes, which is the limit",
               MAX_INLETS_PER_TENANT);
}

InboundConnection *inbound_reserve(InboundTable *inlets, Sandbox *sandbox, uint16_t port,
                                   Request *visitor, GError **error)
{
    g_autoptr(SandboxRow) row = sandbox_copy_row(sandbox);

    HOLD(inlets);
    if (!check_room(inlets, row, error))
        return NULL;

    InboundConnection *inlet = g_new(InboundConnection, 1);
    *inlet = (InboundConnection){
        .owner = inlets,
        .id = id_new(),
        .sandbox = sandbox_ref(sandbox),
        .row = g_steal_pointer(&row),
        .port = port,
        .visitor = visitor,
        .references = 1,
    };
    g_ptr_array_add(inlets->open, inlet);
    return inlet;
}

static bool release(InboundConnection *inlet)
{
    HOLD(inlet->owner);
    inlet->wants_writer = false;
    return --inlet->references == 0 && g_ptr_array_remove_fast(inlet->owner->open, inlet);
}

void inbound_unref(InboundConnection *inlet)
{
    if (!release(inlet))
        return;
    g_clear_pointer(&inlet->tunnel, tunnel_close);
    g_clear_pointer(&inlet->session, session_end);
    sandbox_unref(inlet->sandbox);
    sandbox_row_free(inlet->row);
    g_free(inlet->id);
    g_free(inlet);
}

void inbound_close_previews(InboundTable *inlets, const char *sandbox, PortTest is_cut,
                            void *context)
{
    HOLD(inlets);
    for (guint i = 0; i < inlets->open->len; i++) {
        const InboundConnection *inlet = inlets->open->pdata[i];

        if (inlet->visitor && g_str_equal(inlet->row->id, sandbox) && is_cut(inlet->port, context))
            request_break(inlet->visitor);
    }
}

bool inbound_connect(InboundConnection *inlet, const Actor *actor, int cancel_fd, GError **error)
{
    if (!(inlet->session = session_begin(inlet->sandbox, actor, cancel_fd, error)))
        return false;
    if (!(inlet->tunnel = tunnel_open(inlet->session->caller, inlet->port, error))) {
        inbound_explain(inlet, error);
        return false;
    }

    HOLD(inlet->owner);
    inlet->wants_writer = !inlet->visitor;
    return true;
}

gssize inbound_read(const void **data, void *context, GError **error)
{
    InboundConnection *inlet = context;
    gssize length = tunnel_read(inlet->tunnel, data, error);

    sandbox_count_sent(inlet->sandbox, MAX(length, 0));
    return length;
}

Tunnel *inbound_tunnel(const InboundConnection *inlet)
{
    return inlet->tunnel;
}

void inbound_explain(InboundConnection *inlet, GError **error)
{
    session_explain(inlet->session, error);
}

const char *inbound_id(const InboundConnection *inlet)
{
    return inlet->id;
}

bool inbound_await_writer(InboundConnection *inlet, GError **error)
{
    InboundTable *inlets = inlet->owner;
    Deadline deadline = deadline_after(WRITER_PATIENCE_MS);

    HOLD(inlets);
    while (inlet->wants_writer && deadline_remaining(deadline) > 0)
        g_cond_wait_until(&inlets->joined, &inlets->lock, deadline * 1000);
    return !inlet->wants_writer || fail(error, ERROR_TIMED_OUT, "the connection got no input");
}

InboundConnection *inbound_join(InboundTable *inlets, const Sandbox *sandbox, const char *id,
                                GError **error)
{
    HOLD(inlets);
    for (guint i = 0; i < inlets->open->len; i++) {
        InboundConnection *inlet = inlets->open->pdata[i];

        if (inlet->sandbox == sandbox && inlet->wants_writer && g_str_equal(inlet->id, id)) {
            inlet->wants_writer = false;
            inlet->references++;
            g_cond_broadcast(&inlets->joined);
            return inlet;
        }
    }
    fail(error, ERROR_NOT_FOUND, "no connection with that id is waiting for its input");
    return NULL;
}
