/* Packs a layer as an erofs image. The request's `layers` are the root in which mkfs.erofs runs. */
#include "helpers/guest-builder/layers.h"
#include "helpers/guest-builder/paths.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/wait.h>

/* Where a path beneath BUILDER_HOME is in that root. */
#define HOME_INSIDE "/disk"
#define INSIDE(path) (&(path)[strlen(BUILDER_HOME)])

/* This saves mkfs.erofs from scanning all files for shared attributes. */
#define NO_SHARED_XATTRS "-x2147483647"

static _Noreturn void run_mkfs(const Job *job)
{
    struct rlimit size = {job->bytes_left, job->bytes_left};
    char image[PATH_MAX], layer[PATH_MAX];

    snprintf(image, sizeof image, HOME_INSIDE "%s", INSIDE(BUILDER_SEALED));
    snprintf(layer, sizeof layer, HOME_INSIDE "%s/%s/0", INSIDE(BUILDER_LAYERS),
             job_text(job, "only"));
    if (mount(BUILDER_HOME, MERGED HOME_INSIDE, NULL, MS_BIND, NULL) == 0 && chroot(MERGED) == 0 &&
        dup2(STDERR_FILENO, STDOUT_FILENO) >= 0 && setrlimit(RLIMIT_FSIZE, &size) == 0)
        execl("/usr/bin/mkfs.erofs", "mkfs.erofs", "--quiet", NO_SHARED_XATTRS, image, layer, NULL);
    perror("cannot run mkfs.erofs");
    _exit(EXIT_FAILURE);
}

int op_seal(Job *job)
{
    int status;

    paths_remove(BUILDER_SEALED);
    if (layers_mount(job) < 0)
        return -EINVAL;

    pid_t pid = fork();
    if (pid == 0)
        run_mkfs(job);
    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        return job_fail(job, "cannot start a process");
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGXFSZ)
        return job_fail_too_large(job);
    return status == 0 ? 0 : fail(job->failure, "guest_failed", "mkfs.erofs failed");
}
