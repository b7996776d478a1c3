#include "daemon/sandbox/seeds.h"

#include "daemon/runtime/vm/qemu/snapshot.h"
#include "daemon/sandbox/boot-watch.h"
#include "daemon/sandbox/shares.h"

#define SEED_PREFIX "template-"

enum {
    MAX_CACHED_SEEDS = 24,
    FAMILY_DIGITS = 16,
    CANCEL_CHECK_MS = 200,
};

/* A tenant's interest in a cached seed, which stays while it has any. */
typedef struct {
    Share share;
    char *seed;
} Use;

struct Seeds {
    Sandboxes *owner;
    Hypervisor *hypervisor;
    Templates *templates;
    Meter *meter;
    int64_t patience_ms;
    char *boot_key;

    GMutex lock;
    GCond changed;
    GHashTable *in_hand; /* the seeds that a thread is checking, making or removing */
    GPtrArray *needed;   /* the seed of each request that is under way */
    GPtrArray *uses;
};

static void use_free(void *argument)
{
    Use *use = argument;

    g_free(use->share.tenant);
    g_free(use->seed);
    g_free(use);
}

/* What the names of all the template's seeds start with. */
static char *family_of(const Seeds *seeds, const Template *template)
{
    g_autofree char *inputs = g_strconcat(seeds->boot_key, template->image,
                                          template->version ?: template->description, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, inputs, -1);

    return g_strdup_printf(SEED_PREFIX "%.*s-", FAMILY_DIGITS, hash);
}

static char *name_of(const Seeds *seeds, const Template *template, const Resources *resources)
{
    g_autofree char *family = family_of(seeds, template);

    return g_strdup_printf("%s%d-%d-%d", family, (int)resources->cpus, (int)resources->memory_mb,
                           (int)resources->disk_mb);
}

bool seeds_include(const char *snapshot)
{
    return g_str_has_prefix(snapshot, SEED_PREFIX) && !strchr(snapshot, '.');
}

/* The templates in SCOPE, by family. */
static GHashTable *list_families(const Seeds *seeds, const char *scope)
{
    g_autoptr(GPtrArray) list = templates_list(seeds->templates, scope);
    GHashTable *families =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)template_unref);

    for (guint i = 0; i < list->len; i++)
        g_hash_table_insert(families, family_of(seeds, list->pdata[i]),
                            template_ref(list->pdata[i]));
    return families;
}

static const Template *template_of(GHashTable *families, const char *seed)
{
    g_autofree char *family = g_strndup(seed, strlen(SEED_PREFIX "-") + FAMILY_DIGITS);

    return g_hash_table_lookup(families, family);
}

/* A NULL TENANT is any. */
static Use *find_use(const Seeds *seeds, const char *seed, const char *tenant)
{
    for (guint i = 0; i < seeds->uses->len; i++) {
        Use *use = seeds->uses->pdata[i];

        if (g_str_equal(use->seed, seed) && (!tenant || g_str_equal(use->share.tenant, tenant)))
            return use;
    }
    return NULL;
}

static void note_use(Seeds *seeds, const char *seed, const char *tenant, int64_t time)
{
    Use *use = find_use(seeds, seed, tenant);

    if (!use) {
        use = g_memdup2(&(Use){{g_strdup(tenant), .wanted = 1}, g_strdup(seed)}, sizeof *use);
        g_ptr_array_add(seeds->uses, use);
    }
    use->share.used_at = time;
}

/* Who asked for a built-in template's seeds is not stored, so those become the operator's. */
static void take_stock(Seeds *seeds)
{
    g_autoptr(GHashTable) families = list_families(seeds, NULL);
    g_auto(GStrv) ids = snapshot_list(seeds->hypervisor);

    for (char **id = ids; *id; id++) {
        if (!seeds_include(*id))
            continue;

        const Template *template = template_of(families, *id);
        g_autofree char *own = template ? name_of(seeds, template, &template->resources) : NULL;
        if (!template)
            snapshot_remove(seeds->hypervisor, *id);
        else if (!g_str_equal(*id, own))
            note_use(seeds, *id, template->tenant ?: "",
                     snapshot_last_used(seeds->hypervisor, *id) * G_USEC_PER_SEC);
    }
}

Seeds *seeds_open(Sandboxes *owner, Hypervisor *hypervisor, Templates *templates, Meter *meter,
                  int64_t patience_ms, GError **error)
{
    char *boot_key = hypervisor_boot_key(hypervisor, error);
    if (!boot_key)
        return NULL;

    Seeds *seeds = g_new(Seeds, 1);
    *seeds = (Seeds){
        .owner = owner,
        .hypervisor = hypervisor,
        .templates = templates,
        .meter = meter,
        .patience_ms = patience_ms,
        .boot_key = boot_key,
        .in_hand = g_hash_table_new(g_str_hash, g_str_equal),
        .needed = g_ptr_array_new(),
        .uses = g_ptr_array_new_with_free_func(use_free),
    };
    take_stock(seeds);
    return seeds;
}

static void put_down(Seeds *seeds, const char *seed)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&seeds->lock);

    g_hash_table_remove(seeds->in_hand, seed);
    g_cond_broadcast(&seeds->changed);
}

typedef struct {
    Seeds *seeds;
    char *seed;
} Eviction;

static bool take_unwanted(Seeds *seeds, char *seed)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&seeds->lock);

    return !find_use(seeds, seed, NULL) && !g_hash_table_contains(seeds->in_hand, seed) &&
           !g_ptr_array_find_with_equal_func(seeds->needed, seed, g_str_equal, NULL) &&
           g_hash_table_add(seeds->in_hand, seed);
}

/* A request may have come for it meanwhile. That one evicts it again when it is done. */
static void run_eviction(void *argument)
{
    g_autofree Eviction *eviction = argument;
    g_autofree char *seed = eviction->seed;

    if (!take_unwanted(eviction->seeds, seed))
        return;
    snapshot_remove(eviction->seeds->hypervisor, seed);
    put_down(eviction->seeds, seed);
}

/* Under the lock. */
static void evict_if_unused(Seeds *seeds, const char *seed)
{
    if (!find_use(seeds, seed, NULL))
        background_add(seeds->hypervisor->background, run_eviction,
                       g_memdup2(&(Eviction){seeds, g_strdup(seed)}, sizeof(Eviction)));
}

/* While a request has one of these, its seed is not evicted. */
typedef struct {
    Seeds *seeds;
    char *seed;
    bool is_cached;
} Need;

static Need need_begin(Seeds *seeds, const Order *order)
{
    Need need = {seeds, name_of(seeds, order->template, &order->resources),
                 !template_has_resources(order->template, &order->resources)};
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&seeds->lock);

    g_ptr_array_add(seeds->needed, need.seed);
    return need;
}

static void need_end(Need *need)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&need->seeds->lock);

    g_ptr_array_remove_fast(need->seeds->needed, need->seed);
    if (need->is_cached)
        evict_if_unused(need->seeds, need->seed);
    g_free(need->seed);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Need, need_end)

static void keep_cached(Seeds *seeds, const char *seed, const char *tenant)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&seeds->lock);

    note_use(seeds, seed, tenant, g_get_real_time());
    shares_divide(seeds->uses, MAX_CACHED_SEEDS, MAX_CACHED_SEEDS);
    for (guint i = seeds->uses->len; i-- > 0;) {
        if (((Use *)seeds->uses->pdata[i])->share.granted)
            continue;

        Use *use = g_ptr_array_steal_index(seeds->uses, i);
        evict_if_unused(seeds, use->seed);
        use_free(use);
    }
}

static bool prepare(Instance *instance, const Template *template, const Progress *progress,
                    GError **error)
{
    /* A server expects a host name and `localhost`, which come with an identity. */
    const char *id = template->tenant || template->has_start ? template->image : NULL;

    if (!instance_start(instance, id, WARM_TIMEOUT_MS, WARM_TIMEOUT_MS, error))
        return false;
    guest_refuse_streams(instance->guest);
    return (template->starts_at_create ||
            startup_start(instance->guest, template, NULL, progress, error)) &&
           startup_warm(instance->guest, template, progress, error) &&
           (guest_freeze(instance->guest, WARM_TIMEOUT_MS) ||
            fail(error, ERROR_GUEST_FAILED, "the guest did not write out its disk"));
}

static bool prepare_within_limits(Seeds *seeds, Instance *instance, const Template *template,
                                  const Progress *progress, GError **error)
{
    if (!template->tenant || template->internal)
        return prepare(instance, template, progress, error);

    BootWatch *watch = boot_watch_start(seeds->owner, template->tenant, instance->machine);
    bool prepared = prepare(instance, template, progress, error);
    return boot_watch_finish(watch, error) && prepared;
}

/* A boot that runs a tenant's commands is booked like a sandbox that has ended. */
static void book(const Seeds *seeds, const Order *order, Machine *machine, int64_t born_at)
{
    int64_t now = g_get_real_time() / 1000;

    if (order->template->tenant && !order->template->internal)
        meter_record(seeds->meter, &(Reading){.tenant = order->tenant,
                                              .sandbox = machine_id(machine),
                                              .template = order->template->name,
                                              .cpus = order->resources.cpus,
                                              .memory_mb = order->resources.memory_mb,
                                              .born_at = born_at,
                                              .time = now,
                                              .total_alive_ms = now - born_at,
                                              .total_cpu_ms = machine_cpu_ms(machine),
                                              .is_last = true});
}

static bool make(Seeds *seeds, const Order *order, const Progress *progress, const char *seed,
                 GError **error)
{
    Hypervisor *hypervisor = seeds->hypervisor;
    const Template *template = order->template;
    g_autofree char *news =
        g_strdup_printf("booting the template %s with %d vCPUs and %d MB, once", template->name,
                        (int)order->resources.cpus, (int)order->resources.memory_mb);

    g_message("%s", news);
    progress_log(progress, "%s", news);
    snapshot_remove(hypervisor, seed);

    g_auto(Instance) instance = {
        .machine = machine_boot(hypervisor, template->image, &order->resources, error)};
    int64_t born_at = g_get_real_time() / 1000;
    bool prepared =
        instance.machine && prepare_within_limits(seeds, &instance, template, progress, error);
    if (instance.machine)
        book(seeds, order, instance.machine, born_at);
    if (!prepared || !machine_capture(instance.machine, seed, true, error))
        return fail_within(error, "cannot prepare the template %s", template->name);
    snapshot_merge(hypervisor, seed);
    return true;
}

static bool take_in_hand(Seeds *seeds, char *seed, const Progress *progress, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&seeds->lock);

    while (g_hash_table_contains(seeds->in_hand, seed)) {
        if (!progress_wait(progress, 0, error))
            return false;
        g_cond_wait_until(&seeds->changed, &seeds->lock, deadline_after(CANCEL_CHECK_MS) * 1000);
    }
    return g_hash_table_add(seeds->in_hand, seed);
}

static bool provide(const Need *need, const Order *order, const Progress *progress, GError **error)
{
    Seeds *seeds = need->seeds;

    if (!take_in_hand(seeds, need->seed, progress, error))
        return false;

    bool ok = snapshot_check(seeds->hypervisor, need->seed, NULL) ||
              make(seeds, order, progress, need->seed, error);
    if (ok && need->is_cached)
        keep_cached(seeds, need->seed, order->tenant);
    put_down(seeds, need->seed);
    return ok;
}

bool seeds_provide(Seeds *seeds, const Order *order, const Progress *progress, GError **error)
{
    g_auto(Need) need = need_begin(seeds, order);

    return provide(&need, order, progress, error);
}

bool seeds_grow(Seeds *seeds, const Order *order, const Progress *progress, const char *id,
                Instance *instance, GError **error)
{
    g_auto(Need) need = need_begin(seeds, order);

    return provide(&need, order, progress, error) &&
           (instance->machine = machine_restore(seeds->hypervisor, need.seed, error)) &&
           instance_start(instance, id, MAX(START_TIMEOUT_MS, seeds->patience_ms),
                          seeds->patience_ms, error);
}

void seeds_remove(Seeds *seeds, const Template *template)
{
    g_autofree char *family = family_of(seeds, template);
    g_auto(GStrv) ids = snapshot_list(seeds->hypervisor);

    for (char **id = ids; *id; id++)
        if (g_str_has_prefix(*id, family))
            snapshot_remove(seeds->hypervisor, *id);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&seeds->lock);
    for (guint i = seeds->uses->len; i-- > 0;)
        if (g_str_has_prefix(((Use *)seeds->uses->pdata[i])->seed, family))
            g_ptr_array_remove_index(seeds->uses, i);
}

/* Not from a listing, which grows with the paused sandboxes. */
static GHashTable *name_seeds(Seeds *seeds, GHashTable *families)
{
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GList) templates = g_hash_table_get_values(families);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&seeds->lock);

    for (GList *link = templates; link; link = link->next)
        g_hash_table_add(names, name_of(seeds, link->data, &((Template *)link->data)->resources));
    for (guint i = 0; i < seeds->uses->len; i++)
        g_hash_table_add(names, g_strdup(((Use *)seeds->uses->pdata[i])->seed));
    return names;
}

int64_t seeds_stored_bytes(Seeds *seeds, const char *tenant)
{
    g_autoptr(GHashTable) families = list_families(seeds, tenant);
    g_autoptr(GHashTable) names = name_seeds(seeds, families);
    g_autoptr(GList) ids = g_hash_table_get_keys(names);
    int64_t bytes = 0;

    for (GList *id = ids; id; id = id->next) {
        const Template *template = template_of(families, id->data);

        if (template && template->tenant)
            bytes += snapshot_size(seeds->hypervisor, id->data, NULL).total;
    }
    return bytes;
}

void seeds_note_files(Seeds *seeds, GHashTable *counted)
{
    g_autoptr(GHashTable) families = list_families(seeds, NULL);
    g_autoptr(GHashTable) names = name_seeds(seeds, families);
    g_autoptr(GList) ids = g_hash_table_get_keys(names);

    for (GList *id = ids; id; id = id->next)
        snapshot_size(seeds->hypervisor, id->data, counted);
}
