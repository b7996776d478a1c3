#include "helpers/guest-builder/layers.h"

#include "guest-agent/image.h"
#include "helpers/guest-builder/paths.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>

/* An overlay needs two layers, and scratch has none. */
#define BOTTOM BUILDER_HOME "/bottom"

int op_prepare(Job *job)
{
    static const char *const directories[] = {
        BUILDER_HOME,   BUILDER_ARCHIVES, BUILDER_TREES, BUILDER_SELECTIONS,
        BUILDER_LAYERS, BOTTOM,           MERGED,
    };
    char root[PATH_MAX];

    if (mkdir(BUILDER_DISK, 0700) < 0 ||
        mount("/dev/vdb", BUILDER_DISK, "ext4", MS_NOATIME, NULL) < 0)
        return job_fail(job, "cannot mount the disk");
    for (size_t i = 0; i < sizeof directories / sizeof *directories; i++)
        if (mkdir(directories[i], 0755) < 0)
            return job_fail(job, "cannot make %s", directories[i]);
    snprintf(root, sizeof root, BUILDER_LAYERS "/%s.erofs", job_text(job, "root"));
    return symlink("/dev/vda", root) < 0 ? job_fail(job, "cannot make %s", root) : 0;
}

static const char *part_path(const char *layer, int part, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, BUILDER_LAYERS "/%s/%d", layer, part);
    return path;
}

/* Returns the number of the layer's parts. The mounts outlive this process, and so does their page
 * cache. */
static int mount_once(Job *job, const char *layer)
{
    char directory[PATH_MAX], path[PATH_MAX];
    int count = 0;

    while (paths_is_directory(part_path(layer, count, path)))
        count++;
    snprintf(directory, sizeof directory, BUILDER_LAYERS "/%s", layer);
    snprintf(path, sizeof path, BUILDER_LAYERS "/%s.erofs", layer);
    count = count ?: image_mount_layers(path, directory);
    return count < 0 ? fail_with(job->failure, count, "cannot mount the layer %s", layer) : count;
}

static int set_option(int overlay, const char *key, const char *value)
{
    return fsconfig(overlay, value ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, key, value, 0);
}

static int set_new_directory(int overlay, const char *key, const char *path)
{
    return paths_make_directory(path, 0, 0) < 0 ? -1 : set_option(overlay, key, path);
}

/* The request has the bottom layer first, and overlayfs wants the top one. The root of an overlay
 * has the attributes of its upper layer, so *ROOT gets those of the layer beneath. */
static int add_lower(int overlay, Job *job, json_object *source, struct stat *root)
{
    json_object *layers = message_member(source, "layers", json_type_array);
    const char *tree = message_string(source, "tree", NULL);
    const char *scratch = message_string(source, "scratch_layer", NULL);
    char path[PATH_MAX];

    if (scratch && set_option(overlay, "lowerdir+", scratch) < 0)
        return -1;
    for (size_t i = layers ? json_object_array_length(layers) : 0; i-- > 0;) {
        const char *layer = json_object_get_string(json_object_array_get_idx(layers, i));
        int count = mount_once(job, layer);

        if (count < 0 || (!root->st_mode && stat(part_path(layer, count - 1, path), root) < 0))
            return -1;
        while (count-- > 0)
            if (set_option(overlay, "lowerdir+", part_path(layer, count, path)) < 0)
                return -1;
    }
    snprintf(path, sizeof path, BUILDER_TREES "/%s", tree ?: "");
    return set_option(overlay, "lowerdir+", tree ? path : BOTTOM);
}

/* Nothing here has to outlast a crash, so nothing is synced. */
static int add_upper(int overlay, const char *upper, const struct stat *root)
{
    char work[PATH_MAX];

    snprintf(work, sizeof work, "%s.work", upper);
    return set_new_directory(overlay, "upperdir", upper)
               ?: set_new_directory(overlay, "workdir", work)
               ?: set_option(overlay, "volatile", NULL)
               ?: (root->st_mode ? chown(upper, root->st_uid, root->st_gid)
                                       ?: chmod(upper, root->st_mode & ALLPERMS)
                                 : 0);
}

int layers_open(Job *job, json_object *source, const char *upper)
{
    auto_fd int overlay = fsopen("overlay", FSOPEN_CLOEXEC);
    struct stat root = {0};

    if (overlay < 0 || add_lower(overlay, job, source, &root) ||
        (upper && add_upper(overlay, upper, &root)) || set_option(overlay, "redirect_dir", "on") ||
        set_option(overlay, "xino", "on") || fsconfig(overlay, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
        return -1;
    return fsmount(overlay, FSMOUNT_CLOEXEC, MOUNT_ATTR_NODEV | MOUNT_ATTR_NOATIME);
}

static int mount_overlay(Job *job)
{
    const char *layer = job_text(job, "layer");
    char upper[PATH_MAX];
    auto_fd int merged = layers_open(job, job->request, *layer ? part_path(layer, 0, upper) : NULL);

    return merged < 0 ? -1 : move_mount(merged, "", AT_FDCWD, MERGED, MOVE_MOUNT_F_EMPTY_PATH);
}

int layers_mount(Job *job)
{
    const char *layer;
    int parts = *job_text(job, "layer") != '\0';

    for (size_t i = 0; (layer = job_element(job, "layers", i)); i++) {
        int own = mount_once(job, layer);

        if (own < 0)
            return own;
        parts += own;
    }
    if (parts > IMAGE_MAX_LAYERS)
        return fail(job->failure, "too_large",
                    "a template may have %d layers, and each step that changes files adds one",
                    IMAGE_MAX_LAYERS);
    if (parts == 0)
        return unshare(CLONE_NEWNS) || mount(BOTTOM, MERGED, NULL, MS_BIND, NULL)
                   ? job_fail(job, "cannot mount an empty root")
                   : 0;
    if (unshare(CLONE_NEWNS) < 0 || mount_overlay(job) < 0)
        return job_fail(job, "cannot mount the layers");
    return 0;
}

static int enter(Job *job, const char *root)
{
    if (paths_make_directory(root, 0, 0) < 0 || chroot(root) < 0 || chdir("/") < 0)
        return job_fail(job, "cannot enter %s", root);
    return 0;
}

int layers_enter(Job *job)
{
    return layers_mount(job) ?: enter(job, MERGED);
}

int layers_enter_alone(Job *job, const char *layer)
{
    char path[PATH_MAX];

    return enter(job, part_path(layer, 0, path));
}

int layers_enter_tree(Job *job, const char *tree)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, BUILDER_TREES "/%s", tree);
    return enter(job, path);
}
