/* The registry of sandboxes: live ones in memory, ended ones in the database alone. */
#include "daemon/sandbox/private.h"

int compare_ids(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    return strcmp(a, b);
}

static char *name_key(const char *tenant, const char *name)
{
    return g_strconcat(tenant, "/", name, NULL);
}

static bool is_in_scope(const Sandbox *sandbox, const char *scope)
{
    return !scope || g_str_equal(sandbox->facts.tenant, scope);
}

static TenantState *state_of(Sandboxes *sandboxes, const char *tenant)
{
    TenantState *state = g_hash_table_lookup(sandboxes->tenant_states, tenant);

    if (!state) {
        state = g_new0(TenantState, 1);
        state->by_id = g_tree_new_with_data(compare_ids, NULL);
        g_hash_table_insert(sandboxes->tenant_states, g_strdup(tenant), state);
    }
    return state;
}

TenantState *sandboxes_tenant_state(Sandboxes *sandboxes, const char *tenant)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandboxes->lock);

    return state_of(sandboxes, tenant);
}

static void count_in(Sandboxes *sandboxes, Sandbox *sandbox)
{
    if (sandbox_row_is(sandbox->row, STATE_RUNNING))
        g_hash_table_add(sandboxes->running, sandbox);
    else
        state_of(sandboxes, sandbox->facts.tenant)->paused++;
}

static void count_out(Sandboxes *sandboxes, Sandbox *sandbox)
{
    if (!g_hash_table_remove(sandboxes->running, sandbox))
        state_of(sandboxes, sandbox->facts.tenant)->paused--;
}

void sandboxes_update_state(Sandboxes *sandboxes, Sandbox *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandboxes->lock);

    count_out(sandboxes, sandbox);
    count_in(sandboxes, sandbox);
}

static void enter(Sandboxes *sandboxes, Sandbox *sandbox)
{
    const SandboxRow *row = sandbox->row;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandboxes->lock);

    g_tree_insert(sandboxes->by_id, sandbox->facts.id, sandbox_ref(sandbox));
    g_tree_insert(state_of(sandboxes, sandbox->facts.tenant)->by_id, sandbox->facts.id, sandbox);
    count_in(sandboxes, sandbox);
    if (row->name)
        g_hash_table_insert(sandboxes->by_name, name_key(row->tenant, row->name), sandbox);
    g_cond_broadcast(&sandboxes->changed);
}

/* A grant may have been withdrawn since the sandbox was admitted, by one who could not see it. */
Sandbox *sandboxes_add(Sandboxes *sandboxes, SandboxRow *row, Instance *instance)
{
    Sandbox *sandbox = sandbox_new(sandboxes, row);

    sandbox_install(sandbox, NULL, &instance);
    enter(sandboxes, sandbox);
    sandbox_review_grant(sandbox);
    return sandbox;
}

void sandboxes_drop(Sandboxes *sandboxes, Sandbox *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandboxes->lock);

    if (sandbox->row->name) {
        g_autofree char *key = name_key(sandbox->facts.tenant, sandbox->row->name);

        g_hash_table_remove(sandboxes->by_name, key);
    }
    count_out(sandboxes, sandbox);
    g_tree_remove(state_of(sandboxes, sandbox->facts.tenant)->by_id, sandbox->facts.id);
    g_tree_remove(sandboxes->by_id, sandbox->facts.id);
}

Sandbox *sandboxes_hold_name(Sandboxes *sandboxes, const char *tenant, const char *name)
{
    g_autofree char *key = name_key(tenant, name);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandboxes->lock);

    for (void *holder; g_hash_table_lookup_extended(sandboxes->by_name, key, NULL, &holder);) {
        if (holder)
            return sandbox_ref(holder);
        g_cond_wait(&sandboxes->changed, &sandboxes->lock);
    }
    g_hash_table_insert(sandboxes->by_name, g_steal_pointer(&key), NULL);
    return NULL;
}

void sandboxes_release_name(Sandboxes *sandboxes, const char *tenant, const char *name)
{
    g_autofree char *key = name_key(tenant, name);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandboxes->lock);

    g_hash_table_remove(sandboxes->by_name, key);
    g_cond_broadcast(&sandboxes->changed);
}

/* The first MOST live sandboxes in SCOPE whose ids start with PREFIX. */
static GPtrArray *select_live(Sandboxes *sandboxes, const char *scope, const char *prefix,
                              guint most)
{
    GPtrArray *live = g_ptr_array_new_with_free_func((GDestroyNotify)sandbox_unref);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandboxes->lock);
    GTree *by_id = scope ? state_of(sandboxes, scope)->by_id : sandboxes->by_id;

    for (GTreeNode *node = g_tree_lower_bound(by_id, prefix);
         node && live->len < most && g_str_has_prefix(g_tree_node_key(node), prefix);
         node = g_tree_node_next(node))
        g_ptr_array_add(live, sandbox_ref(g_tree_node_value(node)));
    return live;
}

GPtrArray *sandboxes_live(Sandboxes *sandboxes, const char *scope)
{
    return select_live(sandboxes, scope, "", G_MAXUINT);
}

GPtrArray *sandboxes_running(Sandboxes *sandboxes)
{
    GPtrArray *running = g_ptr_array_new_with_free_func((GDestroyNotify)sandbox_unref);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandboxes->lock);
    GHashTableIter next;

    g_hash_table_iter_init(&next, sandboxes->running);
    for (void *sandbox; g_hash_table_iter_next(&next, &sandbox, NULL);)
        g_ptr_array_add(running, sandbox_ref(sandbox));
    return running;
}

int64_t sandboxes_count_paused(Sandboxes *sandboxes, const char *scope)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandboxes->lock);

    return scope ? state_of(sandboxes, scope)->paused
                 : g_tree_nnodes(sandboxes->by_id) - g_hash_table_size(sandboxes->running);
}

Usage sandboxes_usage(Sandboxes *sandboxes, const char *scope)
{
    return (Usage){admission_load(sandboxes->admission, scope),
                   sandboxes_count_paused(sandboxes, scope)};
}

/* Takes ROWS, which is NULL after a failed query, and appends a Sandbox for each. */
static bool append_ended(Sandboxes *sandboxes, GPtrArray *list, GPtrArray *rows)
{
    if (!rows)
        return false;
    for (guint i = 0; i < rows->len; i++)
        g_ptr_array_add(list, sandbox_new(sandboxes, sandbox_row_copy(rows->pdata[i])));
    g_ptr_array_unref(rows);
    return true;
}

Sandbox *sandboxes_get(Sandboxes *sandboxes, const char *id)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandboxes->lock);
    Sandbox *sandbox = g_tree_lookup(sandboxes->by_id, id);

    return sandbox ? sandbox_ref(sandbox) : NULL;
}

static Sandbox *find_exactly(Sandboxes *sandboxes, const char *scope, const char *reference)
{
    g_autofree char *key = name_key(scope ?: "", reference);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandboxes->lock);
    Sandbox *sandbox =
        g_tree_lookup(sandboxes->by_id, reference) ?: g_hash_table_lookup(sandboxes->by_name, key);

    return sandbox && is_in_scope(sandbox, scope) ? sandbox_ref(sandbox) : NULL;
}

/* A name that has ended comes before a live prefix: `rm cafe`, twice, must not hit cafe01. */
static GPtrArray *find_candidates(Sandboxes *sandboxes, const char *scope, const char *reference,
                                  GError **error)
{
    Store *store = sandboxes->store;
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func((GDestroyNotify)sandbox_unref);

    if (!append_ended(sandboxes, found,
                      store_last_ended_sandbox_named(store, scope ?: "", reference, error)))
        return NULL;
    if (found->len > 0 || !*reference)
        return g_steal_pointer(&found);

    g_ptr_array_extend_and_steal(found, select_live(sandboxes, scope, reference, 2));
    if (found->len == 0 &&
        !append_ended(sandboxes, found,
                      store_ended_sandboxes_with_prefix(store, scope, reference, error)))
        return NULL;
    return g_steal_pointer(&found);
}

Sandbox *sandboxes_find(Sandboxes *sandboxes, const char *scope, const char *reference,
                        GError **error)
{
    Sandbox *exact = find_exactly(sandboxes, scope, reference);
    g_autoptr(GPtrArray) found = exact ? NULL : find_candidates(sandboxes, scope, reference, error);

    if (!found)
        return exact;
    if (found->len == 1)
        return sandbox_ref(found->pdata[0]);
    if (found->len == 0)
        fail(error, ERROR_SANDBOX_NOT_FOUND, "there is no sandbox '%.80s'", reference);
    else
        fail(error, ERROR_INVALID, "'%s' is ambiguous: more than one sandbox's id starts so",
             reference);
    return NULL;
}

static int compare_ages(const void *a, const void *b)
{
    const Sandbox *first = *(Sandbox *const *)a, *second = *(Sandbox *const *)b;

    if (first->created_at != second->created_at)
        return first->created_at < second->created_at ? -1 : 1;
    return strcmp(first->facts.id, second->facts.id);
}

GPtrArray *sandboxes_list(Sandboxes *sandboxes, const char *scope, bool include_ended,
                          GError **error)
{
    g_autoptr(GPtrArray) list = sandboxes_live(sandboxes, scope);

    for (guint i = list->len; i-- > 0;)
        if (((Sandbox *)list->pdata[i])->serves_worker)
            g_ptr_array_remove_index_fast(list, i);
    if (include_ended &&
        !append_ended(sandboxes, list, store_ended_sandboxes(sandboxes->store, scope, error)))
        return NULL;
    g_ptr_array_sort(list, compare_ages);

    /* One that ended between the two looks is there twice. */
    for (guint i = list->len; i-- > 1;)
        if (compare_ages(&list->pdata[i - 1], &list->pdata[i]) == 0)
            g_ptr_array_remove_index(list, i);
    return g_steal_pointer(&list);
}
