#include "daemon/build/registry.h"

#include "daemon/build/challenge.h"
#include "daemon/build/download.h"
#include "daemon/build/image-name.h"
#include "proto/oci.h"

#define MANIFEST_TYPES                                                                      \
    "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, " \
    "application/vnd.docker.distribution.manifest.list.v2+json, "                           \
    "application/vnd.docker.distribution.manifest.v2+json"

struct Pull {
    Build *build;
    ImageName name;
    Policy *any_host;    /* a registry may redirect to any host */
    char *credentials;   /* as a header's value, or NULL */
    char *authorization; /* the Authorization header, once the registry has asked for one */
    char *challenge;     /* of the last reply, until it is answered */
    GBytes *text;        /* of the manifest */
    json_object *manifest;
    char *digest;
};

void pull_free(Pull *pull)
{
    image_name_clear(&pull->name);
    policy_unref(pull->any_host);
    g_free(pull->credentials);
    g_free(pull->authorization);
    g_bytes_unref(pull->text);
    json_object_put(pull->manifest);
    g_free(pull->digest);
    g_free(pull);
}

static json_object *parse(GBytes *text)
{
    return oci_parse(g_bytes_get_data(text, NULL) ?: "", g_bytes_get_size(text));
}

static char *get_token(Pull *pull, const char *url, GError **error)
{
    Download download = {.url = url, .rules = pull->any_host, .authorization = pull->credentials};

    if (pull->credentials && !image_name_is_local(&pull->name) &&
        !g_str_has_prefix(url, "https:")) {
        fail(error, ERROR_DENIED, "the registry wants the password sent without TLS");
        return NULL;
    }

    g_autoptr(GBytes) text = download_document(pull->build, &download, error);
    auto_json json_object *reply = text ? parse(text) : NULL;
    const char *token = message_string(reply, "token", message_string(reply, "access_token", ""));
    if (*token && !strpbrk(token, "\r\n"))
        return g_strconcat("Bearer ", token, NULL);
    if (text)
        fail(error, ERROR_INVALID, "the registry's token server gave no token");
    return NULL;
}

/* Any request may be challenged, because a token can expire in the middle of a pull. */
static Download request_for(Pull *pull, const char *url, const char *accept, const char *label)
{
    return (Download){url, pull->any_host, accept, pull->authorization, label, &pull->challenge};
}

/* Called when DOWNLOAD has failed. If it was challenged and the challenge can be answered, clears
 * the error, prepares DOWNLOAD for one more try, and returns true. */
static bool answer_challenge(Pull *pull, Download *download, GError **error)
{
    g_autofree char *challenge = g_steal_pointer(&pull->challenge);
    g_autofree char *url = challenge ? challenge_token_url(challenge, pull->name.repository) : NULL;

    if (!url && !(challenge && challenge_is_basic(challenge) && pull->credentials))
        return false;
    g_clear_error(error);
    g_free(pull->authorization);
    pull->authorization = url ? get_token(pull, url, error) : g_strdup(pull->credentials);
    download->authorization = pull->authorization;
    download->challenge = NULL;
    return pull->authorization != NULL;
}

static char *url_of(const Pull *pull, const char *kind, const char *version)
{
    const ImageName *name = &pull->name;

    return g_strdup_printf("%s://%s/v2/%s/%s/%s", image_name_is_local(name) ? "http" : "https",
                           name->registry, name->repository, kind, version);
}

static bool fail_mismatch(const char *digest, GError **error)
{
    return fail(error, ERROR_INVALID, "what the registry sent as %s has another digest", digest);
}

static bool get_manifest(Pull *pull, const char *version, int depth, GError **error)
{
    g_autofree char *url = url_of(pull, "manifests", version);
    Download download = request_for(pull, url, MANIFEST_TYPES, NULL);
    g_autoptr(GBytes) text = download_document(pull->build, &download, error);

    if (!text && answer_challenge(pull, &download, error))
        text = download_document(pull->build, &download, error);
    if (!text)
        return false;

    auto_json json_object *manifest = parse(text);
    g_autofree char *hex = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, text);
    if (strchr(version, ':') && !g_str_has_suffix(version, hex))
        return fail_mismatch(version, error);
    if (message_member(manifest, "manifests", json_type_array) && depth < OCI_MAX_NESTING) {
        const char *chosen = message_string(oci_choose_platform(manifest), "digest", NULL);

        return chosen ? get_manifest(pull, chosen, depth + 1, error)
                      : fail(error, ERROR_INVALID, "it has no variant for " OCI_PLATFORM);
    }
    if (!message_member(manifest, "layers", json_type_array))
        return fail(error, ERROR_INVALID, "the registry sent neither OCI's manifest nor Docker's");
    pull->text = g_steal_pointer(&text);
    pull->manifest = g_steal_pointer(&manifest);
    pull->digest = g_strconcat("sha256:", hex, NULL);
    return true;
}

static char *basic_credentials(const Build *build)
{
    g_autofree char *pair = g_strconcat(build->username, ":", build->password, NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));

    return g_strconcat("Basic ", encoded, NULL);
}

Pull *pull_begin(Build *build, const char *name, bool with_credentials, GError **error)
{
    g_autoptr(Pull) pull = g_new0(Pull, 1);

    pull->build = build;
    pull->any_host = policy_allowing(RULE_INTERNET, NULL);
    pull->credentials = with_credentials && build->username ? basic_credentials(build) : NULL;
    if (!image_name_parse(&pull->name, name, error) ||
        !get_manifest(pull, pull->name.version, 0, error))
        return NULL;
    return g_steal_pointer(&pull);
}

const char *pull_digest(const Pull *pull)
{
    return pull->digest;
}

/* Subtracts the blob's size from *BYTES_LEFT. */
static bool get_blob(Pull *pull, json_object *descriptor, const char *label, int64_t *bytes_left,
                     GStrvBuilder *names, GError **error)
{
    const char *hex = oci_hex_of(descriptor), *digest = message_string(descriptor, "digest", "");

    if (!hex)
        return fail(error, ERROR_INVALID, "its manifest names a part without a SHA-256 digest");

    g_autofree char *url = url_of(pull, "blobs", digest);
    Download download = request_for(pull, url, NULL, label);
    g_autofree char *name = download_file(pull->build, &download, error);
    if (!name && answer_challenge(pull, &download, error))
        name = download_file(pull->build, &download, error);
    if (!name)
        return false;
    if (!g_str_equal(name, hex))
        return fail_mismatch(digest, error);
    g_strv_builder_add(names, name);
    return (*bytes_left -= build_file_size(pull->build, name)) >= 0 ||
           fail(error, ERROR_TOO_LARGE, "it is larger than the setting max-template-size");
}

static bool save_manifest(Pull *pull, GStrvBuilder *names, GError **error)
{
    g_autoptr(StagedFile) staged = staged_file_begin(pull->build->staging, NULL, error);
    g_autofree char *name = NULL;
    size_t length;
    const void *data = g_bytes_get_data(pull->text, &length);

    if (!staged || !staged_file_write(data, length, staged, error) ||
        !(name = staged_file_finish(staged, error)))
        return false;
    g_strv_builder_add(names, name);
    return true;
}

GStrv pull_blobs(Pull *pull, GError **error)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    json_object *layers = json_object_object_get(pull->manifest, "layers");
    size_t count = json_object_array_length(layers);
    int64_t bytes_left = pull->build->owner->options.max_bytes;
    bool ok = (count <= OCI_MAX_LAYERS ||
               fail(error, ERROR_TOO_LARGE, "it has more than %d layers", OCI_MAX_LAYERS)) &&
              save_manifest(pull, names, error) &&
              get_blob(pull, json_object_object_get(pull->manifest, "config"), NULL, &bytes_left,
                       names, error);

    for (size_t i = 0; ok && i < count; i++) {
        g_autofree char *label = g_strdup_printf("pulling layer %zu of %zu", i + 1, count);

        ok = get_blob(pull, json_object_array_get_idx(layers, i), label, &bytes_left, names, error);
    }
    return ok ? g_strv_builder_end(names) : NULL;
}
