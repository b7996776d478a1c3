/* The register of sandboxes: live ones in memory, ended ones in the database alone. */
#include "daemon/sandbox/private.h"
#include "daemon/sandbox/workspaces.h"

static int compare_ids(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    return strcmp(a, b);
}

Sandboxes *sandboxes_open(Store *store, Hypervisor *hypervisor, Templates *templates,
                          Tenants *tenants, const SandboxesOptions *options, GError **error)
{
    Sandboxes *sandboxes = g_new(Sandboxes, 1);

    *sandboxes = (Sandboxes){
        .options = *options,
        .store = store,
        .hypervisor = hypervisor,
        .templates = templates,
        .tenants = tenants,
        .events = options->events,
        .admission = admission_new(&sandboxes->options.limits, tenants),
        .seeds = seeds_open(sandboxes, hypervisor, templates, options->meter,
                            options->guest_timeout_ms, error),
        .unstored_ends = g_async_queue_new(),
        .by_id = g_tree_new_full(compare_ids, NULL, NULL, (GDestroyNotify)sandbox_unref),
        .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .running = g_hash_table_new(NULL, NULL),
        .holdings = g_hash_table_new(g_str_hash, g_str_equal),
    };
    sandboxes->options.limits.memory_cgroup = hypervisor_memory_cgroup(hypervisor);
    if (!sandboxes->seeds ||
        !(sandboxes->workspaces = sandboxes_open_workspaces(sandboxes, error)) ||
        !sandboxes_recover(sandboxes, error) || !sandboxes_start_metering(sandboxes, error))
        return NULL;
    sandboxes->pool = pool_new(sandboxes->seeds, sandboxes->admission, options->meter, error);
    if (!sandboxes->pool)
        return NULL;
    sandboxes_stock_pool(sandboxes, options->pool_size, options->pool_templates);
    sandboxes_follow_templates(sandboxes);
    sandboxes_supervise(sandboxes);
    return sandboxes;
}

void sandboxes_reconfigure(Sandboxes *sandboxes, const SandboxesOptions *options)
{
    AdmissionLimits *limits = &sandboxes->options.limits;
    g_autoptr(GPtrArray) live = sandboxes_live(sandboxes, NULL);

    limits->max_sandboxes = options->limits.max_sandboxes;
    limits->max_memory = options->limits.max_memory;
    limits->min_free_memory = options->limits.min_free_memory;
    limits->min_free_disk = options->limits.min_free_disk;
    sandboxes->options.keep_ended_ms = options->keep_ended_ms;
    sandboxes_stock_pool(sandboxes, options->pool_size, options->pool_templates);
    for (guint i = 0; i < live->len; i++)
        sandbox_egress_apply_policy(((Sandbox *)live->pdata[i])->uplink, NULL);
}

Change *change_begin(Sandboxes *sandboxes)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandboxes->lock);

    while (sandboxes->closing)
        g_cond_wait(&sandboxes->changed, &sandboxes->lock);
    sandboxes->changes++;
    return sandboxes;
}

void change_end(Change *change)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&change->lock);

    change->changes--;
    g_cond_broadcast(&change->changed);
}

void sandboxes_close(Sandboxes *sandboxes)
{
    /* Stopping is no worse than a crash, so a change that drags on is left behind. */
    int64_t give_up_at = g_get_monotonic_time() + 20 * G_TIME_SPAN_SECOND;

    g_mutex_lock(&sandboxes->lock);
    sandboxes->closing = true;
    while (sandboxes->changes > 0 &&
           g_cond_wait_until(&sandboxes->changed, &sandboxes->lock, give_up_at))
        continue;
    g_mutex_unlock(&sandboxes->lock);
    sandboxes_meter(sandboxes, NULL, NULL);
    pool_close(sandboxes->pool);
}

static char *name_key(const char *tenant, const char *name)
{
    return g_strconcat(tenant, "/", name, NULL);
}

static bool is_in_scope(const Sandbox *sandbox, const char *scope)
{
    return !scope || g_str_equal(sandbox->tenant, scope);
}

static Holdings *holdings_of(Sandboxes *sandboxes, const char *tenant)
{
    Holdings *holdings = g_hash_table_lookup(sandboxes->holdings, tenant);

    if (!holdings) {
        holdings = g_new0(Holdings, 1);
        holdings->by_id = g_tree_new_with_data(compare_ids, NULL);
        g_hash_table_insert(sandboxes->holdings, g_strdup(tenant), holdings);
    }
    return holdings;
}

Holdings *sandboxes_holdings(Sandboxes *sandboxes, const char *tenant)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandboxes->lock);

    return holdings_of(sandboxes, tenant);
}

static void count_in(Sandboxes *sandboxes, Sandbox *sandbox)
{
    if (sandbox_row_is(sandbox->row, STATE_RUNNING))
        g_hash_table_add(sandboxes->running, sandbox);
    else
        holdings_of(sandboxes, sandbox->tenant)->paused++;
}

static void count_out(Sandboxes *sandboxes, Sandbox *sandbox)
{
    if (!g_hash_table_remove(sandboxes->running, sandbox))
        holdings_of(sandboxes, sandbox->tenant)->paused--;
}

void sandboxes_refile(Sandboxes *sandboxes, Sandbox *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandboxes->lock);

    count_out(sandboxes, sandbox);
    count_in(sandboxes, sandbox);
}

Sandbox *sandboxes_add(Sandboxes *sandboxes, SandboxRow *row, Instance *instance)
{
    Sandbox *sandbox = sandbox_new(sandboxes, row);

    sandbox_install(sandbox, NULL, instance);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandboxes->lock);
    g_tree_insert(sandboxes->by_id, sandbox->id, sandbox_ref(sandbox));
    g_tree_insert(holdings_of(sandboxes, sandbox->tenant)->by_id, sandbox->id, sandbox);
    count_in(sandboxes, sandbox);
    if (row->name)
        g_hash_table_insert(sandboxes->by_name, name_key(row->tenant, row->name), sandbox);
    g_cond_broadcast(&sandboxes->changed);
    return sandbox;
}

void sandboxes_drop(Sandboxes *sandboxes, Sandbox *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&sandboxes->lock);

    if (sandbox->row->name) {
        g_autofree char *key = name_key(sandbox->tenant, sandbox->row->name);

        g_hash_table_remove(sandboxes->by_name, key);
    }
    count_out(sandboxes, sandbox);
    g_tree_remove(holdings_of(sandboxes, sandbox->tenant)->by_id, sandbox->id);
    g_tree_remove(sandboxes->by_id, sandbox->id);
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
    GTree *by_id = scope ? holdings_of(sandboxes, scope)->by_id : sandboxes->by_id;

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
    return strcmp(first->id, second->id);
}

GPtrArray *sandboxes_list(Sandboxes *sandboxes, const char *scope, bool include_ended,
                          GError **error)
{
    g_autoptr(GPtrArray) list = sandboxes_live(sandboxes, scope);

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
