#include "daemon/build/intake.h"

#include "common/quantity.h"
#include "daemon/store/files.h"
#include "proto/scope.h"

#include <fcntl.h>
#include <stdio.h>

enum {
    ROOM_CHECK_BYTES = 32 * 1024 * 1024
};

struct Intake {
    const Hypervisor *hypervisor;
    char *directory, *name, *path;
    int fd;
    int64_t length, limit, checked_to;
    GChecksum *hash;
};

Intake *intake_begin(const Hypervisor *hypervisor, const char *directory, const char *name,
                     int64_t limit, GError **error)
{
    g_autofree char *id = id_new();
    g_autoptr(Intake) intake = g_new0(Intake, 1);

    intake->hypervisor = hypervisor;
    intake->directory = g_strdup(directory);
    intake->name = g_strdup(name);
    intake->path = files_path(directory, "%s.part", id);
    intake->limit = limit;
    intake->hash = name ? NULL : g_checksum_new(G_CHECKSUM_SHA256);
    intake->fd = files_create(intake->path, error);
    return intake->fd < 0 ? NULL : g_steal_pointer(&intake);
}

void intake_free(Intake *intake)
{
    unlink(intake->path);
    close_fd_at(&intake->fd);
    g_clear_pointer(&intake->hash, g_checksum_free);
    g_free(intake->directory);
    g_free(intake->name);
    g_free(intake->path);
    g_free(intake);
}

static bool check_room(Intake *intake, int64_t length, GError **error)
{
    if (length > intake->limit) {
        g_autofree char *limit = quantity_format_size(intake->limit);

        return fail(error, ERROR_TOO_LARGE, "it is larger than %s, the setting max-template-size",
                    limit);
    }
    if (length <= intake->checked_to)
        return true;
    intake->checked_to = length + ROOM_CHECK_BYTES;
    return hypervisor_check_room(intake->hypervisor, intake->checked_to - intake->length, error);
}

bool intake_write(const void *data, size_t length, void *context, GError **error)
{
    Intake *intake = context;

    if (!check_room(intake, intake->length + length, error) ||
        !files_write_at(intake->fd, data, length, intake->length, error))
        return false;
    if (intake->hash)
        g_checksum_update(intake->hash, data, length);
    intake->length += length;
    return true;
}

bool intake_copy(Intake *intake, const char *name, GError **error)
{
    g_autofree char *path = files_path(intake->directory, "%s", name);
    auto_fd int fd = files_open(path, O_RDONLY, error);
    off_t start = 0, end = lseek(fd, 0, SEEK_END);

    if (fd < 0 || !check_room(intake, intake->length + end, error))
        return false;
    while (start < end)
        if (copy_file_range(fd, &start, intake->fd, &intake->length, end - start, 0) <= 0)
            return fail_errno(error, "cannot copy %s", path);
    return true;
}

int64_t intake_length(const Intake *intake)
{
    return intake->length;
}

char *intake_finish(Intake *intake, GError **error)
{
    const char *name = intake->name ?: g_checksum_get_string(intake->hash);
    g_autofree char *path = files_path(intake->directory, "%s", name);

    if (rename(intake->path, path) < 0) {
        fail_errno(error, "cannot make %s", path);
        return NULL;
    }
    return g_strdup(name);
}
