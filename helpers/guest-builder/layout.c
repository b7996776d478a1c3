#include "helpers/guest-builder/layout.h"

#include "helpers/guest-builder/digest.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define DOCKER_LIST "manifest.json"
#define OCI_INDEX "index.json"

enum {
    BLOB_PATH_SIZE = sizeof OCI_BLOBS + OCI_HEX_LENGTH
};

void layout_clear(Layout *layout)
{
    close_fd_at(&layout->tree);
    json_object_put(layout->configuration);
    json_object_put(layout->layers);
}

static bool has_digest(int fd, const char *expected)
{
    struct sha256_ctx hash;
    uint8_t block[64 * 1024];
    char hex[OCI_HEX_LENGTH + 1];
    off_t offset = 0;

    sha256_init(&hash);
    for (ssize_t count; (count = pread(fd, block, sizeof block, offset)) > 0; offset += count)
        sha256_update(&hash, count, block);
    digest_finish(&hash, hex);
    return strcmp(hex, expected) == 0;
}

int layout_open(Job *job, const Layout *layout, const char *path)
{
    struct open_how how = {.flags = O_RDONLY | O_NONBLOCK | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    auto_fd int fd = syscall(SYS_openat2, layout->tree, path, &how, sizeof how);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return fail(job->failure, "invalid", "the image lacks its file %.200s", path);
    if (strncmp(path, OCI_BLOBS, strlen(OCI_BLOBS)) == 0 &&
        !has_digest(fd, path + strlen(OCI_BLOBS)))
        return fail(job->failure, "invalid",
                    "the image is damaged: %.200s does not match its digest", path);
    return steal_fd(&fd);
}

/* Docker's manifest is an array, but a message must be an object, so an array is wrapped as
 * `items`. */
static int read_document(Job *job, const Layout *layout, const char *path, json_object **document)
{
    static const char before[] = "{\"items\":";
    auto_fd int fd = layout_open(job, layout, path);
    auto_free char *text = malloc(sizeof before + OCI_MAX_DOCUMENT);

    if (fd < 0)
        return fd;

    char *start = text ? stpcpy(text, before) : NULL;
    ssize_t length = start ? read(fd, start, OCI_MAX_DOCUMENT) : -1;
    if (length < 0)
        return job_fail(job, "cannot read %.200s", path);
    start[length] = '}';
    *document = oci_parse(start, length) ?: oci_parse(text, sizeof before + length);
    if (!*document)
        return fail(job->failure, "invalid", "the image's %.200s is not JSON, or too large", path);
    return 0;
}

static int blob_path(Job *job, json_object *descriptor, char path[BLOB_PATH_SIZE])
{
    const char *hex = oci_hex_of(descriptor);

    if (!hex)
        return fail(job->failure, "invalid", "the image names a part without a SHA-256 digest");
    snprintf(path, BLOB_PATH_SIZE, OCI_BLOBS "%s", hex);
    return 0;
}

static int read_blob(Job *job, const Layout *layout, json_object *descriptor,
                     json_object **document)
{
    char path[BLOB_PATH_SIZE];

    return blob_path(job, descriptor, path) ?: read_document(job, layout, path, document);
}

static int read_manifest(Job *job, Layout *layout, json_object *manifest)
{
    json_object *layers = message_member(manifest, "layers", json_type_array);
    json_object *configuration = message_member(manifest, "config", json_type_object);

    layout->layers = json_object_new_array();
    for (size_t i = 0; layers && i < json_object_array_length(layers); i++) {
        char path[BLOB_PATH_SIZE];

        if (blob_path(job, json_object_array_get_idx(layers, i), path) < 0)
            return -EINVAL;
        json_object_array_add(layout->layers, json_object_new_string(path));
    }
    return read_blob(job, layout, configuration, &layout->configuration);
}

static int descend(Job *job, Layout *layout, json_object *descriptor, int depth)
{
    auto_json json_object *document = NULL;

    if (!descriptor)
        return fail(job->failure, "invalid", "the image has no variant for " OCI_PLATFORM);
    if (depth > OCI_MAX_NESTING)
        return fail(job->failure, "invalid", "the image's indexes are nested too deeply");
    if (read_blob(job, layout, descriptor, &document) < 0)
        return -EINVAL;
    if (message_member(document, "manifests", json_type_array))
        return descend(job, layout, oci_choose_platform(document), depth + 1);
    return read_manifest(job, layout, document);
}

/* "app" and "v1" both match "docker.io/library/app:v1", because tools differ in how much of the
 * name they store. */
static bool name_matches(const char *wanted, const char *name)
{
    size_t length = strlen(wanted);

    for (const char *at = name; at && (at = strstr(at, wanted)); at++)
        if ((at == name || strchr("/:", at[-1])) && (!at[length] || at[length] == ':'))
            return true;
    return false;
}

static const char *name_of(json_object *image, size_t index)
{
    json_object *tags = message_member(image, "RepoTags", json_type_array);
    json_object *annotations = message_member(image, "annotations", json_type_object);

    if (tags)
        return json_object_get_string(json_object_array_get_idx(tags, index));
    return index ? NULL : message_string(annotations, "org.opencontainers.image.ref.name", NULL);
}

static bool is_named(json_object *image, const char *wanted)
{
    const char *name;

    for (size_t i = 0; (name = name_of(image, i)); i++)
        if (name_matches(wanted, name))
            return true;
    return false;
}

static int fail_to_choose(Job *job, json_object *images, const char *problem)
{
    char names[600] = "";
    size_t used = 0;

    for (size_t i = 0; i < json_object_array_length(images) && used < sizeof names; i++)
        used += snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "",
                         name_of(json_object_array_get_idx(images, i), 0) ?: "one without a name");
    return fail(job->failure, "invalid", "%s: it has %s", problem, used ? names : "none");
}

static int choose(Job *job, json_object *images, json_object **chosen)
{
    const char *wanted = job_text(job, "name");
    size_t count = images ? json_object_array_length(images) : 0;

    if (count == 0)
        return fail(job->failure, "invalid", "the archive holds no image");
    if (!*wanted && count > 1)
        return fail_to_choose(job, images, "name one of the archive's images");
    for (size_t i = 0; i < count; i++) {
        *chosen = json_object_array_get_idx(images, i);
        if (!*wanted || is_named(*chosen, wanted))
            return 0;
    }
    return fail_to_choose(job, images, "the archive has no image of that name");
}

static int read_docker(Job *job, Layout *layout)
{
    auto_json json_object *list = NULL;
    json_object *image = NULL;

    if (read_document(job, layout, DOCKER_LIST, &list) < 0 ||
        choose(job, message_member(list, "items", json_type_array), &image) < 0)
        return -EINVAL;
    layout->layers = json_object_get(message_member(image, "Layers", json_type_array))
                         ?: json_object_new_array();
    return read_document(job, layout, message_string(image, "Config", "of configuration"),
                         &layout->configuration);
}

/* The index lists either images with names, or the platforms of one image. */
static int read_oci(Job *job, Layout *layout)
{
    auto_json json_object *index = NULL;
    json_object *image = NULL;

    if (read_document(job, layout, OCI_INDEX, &index) < 0)
        return -EINVAL;

    json_object *images = message_member(index, "manifests", json_type_array);
    if (images && !name_of(json_object_array_get_idx(images, 0), 0))
        return descend(job, layout, oci_choose_platform(index), 0);
    return choose(job, images, &image) ?: descend(job, layout, image, 0);
}

static int read_any(Job *job, Layout *layout)
{
    json_object *manifest = message_member(job->request, "manifest", json_type_object);

    if (manifest)
        return descend(job, layout, manifest, 0);
    /* Docker writes both files, but its index names platforms that it has not saved. */
    if (faccessat(layout->tree, DOCKER_LIST, F_OK, 0) == 0)
        return read_docker(job, layout);
    if (faccessat(layout->tree, OCI_INDEX, F_OK, 0) == 0)
        return read_oci(job, layout);
    return fail(job->failure, "invalid",
                "the archive is neither an OCI layout (it has no " OCI_INDEX
                ") nor from `docker save` (it has no " DOCKER_LIST ")");
}

int layout_read(Job *job, Layout *layout)
{
    if (read_any(job, layout) < 0)
        return -EINVAL;
    if (!oci_runs_here(layout->configuration))
        return fail(job->failure, "invalid", "the image is for %.40s/%.40s, not " OCI_PLATFORM,
                    message_string(layout->configuration, "os", OCI_OS),
                    message_string(layout->configuration, "architecture", OCI_ARCHITECTURE));
    if (json_object_array_length(layout->layers) > OCI_MAX_LAYERS)
        return fail(job->failure, "too_large", "the image has more than %d layers", OCI_MAX_LAYERS);
    return 0;
}
