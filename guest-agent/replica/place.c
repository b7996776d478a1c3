/*
 * Updates one path to the host's version. A path with a local change that the host has not seen yet
 * keeps its contents and its old token, so the next exchange merges the two.
 */
#include "guest-agent/replica/receiver.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define FILE_INCOMING "incoming"

enum {
    NS_PER_SECOND = 1000 * 1000 * 1000
};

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
    /* The umask has cleared these two bits. */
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

int place_contents(Receiver *receiver, int folder, const char *name)
{
    if (receiver->staged)
        return renameat2(receiver->replica->home, receiver->staged, folder, name,
                         RENAME_NOREPLACE) < 0
                   ? -errno
                   : 0;
    return (receiver->delta.kind == DELTA_FILE ? make_file : make_symlink)(receiver, folder, name);
}

/* The ctime is ignored here, because it also changes when another hard link is added or removed. */
static bool is_unchanged(const Item *item, int folder, const char *name)
{
    FileState state = file_state_at(folder, name);

    if (S_ISDIR(state.mode))
        return S_ISDIR(item->state.mode);
    state.changed_ns = item->state.changed_ns;
    return file_state_equal(&state, &item->state) && (item->dirtiness != DIRTY || !state.mode);
}

/* A file that is open for writing is not replaced, because later writes to the unlinked file would
 * be lost. A program that closes the file between these two checks has changed its FileState. */
static bool may_replace(const Item *item, int folder, const char *name)
{
    return !(S_ISREG(item->state.mode) && is_open_for_writing(folder, name)) &&
           is_unchanged(item, folder, name);
}

/* Clean read-only files are skipped without a system call, because a repository has many of
 * them. */
bool place_is_in_use(Receiver *receiver, Item *item)
{
    char path[DELTA_MAX_PATH + 1];

    if (item->pending && !receiver->answers)
        return true;
    if (item->dirtiness == CLEAN && !(S_ISREG(item->state.mode) && item->state.mode & S_IWUSR))
        return false;
    return index_path(item, path) &&
           !may_replace(item, cursor_enter(&receiver->cursor, path), item->name);
}

/* An unanswered offer no longer matches its token, so it is not held, and must be sent again. */
void place_hold(Receiver *receiver, Item *item)
{
    if (item->pending)
        return;
    index_set_pending(receiver->index, item, true);
    item->held = true;
}

/* The local change has raised an event, which ends the hold. */
static int keep_own(Receiver *receiver, Item *item)
{
    place_hold(receiver, item);
    return 0;
}

int place_settle(Receiver *receiver, Item *item, FileState state)
{
    item->token = receiver->delta.token;
    index_set_state(receiver->index, item, state);
    index_set_pending(receiver->index, item, false);
    return 0;
}

/* A program may open the file between the check and the move, so the check is repeated on the moved
 * file, which is moved back if it fails. FLAGS say whether something takes its place. */
static int move_out(Receiver *receiver, Item *item, int folder, unsigned flags)
{
    int home = receiver->replica->home;

    if (!may_replace(item, folder, item->name))
        return -EEXIST;
    if (renameat2(folder, item->name, home, FILE_INCOMING, flags) < 0)
        return errno == ENOENT ? -EEXIST : -errno;
    if (may_replace(item, home, FILE_INCOMING))
        return unlinkat(home, FILE_INCOMING, 0) < 0 ? -errno : 0;
    return renameat2(home, FILE_INCOMING, folder, item->name, flags ?: RENAME_NOREPLACE) < 0
               ? -errno
               : -EEXIST;
}

static int remove_item(Receiver *receiver, Item *item, int folder)
{
    if (!S_ISDIR(item->state.mode))
        return move_out(receiver, item, folder, 0);
    if (!may_replace(item, folder, item->name))
        return -EEXIST;
    return unlinkat(folder, item->name, AT_REMOVEDIR) < 0 ? -errno : 0;
}

/* A reader sees either the old file or the new one, never a partial file. */
static int replace(Receiver *receiver, Item *item, int folder)
{
    int home = receiver->replica->home;

    if (S_ISDIR(item->state.mode))
        return remove_item(receiver, item, folder) < 0
                   ? -EEXIST
                   : place_contents(receiver, folder, item->name);
    unlinkat(home, FILE_INCOMING, 0);
    return place_contents(receiver, home, FILE_INCOMING)
               ?: move_out(receiver, item, folder, RENAME_EXCHANGE);
}

static int put_leaf(Receiver *receiver, Item *item, int folder)
{
    if (!item->state.mode && item->dirtiness == DIRTY && item->token)
        return keep_own(receiver, item);

    int result = item->state.mode ? replace(receiver, item, folder)
                                  : place_contents(receiver, folder, item->name);
    if (result == -EEXIST)
        return keep_own(receiver, item);
    return result ?: place_settle(receiver, item, file_state_at(folder, item->name));
}

/* Whatever a command has put at this path is kept, and examined in the next exchange. */
static int put_folder(Receiver *receiver, Item *item, int parent)
{
    if (item->state.mode && !S_ISDIR(item->state.mode))
        remove_item(receiver, item, parent);

    bool is_new = mkdirat(parent, item->name, S_IRWXU) == 0;
    if (!is_new && errno != EEXIST)
        return -errno;

    auto_fd int fd = openat(parent, item->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return keep_own(receiver, item);
    if (is_new)
        watch_folder(receiver->replica, item, fd);
    if (!item->watched)
        index_mark_dirty(receiver->index, item, DIRTY);
    if (set_owner(receiver, fd, "") < 0 || fchmod(fd, receiver->delta.mode) < 0)
        return -errno;
    return place_settle(receiver, item, file_state_at(fd, ""));
}

/* A folder that is not empty stays, and loses its token. */
static void place_removal(Receiver *receiver, Item *item, int folder)
{
    int result = file_state_at(folder, item->name).mode ? remove_item(receiver, item, folder) : 0;

    if (result < 0 && result != -ENOTEMPTY) {
        place_hold(receiver, item);
        return;
    }
    if (result == 0)
        index_set_state(receiver->index, item, (FileState){0});
    item->token = 0;
    index_set_pending(receiver->index, item, false);
    index_release(receiver->index, item);
}

int place_delta(Receiver *receiver, Item *item)
{
    int folder = cursor_enter(&receiver->cursor, receiver->delta.path);

    if (receiver->delta.kind == DELTA_GONE)
        place_removal(receiver, item, folder);
    else if (folder < 0)
        receiver->has_gaps = true;
    else
        return (receiver->delta.kind == DELTA_FOLDER ? put_folder : put_leaf)(receiver, item,
                                                                              folder);
    return 0;
}

/* Children are handled first, so that each folder is empty when it is reached. */
int place_unnamed(Receiver *receiver, Item *top, bool holds)
{
    auto_free Item **unnamed = NULL;
    char path[DELTA_MAX_PATH + 1];
    size_t count = 1;

    for (Item *item = top; (item = index_next_beneath(top, item));)
        count++;
    if (!(unnamed = calloc(count, sizeof(Item *))))
        return -ENOMEM;
    count = 0;
    for (Item *item = top; item; item = index_next_beneath(top, item))
        if (item->token && !item->named && !item->pending)
            unnamed[count++] = item;
    while (count-- > 0) {
        if (holds)
            place_hold(receiver, unnamed[count]);
        else if (index_path(unnamed[count], path))
            place_removal(receiver, unnamed[count], cursor_enter(&receiver->cursor, path));
    }
    return 0;
}
