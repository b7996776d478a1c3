#include "daemon/runtime/vm/qemu/snapshot-files.h"

#include "common/files.h"
#include "common/scope.h"
#include "daemon/runtime/vm/qemu/memory.h"
#include "daemon/store/images.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    SNAPSHOT_FORMAT = 1
};

static json_object *listed_files(const Snapshot *snapshot)
{
    return message_member(snapshot->manifest, "files", json_type_object);
}

static bool read_manifest(Snapshot *snapshot, GError **error)
{
    g_autofree char *path = files_path(snapshot->directory, FILE_MANIFEST);
    g_autoptr(GError) cause = NULL;

    if (!(snapshot->manifest = files_read_json(path, &cause)))
        return fail(error, ERROR_DAMAGED, "the snapshot is damaged: %s", cause->message);
    if (message_int(snapshot->manifest, "format", 0) > SNAPSHOT_FORMAT)
        return fail(error, ERROR_INCOMPATIBLE,
                    "the snapshot has a format newer than version %d: upgrade hutch",
                    SNAPSHOT_FORMAT);
    snapshot->frozen = message_bool(snapshot->manifest, "frozen", true);
    snapshot->has_difference = message_int(listed_files(snapshot), FILE_MEMORY_DIFF, -1) >= 0;
    return vm_config_from_json(&snapshot->config, snapshot->manifest, error) ||
           fail_within(error, "%s", path);
}

/* While this waited for the lock, its holder may have removed the directory. */
static bool check_still_there(const Snapshot *snapshot)
{
    struct stat locked, named;

    if (fstat(snapshot->lock_fd, &locked) < 0 || stat(snapshot->directory, &named) < 0)
        return false;
    errno = ENOENT;
    return locked.st_ino == named.st_ino;
}

Snapshot *snapshot_lock(Hypervisor *hypervisor, const char *id, int lock, GError **error)
{
    g_autoptr(Snapshot) snapshot = g_new0(Snapshot, 1);

    snapshot->hypervisor = hypervisor;
    snapshot->directory = files_path(hypervisor->snapshots_dir, "%s", id);
    snapshot->lock_fd = open(snapshot->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (snapshot->lock_fd >= 0 && flock(snapshot->lock_fd, lock) == 0 &&
        check_still_there(snapshot))
        return g_steal_pointer(&snapshot);

    if (errno == ENOENT)
        fail(error, ERROR_NOT_FOUND, "the snapshot has been removed");
    else
        fail_errno(error, "cannot open the snapshot %s", snapshot->directory);
    return NULL;
}

Snapshot *snapshot_open(Hypervisor *hypervisor, const char *id, int lock, GError **error)
{
    g_autoptr(Snapshot) snapshot = snapshot_lock(hypervisor, id, lock, error);

    return snapshot && read_manifest(snapshot, error) ? g_steal_pointer(&snapshot) : NULL;
}

void snapshot_close(Snapshot *snapshot)
{
    /* Unlocked outright: a child that libvirt has just forked may hold a copy of the descriptor. */
    flock(snapshot->lock_fd, LOCK_UN);
    close_fd_at(&snapshot->lock_fd);
    json_object_put(snapshot->manifest);
    g_free(snapshot->directory);
    g_free(snapshot);
}

static GStrv file_names(const VmConfig *config, bool has_difference)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();

    for (int64_t layer = 0; layer < config->layers; layer++) {
        g_autofree char *name = disk_layer_path("", layer);

        g_strv_builder_add(names, name);
    }
    for (size_t i = 0; i < config->dataset_count; i++) {
        g_autofree char *name = dataset_path("", i);

        g_strv_builder_add(names, name);
    }
    g_strv_builder_add_many(names, FILE_DEVICES, FILE_MEMORY, NULL);
    if (has_difference)
        g_strv_builder_add_many(names, FILE_MEMORY_DIFF, FILE_MEMORY_PAGES, NULL);
    return g_strv_builder_end(names);
}

GStrv snapshot_file_names(const Snapshot *snapshot)
{
    return file_names(&snapshot->config, snapshot->has_difference);
}

static int64_t file_size(const char *directory, const char *name)
{
    g_autofree char *path = files_path(directory, "%s", name);
    struct stat status;

    return stat(path, &status) == 0 ? status.st_size : -1;
}

static char *hash_devices(const char *directory)
{
    g_autofree char *path = files_path(directory, FILE_DEVICES);
    g_autofree char *state = NULL;
    size_t length = 0;

    g_file_get_contents(path, &state, &length, NULL);
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)state, length);
}

static bool check_file(const Snapshot *snapshot, const char *name, GError **error)
{
    int64_t size = file_size(snapshot->directory, name);
    int64_t expected = message_int(listed_files(snapshot), name, -1);

    if (size < 0)
        return fail(error, ERROR_DAMAGED, "the snapshot is damaged: %s/%s is missing",
                    snapshot->directory, name);
    if (size != expected)
        return fail(error, ERROR_DAMAGED,
                    "the snapshot is damaged: %s/%s has %" G_GINT64_FORMAT
                    " bytes, and should have %" G_GINT64_FORMAT,
                    snapshot->directory, name, size, expected);
    return true;
}

bool snapshot_check_disk(const Snapshot *snapshot, GError **error)
{
    g_auto(GStrv) names = snapshot_file_names(snapshot);

    for (size_t i = 0; i < snapshot->config.layers + snapshot->config.dataset_count; i++)
        if (!check_file(snapshot, names[i], error))
            return false;
    return true;
}

bool snapshot_check_files(const Snapshot *snapshot, GError **error)
{
    g_auto(GStrv) names = snapshot_file_names(snapshot);

    for (char **name = names; *name; name++)
        if (!check_file(snapshot, *name, error))
            return false;

    g_autofree char *hash = hash_devices(snapshot->directory);
    if (!g_str_equal(hash, message_string(snapshot->manifest, "devices_sha256", "")))
        return fail(error, ERROR_DAMAGED,
                    "the snapshot is damaged: %s/" FILE_DEVICES " has changed",
                    snapshot->directory);
    return true;
}

/* An imported snapshot comes without its image, which the host may have, or get later. */
bool snapshot_check_image(const Snapshot *snapshot, GError **error)
{
    g_autofree char *own = files_path(snapshot->directory, FILE_IMAGE);
    g_autofree char *hosts = images_path(snapshot->hypervisor->images_dir, snapshot->config.image);

    if (g_file_test(own, G_FILE_TEST_EXISTS))
        return check_file(snapshot, FILE_IMAGE, error);
    if (!hypervisor_fetch_image(snapshot->hypervisor, snapshot->config.image, error))
        return false;
    if (link(hosts, own) < 0 && errno != EEXIST)
        return fail(error, ERROR_INCOMPATIBLE,
                    "it needs the build %s of its template's image, which this host does not have",
                    snapshot->config.image);
    return check_file(snapshot, FILE_IMAGE, error);
}

bool snapshot_check_restorable(const Snapshot *snapshot, GError **error)
{
    return hypervisor_check_usable(snapshot->hypervisor, error) &&
           snapshot_check_files(snapshot, error) && snapshot_check_image(snapshot, error) &&
           vm_config_check_host(&snapshot->config, &snapshot->hypervisor->host, snapshot->manifest,
                                error);
}

bool snapshot_share(const char *from, const char *to, const char *name, GError **error)
{
    g_autofree char *source = files_path(from, "%s", name);
    g_autofree char *target = files_path(to, "%s", name);

    return files_link(source, target, error);
}

bool snapshot_is_durable(const char *id)
{
    return !g_str_has_prefix(id, TRANSIENT_PREFIX);
}

bool draft_begin(Draft *draft, Hypervisor *hypervisor, const char *id, GError **error)
{
    draft->directory = files_path(hypervisor->snapshots_dir, "%s" DRAFT_SUFFIX, id);
    draft->destination = files_path(hypervisor->snapshots_dir, "%s", id);
    draft->durable = snapshot_is_durable(id);
    return files_make_directory(draft->directory, 0700, error);
}

bool draft_describe(Draft *draft, const VmConfig *config, const Host *host, bool frozen,
                    GError **error)
{
    auto_json json_object *manifest = json_object_new_object();
    g_autofree char *path = files_path(draft->directory, FILE_MANIFEST);
    g_autofree char *hash = hash_devices(draft->directory);
    g_auto(GStrv) names = file_names(config, true);

    message_set_int(manifest, "format", SNAPSHOT_FORMAT);
    message_set_bool(manifest, "frozen", frozen);
    vm_config_to_json(config, manifest);
    vm_config_record_host(host, manifest);
    message_set_string(manifest, "devices_sha256", hash);

    json_object *files = message_add_object(manifest, "files");
    message_set_int(files, FILE_IMAGE, file_size(draft->directory, FILE_IMAGE));
    for (char **name = names; *name; name++)
        message_set_int(files, *name, file_size(draft->directory, *name));
    return files_write_json(path, manifest, error);
}

bool draft_publish(Draft *draft, GError **error)
{
    if (draft->durable)
        return files_publish(draft->directory, draft->destination, error);
    return rename(draft->directory, draft->destination) == 0 ||
           fail_errno(error, "cannot rename %s", draft->directory);
}

void draft_clear(Draft *draft)
{
    if (draft->directory)
        files_remove(draft->directory);
    g_free(draft->directory);
    g_free(draft->destination);
}
