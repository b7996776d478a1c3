/* Looks at each suspect, and tells the host of those that have changed. */
#include "guest-agent/workspace/replica.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

enum {
    LOOKS_BETWEEN_SIGNS_OF_LIFE = 2000
};

typedef struct {
    Replica *replica;
    Request *request;
    Cursor cursor;
    DeltaWriter writer;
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

/* A file that changes meanwhile raises an event, and goes again. One that shrinks is padded. */
static int send_file(Sender *sender, Item *item, int folder)
{
    auto_fd int fd = openat(folder, item->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    Look look = look_at(fd, "");

    if (fd < 0 && errno != ENOENT && errno != ELOOP)
        return fail_to_read(sender, -errno);
    if (!S_ISREG(look.mode))
        return 0;

    int result = announce(sender, item, DELTA_FILE, look);
    for (int64_t left = look.size; result == 0 && left > 0;) {
        size_t wanted = MIN(left, LINK_MAX_DATA);
        ssize_t count = read(fd, sender->buffer, wanted);

        if (count < 0)
            return fail_to_read(sender, -errno);
        if (count == 0)
            memset(sender->buffer, 0, count = wanted);
        result = delta_write_contents(&sender->writer, sender->buffer, count);
        left -= count;
    }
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
    for (const struct dirent *entry; child && (entry = readdir(listing));)
        if (delta_path_is_valid(entry->d_name) && (child = index_child(index, item, entry->d_name)))
            index_suspect(index, child, DOUBTED);
    closedir(listing);
    return child && item->watched ? 0 : fail_to_read(sender, -ENOMEM);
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

static int send_too_deep(Sender *sender, Item *item)
{
    bool has_path = index_path(item->parent, sender->path);

    index_release(sender->replica->index, item);
    return has_path ? delta_write(&sender->writer,
                                  &(Delta){.kind = DELTA_TOO_DEEP, .path = sender->path})
                    : 0;
}

static int examine(Sender *sender, Item *item, Trust trust)
{
    if (!index_path(item, sender->path))
        return send_too_deep(sender, item);

    int folder = cursor_enter(&sender->cursor, sender->path);
    if (folder < 0 && folder != -ENOENT && folder != -ENOTDIR && folder != -ELOOP)
        return fail_to_read(sender, folder);

    Look look = look_at(folder, item->name);
    if (trust == DOUBTED && look.mode && look_equal(&look, &item->look) &&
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

/* A held file that has not changed is not sent again, or each exchange would find its conflict
 * anew. To remove what has no token changes nothing, and gets the host's answer all the same. */
static int ask_again(Sender *sender, Item *item)
{
    bool is_unchanged = item->held && item->trust == TRUSTED;

    item->held = false;
    if (is_unchanged && index_path(item, sender->path))
        return delta_write(&sender->writer, &(Delta){.kind = DELTA_GONE, .path = sender->path});
    index_suspect(sender->replica->index, item, TOUCHED);
    return 0;
}

/* A path may be sent twice, if its folder turns out to have changed. The later delta counts. */
static int send_suspects(Sender *sender)
{
    Index *index = sender->replica->index;
    Item *item;
    int result = 0;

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

int replica_send(Replica *replica, Request *request)
{
    auto_free Sender *sender = malloc(sizeof *sender);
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

    if (message_bool(request->message, "mappings", false))
        watch_mappings(replica);
    if (message_bool(request->message, "send", false))
        result = send_suspects(sender);
    cursor_leave(&sender->cursor);
    return result
               ?: delta_write(&sender->writer,
                              &(Delta){.kind = DELTA_END, .token = replica->index->stamp});
}
