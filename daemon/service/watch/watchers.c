#include "daemon/service/watch/watchers.h"

enum {
    /* What was done just before a poll may still be on its way. */
    SETTLE_MS = 30,
    LONGEST_COLLECTION_MS = 1000,
    MAX_EVENTS_AT_ONCE = 4096,
};

typedef struct {
    GMutex lock; /* held while the watch is read */
    Watch *watch;
    GError *failure;
} Watcher;

struct Watchers {
    GMutex lock;
    GHashTable *by_id;
};

static void watcher_clear(void *argument)
{
    Watcher *watcher = argument;

    watch_close(watcher->watch);
    g_clear_error(&watcher->failure);
    g_mutex_clear(&watcher->lock);
}

static void watcher_unref(void *watcher)
{
    g_atomic_rc_box_release_full(watcher, watcher_clear);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Watcher, watcher_unref)

static void *open_sandbox(void *context G_GNUC_UNUSED, Sandbox *sandbox G_GNUC_UNUSED,
                          const SandboxRow *row G_GNUC_UNUSED)
{
    Watchers *watchers = g_new(Watchers, 1);

    g_mutex_init(&watchers->lock);
    watchers->by_id = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, watcher_unref);
    return watchers;
}

static void close_sandbox(void *state)
{
    Watchers *watchers = state;

    g_hash_table_unref(watchers->by_id);
    g_mutex_clear(&watchers->lock);
    g_free(watchers);
}

static const Service service = {.open = open_sandbox, .close = close_sandbox};

void watcher_service_add(Sandboxes *sandboxes)
{
    sandboxes_add_service(sandboxes, &service, sandboxes);
}

Watchers *sandbox_watchers(Sandbox *sandbox)
{
    return sandbox_state(sandbox, &service);
}

char *watchers_add(Watchers *watchers, Watch *watch, GError **error)
{
    g_autoptr(Watcher) watcher = g_atomic_rc_box_new0(Watcher);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&watchers->lock);

    g_mutex_init(&watcher->lock);
    watcher->watch = watch;
    watch_detach(watch);
    if (g_hash_table_size(watchers->by_id) >= MAX_WATCHERS) {
        fail(error, ERROR_QUOTA, "the sandbox has %d watchers: remove one first", MAX_WATCHERS);
        return NULL;
    }

    char *id = id_new();
    g_hash_table_insert(watchers->by_id, g_strdup(id), g_steal_pointer(&watcher));
    return id;
}

static Watcher *find(Watchers *watchers, const char *id, bool forget, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&watchers->lock);
    Watcher *watcher = g_hash_table_lookup(watchers->by_id, id);

    if (!watcher) {
        fail(error, ERROR_NOT_FOUND, "there is no watcher '%.80s'", id);
        return NULL;
    }
    watcher = g_atomic_rc_box_acquire(watcher);
    if (forget)
        g_hash_table_remove(watchers->by_id, id);
    return watcher;
}

bool watchers_remove(Watchers *watchers, const char *id, GError **error)
{
    g_autoptr(Watcher) watcher = find(watchers, id, true, error);

    return watcher != NULL;
}

static void collect(Watcher *watcher, Caller caller, GArray *events)
{
    Deadline settled = deadline_after(SETTLE_MS), latest = deadline_after(LONGEST_COLLECTION_MS);
    WatchEvent event;

    while (!watcher->failure && events->len < MAX_EVENTS_AT_ONCE && deadline_remaining(latest) &&
           watch_next(watcher->watch, caller, settled, &event, &watcher->failure) && event.change)
        g_array_append_val(events, event);
    if (error_is(watcher->failure, ERROR_GUEST_LOST)) {
        g_clear_error(&watcher->failure);
        fail(&watcher->failure, ERROR_CONFLICT,
             "the watch ended when the sandbox was rolled back, booted afresh or lost its link: "
             "start another");
    }
}

GArray *watchers_collect(Watchers *watchers, Caller caller, const char *id, GError **error)
{
    g_autoptr(Watcher) watcher = find(watchers, id, false, error);
    if (!watcher)
        return NULL;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&watcher->lock);
    g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(WatchEvent));
    g_array_set_clear_func(events, (GDestroyNotify)watch_event_clear);
    collect(watcher, caller, events);
    if (events->len > 0 || !watcher->failure)
        return g_steal_pointer(&events);
    g_propagate_error(error, g_error_copy(watcher->failure));
    return NULL;
}
