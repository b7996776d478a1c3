#include "helpers/jail/jail.h"
#include "helpers/jail/terms.h"

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MACHINE "/machine"
#define HOST_LIBRARIES "/lib/x86_64-linux-gnu"

/* The new root is built here, on a path that hutchd cannot change. That hides the host's files
 * beneath, so all are taken first. */
#define NEW_ROOT JAIL_PROGRAMS

static const char *const workerd_libraries[] = {
    "ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1",
};

enum {
    LIBRARY_COUNT = sizeof workerd_libraries / sizeof *workerd_libraries,
    READ_ONLY = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV,
    DATA = MOUNT_ATTR_NOEXEC | MOUNT_ATTR_NODEV,
};

/* The host's files and directories that the new root is going to show. */
typedef struct {
    struct {
        int tree;
        char place[64];
    } each[LIBRARY_COUNT + 3];
    size_t count;
} Mounts;

static void take(Mounts *mounts, const char *path, const char *place, unsigned attributes)
{
    int tree = open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
    struct mount_attr set = {.attr_set = attributes | MOUNT_ATTR_NOSUID};

    if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &set, sizeof set) < 0)
        err(EXIT_FAILURE, "cannot take %s into the jail", path);
    snprintf(mounts->each[mounts->count].place, sizeof mounts->each->place, ".%s", place);
    mounts->each[mounts->count++].tree = tree;
}

static void attach(int tree, const char *place)
{
    struct stat status;

    if (fstat(tree, &status) < 0 ||
        (S_ISDIR(status.st_mode) ? mkdir(place, 0755) : mknod(place, S_IFREG, 0)) < 0 ||
        move_mount(tree, "", AT_FDCWD, place, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        err(EXIT_FAILURE, "cannot mount %s in the jail", place + 1);
    close(tree);
}

static void take_for_workerd(Mounts *mounts)
{
    for (size_t i = 0; i < LIBRARY_COUNT; i++) {
        char path[PATH_MAX], place[PATH_MAX];

        snprintf(path, sizeof path, HOST_LIBRARIES "/%s", workerd_libraries[i]);
        snprintf(place, sizeof place, "/lib/%s", workerd_libraries[i]);
        take(mounts, path, place, READ_ONLY);
    }
    take(mounts, "/dev/urandom", "/dev/urandom", MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOEXEC);
    take(mounts, ".", JAIL_DIRECTORY, READ_ONLY | DATA);
}

/* esbuild needs no library. */
static void take_all(Mounts *mounts, const Jail *jail)
{
    if (jail->kind == JAIL_QEMU) {
        take(mounts, JAIL_PROGRAMS, JAIL_PROGRAMS, READ_ONLY);
        take(mounts, ".", MACHINE, DATA);
        return;
    }
    take(mounts, jail->program, jail_program(jail), READ_ONLY);
    if (jail->kind == JAIL_WORKERD)
        take_for_workerd(mounts);
    else
        take(mounts, ".", JAIL_DIRECTORY, DATA);
}

/* The node is the machine's own, so its user needs no group of the host's. */
static void add_device(const Jail *jail, const char *path)
{
    struct stat hosts;

    if (stat(path, &hosts) < 0 || mknod(path + 1, S_IFCHR | 0600, hosts.st_rdev) < 0 ||
        chown(path + 1, jail->uid, 0) < 0)
        err(EXIT_FAILURE, "cannot make %s in the jail", path);
}

static void fill_for_qemu(const Jail *jail)
{
    if (symlink(JAIL_PROGRAMS "/lib", "lib") < 0 || symlink(JAIL_PROGRAMS "/lib64", "lib64") < 0 ||
        mkdir("dev", 0755) < 0)
        err(EXIT_FAILURE, "cannot fill the jail's root");
    add_device(jail, "/dev/null");
    add_device(jail, "/dev/urandom");
    if (jail->kvm)
        add_device(jail, "/dev/kvm");
}

static void fill_for_workerd(void)
{
    if (mkdir("lib", 0755) < 0 || symlink("lib", "lib64") < 0 || mkdir("dev", 0755) < 0)
        err(EXIT_FAILURE, "cannot fill the jail's root");
}

void jail_change_root(const Jail *jail)
{
    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
    Mounts mounts = {0};

    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        err(EXIT_FAILURE, "cannot make the jail's mounts private");
    take_all(&mounts, jail);
    if (mount(jail->name, NEW_ROOT, "tmpfs", MS_NOSUID | MS_NOEXEC, "mode=755") < 0 ||
        chdir(NEW_ROOT) < 0)
        err(EXIT_FAILURE, "cannot make the jail's root");
    if (jail->kind == JAIL_QEMU)
        fill_for_qemu(jail);
    if (jail->kind == JAIL_WORKERD)
        fill_for_workerd();
    for (size_t i = 0; i < mounts.count; i++)
        attach(mounts.each[i].tree, mounts.each[i].place);

    /* This puts the old root on top of the new one, from where it is unmounted. */
    if (mount_setattr(AT_FDCWD, ".", 0, &read_only, sizeof read_only) < 0 ||
        syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 ||
        chdir(jail->kind == JAIL_QEMU ? MACHINE : JAIL_DIRECTORY) < 0)
        err(EXIT_FAILURE, "cannot enter the jail's root");
}
