#include "cli/transfer.h"

#include "common/errors.h"
#include "common/scope.h"
#include "proto/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum {
    CHUNK_SIZE = 256 * 1024
};

static bool may_try_again(int fd, short events)
{
    if (errno == EAGAIN)
        return poll(&(struct pollfd){.fd = fd, .events = events}, 1, -1) >= 0;
    return errno == EINTR;
}

ssize_t transfer_read(int fd, void *buffer, size_t size)
{
    ssize_t count;

    do
        count = read(fd, buffer, size);
    while (count < 0 && may_try_again(fd, POLLIN));
    return count;
}

bool transfer_write(int fd, const void *data, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = write(fd, (const char *)data + done, length - done);

        if (count >= 0)
            done += count;
        else if (!may_try_again(fd, POLLOUT))
            return false;
    }
    return true;
}

json_object *transfer_upload(Call *call, int fd, const char *name, GError **error)
{
    g_autofree char *buffer = g_malloc(CHUNK_SIZE);
    ssize_t count;

    while ((count = transfer_read(fd, buffer, CHUNK_SIZE)) > 0)
        if (!call_send(call, buffer, count, error))
            return NULL;
    if (count < 0) {
        fail_errno(error, "cannot read %s", name);
        return NULL;
    }
    return call_answer(call, error);
}

bool transfer_download(Call *call, int fd, const char *name, GError **error)
{
    const void *data;
    ssize_t count;

    while ((count = call_receive(call, &data, error)) > 0)
        if (!transfer_write(fd, data, count))
            return fail_errno(error, "cannot write %s", name);
    return count == 0;
}

/* Carries the call's GError past the archiver, which knows only errno. */
typedef struct {
    Call *call;
    GError *failure;
} Channel;

static int send_archive(const void *data, size_t length, void *context)
{
    Channel *channel = context;

    return channel->failure || !call_send(channel->call, data, length, &channel->failure) ? -EIO
                                                                                          : 0;
}

static ssize_t receive_archive(const void **data, void *context)
{
    Channel *channel = context;
    ssize_t count = channel->failure ? -1 : call_receive(channel->call, data, &channel->failure);

    return count < 0 ? -EIO : count;
}

static bool fail_archive(Channel *channel, const TreeError *problem, GError **error)
{
    if (!channel->failure)
        return fail(error, ERROR_FAILED, "%s", problem->message);
    g_propagate_error(error, g_steal_pointer(&channel->failure));
    return false;
}

json_object *transfer_upload_tree(Call *call, const char *path, const char *name, GError **error)
{
    Channel channel = {.call = call};
    TreeError problem;

    if (tree_pack(path, name, send_archive, &channel, &problem) == 0)
        return call_answer(call, error);
    fail_archive(&channel, &problem, error);
    return NULL;
}

bool transfer_download_tree(Call *call, const char *path, const char *only, GError **error)
{
    auto_fd int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    Channel channel = {.call = call};
    TreeError problem;

    if (directory < 0)
        return fail_errno(error, "cannot copy into %s", path);
    return tree_unpack(directory, only, receive_archive, &channel, &problem) == 0 ||
           fail_archive(&channel, &problem, error);
}
