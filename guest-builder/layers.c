#include "guest-builder/layers.h"

#include "guest-builder/paths.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* An overlay needs two layers, and scratch has none. */
#define BOTTOM BUILDER_HOME "/bottom"
#define WORK BUILDER_HOME "/work"

/* This spares mkfs.erofs a walk through all files, in search of attributes that they share. */
#define NO_SHARED_XATTRS "-x2147483647"

int op_prepare(Job *job)
{
    static const char *const directories[] = {
        BUILDER_HOME,   BUILDER_ARCHIVES, BUILDER_TREES, BUILDER_SELECTIONS,
        BUILDER_LAYERS, BOTTOM,           MERGED,        WORK,
    };

    if (mount("/dev/vdb", BUILDER_DISK, "ext4", MS_NOATIME, NULL) < 0)
        return job_fail(job, "cannot mount the disk");
    for (size_t i = 0; i < sizeof directories / sizeof *directories; i++)
        if (mkdir(directories[i], 0755) < 0)
            return job_fail(job, "cannot make %s", directories[i]);
    return 0;
}

/* The mount outlasts this process, and with it what the kernel has cached. */
static int mount_if_sent(Job *job, const char *layer)
{
    char directory[PATH_MAX], image[PATH_MAX];

    snprintf(directory, sizeof directory, BUILDER_LAYERS "/%s", layer);
    snprintf(image, sizeof image, BUILDER_LAYERS "/%s.erofs", layer);
    if (mkdir(directory, 0755) == 0 && mount(image, directory, "erofs", MS_RDONLY, NULL) < 0)
        return job_fail(job, "cannot mount the layer %s", layer);
    return 0;
}

static int set_option(int overlay, const char *key, const char *value)
{
    return fsconfig(overlay, value ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, key, value, 0);
}

static int set_directory(int overlay, const char *key, const char *parent, const char *name)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", parent, name);
    return mkdir(path, 0755) < 0 && errno != EEXIST ? -1 : set_option(overlay, key, path);
}

/* The request has the bottom layer first, and overlayfs wants the top one. */
static int add_lower(int overlay, const Job *job, size_t count)
{
    while (count-- > 0)
        if (set_directory(overlay, "lowerdir+", BUILDER_LAYERS, job_element(job, "layers", count)))
            return -1;
    return set_option(overlay, "lowerdir+", BOTTOM);
}

/* Nothing here has to outlast a crash, so nothing is synced. */
static int add_upper(int overlay, const char *layer)
{
    return set_directory(overlay, "upperdir", BUILDER_LAYERS, layer)
               ?: set_directory(overlay, "workdir", WORK, layer)
               ?: set_option(overlay, "volatile", NULL);
}

static int mount_overlay(const Job *job, size_t count)
{
    const char *layer = job_text(job, "layer");
    auto_fd int overlay = fsopen("overlay", FSOPEN_CLOEXEC);

    if (overlay < 0 || add_lower(overlay, job, count) || (*layer && add_upper(overlay, layer)) ||
        set_option(overlay, "redirect_dir", "on") || set_option(overlay, "xino", "on") ||
        fsconfig(overlay, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
        return -1;

    auto_fd int merged = fsmount(overlay, FSMOUNT_CLOEXEC, MOUNT_ATTR_NODEV | MOUNT_ATTR_NOATIME);
    return merged < 0 ? -1 : move_mount(merged, "", AT_FDCWD, MERGED, MOVE_MOUNT_F_EMPTY_PATH);
}

int layers_mount(Job *job)
{
    size_t count = 0;

    for (const char *layer; (layer = job_element(job, "layers", count)); count++)
        if (mount_if_sent(job, layer) < 0)
            return -EINVAL;
    if (count == 0 && !*job_text(job, "layer"))
        return unshare(CLONE_NEWNS) || mount(BOTTOM, MERGED, NULL, MS_BIND, NULL)
                   ? job_fail(job, "cannot mount an empty root")
                   : 0;
    if (unshare(CLONE_NEWNS) < 0 || mount_overlay(job, count) < 0)
        return job_fail(job, "cannot mount the layers");
    return 0;
}

static int enter(Job *job, const char *root)
{
    return chroot(root) < 0 || chdir("/") < 0 ? job_fail(job, "cannot enter %s", root) : 0;
}

int layers_enter(Job *job)
{
    return layers_mount(job) ?: enter(job, MERGED);
}

int layers_enter_directory(Job *job, const char *parent, const char *name)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", parent, name);
    if (mkdir(path, 0755) < 0 && errno != EEXIST)
        return job_fail(job, "cannot make %s", path);
    return enter(job, path);
}

static int make_image(Job *job, const char *root)
{
    struct rlimit size = {job->bytes_left, job->bytes_left};
    int status;
    pid_t pid = fork();

    if (pid == 0) {
        if (dup2(STDERR_FILENO, STDOUT_FILENO) >= 0 && setrlimit(RLIMIT_FSIZE, &size) == 0)
            execlp("mkfs.erofs", "mkfs.erofs", "--quiet", NO_SHARED_XATTRS, BUILDER_SEALED, root,
                   NULL);
        _exit(EXIT_FAILURE);
    }
    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        return job_fail(job, "cannot run mkfs.erofs");
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGXFSZ)
        return job_fail_too_large(job);
    return status == 0 ? 0 : fail(job->failure, "guest_failed", "mkfs.erofs failed");
}

int op_seal(Job *job)
{
    const char *only = job_text(job, "only");
    char root[PATH_MAX];

    paths_remove(BUILDER_SEALED);
    if (!*only)
        return layers_mount(job) ?: make_image(job, MERGED);
    snprintf(root, sizeof root, BUILDER_LAYERS "/%s", only);
    return make_image(job, root);
}
