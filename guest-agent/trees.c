/* The `tree.*` operations. Their thread has the rights of the request's user. */
#include "guest-agent/operations.h"
#include "guest-agent/path.h"
#include "proto/tree.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    Request *request;
    Record record;
} Upload;

static int fail_as(Request *request, int cause, const TreeError *error)
{
    return fail(&request->failure, failure_code(cause), "%s", error->message);
}

static int send_archive(const void *data, size_t length, void *context)
{
    return stream_send_data(context, CHANNEL_MAIN, data, length, DEADLINE_NEVER);
}

int op_tree_read(Request *request)
{
    const char *path = request->path;
    const char *name = message_string(request->message, "name", path[1] ? basename(path) : ".");
    TreeError error;

    if (!*name)
        return fail(&request->failure, "invalid", "name is empty");
    if (faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) < 0)
        return fail_with(&request->failure, -errno, "cannot read %s", path);

    int result = reply_empty(request);
    if (result == 0 && (result = tree_pack(path, name, send_archive, request->stream, &error)) < 0)
        return fail_as(request, result, &error);
    return result ?: reply_empty(request);
}

static ssize_t receive_archive(const void **data, void *context)
{
    Upload *upload = context;

    return request_receive(upload->request, &upload->record, data);
}

static int open_destination(const char *path)
{
    int result = path_make_parents(path);

    if (result < 0 || (mkdir(path, ACCESSPERMS) < 0 && errno != EEXIST))
        return result ?: -errno;

    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int op_tree_write(Request *request)
{
    auto_fd int directory = open_destination(request->path);
    Upload upload = {.request = request};
    TreeError error;

    if (directory < 0)
        return fail_with(&request->failure, directory, "cannot unpack into %s", request->path);

    int result = tree_unpack(directory, NULL, receive_archive, &upload, &error);
    record_clear(&upload.record);
    return result < 0 ? fail_as(request, result, &error) : reply_empty(request);
}
