#include "daemon/build/intake.h"

#include "common/files.h"
#include "common/quantity.h"
#include "common/scope.h"
#include "daemon/build/private.h"

#include <fcntl.h>
#include <stdio.h>

enum {
    /* Each of a tenant's parallel uploads can pass min-free-disk by this much. */
    ROOM_CHECK_BYTES = 1024 * 1024,
    /* In units of max-template-size. One build needs blobs, their layer, steps and the result. */
    MAX_IN_FLIGHT = 4,
};

struct Depot {
    const BuildsOptions *options;
    const char *directory;
    int64_t bytes;
    _Atomic int64_t *tenant_bytes;
};

struct Intake {
    Depot *depot;
    char *name, *path;
    int fd;
    int64_t length, checked_to;
    int64_t charged; /* to the depot, which gets it back unless the file is finished */
    GChecksum *hash;
};

Depot *depot_new(Builds *builds, const char *tenant, const char *directory)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&builds->lock);

    if (!g_hash_table_contains(builds->in_flight, tenant))
        g_hash_table_insert(builds->in_flight, g_strdup(tenant), g_new0(int64_t, 1));

    Depot depot = {&builds->options, directory, 0, g_hash_table_lookup(builds->in_flight, tenant)};
    return g_memdup2(&depot, sizeof depot);
}

void depot_free(Depot *depot)
{
    *depot->tenant_bytes -= depot->bytes;
    g_free(depot);
}

static bool charge(Depot *depot, int64_t bytes, GError **error)
{
    int64_t most = MAX_IN_FLIGHT * depot->options->max_bytes;

    depot->bytes += bytes;
    if ((*depot->tenant_bytes += bytes) <= most)
        return true;

    g_autofree char *limit = quantity_format_size(most);
    return fail(error, ERROR_QUOTA,
                "the tenant's uploads and builds under way have taken in more than %s, which is %d "
                "times the setting max-template-size",
                limit, MAX_IN_FLIGHT);
}

Intake *intake_begin(Depot *depot, const char *name, GError **error)
{
    g_autofree char *id = id_new();
    g_autoptr(Intake) intake = g_new0(Intake, 1);

    intake->depot = depot;
    intake->name = g_strdup(name);
    intake->path = files_path(depot->directory, "%s.part", id);
    intake->hash = name ? NULL : g_checksum_new(G_CHECKSUM_SHA256);
    intake->fd = files_create(intake->path, error);
    return intake->fd < 0 ? NULL : g_steal_pointer(&intake);
}

void intake_free(Intake *intake)
{
    unlink(intake->path);
    charge(intake->depot, -intake->charged, NULL);
    close_fd_at(&intake->fd);
    g_clear_pointer(&intake->hash, g_checksum_free);
    g_free(intake->name);
    g_free(intake->path);
    g_free(intake);
}

static bool check_room(Intake *intake, int64_t length, GError **error)
{
    const BuildsOptions *options = intake->depot->options;

    if (length > options->max_bytes) {
        g_autofree char *limit = quantity_format_size(options->max_bytes);

        return fail(error, ERROR_TOO_LARGE, "it is larger than %s, the setting max-template-size",
                    limit);
    }
    intake->charged += length - intake->length;
    if (!charge(intake->depot, length - intake->length, error))
        return false;
    if (length <= intake->checked_to)
        return true;
    intake->checked_to = length + ROOM_CHECK_BYTES;

    /* Builds stop well before the host refuses everybody's starts. */
    int64_t reserved = 2 * sandboxes_limits(options->sandboxes)->min_free_disk;
    return hypervisor_check_room(options->hypervisor,
                                 reserved + intake->checked_to - intake->length, error);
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
    g_autofree char *path = files_path(intake->depot->directory, "%s", name);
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
    g_autofree char *path = files_path(intake->depot->directory, "%s", name);

    if (rename(intake->path, path) < 0) {
        fail_errno(error, "cannot make %s", path);
        return NULL;
    }
    intake->charged = 0;
    return g_strdup(name);
}
