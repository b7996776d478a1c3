#include "daemon/front/e2b/pending-builds.h"

enum {
    LIFETIME_MS = 2 * 60 * 60 * 1000,
    MAX_PER_TENANT = 256,
};

struct PendingBuilds {
    GMutex lock;
    GPtrArray *all; /* oldest first */
};

static void pending_build_clear(void *argument)
{
    PendingBuild *pending = argument;

    g_free(pending->id);
    g_free(pending->secret);
    g_free(pending->tenant);
    g_free(pending->name);
    g_strfreev(pending->tags);
}

void pending_build_unref(PendingBuild *pending)
{
    g_atomic_rc_box_release_full(pending, pending_build_clear);
}

static void forget_removed_tenant(const Event *event, void *context)
{
    if (!g_str_equal(event->type, "tenant.removed"))
        return;

    PendingBuilds *builds = context;
    const char *tenant = message_string(event->details, "tenant", "");
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&builds->lock);
    for (guint i = builds->all->len; i-- > 0;)
        if (g_str_equal(((PendingBuild *)builds->all->pdata[i])->tenant, tenant))
            g_ptr_array_remove_index(builds->all, i);
}

PendingBuilds *pending_builds_new(Events *events)
{
    PendingBuilds *builds = g_new0(PendingBuilds, 1);

    builds->all = g_ptr_array_new_with_free_func((GDestroyNotify)pending_build_unref);
    events_listen(events, forget_removed_tenant, builds);
    return builds;
}

static void make_room(PendingBuilds *builds, const char *tenant)
{
    unsigned count = 0;

    for (guint i = builds->all->len; i-- > 0;) {
        const PendingBuild *pending = builds->all->pdata[i];

        if (deadline_remaining(pending->expires) == 0 ||
            (g_str_equal(pending->tenant, tenant) && ++count >= MAX_PER_TENANT))
            g_ptr_array_remove_index(builds->all, i);
    }
}

PendingBuild *pending_builds_add(PendingBuilds *builds, const char *tenant, const char *name,
                                 const char *const *tags, const Resources *resources)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&builds->lock);
    PendingBuild *pending = g_atomic_rc_box_new(PendingBuild);

    *pending = (PendingBuild){
        .id = id_new(),
        .secret = id_new(),
        .tenant = g_strdup(tenant),
        .name = g_strdup(name),
        .tags = g_strdupv((char **)tags),
        .resources = *resources,
        .expires = deadline_after(LIFETIME_MS),
    };
    make_room(builds, tenant);
    g_ptr_array_add(builds->all, pending);
    return g_atomic_rc_box_acquire(pending);
}

/* By ID unless that is NULL. */
static PendingBuild *find(PendingBuilds *builds, const char *id, const char *tenant,
                          const char *name)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&builds->lock);

    for (guint i = builds->all->len; i-- > 0;) {
        PendingBuild *pending = builds->all->pdata[i];

        if (deadline_remaining(pending->expires) > 0 &&
            (id ? g_str_equal(pending->id, id)
                : g_str_equal(pending->tenant, tenant) && g_str_equal(pending->name, name)))
            return g_atomic_rc_box_acquire(pending);
    }
    return NULL;
}

PendingBuild *pending_builds_with_id(PendingBuilds *builds, const char *id)
{
    return find(builds, id, "", "");
}

PendingBuild *pending_builds_latest(PendingBuilds *builds, const char *tenant, const char *name)
{
    return find(builds, NULL, tenant, name);
}
