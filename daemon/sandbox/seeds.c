#include "daemon/sandbox/seeds.h"

#include "daemon/guest/processes.h"
#include "daemon/vm/snapshot.h"

#define SEED_PREFIX "template-"

enum {
    MAX_SEEDS = 24,
    WARM_TIMEOUT_MS = 360 * 1000, /* importing pandas on a busy, emulating host takes minutes */
};

struct Seeds {
    Hypervisor *hypervisor;
    int64_t patience_ms;
    char *boot_key;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    GHashTable *in_hand; /* the seeds that a thread is checking or making */
};

Seeds *seeds_new(Hypervisor *hypervisor, int64_t patience_ms, GError **error)
{
    Seeds seeds = {
        .hypervisor = hypervisor,
        .patience_ms = patience_ms,
        .boot_key = hypervisor_boot_key(hypervisor, error),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };

    if (!seeds.boot_key)
        return NULL;
    seeds.in_hand = g_hash_table_new(g_str_hash, g_str_equal);
    return g_memdup2(&seeds, sizeof seeds);
}

/* What the names of all the template's seeds start with. */
static char *family_of(const Seeds *seeds, const Template *template)
{
    g_autofree char *inputs =
        g_strconcat(seeds->boot_key, template->image, template->description, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, inputs, -1);

    return g_strdup_printf(SEED_PREFIX "%.16s-", hash);
}

bool seeds_include(const char *snapshot)
{
    return g_str_has_prefix(snapshot, SEED_PREFIX) && !strchr(snapshot, '.');
}

bool seeds_want(const Seeds *seeds, const Templates *templates, const char *snapshot)
{
    const GPtrArray *list = templates_list(templates);

    for (guint i = 0; seeds_include(snapshot) && i < list->len; i++) {
        g_autofree char *family = family_of(seeds, list->pdata[i]);

        if (g_str_has_prefix(snapshot, family))
            return true;
    }
    return false;
}

/* A command that fails, as in a shape too small for it, only leaves the guest colder. */
static bool warm(Guest *guest, const Template *template, GError **error)
{
    auto_json json_object *description = template_describe(template);
    json_object *commands = message_member(description, "warm", json_type_array);

    for (size_t i = 0; commands && i < json_object_array_length(commands); i++) {
        Command command = {
            .argv = json_object_array_get_idx(commands, i),
            .env = message_member(description, "env", json_type_object),
            .user = message_string(description, "user", NULL),
            .tag = INTERNAL_TAG "warm",
        };
        Exit exit;

        if (!guest_run(UNATTENDED(guest), &command, &exit, error))
            return fail_within(error, "cannot run %s", message_text(command.argv, NULL));
    }
    return guest_freeze(guest, WARM_TIMEOUT_MS) ||
           fail(error, ERROR_GUEST_FAILED, "the guest did not write out its disk");
}

static void evict_oldest(Hypervisor *hypervisor)
{
    g_auto(GStrv) ids = snapshot_list(hypervisor);
    const char *oldest = NULL;
    size_t count = 0;

    for (char **id = ids; *id; id++) {
        if (!seeds_include(*id))
            continue;
        if (count++ == 0 ||
            snapshot_last_used(hypervisor, *id) < snapshot_last_used(hypervisor, oldest))
            oldest = *id;
    }
    if (count >= MAX_SEEDS)
        snapshot_remove(hypervisor, oldest);
}

static bool make(Seeds *seeds, const Template *template, const Shape *shape, const char *seed,
                 GError **error)
{
    Hypervisor *hypervisor = seeds->hypervisor;

    g_message("booting the template %s with %d vCPUs and %d MB, once", template->name,
              (int)shape->cpus, (int)shape->memory_mb);
    snapshot_remove(hypervisor, seed);
    evict_oldest(hypervisor);

    g_auto(Instance) instance = {machine_boot(hypervisor, template->image, shape, error), NULL};
    if (!instance.machine ||
        !instance_start(&instance, NULL, WARM_TIMEOUT_MS, WARM_TIMEOUT_MS, error) ||
        !warm(instance.guest, template, error) ||
        !machine_capture(instance.machine, seed, true, error))
        return fail_within(error, "cannot prepare the template %s", template->name);
    snapshot_join(hypervisor, seed);
    return true;
}

static bool provide(Seeds *seeds, const Template *template, const Shape *shape, const char *seed,
                    GError **error)
{
    pthread_mutex_lock(&seeds->lock);
    while (g_hash_table_contains(seeds->in_hand, seed))
        pthread_cond_wait(&seeds->changed, &seeds->lock);
    g_hash_table_add(seeds->in_hand, (void *)seed);
    pthread_mutex_unlock(&seeds->lock);

    bool ok =
        snapshot_check(seeds->hypervisor, seed, NULL) || make(seeds, template, shape, seed, error);

    LOCK_SCOPE(&seeds->lock);
    g_hash_table_remove(seeds->in_hand, seed);
    pthread_cond_broadcast(&seeds->changed);
    return ok;
}

bool seeds_grow(Seeds *seeds, const Template *template, const Shape *shape, const char *id,
                Instance *instance, GError **error)
{
    g_autofree char *family = family_of(seeds, template);
    g_autofree char *seed = g_strdup_printf("%s%d-%d-%d", family, (int)shape->cpus,
                                            (int)shape->memory_mb, (int)shape->disk_mb);

    return provide(seeds, template, shape, seed, error) &&
           (instance->machine = machine_restore(seeds->hypervisor, seed, error)) &&
           instance_start(instance, id, MAX(START_TIMEOUT_MS, seeds->patience_ms),
                          seeds->patience_ms, error);
}
