/* Contexts and images that clients upload. They are files of the cache, named by their digests. */
#include "common/files.h"
#include "daemon/build/private.h"
#include "proto/oci.h"

static bool note_alias(Builds *builds, const char *tenant, const char *alias, const char *digest,
                       GError **error)
{
    g_autofree char *key = cache_key("archive", alias, NULL);
    auto_json json_object *note = json_object_new_object();

    message_set_string(note, "digest", digest);
    return cache_note(builds->cache, tenant, key, note, error);
}

static char *receive(Depot *depot, ByteSource source, void *context, GError **error)
{
    g_autoptr(Intake) intake = intake_begin(depot, NULL, error);
    const void *data;
    gssize length = -1;

    while (intake && (length = source(&data, context, error)) > 0)
        if (!intake_write(data, length, intake, error))
            return NULL;
    return length == 0 ? intake_finish(intake, error) : NULL;
}

char *builds_add_archive(Builds *builds, const char *scope, const char *alias, ByteSource source,
                         void *context, GError **error)
{
    g_autofree char *id = id_new();
    g_autofree char *directory = files_path(builds->scratch, "%s", id);
    g_autoptr(Depot) depot = depot_new(builds, scope ?: "", directory);
    g_autofree char *digest = NULL;
    bool ok = files_make_directory(directory, 0700, error) &&
              (digest = receive(depot, source, context, error)) &&
              cache_keep(builds->cache, scope, directory, digest, error) &&
              (!alias || note_alias(builds, scope, alias, digest, error));

    files_remove(directory);
    return ok || fail_within(error, "cannot take the archive") ? g_steal_pointer(&digest) : NULL;
}

char *builds_resolve_alias(Builds *builds, const char *scope, const char *alias)
{
    g_autofree char *key = cache_key("archive", alias, NULL);
    auto_json json_object *note = cache_recall(builds->cache, scope, key);

    return g_strdup(message_string(note, "digest", alias));
}

char *archives_take(Builds *builds, const char *tenant, const char *digest, const char *directory,
                    GError **error)
{
    if (oci_is_hex(digest) && cache_take(builds->cache, tenant, digest, directory))
        return g_strdup(digest);
    fail(error, ERROR_NOT_FOUND, "there is no archive '%.80s', or no longer: upload it", digest);
    return NULL;
}

bool builds_have_archive(Builds *builds, const char *scope, const char *digest)
{
    g_autofree char *found = archives_take(builds, scope, digest, NULL, NULL);

    return found != NULL;
}

int64_t builds_cached_bytes(Builds *builds, const char *scope)
{
    return cache_bytes(builds->cache, scope);
}

void builds_clear_cache(Builds *builds, const char *scope)
{
    cache_clear(builds->cache, scope);
}
