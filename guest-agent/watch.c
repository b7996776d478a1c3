/*
 * Implements `file.watch` with inotify, which watches one directory at a time. A new directory may
 * fill before its watch is added, so everything found in it is reported as created. An event may be
 * duplicated, but is never missed.
 */
#include "guest-agent/operations.h"
#include "guest-agent/path.h"

#include <poll.h>
#include <search.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>

enum {
    WATCHED_EVENTS = IN_CREATE | IN_MOVE | IN_MODIFY | IN_DELETE | IN_ATTRIB | IN_EXCL_UNLINK |
                     IN_MOVE_SELF | IN_ONLYDIR,
};

static const struct {
    uint32_t mask;
    const char *name;
} event_names[] = {
    {IN_CREATE | IN_MOVED_TO, "create"}, {IN_MODIFY, "write"}, {IN_DELETE, "remove"},
    {IN_MOVED_FROM, "rename"},           {IN_ATTRIB, "chmod"}, {0},
};

typedef struct {
    int descriptor;
    char *path; /* absolute, or NULL once it has moved away */
} Directory;

typedef struct {
    Request *request;
    bool recursive;
    int inotify;
    void *directories; /* a search tree, by descriptor */
    const char *moved; /* for forget_if_moved() */
} Watch;

static int by_descriptor(const void *a, const void *b)
{
    return ((const Directory *)a)->descriptor - ((const Directory *)b)->descriptor;
}

static void directory_free(void *directory)
{
    free(((Directory *)directory)->path);
    free(directory);
}

static void watch_clear(Watch *watch)
{
    tdestroy(watch->directories, directory_free);
    close_fd_at(&watch->inotify);
}

static Directory *find_directory(Watch *watch, int descriptor)
{
    Directory **found = tfind(&(Directory){descriptor, NULL}, &watch->directories, by_descriptor);

    return found ? *found : NULL;
}

static int add_directory(Watch *watch, const char *path)
{
    int descriptor = inotify_add_watch(watch->inotify, path, WATCHED_EVENTS);

    if (descriptor < 0)
        return -errno;

    Directory *directory = find_directory(watch, descriptor);
    if (!directory) {
        auto_free Directory *fresh = calloc(1, sizeof *fresh);
        if (!fresh)
            return -ENOMEM;
        fresh->descriptor = descriptor;
        if (!tsearch(fresh, &watch->directories, by_descriptor))
            return -ENOMEM;
        directory = steal(&fresh);
    }
    free(directory->path);
    return (directory->path = strdup(path)) ? 0 : -ENOMEM;
}

static int send_event(Watch *watch, const char *name, const char *path)
{
    json_object *message = json_object_new_object();
    const char *relative = path + strlen(watch->request->path);

    message_set_string(message, "event", name);
    message_set_string(message, "path", relative + strspn(relative, "/"));
    return reply(watch->request, message);
}

static int cannot_watch(Watch *watch, const char *path, int cause)
{
    if (cause == -ENOSPC)
        return fail(&watch->request->failure, "guest_full",
                    "cannot watch %s: the guest has no watches left", path);
    return fail_with(&watch->request->failure, cause, "cannot watch %s", path);
}

/* A directory that is already gone, or that this user cannot read, is skipped. */
static int add_subdirectory(Watch *watch, const char *path)
{
    int result = add_directory(watch, path);

    if (result == 0 || result == -ENOENT || result == -ENOTDIR || result == -EACCES)
        return 0;
    return cannot_watch(watch, path, result);
}

static int add_tree(Watch *watch, const char *path, int options, bool announce)
{
    auto_walk FTS *walk = path_walk(path, FTS_NOSTAT | options);
    int result = walk ? 0 : cannot_watch(watch, path, -errno);

    for (const FTSENT *entry; result == 0 && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_DP || path_walk_failure(entry))
            continue;
        if (announce && entry->fts_level > FTS_ROOTLEVEL)
            result = send_event(watch, "create", entry->fts_path);
        if (result == 0 && entry->fts_info == FTS_D)
            result = add_subdirectory(watch, entry->fts_path);
    }
    return result;
}

static void forget_if_moved(const void *node, VISIT visit, void *context)
{
    const Watch *watch = context;
    Directory *directory = *(Directory *const *)node;
    size_t length = strlen(watch->moved);

    if ((visit != postorder && visit != leaf) || !directory->path ||
        strncmp(directory->path, watch->moved, length) != 0 ||
        (directory->path[length] && directory->path[length] != '/'))
        return;
    inotify_rm_watch(watch->inotify, directory->descriptor);
    free(steal(&directory->path));
}

static int follow_directory(Watch *watch, uint32_t mask, const char *path)
{
    if (mask & IN_MOVED_FROM) {
        watch->moved = path;
        twalk_r(watch->directories, forget_if_moved, watch);
        watch->moved = NULL;
    }
    return mask & (IN_CREATE | IN_MOVED_TO) ? add_tree(watch, path, 0, mask & IN_CREATE) : 0;
}

static int handle_child_event(Watch *watch, const char *parent, const struct inotify_event *event)
{
    auto_free char *path = NULL;
    int result = 0;

    if (asprintf(&path, "%s/%s", parent[1] ? parent : "", event->name) < 0)
        return cannot_watch(watch, parent, -ENOMEM);
    for (size_t i = 0; event_names[i].name && result == 0; i++)
        if (event->mask & event_names[i].mask)
            result = send_event(watch, event_names[i].name, path);
    if (result == 0 && watch->recursive && (event->mask & IN_ISDIR))
        result = follow_directory(watch, event->mask, path);
    return result;
}

static int handle_event(Watch *watch, const struct inotify_event *event)
{
    Request *request = watch->request;
    Directory *directory = find_directory(watch, event->wd);

    if (event->mask & IN_Q_OVERFLOW)
        return fail(&request->failure, "guest_full",
                    "events in %s were lost: they came faster than they were read", request->path);
    if (!directory)
        return 0;
    if (event->len > 0)
        return directory->path ? handle_child_event(watch, directory->path, event) : 0;
    if ((event->mask & (IN_IGNORED | IN_MOVE_SELF)) && directory->path &&
        strcmp(directory->path, request->path) == 0)
        return fail(&request->failure, "not_found", "%s was removed or moved", request->path);
    if (event->mask & IN_IGNORED) {
        tdelete(directory, &watch->directories, by_descriptor);
        directory_free(directory);
    }
    return 0;
}

static int handle_events(Watch *watch)
{
    _Alignas(struct inotify_event) char buffer[4096];
    ssize_t length = read(watch->inotify, buffer, sizeof buffer);
    int result = 0;

    for (ssize_t at = 0; at < length && result == 0;) {
        const struct inotify_event *event = (const void *)(buffer + at);

        result = handle_event(watch, event);
        at += sizeof *event + event->len;
    }
    return result;
}

static int relay_events(Watch *watch)
{
    Stream *stream = watch->request->stream;
    struct pollfd waits[] = {{watch->inotify, POLLIN, 0}, {stream_poll_fd(stream), POLLIN, 0}};
    auto_record Record ignored = {0};
    int result = waits[1].fd < 0 ? cannot_watch(watch, watch->request->path, waits[1].fd) : 0;

    while (result == 0) {
        poll(waits, 2, -1);
        result = waits[1].revents ? stream_receive(stream, &ignored, DEADLINE_NEVER)
                                  : handle_events(watch);
    }
    return result;
}

int op_file_watch(Request *request)
{
    __attribute__((cleanup(watch_clear))) Watch watch = {
        .request = request,
        .recursive = message_bool(request->message, "recursive", false),
        .inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
    };
    int result = watch.inotify < 0 ? -errno : add_directory(&watch, request->path);

    if (result < 0)
        return cannot_watch(&watch, request->path, result);
    if (watch.recursive)
        result = add_tree(&watch, request->path, FTS_COMFOLLOW, false);
    return result ?: reply_empty(request) ?: relay_events(&watch);
}
