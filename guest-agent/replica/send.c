/* Examines each dirty item, and sends those that have changed to the host. */
#include "guest-agent/replica/replica.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

enum {
    ITEMS_BETWEEN_KEEPALIVES = 2000,
    MAX_REREADS = 256,
};

typedef struct {
    Replica *replica;
    Request *request;
    Cursor cursor;
    DeltaWriter writer;
    int rereads;
    char path[DELTA_MAX_PATH + 1]; /* of the current item */
    char buffer[LINK_MAX_DATA];
} Sender;

static int send_bytes(const void *data, size_t length, void *stream)
{
    return stream_send_data(stream, CHANNEL_MAIN, data, length, DEADLINE_NEVER);
}

static int fail_to_read(Sender *sender, int cause)
{
    return fail_with(&sender->request->failure, cause, "cannot read %s", sender->path);
}

static int send_delta(Sender *sender, Item *item, DeltaKind kind, FileState state)
{
    Delta delta = {
        .kind = kind,
        .mode = state.mode & ACCESSPERMS,
        .token = item->token,
        .modified_ns = state.modified_ns,
        .size = kind == DELTA_FOLDER ? 0 : state.size,
        .path = sender->path,
    };

    index_set_state(sender->replica->index, item, state);
    index_set_pending(sender->replica->index, item, true);
    return delta_write(&sender->writer, &delta);
}

static int send_gone(Sender *sender, Item *item)
{
    if (item->token || item->pending)
        return send_delta(sender, item, DELTA_GONE, (FileState){0});
    index_set_state(sender->replica->index, item, (FileState){0});
    index_release(sender->replica->index, item);
    return 0;
}

/* A write does not change the timestamps if it falls in the same tick as the previous one, or goes
 * to a mapped page that is already dirty. That matters once events have been lost. */
static bool may_change_unseen(int folder, const char *name, const FileState *state)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return state->changed_ns >= now.tv_sec * INT64_C(1000000000) + now.tv_nsec ||
           is_open_for_writing(folder, name);
}

/* A file that changes while it is read raises an event, and is sent again next time. One that
 * shrinks is padded and sent again at once, so that the padding never enters a version. */
static int send_file(Sender *sender, Item *item, int folder)
{
    auto_fd int fd = openat(folder, item->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    FileState state = file_state_at(fd, "");
    bool is_padded = false;

    if (fd < 0 && errno != ENOENT && errno != ELOOP)
        return fail_to_read(sender, -errno);
    if (!S_ISREG(state.mode))
        return 0;
    item->is_racy = may_change_unseen(folder, item->name, &state);

    int result = send_delta(sender, item, DELTA_FILE, state);
    for (int64_t left = state.size; result == 0 && left > 0;) {
        size_t wanted = MIN(left, LINK_MAX_DATA);
        ssize_t count = is_padded ? 0 : read(fd, sender->buffer, wanted);

        if (count < 0)
            return fail_to_read(sender, -errno);
        if ((is_padded = count == 0))
            memset(sender->buffer, 0, count = wanted);
        result = delta_write_contents(&sender->writer, sender->buffer, count);
        left -= count;
    }
    if (is_padded && sender->rereads++ >= MAX_REREADS)
        return fail_with(&sender->request->failure, -EAGAIN, "%s keeps shrinking", sender->path);
    if (is_padded)
        index_mark_dirty(sender->replica->index, item, DIRTY);
    return result;
}

static int send_symlink(Sender *sender, Item *item, int folder, FileState state)
{
    if (readlinkat(folder, item->name, sender->buffer, sizeof sender->buffer) != state.size)
        return 0;
    return send_delta(sender, item, DELTA_SYMLINK, state)
               ?: delta_write_contents(&sender->writer, sender->buffer, state.size);
}

/* The watch is added first, so that no change is missed between it and the listing. */
static int list_folder(Sender *sender, Item *item, int parent)
{
    Index *index = sender->replica->index;
    int fd = openat(parent, *item->name ? item->name : ".",
                    O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    Item *child = item;

    if (!listing)
        return errno == ENOENT || errno == ENOTDIR ? 0 : fail_to_read(sender, -errno);
    watch_folder(sender->replica, item, fd);
    errno = 0;
    for (const struct dirent *entry; child && (entry = readdir(listing)); errno = 0)
        if (delta_path_is_valid(entry->d_name) && (child = index_child(index, item, entry->d_name)))
            index_mark_dirty(index, child, MAYBE_DIRTY);

    int cause = child && item->watched ? -errno : -ENOMEM;
    closedir(listing);
    return cause ? fail_to_read(sender, cause) : 0;
}

static int send_folder(Sender *sender, Item *item, int parent, FileState state)
{
    bool is_changed =
        item->parent && (item->pending || !item->token || item->state.mode != state.mode);
    int result = list_folder(sender, item, parent);

    if (result == 0 && is_changed)
        return send_delta(sender, item, DELTA_FOLDER, state);
    if (result == 0)
        index_set_state(sender->replica->index, item, state);
    return result;
}

/* The host never answers for such a path, so every exchange reports it until it is gone. */
static int send_too_deep(Sender *sender, Item *item)
{
    Item *parent = item->parent;
    bool is_there = false;

    if (index_path(parent, sender->path)) {
        auto_fd int folder = openat(cursor_enter(&sender->cursor, sender->path), parent->name,
                                    O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

        is_there = file_state_at(folder, item->name).mode;
    }
    index_set_pending(sender->replica->index, item, is_there);
    if (!is_there) {
        index_release(sender->replica->index, item);
        return 0;
    }
    return delta_write(&sender->writer, &(Delta){.kind = DELTA_TOO_DEEP, .path = sender->path});
}

static int examine(Sender *sender, Item *item, Dirtiness dirtiness)
{
    if (!index_path(item, sender->path))
        return send_too_deep(sender, item);

    int folder = cursor_enter(&sender->cursor, sender->path);
    if (folder < 0 && folder != -ENOENT && folder != -ENOTDIR && folder != -ELOOP)
        return fail_to_read(sender, folder);

    FileState state = file_state_at(folder, item->name);
    if (dirtiness == MAYBE_DIRTY && !item->is_racy && state.mode &&
        file_state_equal(&state, &item->state) && (item->watched || !S_ISDIR(state.mode)))
        return 0;

    Item *child;
    LIST_FOREACH (child, &item->children, sibling)
        index_mark_dirty(sender->replica->index, child, MAYBE_DIRTY);
    if (S_ISDIR(state.mode))
        return send_folder(sender, item, folder, state);
    if (S_ISLNK(state.mode))
        return send_symlink(sender, item, folder, state);
    return state.mode ? send_file(sender, item, folder) : send_gone(sender, item);
}

/* The contents of a held item need not be resent, because its token identifies them. */
static int ask_again(Sender *sender, Item *item)
{
    if (item->held && item->dirtiness == CLEAN && index_path(item, sender->path))
        return delta_write(
            &sender->writer,
            &(Delta){.kind = DELTA_HELD, .token = item->token, .path = sender->path});
    index_mark_dirty(sender->replica->index, item, DIRTY);
    return 0;
}

static int mark_requested_pending(Sender *sender)
{
    json_object *paths = message_member(sender->request->message, "resend", json_type_array);
    Index *index = sender->replica->index;

    for (size_t i = 0; paths && i < json_object_array_length(paths); i++) {
        const char *path = json_object_get_string(json_object_array_get_idx(paths, i)) ?: "";
        Item *top = delta_path_is_valid(path) ? index_at(index, path) : index->root;

        if (!top)
            return fail_with(&sender->request->failure, -ENOMEM, "cannot look for changes");
        for (Item *item = top; item; item = index_next_beneath(top, item))
            if (item != index->root)
                index_set_pending(index, item, true);
    }
    return 0;
}

/* A path may be sent twice, if its folder turns out to have changed. The later delta wins. */
static int send_dirty(Sender *sender)
{
    Index *index = sender->replica->index;
    Item *item;
    int result = mark_requested_pending(sender);

    TAILQ_FOREACH (item, &index->pending, unanswered)
        result = result ?: ask_again(sender, item);
    for (size_t examined = 1; result == 0 && (item = TAILQ_FIRST(&index->dirty)); examined++) {
        Dirtiness dirtiness = item->dirtiness;

        index_mark_clean(index, item);
        if ((result = examine(sender, item, dirtiness)) < 0)
            index_mark_all_dirty(index);
        else if (examined % ITEMS_BETWEEN_KEEPALIVES == 0)
            result = delta_write(&sender->writer, &(Delta){.kind = DELTA_BUSY});
    }
    return result;
}

/* The host commits nothing before DELTA_END, which follows these. */
static int send_unanswered(Sender *sender, bool has_offered)
{
    Replica *replica = sender->replica;
    uint64_t id = message_int(sender->request->message, "exchange", 0);
    int result = delta_write(&sender->writer, &(Delta){.kind = DELTA_UNANSWERED, .token = id});

    for (size_t i = 0; result == 0 && i < replica->unanswered_count; i++)
        result = delta_write(&sender->writer,
                             &(Delta){.kind = DELTA_UNANSWERED, .token = replica->unanswered[i]});
    if (!has_offered)
        return result;

    /* So many unanswered exchanges in a row must be refusals. The oldest are kept, because they may
     * have been committed. */
    if (replica->unanswered_count == MAX_UNANSWERED)
        replica->unanswered_count /= 2;
    replica->unanswered[replica->unanswered_count++] = id;
    return result;
}

int replica_send(Replica *replica, Request *request)
{
    auto_free Sender *sender = malloc(sizeof *sender);
    bool sends = message_bool(request->message, "send", false);
    int result = 0;

    watch_drain_all(replica);
    if (!sender)
        return fail_with(&request->failure, -ENOMEM, "cannot look for changes");
    sender->replica = replica;
    sender->request = request;
    sender->cursor = (Cursor){.replica = replica, .fd = -1};
    sender->writer.sink = send_bytes;
    sender->writer.context = request->stream;
    sender->writer.used = 0;
    sender->rereads = 0;

    if (message_bool(request->message, "mappings", false))
        watch_mappings(replica);
    if (sends)
        result = send_dirty(sender);
    cursor_leave(&sender->cursor);
    result = result ?: send_unanswered(sender, sends && !TAILQ_EMPTY(&replica->index->pending));
    return result
               ?: delta_write(&sender->writer,
                              &(Delta){.kind = DELTA_END, .token = replica->index->stamp});
}
