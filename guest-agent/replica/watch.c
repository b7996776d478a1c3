/*
 * Detects changes without walking the tree. Unlike inotify, fanotify reports the inode, which leads
 * to a file's other hard links, and the thread, which identifies the agent's own writes.
 */
#include "guest-agent/replica/replica.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/fanotify.h>
#include <sys/sysmacros.h>

enum {
    WRITES = FAN_MODIFY | FAN_CLOSE_WRITE | FAN_ATTRIB,
    NAME_CHANGES = FAN_CREATE | FAN_DELETE | FAN_MOVE,
};

int watch_open(void)
{
    return fanotify_init(FAN_CLASS_NOTIF | FAN_CLOEXEC | FAN_NONBLOCK | FAN_UNLIMITED_MARKS |
                             FAN_REPORT_TID | FAN_REPORT_DFID_NAME_TARGET,
                         O_RDONLY);
}

void watch_folder(Replica *replica, Item *item, int fd)
{
    item->watched =
        fanotify_mark(replica->events, FAN_MARK_ADD,
                      WRITES | NAME_CHANGES | FAN_ONDIR | FAN_EVENT_ON_CHILD, fd, NULL) == 0;
}

/* An ext4 file handle begins with the inode number. */
static uint32_t inode_of(const struct file_handle *handle)
{
    uint32_t inode;

    memcpy(&inode, handle->f_handle, sizeof inode);
    return inode;
}

static void mark_inode(Index *index, uint64_t inode, Dirtiness dirtiness)
{
    for (Item *item = NULL; (item = index_with_inode(index, inode, item));)
        index_mark_dirty(index, item, dirtiness);
}

static void mark_name(Index *index, uint64_t inode, const char *name)
{
    for (Item *folder = NULL; (folder = index_with_inode(index, inode, folder));) {
        Item *item = strcmp(name, ".") == 0 ? folder : index_child(index, folder, name);

        index_mark_dirty(index, item ?: folder, DIRTY);
    }
}

static void note_event(Index *index, const struct fanotify_event_metadata *event, const char *start)
{
    for (const char *at = start + event->metadata_len; at < start + event->event_len;) {
        const struct fanotify_event_info_fid *info = (const void *)at;
        const struct file_handle *handle = (const void *)info->handle;

        if (info->hdr.info_type == FAN_EVENT_INFO_TYPE_DFID_NAME)
            mark_name(index, inode_of(handle),
                      (const char *)handle->f_handle + handle->handle_bytes);
        else if (info->hdr.info_type == FAN_EVENT_INFO_TYPE_FID && event->mask & WRITES)
            mark_inode(index, inode_of(handle), DIRTY);
        at += info->hdr.len;
    }
}

static void drain(Replica *replica, pid_t ignored)
{
    _Alignas(uint64_t) char buffer[8192];
    struct fanotify_event_metadata event; /* copied, since events are aligned to four bytes only */
    ssize_t length;

    /* A read that does not fill the buffer has emptied the queue. */
    do {
        length = read(replica->events, buffer, sizeof buffer);
        for (ssize_t at = 0; at < length; at += event.event_len) {
            memcpy(&event, buffer + at, sizeof event);
            if (event.mask & FAN_Q_OVERFLOW)
                index_mark_all_dirty(replica->index);
            else if (event.pid != ignored)
                note_event(replica->index, &event, buffer + at);
        }
    } while (length > (ssize_t)sizeof buffer / 2);
}

void watch_drain_all(Replica *replica)
{
    drain(replica, -1);
}

void watch_drain(Replica *replica)
{
    drain(replica, gettid());
}

static void read_mappings(Replica *replica, const char *path, const char *device)
{
    FILE *maps = fopen(path, "re");
    auto_free char *line = NULL;

    for (size_t size = 0; maps && getline(&line, &size, maps) > 0;) {
        const char *rights = strchr(line, ' '), *found;

        if (rights && rights[4] == 's' && (found = strstr(rights, device)))
            mark_inode(replica->index, strtoull(found + strlen(device), NULL, 10),
                       rights[2] == 'w' ? DIRTY : MAYBE_DIRTY);
    }
    if (maps)
        fclose(maps);
}

void watch_mappings(Replica *replica)
{
    char device[32];
    glob_t found;

    snprintf(device, sizeof device, " %02x:%02x ", major(replica->device), minor(replica->device));
    if (glob("/proc/[0-9]*/maps", GLOB_NOSORT, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++)
        read_mappings(replica, found.gl_pathv[i], device);
    globfree(&found);
}
