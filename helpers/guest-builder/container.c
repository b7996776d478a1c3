#include "helpers/guest-builder/container.h"

#include "helpers/guest-builder/layers.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define BIT(capability) (UINT64_C(1) << (capability))

/* Docker's default capabilities without CAP_MKNOD, because no cgroup guards the devices here. */
#define KEPT_CAPABILITIES                                                              \
    (BIT(CAP_AUDIT_WRITE) | BIT(CAP_CHOWN) | BIT(CAP_DAC_OVERRIDE) | BIT(CAP_FOWNER) | \
     BIT(CAP_FSETID) | BIT(CAP_KILL) | BIT(CAP_NET_BIND_SERVICE) | BIT(CAP_NET_RAW) |  \
     BIT(CAP_SETFCAP) | BIT(CAP_SETGID) | BIT(CAP_SETPCAP) | BIT(CAP_SETUID) |         \
     BIT(CAP_SYS_CHROOT))

enum {
    NO_PROGRAMS = MS_NOSUID | MS_NODEV | MS_NOEXEC,
    MEMORY_DEVICES = 1,
    TERMINAL_DEVICES = 5,
};

/* The mount points that must exist. The files are the sandbox's own, mounted read-only. */
static const struct {
    const char *path;
    bool is_file;
} points[] = {
    {"/dev", false},      {"/proc", false},           {"/sys", false},         {"/etc", false},
    {"/etc/hosts", true}, {"/etc/resolv.conf", true}, {"/etc/hostname", true},
};

typedef struct {
    int detached[COUNT(points)]; /* detached mounts, or -1 */
    bool made[COUNT(points)];
} Points;

static const struct {
    const char *source, *path, *type;
    unsigned long flags;
    const char *options;
} mounts[] = {
    {"proc", "/proc", "proc", NO_PROGRAMS, NULL},
    {"/proc/sys", "/proc/sys", NULL, MS_BIND, NULL},
    {NULL, "/proc/sys", NULL, MS_BIND | MS_REMOUNT | MS_RDONLY | NO_PROGRAMS, NULL},
    {"sysfs", "/sys", "sysfs", NO_PROGRAMS | MS_RDONLY, NULL},
    {"tmpfs", "/dev", "tmpfs", MS_NOSUID, "mode=755,size=8m"},
    {"devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "gid=5,mode=620,ptmxmode=666"},
    {"tmpfs", "/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777,size=25%"},
};

/* A device or, if it has a target, a symlink. */
static const struct {
    const char *path, *target;
    unsigned major, minor;
} devices[] = {
    {"/dev/null", NULL, MEMORY_DEVICES, 3},    {"/dev/zero", NULL, MEMORY_DEVICES, 5},
    {"/dev/full", NULL, MEMORY_DEVICES, 7},    {"/dev/random", NULL, MEMORY_DEVICES, 8},
    {"/dev/urandom", NULL, MEMORY_DEVICES, 9}, {"/dev/tty", NULL, TERMINAL_DEVICES, 0},
    {"/dev/ptmx", .target = "pts/ptmx"},       {"/dev/fd", .target = "/proc/self/fd"},
    {"/dev/stdin", .target = "fd/0"},          {"/dev/stdout", .target = "fd/1"},
    {"/dev/stderr", .target = "fd/2"},
};

static void clone_file_mounts(Points *state)
{
    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};

    for (size_t i = 0; i < COUNT(points); i++) {
        int *detached = &state->detached[i];

        *detached = points[i].is_file
                        ? open_tree(AT_FDCWD, points[i].path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC)
                        : -1;
        if (*detached >= 0 &&
            mount_setattr(*detached, "", AT_EMPTY_PATH, &read_only, sizeof read_only) < 0)
            close_fd_at(detached);
    }
}

static void make_points(Points *state)
{
    for (size_t i = 0; i < COUNT(points); i++)
        state->made[i] = points[i].is_file ? mknod(points[i].path, S_IFREG | 0644, 0) == 0
                                           : mkdir(points[i].path, 0755) == 0;
}

/* A directory that the command has written to is kept. */
static void remove_points(const Points *state)
{
    for (size_t i = COUNT(points); i-- > 0;)
        if (state->made[i])
            unlinkat(AT_FDCWD, points[i].path, points[i].is_file ? 0 : AT_REMOVEDIR);
}

static int mount_file_systems(Job *job, const Points *state)
{
    if (unshare(CLONE_NEWNS) < 0)
        return job_fail(job, "cannot make a mount namespace");
    for (size_t i = 0; i < COUNT(mounts); i++) {
        mkdir(mounts[i].path, 0755);
        if (mount(mounts[i].source, mounts[i].path, mounts[i].type, mounts[i].flags,
                  mounts[i].options) < 0)
            return job_fail(job, "cannot mount %s", mounts[i].path);
    }
    for (size_t i = 0; i < COUNT(points); i++)
        if (state->detached[i] >= 0 && move_mount(state->detached[i], "", AT_FDCWD, points[i].path,
                                                  MOVE_MOUNT_F_EMPTY_PATH) < 0)
            return job_fail(job, "cannot mount %s", points[i].path);
    return 0;
}

static int make_devices(Job *job)
{
    mode_t mask = umask(0);

    for (size_t i = 0; i < COUNT(devices); i++) {
        const char *path = devices[i].path, *target = devices[i].target;
        dev_t device = makedev(devices[i].major, devices[i].minor);

        if ((target ? symlink(target, path) : mknod(path, S_IFCHR | 0666, device)) < 0)
            return job_fail(job, "cannot make %s", path);
    }
    umask(mask);
    return 0;
}

static int leave_network(Job *job)
{
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    auto_fd int fd = unshare(CLONE_NEWNET) < 0 ? -1 : socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &loopback) < 0)
        return job_fail(job, "cannot leave the network");
    return 0;
}

/* The bounding set decides what root has after the next exec. */
static int drop_capabilities(Job *job)
{
    for (int capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; capability++)
        if (!(KEPT_CAPABILITIES & BIT(capability)) && prctl(PR_CAPBSET_DROP, capability) < 0)
            return job_fail(job, "cannot give up capabilities");
    return 0;
}

static int switch_root(Job *job)
{
    if (chdir(MERGED) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
        umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
        return job_fail(job, "cannot enter the layers");
    return 0;
}

int container_run(Job *job, Operation *start, int *status)
{
    Points state;

    if (layers_mount(job) < 0)
        return -EINVAL;
    clone_file_mounts(&state);
    if (switch_root(job) < 0 ||
        (message_bool(job->request, "offline", false) && leave_network(job) < 0))
        return -EINVAL;
    make_points(&state);

    pid_t pid = unshare(CLONE_NEWPID | CLONE_NEWIPC) < 0 ? -1 : fork();
    if (pid == 0)
        _exit(mount_file_systems(job, &state) ?: make_devices(job) ?: drop_capabilities(job) ?: start(job));
    if (pid < 0 || waitpid(pid, status, 0) < 0)
        return job_fail(job, "cannot start a process");
    remove_points(&state);
    return job->failure->code ? -EINVAL : 0;
}
