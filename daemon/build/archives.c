/* The contexts, images and programs that clients upload. They are cache files, named by their
 * digests. */
#include "daemon/build/archives.h"

#include "common/files.h"
#include "daemon/build/private.h"
#include "proto/oci.h"

#include <fcntl.h>

static bool store_alias(Builds *builds, const char *tenant, const char *alias, const char *digest,
                        GError **error)
{
    g_autofree char *key = cache_key("archive", alias, NULL);
    auto_json json_object *metadata = json_object_new_object();

    message_set_string(metadata, "digest", digest);
    return cache_put_metadata(builds->cache, tenant, key, metadata, error);
}

static char *receive(StagingDir *staging, ByteSource source, void *context, GError **error)
{
    g_autoptr(StagedFile) staged = staged_file_begin(staging, NULL, error);
    const void *data;
    gssize length = -1;

    while (staged && (length = source(&data, context, error)) > 0)
        if (!staged_file_write(data, length, staged, error))
            return NULL;
    return length == 0 ? staged_file_finish(staged, error) : NULL;
}

char *builds_add_archive(Builds *builds, const char *scope, const char *alias, ByteSource source,
                         void *context, GError **error)
{
    g_autofree char *id = id_new();
    g_autofree char *directory = files_path(builds->scratch, "%s", id);
    g_autoptr(StagingDir) staging = staging_dir_new(builds, scope ?: "", directory);
    g_autofree char *digest = NULL;
    bool ok = files_make_directory(directory, 0700, error) &&
              (digest = receive(staging, source, context, error)) &&
              cache_put_file(builds->cache, scope, directory, digest, error) &&
              (!alias || store_alias(builds, scope, alias, digest, error));

    files_remove(directory);
    return ok || fail_within(error, "cannot store the archive") ? g_steal_pointer(&digest) : NULL;
}

char *builds_resolve_alias(Builds *builds, const char *scope, const char *alias)
{
    g_autofree char *key = cache_key("archive", alias, NULL);
    auto_json json_object *metadata = cache_get_metadata(builds->cache, scope, key);

    return g_strdup(message_string(metadata, "digest", alias));
}

char *archives_link(Builds *builds, const char *tenant, const char *digest, const char *directory,
                    GError **error)
{
    if (oci_is_hex(digest) && cache_link_file(builds->cache, tenant, digest, directory))
        return g_strdup(digest);
    fail(error, ERROR_NOT_FOUND, "there is no archive '%.80s' in the cache: upload it", digest);
    return NULL;
}

bool builds_have_archive(Builds *builds, const char *scope, const char *digest)
{
    g_autofree char *found = archives_link(builds, scope, digest, NULL, NULL);

    return found != NULL;
}

int builds_open_archive(Builds *builds, const char *scope, const char *digest, GError **error)
{
    g_autofree char *id = id_new();
    g_autofree char *directory = files_path(builds->scratch, "%s", id);
    g_autofree char *path = files_path(directory, "%s", digest);
    g_autofree char *found = files_make_directory(directory, 0700, error)
                                 ? archives_link(builds, scope, digest, directory, error)
                                 : NULL;
    int fd = found ? files_open(path, O_RDONLY, error) : -1;

    files_remove(directory);
    return fd;
}

int64_t builds_cached_bytes(Builds *builds, const char *scope)
{
    return cache_bytes(builds->cache, scope) + cache_bytes(builds_mount_store(builds), scope);
}

void builds_clear_cache(Builds *builds, const char *scope)
{
    cache_clear(builds->cache, scope);
    cache_clear(builds_mount_store(builds), scope);
}
