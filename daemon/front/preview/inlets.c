#include "daemon/front/preview/inlets.h"

#include "common/ids.h"

enum {
    WRITER_PATIENCE_MS = 30 * 1000
};

struct Inlets {
    GMutex lock;
    GCond joined;
    GPtrArray *open;
};

struct Inlet {
    Inlets *owner;
    char *id;
    Sandbox *sandbox;
    SandboxRow *row;
    uint16_t port;
    Request *visitor;
    Visit *visit;
    Tunnel *tunnel;

    /* Under the owner's lock. */
    unsigned references;
    bool wants_writer;
};

#define HOLD(inlets) g_autoptr(GMutexLocker) held = g_mutex_locker_new(&(inlets)->lock)

Inlets *inlets_new(void)
{
    Inlets *inlets = g_new0(Inlets, 1);

    g_mutex_init(&inlets->lock);
    g_cond_init(&inlets->joined);
    inlets->open = g_ptr_array_new();
    return inlets;
}

static bool check_room(const Inlets *inlets, const SandboxRow *row, GError **error)
{
    unsigned of_sandbox = 0, of_tenant = 0;

    for (guint i = 0; i < inlets->open->len; i++) {
        const Inlet *other = inlets->open->pdata[i];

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

Inlet *inlets_reserve(Inlets *inlets, Sandbox *sandbox, uint16_t port, Request *visitor,
                      GError **error)
{
    g_autoptr(SandboxRow) row = sandbox_copy_row(sandbox);

    HOLD(inlets);
    if (!check_room(inlets, row, error))
        return NULL;

    Inlet *inlet = g_new(Inlet, 1);
    *inlet = (Inlet){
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

static bool release(Inlet *inlet)
{
    HOLD(inlet->owner);
    inlet->wants_writer = false;
    return --inlet->references == 0 && g_ptr_array_remove_fast(inlet->owner->open, inlet);
}

void inlet_unref(Inlet *inlet)
{
    if (!release(inlet))
        return;
    g_clear_pointer(&inlet->tunnel, tunnel_close);
    g_clear_pointer(&inlet->visit, visit_end);
    sandbox_unref(inlet->sandbox);
    sandbox_row_free(inlet->row);
    g_free(inlet->id);
    g_free(inlet);
}

void inlets_cut(Inlets *inlets, const char *sandbox, PortTest is_cut, void *context)
{
    HOLD(inlets);
    for (guint i = 0; i < inlets->open->len; i++) {
        const Inlet *inlet = inlets->open->pdata[i];

        if (inlet->visitor && g_str_equal(inlet->row->id, sandbox) && is_cut(inlet->port, context))
            request_break(inlet->visitor);
    }
}

bool inlet_connect(Inlet *inlet, const Actor *actor, int cancel_fd, GError **error)
{
    if (!(inlet->visit = visit_begin(inlet->sandbox, actor, cancel_fd, error)))
        return false;
    if (!(inlet->tunnel = tunnel_open(inlet->visit->caller, inlet->port, error))) {
        inlet_explain(inlet, error);
        return false;
    }

    HOLD(inlet->owner);
    inlet->wants_writer = !inlet->visitor;
    return true;
}

gssize inlet_read(const void **data, void *context, GError **error)
{
    Inlet *inlet = context;
    gssize length = tunnel_read(inlet->tunnel, data, error);

    sandbox_count_sent(inlet->sandbox, MAX(length, 0));
    return length;
}

Tunnel *inlet_tunnel(const Inlet *inlet)
{
    return inlet->tunnel;
}

void inlet_explain(Inlet *inlet, GError **error)
{
    visit_explain(inlet->visit, error);
}

const char *inlet_id(const Inlet *inlet)
{
    return inlet->id;
}

bool inlet_await_writer(Inlet *inlet, GError **error)
{
    Inlets *inlets = inlet->owner;
    Deadline deadline = deadline_after(WRITER_PATIENCE_MS);

    HOLD(inlets);
    while (inlet->wants_writer && deadline_remaining(deadline) > 0)
        g_cond_wait_until(&inlets->joined, &inlets->lock, deadline * 1000);
    return !inlet->wants_writer || fail(error, ERROR_TIMED_OUT, "the connection got no input");
}

Inlet *inlets_join(Inlets *inlets, const Sandbox *sandbox, const char *id, GError **error)
{
    HOLD(inlets);
    for (guint i = 0; i < inlets->open->len; i++) {
        Inlet *inlet = inlets->open->pdata[i];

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
