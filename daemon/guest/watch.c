#include "daemon/guest/watch.h"

struct Watch {
    Call *call;
    char *path, *user;
    bool privileged, with_entries;
};

Watch *watch_open(Caller caller, const WatchSpec *spec, GError **error)
{
    Call *call = guest_watch(caller, spec->directory, spec->recursive, error);

    if (!call)
        return NULL;

    Watch watch = {call, g_strdup(spec->directory.path), g_strdup(spec->directory.user),
                   spec->directory.privileged, spec->with_entries};
    return g_memdup2(&watch, sizeof watch);
}

void watch_close(Watch *watch)
{
    call_close(watch->call);
    g_free(watch->path);
    g_free(watch->user);
    g_free(watch);
}

void watch_detach(Watch *watch)
{
    call_detach(watch->call);
}

static FileEntry *stat_changed(Watch *watch, Caller caller, const FileChange *change)
{
    g_autofree char *path = g_build_filename(watch->path, change->path, NULL);

    if (g_str_equal(change->what, "remove") || g_str_equal(change->what, "rename"))
        return NULL;
    return guest_stat(caller, (FileRef){path, watch->user, watch->privileged}, NULL);
}

bool watch_next(Watch *watch, Caller caller, Deadline deadline, WatchEvent *event, GError **error)
{
    int ready = call_await(watch->call, deadline, error);

    *event = (WatchEvent){0};
    if (ready <= 0)
        return ready == 0;
    if (!(event->change = guest_next_change(watch->call, error)))
        return false;
    if (watch->with_entries)
        event->entry = stat_changed(watch, caller, event->change);
    return true;
}

void watch_event_clear(WatchEvent *event)
{
    g_clear_pointer(&event->change, file_change_free);
    g_clear_pointer(&event->entry, file_entry_free);
}
