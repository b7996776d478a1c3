#include "daemon/runtime/vm/pool-targets.h"

struct PoolTargets {
    Pool *pool;
    Templates *templates;
    bool has_machines;

    GMutex lock;
    int64_t size;
    GStrv names;
};

PoolTargets *pool_targets_new(Pool *pool, Templates *templates, bool has_machines)
{
    return g_memdup2(&(PoolTargets){pool, templates, .has_machines = has_machines},
                     sizeof(PoolTargets));
}

void pool_targets_configure(PoolTargets *targets, int64_t size, const char *names)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&targets->lock);

    g_strfreev(targets->names);
    targets->names = g_strsplit_set(names, ", ", -1);
    targets->size = size;
}

static void target_clear(void *target)
{
    template_unref(((PoolTarget *)target)->template);
}

static bool has_target(const GArray *list, const Template *template)
{
    for (guint i = 0; i < list->len; i++)
        if (g_array_index(list, PoolTarget, i).template == template)
            return true;
    return false;
}

static GArray *list_host_targets(const PoolTargets *targets, bool warns)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(PoolTarget));

    g_array_set_clear_func(list, target_clear);
    for (char **name = targets->names; *name; name++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Template) template = templates_find(targets->templates, NULL, *name, &error);

        if (template && template_check_has_image(template, &error))
            g_array_append_vals(list, &(PoolTarget){template_ref(template), targets->size, NULL},
                                1);
        else if (**name && warns)
            g_warning("pool-templates: %s", error->message);
    }
    return list;
}

GArray *pool_targets_of_host(PoolTargets *targets)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&targets->lock);

    return list_host_targets(targets, false);
}

void pool_targets_update(PoolTargets *targets, bool warns)
{
    if (!targets->has_machines)
        return;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&targets->lock);
    g_autoptr(GPtrArray) all = templates_list(targets->templates, NULL);
    g_autoptr(GArray) list = list_host_targets(targets, warns);

    for (guint i = 0; i < all->len; i++) {
        Template *template = all->pdata[i];
        g_autoptr(GPtrArray) tags = templates_tags_of(targets->templates, template);

        if (template->version && tags->len == 0)
            pool_retire(targets->pool, template);
        else if (template->pool_size > 0 && !has_target(list, template))
            g_array_append_vals(list,
                                &(PoolTarget){template_ref(template), template->pool_size,
                                              template->is_shared ? NULL : template->tenant},
                                1);
    }
    pool_set_targets(targets->pool, targets->size, list);
}
