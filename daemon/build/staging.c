#include "daemon/build/staging.h"

#include "common/files.h"
#include "common/quantity.h"
#include "common/scope.h"
#include "daemon/build/private.h"

#include <fcntl.h>
#include <stdio.h>

enum {
    /* Each of a tenant's parallel uploads can exceed min-free-disk by this much. */
    ROOM_CHECK_BYTES = 1024 * 1024,
    /* In units of max-template-size. One build needs blobs, their layer, steps and the result. */
    MAX_IN_FLIGHT = 4,
};

struct StagingDir {
    const BuildsOptions *options;
    const char *directory;
    int64_t bytes;
    _Atomic int64_t *tenant_bytes;
};

struct StagedFile {
    StagingDir *staging;
    char *name, *path;
    int fd;
    int64_t length, checked_to;
    int64_t charged; /* to the directory; refunded unless the file is finished */
    GChecksum *hash;
};

StagingDir *staging_dir_new(Builds *builds, const char *tenant, const char *directory)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&builds->lock);

    if (!g_hash_table_contains(builds->in_flight, tenant))
        g_hash_table_insert(builds->in_flight, g_strdup(tenant), g_new0(int64_t, 1));

    StagingDir staging = {&builds->options, directory, 0,
                          g_hash_table_lookup(builds->in_flight, tenant)};
    return g_memdup2(&staging, sizeof staging);
}

void staging_dir_free(StagingDir *staging)
{
    *staging->tenant_bytes -= staging->bytes;
    g_free(staging);
}

static bool charge(StagingDir *staging, int64_t bytes, GError **error)
{
    int64_t most = MAX_IN_FLIGHT * staging->options->max_bytes;

    staging->bytes += bytes;
    if ((*staging->tenant_bytes += bytes) <= most)
        return true;

    g_autofree char *limit = quantity_format_size(most);
    return fail(error, ERROR_QUOTA,
                "the tenant's uploads and builds under way have taken in more than %s, which is %d "
                "times the setting max-template-size",
                limit, MAX_IN_FLIGHT);
}

StagedFile *staged_file_begin(StagingDir *staging, const char *name, GError **error)
{
    g_autofree char *id = id_new();
    g_autoptr(StagedFile) staged = g_new0(StagedFile, 1);

    staged->staging = staging;
    staged->name = g_strdup(name);
    staged->path = files_path(staging->directory, "%s.part", id);
    staged->hash = name ? NULL : g_checksum_new(G_CHECKSUM_SHA256);
    staged->fd = files_create(staged->path, error);
    return staged->fd < 0 ? NULL : g_steal_pointer(&staged);
}

void staged_file_free(StagedFile *staged)
{
    unlink(staged->path);
    charge(staged->staging, -staged->charged, NULL);
    close_fd_at(&staged->fd);
    g_clear_pointer(&staged->hash, g_checksum_free);
    g_free(staged->name);
    g_free(staged->path);
    g_free(staged);
}

static bool check_room(StagedFile *staged, int64_t length, GError **error)
{
    const BuildsOptions *options = staged->staging->options;

    if (length > options->max_bytes) {
        g_autofree char *limit = quantity_format_size(options->max_bytes);

        return fail(error, ERROR_TOO_LARGE, "it is larger than %s, the setting max-template-size",
                    limit);
    }
    staged->charged += length - staged->length;
    if (!charge(staged->staging, length - staged->length, error))
        return false;
    if (length <= staged->checked_to)
        return true;
    staged->checked_to = length + ROOM_CHECK_BYTES;

    /* Builds stop well before the disk is so full that the host refuses to start sandboxes. */
    int64_t reserved = 2 * sandboxes_limits(options->sandboxes)->min_free_disk;
    return hypervisor_check_room(options->hypervisor,
                                 reserved + staged->checked_to - staged->length, error);
}

bool staged_file_write(const void *data, size_t length, void *context, GError **error)
{
    StagedFile *staged = context;

    if (!check_room(staged, staged->length + length, error) ||
        !files_write_at(staged->fd, data, length, staged->length, error))
        return false;
    if (staged->hash)
        g_checksum_update(staged->hash, data, length);
    staged->length += length;
    return true;
}

bool staged_file_copy(StagedFile *staged, const char *name, GError **error)
{
    g_autofree char *path = files_path(staged->staging->directory, "%s", name);
    auto_fd int fd = files_open(path, O_RDONLY, error);
    off_t start = 0, end = lseek(fd, 0, SEEK_END);

    if (fd < 0 || !check_room(staged, staged->length + end, error))
        return false;
    while (start < end)
        if (copy_file_range(fd, &start, staged->fd, &staged->length, end - start, 0) <= 0)
            return fail_errno(error, "cannot copy %s", path);
    return true;
}

int64_t staged_file_length(const StagedFile *staged)
{
    return staged->length;
}

char *staged_file_finish(StagedFile *staged, GError **error)
{
    const char *name = staged->name ?: g_checksum_get_string(staged->hash);
    g_autofree char *path = files_path(staged->staging->directory, "%s", name);

    if (rename(staged->path, path) < 0) {
        fail_errno(error, "cannot make %s", path);
        return NULL;
    }
    staged->charged = 0;
    return g_strdup(name);
}
