#include "cli/transfer.h"

#include "common/errors.h"

#include <errno.h>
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
