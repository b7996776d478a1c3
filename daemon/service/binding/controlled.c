#include "daemon/service/binding/controlled.h"

#include "daemon/service/binding/delegation.h"

#define OF_ISOLATE "isolate/"
#define OF_WORKER "worker/"

typedef struct {
    Sandboxes *sandboxes;
    GMutex lock;
    GQueue claims;   /* the Claims of creates and forks that are under way */
    GQueue machines; /* those that have not ended, oldest first */
} Registry;

typedef struct {
    Registry *registry;
    char *controller;
    unsigned count; /* the machines that it is about to add */
} Claim;

typedef struct {
    Registry *registry;
    char *controller;
    Sandbox *sandbox;
} Machine;

static const Service service;

static char *controller_of(const SandboxRow *isolate)
{
    return isolate->worker ? g_strconcat(OF_WORKER, isolate->worker, NULL)
                           : g_strconcat(OF_ISOLATE, isolate->id, NULL);
}

static bool prepare(void *registry G_GNUC_UNUSED, const SandboxSpec *spec,
                    const SnapshotRow *origin G_GNUC_UNUSED, SandboxRow *row, GError **error)
{
    if (!spec->controller)
        return true;
    row->controller = controller_of(spec->controller);
    return delegation_check(row, spec->controller, error);
}

static bool is_controlled_by(Sandbox *sandbox, const SandboxRow *isolate)
{
    g_autoptr(SandboxRow) row = sandbox_copy_row(sandbox);
    g_autofree char *controller = controller_of(isolate);

    return g_strcmp0(row->controller, controller) == 0;
}

static bool check_reuse(void *registry G_GNUC_UNUSED, const SandboxSpec *spec, Sandbox *sandbox,
                        GError **error)
{
    return !spec->controller || is_controlled_by(sandbox, spec->controller) ||
           fail(error, ERROR_EXISTS, "the name '%s' is taken", spec->name);
}

static bool claim(void *context, const SandboxRow *row, void **claimed,
                  GError **error G_GNUC_UNUSED)
{
    Registry *registry = context;

    if (!row->controller)
        return true;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&registry->lock);
    *claimed = g_memdup2(&(Claim){registry, g_strdup(row->controller), 0}, sizeof(Claim));
    g_queue_push_tail(&registry->claims, *claimed);
    return true;
}

/* Needs the lock. */
static unsigned count_machines(const Registry *registry, const char *controller)
{
    unsigned count = 0;

    for (GList *each = registry->machines.head; each; each = each->next)
        count += g_str_equal(((Machine *)each->data)->controller, controller);
    for (GList *each = registry->claims.head; each; each = each->next)
        if (g_str_equal(((Claim *)each->data)->controller, controller))
            count += ((Claim *)each->data)->count;
    return count;
}

/* A fork that the tenant itself makes is the tenant's own. */
static bool assign(void *claimed, const SandboxSpec *spec, const SnapshotRow *parent G_GNUC_UNUSED,
                   SandboxRow *row, GError **error)
{
    Claim *claim = claimed;

    if (!spec->controller) {
        g_clear_pointer(&row->controller, g_free);
        return true;
    }

    unsigned most = spec->controller->worker ? MAX_MACHINES_PER_WORKER : MAX_MACHINES_PER_ISOLATE;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&claim->registry->lock);
    if (count_machines(claim->registry, claim->controller) >= most)
        return fail(error, ERROR_QUOTA_IN_USE, "%s can have %u machines at a time: remove one",
                    spec->controller->worker ? "a worker" : "an isolate", most);
    claim->count++;
    return true;
}

static void release(void *claimed, bool was_stored G_GNUC_UNUSED)
{
    g_autofree Claim *claim = claimed;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&claim->registry->lock);

    g_queue_remove(&claim->registry->claims, claim);
    g_free(claim->controller);
}

static void *open_sandbox(void *context, Sandbox *sandbox, const SandboxRow *row)
{
    Registry *registry = context;

    if (!row->controller || sandbox_row_is(row, STATE_ENDED))
        return NULL;

    Machine machine = {registry, g_strdup(row->controller), sandbox};
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&registry->lock);
    g_queue_push_tail(&registry->machines, g_memdup2(&machine, sizeof machine));
    return registry->machines.tail->data;
}

static void ended(void *state, const SandboxRow *row G_GNUC_UNUSED)
{
    Machine *machine = state;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&machine->registry->lock);

    g_queue_remove(&machine->registry->machines, machine);
}

static void close_sandbox(void *state)
{
    g_autofree Machine *machine = state;

    g_free(machine->controller);
}

/* The ids of the machines whose controller starts with PREFIX. A machine is in the registry a
 * moment before it can be used, so callers look it up. */
static GStrv list_ids(Registry *registry, const char *prefix)
{
    g_autoptr(GStrvBuilder) ids = g_strv_builder_new();
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&registry->lock);

    for (GList *each = registry->machines.head; each; each = each->next) {
        const Machine *machine = each->data;

        if (g_str_has_prefix(machine->controller, prefix))
            g_strv_builder_add(ids, sandbox_facts(machine->sandbox)->id);
    }
    return g_strv_builder_end(ids);
}

static GPtrArray *list_machines(Registry *registry, const char *prefix)
{
    g_auto(GStrv) ids = list_ids(registry, prefix);
    GPtrArray *list = g_ptr_array_new_with_free_func((GDestroyNotify)sandbox_unref);

    for (char **id = ids; *id; id++) {
        Sandbox *sandbox = sandboxes_find(registry->sandboxes, NULL, *id, NULL);

        if (sandbox)
            g_ptr_array_add(list, sandbox);
    }
    return list;
}

static bool has_ended(Sandboxes *sandboxes, const char *id)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Sandbox) sandbox = sandboxes_find(sandboxes, NULL, id, &error);
    g_autoptr(SandboxRow) row = sandbox ? sandbox_copy_row(sandbox) : NULL;

    return row ? sandbox_row_is(row, STATE_ENDED) : error_is(error, ERROR_SANDBOX_NOT_FOUND);
}

/* An isolate's machines end with it, but for one that is kept with work that is not saved. */
static void collect(void *context)
{
    Registry *registry = context;
    g_autoptr(GPtrArray) machines = list_machines(registry, OF_ISOLATE);

    for (guint i = 0; i < machines->len; i++) {
        g_autoptr(SandboxRow) row = sandbox_copy_row(machines->pdata[i]);

        if (!*(row->unsaved ?: "") &&
            has_ended(registry->sandboxes, row->controller + strlen(OF_ISOLATE)))
            sandbox_remove(machines->pdata[i], NULL, false, NULL);
    }
}

static const Service service = {
    .prepare = prepare,
    .check_reuse = check_reuse,
    .claim = claim,
    .assign = assign,
    .release = release,
    .collect = collect,
    .open = open_sandbox,
    .close = close_sandbox,
    .ended = ended,
};

void controlled_service_add(Sandboxes *sandboxes)
{
    Registry registry = {.sandboxes = sandboxes};

    sandboxes_add_service(sandboxes, &service, g_memdup2(&registry, sizeof registry));
}

GPtrArray *controlled_list(Sandboxes *sandboxes, const SandboxRow *isolate)
{
    g_autofree char *controller = controller_of(isolate);

    return list_machines(sandboxes_context(sandboxes, &service), controller);
}

static Sandbox *find_own(Sandboxes *sandboxes, const SandboxRow *isolate, const char *reference)
{
    g_autoptr(Sandbox) sandbox = sandboxes_find(sandboxes, isolate->tenant, reference, NULL);

    return sandbox && is_controlled_by(sandbox, isolate) ? g_steal_pointer(&sandbox) : NULL;
}

Sandbox *controlled_find(Sandboxes *sandboxes, const SandboxRow *isolate, const char *reference,
                         GError **error)
{
    g_autofree char *name = delegation_name(isolate, reference);
    Sandbox *sandbox =
        strlen(reference) == ID_LENGTH ? find_own(sandboxes, isolate, reference) : NULL;

    if (!sandbox && !(sandbox = find_own(sandboxes, isolate, name)))
        fail(error, ERROR_SANDBOX_NOT_FOUND, "this code has made no sandbox '%.80s'", reference);
    return sandbox;
}
