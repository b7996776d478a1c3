/*
 * Brings the copy up to the host's version. A path that has changed here, and that the host has
 * not heard of yet, stays as it is with its old token, so the next exchange finds the conflict.
 */
#include "guest-agent/workspace/replica.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#define FILE_INCOMING "incoming"

enum {
    DELTAS_BETWEEN_DRAINS = 500, /* the agent's own events must not fill the queue */
    NS_PER_SECOND = 1000 * 1000 * 1000,
};

typedef struct {
    Replica *replica;
    Index *index;
    Request *request;
    Record record;
    Cursor cursor;
    DeltaReader reader;
    Delta delta;
    bool is_whole;
    bool has_gaps; /* something was left out that no later exchange would bring up */
} Receiver;

static ssize_t receive_bytes(const void **data, void *context)
{
    Receiver *receiver = context;

    return request_receive(receiver->request, &receiver->record, data);
}

static int set_owner(const Receiver *receiver, int folder, const char *name)
{
    const Account *account = &receiver->request->account;
    const Delta *delta = &receiver->delta;

    return fchownat(folder, name, delta->uid == DELTA_NO_OWNER ? account->uid : (uid_t)delta->uid,
                    delta->gid == DELTA_NO_OWNER ? account->gid : (gid_t)delta->gid,
                    AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH);
}

static int fill_file(Receiver *receiver, int fd)
{
    const Delta *delta = &receiver->delta;
    int64_t time = delta->modified_ns < 0 ? 0 : delta->modified_ns;
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                               {time / NS_PER_SECOND, time % NS_PER_SECOND}};
    const void *data;
    ssize_t length;

    while ((length = delta_read_contents(&receiver->reader, &data)) > 0)
        for (ssize_t done = 0, count; done < length; done += count)
            if ((count = write(fd, (const char *)data + done, length - done)) < 0)
                return -errno;
    if (length < 0)
        return length;
    /* The umask has taken these two bits. */
    if (delta->mode & (S_IWGRP | S_IWOTH) && fchmod(fd, delta->mode) < 0)
        return -errno;
    return set_owner(receiver, fd, "") < 0 || futimens(fd, times) < 0 ? -errno : 0;
}

static int make_file(Receiver *receiver, int folder, const char *name)
{
    auto_fd int fd =
        openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, receiver->delta.mode);
    int result = fd < 0 ? -errno : fill_file(receiver, fd);

    if (fd >= 0 && result < 0)
        unlinkat(folder, name, 0);
    return result;
}

static int make_symlink(Receiver *receiver, int folder, const char *name)
{
    char target[DELTA_MAX_TARGET + 1], *end = target;
    const void *data;
    ssize_t length;

    while ((length = delta_read_contents(&receiver->reader, &data)) > 0)
        end = mempcpy(end, data, length);
    if (length < 0)
        return length;
    *end = '\0';
    return symlinkat(target, folder, name) < 0 || set_owner(receiver, folder, name) < 0 ? -errno
                                                                                        : 0;
}

static int make(Receiver *receiver, int folder, const char *name)
{
    return (receiver->delta.kind == DELTA_FILE ? make_file : make_symlink)(receiver, folder, name);
}

/* The change time does not count here: it also moves when another hard link comes or goes. */
static bool is_as_left(const Item *item, int folder)
{
    Look look = look_at(folder, item->name);

    if (S_ISDIR(look.mode))
        return S_ISDIR(item->look.mode);
    look.changed_ns = item->look.changed_ns;
    return item->trust != TOUCHED && look_equal(&look, &item->look);
}

/* The kernel grants no read lease on such a file. If a writer comes before the lease goes with the
 * descriptor, the signal is one that is ignored. */
static bool is_open_for_writing(int folder, const char *name)
{
    auto_fd int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    return (fd < 0 || fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_RDLCK) < 0) &&
           errno == EAGAIN;
}

/* What a program went on to write to a file that had lost its name would be lost. */
static bool may_go(Item *item, int folder)
{
    if (!is_as_left(item, folder))
        return false;
    item->held = S_ISREG(item->look.mode) && is_open_for_writing(folder, item->name);
    return !item->held;
}

static int keep_own(Receiver *receiver, Item *item)
{
    index_set_owed(receiver->index, item, true);
    return 0;
}

static int settle(Receiver *receiver, Item *item, Look look)
{
    item->token = receiver->delta.token;
    index_set_look(receiver->index, item, look);
    index_set_owed(receiver->index, item, false);
    return 0;
}

/* A reader sees the old file or the new one, never a part. */
static int replace(Receiver *receiver, Item *item, int folder)
{
    int home = receiver->replica->home;

    unlinkat(home, FILE_INCOMING, 0);

    int result = make(receiver, home, FILE_INCOMING);
    if (result < 0)
        return result;
    if (!may_go(item, folder) ||
        (S_ISDIR(item->look.mode) && unlinkat(folder, item->name, AT_REMOVEDIR) < 0))
        return -EEXIST;
    return renameat(home, FILE_INCOMING, folder, item->name) < 0 ? -errno : 0;
}

static int put_leaf(Receiver *receiver, Item *item, int folder)
{
    if (!item->look.mode && item->trust == TOUCHED && item->token)
        return keep_own(receiver, item);

    int result =
        item->look.mode ? replace(receiver, item, folder) : make(receiver, folder, item->name);
    if (result == -EEXIST)
        return keep_own(receiver, item);
    return result ?: settle(receiver, item, look_at(folder, item->name));
}

/* What a command has put there is kept, and looked at in the next exchange. */
static int put_folder(Receiver *receiver, Item *item, int parent)
{
    if (item->look.mode && !S_ISDIR(item->look.mode) && may_go(item, parent))
        unlinkat(parent, item->name, 0);

    bool is_new = mkdirat(parent, item->name, S_IRWXU) == 0;
    if (!is_new && errno != EEXIST)
        return -errno;

    auto_fd int fd = openat(parent, item->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return keep_own(receiver, item);
    if (is_new)
        watch_folder(receiver->replica, item, fd);
    if (!item->watched)
        index_suspect(receiver->index, item, TOUCHED);
    if (set_owner(receiver, fd, "") < 0 || fchmod(fd, receiver->delta.mode) < 0)
        return -errno;
    return settle(receiver, item, look_at(fd, ""));
}

/* A folder that still holds something stays, unknown to the host. */
static void take_away(Receiver *receiver, Item *item, int folder)
{
    bool is_there = look_at(folder, item->name).mode;

    if (is_there && !may_go(item, folder)) {
        keep_own(receiver, item);
        return;
    }
    if (!is_there || unlinkat(folder, item->name, S_ISDIR(item->look.mode) ? AT_REMOVEDIR : 0) == 0)
        index_set_look(receiver->index, item, (Look){0});
    item->token = 0;
    index_set_owed(receiver->index, item, false);
    index_release(receiver->index, item);
}

static int put(Receiver *receiver, Item *item, int folder)
{
    if (folder < 0) {
        receiver->has_gaps = true;
        return 0;
    }
    return (receiver->delta.kind == DELTA_FOLDER ? put_folder : put_leaf)(receiver, item, folder);
}

/* The host answers for each path that it was sent, so with `send` a debt is no reason to refuse. */
static int apply(Receiver *receiver)
{
    const Delta *delta = &receiver->delta;
    Item *item = index_at(receiver->index, delta->path);

    if (!item)
        return -ENOMEM;
    item->named = receiver->is_whole;
    if (delta->kind == DELTA_KEPT)
        return settle(receiver, item, item->look);
    if (item->owed ? !message_bool(receiver->request->message, "send", false)
                   : item->token == delta->token && item->token)
        return 0;

    int folder = cursor_enter(&receiver->cursor, delta->path);
    if (delta->kind != DELTA_GONE)
        return put(receiver, item, folder);
    take_away(receiver, item, folder);
    return 0;
}

/* Leaves come first, so that each folder is empty when its turn comes. */
static int remove_unnamed(Receiver *receiver)
{
    auto_free Item **unnamed = NULL;
    char path[DELTA_MAX_PATH + 1];
    size_t count = 1;

    for (Item *item = receiver->index->root; (item = index_next(item));)
        count++;
    if (!(unnamed = calloc(count, sizeof(Item *))))
        return -ENOMEM;
    count = 0;
    for (Item *item = receiver->index->root; item; item = index_next(item))
        if (item->token && !item->named && !item->owed)
            unnamed[count++] = item;
    while (count-- > 0)
        if (index_path(unnamed[count], path))
            take_away(receiver, unnamed[count], cursor_enter(&receiver->cursor, path));
    return 0;
}

static void begin_whole(Receiver *receiver)
{
    receiver->is_whole = true;
    for (Item *item = receiver->index->root; item; item = index_next(item))
        item->named = false;
}

/* While a run is half applied, the copy stands on no version. */
static int receive_all(Receiver *receiver)
{
    const Delta *delta = &receiver->delta;
    int result;

    for (size_t count = 0; (result = delta_read(&receiver->reader, &receiver->delta)) == 0;) {
        if (delta->kind == DELTA_END)
            return receiver->is_whole ? remove_unnamed(receiver) : 0;
        if (count++ % DELTAS_BETWEEN_DRAINS == 0)
            watch_drain(receiver->replica);
        receiver->index->stamp = 0;
        if (delta->kind == DELTA_WHOLE)
            begin_whole(receiver);
        else if (delta->path && (result = apply(receiver)) < 0)
            return fail_with(&receiver->request->failure, result, "cannot write %s", delta->path);
    }
    return result;
}

int replica_receive(Replica *replica, Request *request)
{
    auto_free Receiver *receiver = calloc(1, sizeof *receiver);

    if (!receiver)
        return fail_with(&request->failure, -ENOMEM, "cannot take in changes");
    receiver->replica = replica;
    receiver->index = replica->index;
    receiver->request = request;
    receiver->cursor = (Cursor){.replica = replica, .fd = -1};
    receiver->reader = (DeltaReader){.source = receive_bytes, .context = receiver};

    int result = receive_all(receiver);
    if (result == 0 && !receiver->has_gaps)
        replica->index->stamp = receiver->delta.token;
    cursor_leave(&receiver->cursor);
    record_clear(&receiver->record);
    return result;
}
