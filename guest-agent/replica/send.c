/* Looks at each suspect, and tells the host of those that have changed. */
#include "guest-agent/replica/replica.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

enum {
    LOOKS_BETWEEN_SIGNS_OF_LIFE = 2000,
    MOST_REREADS = 256,
};

typedef struct {
    Replica *replica;
    Request *request;
    Cursor cursor;
    DeltaWriter writer;
    int rereads;
    char path[DELTA_MAX_PATH + 1]; /* of the item in hand */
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

static int announce(Sender *sender, Item *item, DeltaKind kind, Look look)
{
    Delta delta = {
        .kind = kind,
        .mode = look.mode & ACCESSPERMS,
        .token = item->token,
        .modified_ns = look.modified_ns,
        .size = kind == DELTA_FOLDER ? 0 : look.size,
        .path = sender->path,
    };

    index_set_look(sender->replica->index, item, look);
    index_set_owed(sender->replica->index, item, true);
    return delta_write(&sender->writer, &delta);
}

static int send_gone(Sender *sender, Item *item)
{
    if (item->token || item->owed)
        return announce(sender, item, DELTA_GONE, (Look){0});
    index_set_look(sender->replica->index, item, (Look){0});
    index_release(sender->replica->index, item);
    return 0;
}

/* A write leaves the times as they are if it falls in the same tick as the last, or goes to a page
 * that is mapped and dirty already. That matters once events have been lost. */
static bool may_change_unseen(int folder, const char *name, const Look *look)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return look->changed_ns >= now.tv_sec * INT64_C(1000000000) + now.tv_nsec ||
           is_open_for_writing(folder, name);
}

/* A file that changes meanwhile raises an event, and goes again next time. One that shrinks is
 * padded, and goes again at once, so that the padding enters no version. */
static int send_file(Sender *sender, Item *item, int folder)
{
    auto_fd int fd = openat(folder, item->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    Look look = look_at(fd, "");
    bool is_padded = false;

    if (fd < 0 && errno != ENOENT && errno != ELOOP)
        return fail_to_read(sender, -errno);
    if (!S_ISREG(look.mode))
        return 0;
    item->is_racy = may_change_unseen(folder, item->name, &look);

    int result = announce(sender, item, DELTA_FILE, look);
    for (int64_t left = look.size; result == 0 && left > 0;) {
        size_t wanted = MIN(left, LINK_MAX_DATA);
        ssize_t count = is_padded ? 0 : read(fd, sender->buffer, wanted);

        if (count < 0)
            return fail_to_read(sender, -errno);
        if ((is_padded = count == 0))
            memset(sender->buffer, 0, count = wanted);
        result = delta_write_contents(&sender->writer, sender->buffer, count);
        left -= count;
    }
    if (is_padded && sender->rereads++ >= MOST_REREADS)
        return fail_with(&sender->request->failure, -EAGAIN, "%s keeps shrinking", sender->path);
    if (is_padded)
        index_suspect(sender->replica->index, item, TOUCHED);
    return result;
}

static int send_symlink(Sender *sender, Item *item, int folder, Look look)
{
    if (readlinkat(folder, item->name, sender->buffer, sizeof sender->buffer) != look.size)
        return 0;
    return announce(sender, item, DELTA_SYMLINK, look)
               ?: delta_write_contents(&sender->writer, sender->buffer, look.size);
}

/* The watch comes first, so that nothing falls between it and the listing. */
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
            index_suspect(index, child, DOUBTED);

    int cause = child && item->watched ? -errno : -ENOMEM;
    closedir(listing);
    return cause ? fail_to_read(sender, cause) : 0;
}

static int send_folder(Sender *sender, Item *item, int parent, Look look)
{
    bool is_news = item->parent && (item->owed || !item->token || item->look.mode != look.mode);
    int result = list_folder(sender, item, parent);

    if (result == 0 && is_news)
        return announce(sender, item, DELTA_FOLDER, look);
    if (result == 0)
        index_set_look(sender->replica->index, item, look);
    return result;
}

/* The host never answers for it, so every exchange tells of it until it is gone. */
static int send_too_deep(Sender *sender, Item *item)
{
    Item *parent = item->parent;
    bool is_there = false;

    if (index_path(parent, sender->path)) {
        auto_fd int folder = openat(cursor_enter(&sender->cursor, sender->path), parent->name,
                                    O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

        is_there = look_at(folder, item->name).mode;
    }
    index_set_owed(sender->replica->index, item, is_there);
    if (!is_there) {
        index_release(sender->replica->index, item);
        return 0;
    }
    return delta_write(&sender->writer, &(Delta){.kind = DELTA_TOO_DEEP, .path = sender->path});
}

static int examine(Sender *sender, Item *item, Trust trust)
{
    if (!index_path(item, sender->path))
        return send_too_deep(sender, item);

    int folder = cursor_enter(&sender->cursor, sender->path);
    if (folder < 0 && folder != -ENOENT && folder != -ENOTDIR && folder != -ELOOP)
        return fail_to_read(sender, folder);

    Look look = look_at(folder, item->name);
    if (trust == DOUBTED && !item->is_racy && look.mode && look_equal(&look, &item->look) &&
        (item->watched || !S_ISDIR(look.mode)))
        return 0;

    Item *child;
    LIST_FOREACH (child, &item->children, sibling)
        index_suspect(sender->replica->index, child, DOUBTED);
    if (S_ISDIR(look.mode))
        return send_folder(sender, item, folder, look);
    if (S_ISLNK(look.mode))
        return send_symlink(sender, item, folder, look);
    return look.mode ? send_file(sender, item, folder) : send_gone(sender, item);
}

/* The contents of what is held need not go again: the token tells them. */
static int ask_again(Sender *sender, Item *item)
{
    if (item->held && item->trust == TRUSTED && index_path(item, sender->path))
        return delta_write(
            &sender->writer,
            &(Delta){.kind = DELTA_HELD, .token = item->token, .path = sender->path});
    index_suspect(sender->replica->index, item, TOUCHED);
    return 0;
}

static int owe_all_asked_for(Sender *sender)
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
                index_set_owed(index, item, true);
    }
    return 0;
}

/* A path may be sent twice, if its folder turns out to have changed. The later delta counts. */
static int send_suspects(Sender *sender)
{
    Index *index = sender->replica->index;
    Item *item;
    int result = owe_all_asked_for(sender);

    TAILQ_FOREACH (item, &index->owed, unanswered)
        result = result ?: ask_again(sender, item);
    for (size_t looks = 1; result == 0 && (item = TAILQ_FIRST(&index->suspects)); looks++) {
        Trust trust = item->trust;

        index_acquit(index, item);
        if ((result = examine(sender, item, trust)) < 0)
            index_suspect_all(index);
        else if (looks % LOOKS_BETWEEN_SIGNS_OF_LIFE == 0)
            result = delta_write(&sender->writer, &(Delta){.kind = DELTA_BUSY});
    }
    return result;
}

/* The host commits nothing before it has the end, which follows these. */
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

    /* So long a run is one of refusals. What came before it may have been committed. */
    if (replica->unanswered_count == MOST_UNANSWERED)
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
        result = send_suspects(sender);
    cursor_leave(&sender->cursor);
    result = result ?: send_unanswered(sender, sends && !TAILQ_EMPTY(&replica->index->owed));
    return result
               ?: delta_write(&sender->writer,
                              &(Delta){.kind = DELTA_END, .token = replica->index->stamp});
}
