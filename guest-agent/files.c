/* The `file.*` operations on one path. Their thread has the rights of the request's user. */
#include "guest-agent/entry.h"
#include "guest-agent/metadata.h"
#include "guest-agent/operations.h"
#include "guest-agent/path.h"
#include "proto/send-buffer.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

static int cannot(Request *request, const char *verb, int cause)
{
    return fail_with(&request->failure, cause, "cannot %s %s", verb, request->path);
}

static int reply_entry(Request *request, const char *path, const struct stat *status)
{
    return reply(request, entry_describe(path, status, &(OwnerCache){0}));
}

static int reply_entry_at(Request *request, const char *path)
{
    struct stat status;

    if (lstat(path, &status) < 0)
        return fail_with(&request->failure, -errno, "cannot stat %s", path);
    return reply_entry(request, path, &status);
}

/* O_NONBLOCK, because opening a FIFO would wait for its other end. */
static int open_regular(Request *request, const char *verb, int flags, mode_t mode,
                        struct stat *status)
{
    flags |= O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    auto_fd int fd = open(request->path, flags, mode);

    if (fd < 0 && errno == ENOENT && (flags & O_CREAT) &&
        (errno = -path_make_parents(request->path)) == 0)
        fd = open(request->path, flags, mode);
    if (fd < 0 ? errno != ENXIO : fstat(fd, status) < 0)
        return cannot(request, verb, -errno);
    if (fd >= 0 && S_ISDIR(status->st_mode))
        return cannot(request, verb, -EISDIR);
    if (fd < 0 || !S_ISREG(status->st_mode))
        return fail(&request->failure, "invalid", "cannot %s %s: it is not a regular file", verb,
                    request->path);
    return steal_fd(&fd);
}

static int send_contents(Request *request, int fd)
{
    auto_free SendBuffer *send_buffer = malloc(sizeof *send_buffer);
    ssize_t count = -1;

    while (send_buffer && (count = read(fd, send_buffer->data, SEND_BUFFER_BYTES)) > 0) {
        int result =
            stream_send_buffer(request->stream, CHANNEL_MAIN, send_buffer, count, DEADLINE_NEVER);
        if (result < 0)
            return result;
    }
    return count < 0 ? cannot(request, "read", -errno) : 0;
}

int op_file_read(Request *request)
{
    struct stat status;
    auto_fd int fd = open_regular(request, "read", O_RDONLY, 0, &status);

    if (fd < 0)
        return fd;
    return reply_entry(request, request->path, &status)
               ?: send_contents(request, fd) ?: reply_empty(request);
}

static int receive_contents(Request *request, int fd)
{
    auto_record Record record = {0};
    const void *data;
    ssize_t length;

    while ((length = request_receive(request, &record, &data)) > 0)
        for (ssize_t done = 0, count; done < length; done += count)
            if ((count = write(fd, (const char *)data + done, length - done)) < 0)
                return cannot(request, "write", -errno);
    return length;
}

int op_file_write(Request *request)
{
    bool has_mode = message_member(request->message, "mode", json_type_int);
    int64_t mode = message_int(request->message, "mode", DEFFILEMODE);
    json_object *metadata = message_member(request->message, "metadata", json_type_object);
    struct stat status;

    if (mode < 0 || mode > ALLPERMS)
        return fail(&request->failure, "invalid", "mode must be from 0 to 0%o", ALLPERMS);

    int result = metadata ? metadata_check(metadata, &request->failure) : 0;
    if (result < 0)
        return result;

    auto_fd int fd =
        open_regular(request, "write", O_WRONLY | O_CREAT | O_TRUNC, mode & ACCESSPERMS, &status);
    if ((result = fd < 0 ? fd : receive_contents(request, fd)) < 0)
        return result;
    if (metadata && (result = metadata_replace(fd, metadata)) < 0)
        return cannot(request, "set the metadata of", result);
    /* The mode is set last, because a write would clear the set-id bits. */
    if ((has_mode && fchmod(fd, mode) < 0) || fstat(fd, &status) < 0)
        return cannot(request, "set the mode of", -errno);
    /* Close before answering, because a program cannot be executed while it is open for writing. */
    close_fd_at(&fd);
    return reply_entry(request, request->path, &status);
}

int op_file_stat(Request *request)
{
    return reply_entry_at(request, request->path);
}

/* Below the top, a file that vanishes is left out, and an unreadable directory looks empty. */
static int list_entry(List *list, const FTSENT *entry, OwnerCache *owners)
{
    int cause = path_walk_failure(entry);

    if (entry->fts_level == FTS_ROOTLEVEL) {
        if (cause == 0 && entry->fts_info != FTS_D && entry->fts_info != FTS_DP)
            cause = -ENOTDIR;
        return cause < 0 ? cannot(list->request, "list", cause) : 0;
    }
    if (cause < 0 || entry->fts_info == FTS_DP)
        return 0;
    return list_add(list, entry_describe(entry->fts_path, entry->fts_statp, owners));
}

int op_file_list(Request *request)
{
    int64_t depth = message_int(request->message, "depth", 1);
    auto_list List list = {.request = request};
    OwnerCache owners = {0};
    int result = 0;

    if (depth < 1)
        return fail(&request->failure, "invalid", "depth must be at least 1");

    auto_walk FTS *walk = path_walk(request->path, FTS_COMFOLLOW);
    if (!walk)
        return cannot(request, "list", -errno);
    for (FTSENT *entry; result == 0 && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_D && entry->fts_level >= depth)
            fts_set(walk, entry, FTS_SKIP);
        result = list_entry(&list, entry, &owners);
    }
    if (result == 0 && errno != 0)
        return cannot(request, "list", -errno);
    return result ?: list_finish(&list);
}

int op_file_mkdir(Request *request)
{
    int result = path_make_parents(request->path);

    if (result < 0 || mkdir(request->path, ACCESSPERMS) < 0)
        return cannot(request, "make the directory", result ?: -errno);
    return reply_entry_at(request, request->path);
}

int op_file_move(Request *request)
{
    auto_free char *to = NULL;
    struct stat status;
    int result = request_path(request, "to", &to);

    if (result < 0)
        return result;
    if (lstat(request->path, &status) < 0 || (result = path_make_parents(to)) < 0 ||
        rename(request->path, to) < 0)
        return fail_with(&request->failure, result ?: -errno, "cannot move %s to %s", request->path,
                         to);
    return reply_entry_at(request, to);
}

static int remove_tree(Request *request)
{
    auto_walk FTS *walk = path_walk(request->path, FTS_NOSTAT);

    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info != FTS_D && remove(entry->fts_path) < 0 && errno != ENOENT)
            return fail_with(&request->failure, path_walk_failure(entry) ?: -errno,
                             "cannot remove %s", entry->fts_path);
    return errno != 0 ? cannot(request, "remove", -errno) : 0;
}

int op_file_remove(Request *request)
{
    if (strcmp(request->path, "/") == 0)
        return fail(&request->failure, "invalid", "cannot remove the root directory");
    if (remove(request->path) == 0)
        return reply_empty(request);
    if (errno != ENOTEMPTY || !message_bool(request->message, "recursive", false))
        return cannot(request, "remove", -errno);
    return remove_tree(request) ?: reply_empty(request);
}
