#include "helpers/jail/jail.h"
#include "helpers/jail/terms.h"

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MACHINE "machine"

static int copy_tree(const char *path, unsigned attributes)
{
    int tree = open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
    struct mount_attr set = {.attr_set = attributes | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV};

    if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &set, sizeof set) < 0)
        err(EXIT_FAILURE, "cannot take %s into the jail", path);
    return tree;
}

static void attach_tree(int tree, const char *name)
{
    if (mkdir(name, 0755) < 0 || move_mount(tree, "", AT_FDCWD, name, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        err(EXIT_FAILURE, "cannot mount /%s in the jail", name);
    close(tree);
}

/* The node is the machine's own, so its user needs no group of the host's. */
static void add_device(const Jail *jail, const char *path)
{
    struct stat hosts;

    if (stat(path, &hosts) < 0 || mknod(path + 1, S_IFCHR | 0600, hosts.st_rdev) < 0 ||
        chown(path + 1, jail->uid, 0) < 0)
        err(EXIT_FAILURE, "cannot make %s in the jail", path);
}

static void fill_root(const Jail *jail)
{
    if (symlink(JAIL_PROGRAMS "/lib", "lib") < 0 || symlink(JAIL_PROGRAMS "/lib64", "lib64") < 0 ||
        mkdir("dev", 0755) < 0)
        err(EXIT_FAILURE, "cannot fill the jail's root");
    add_device(jail, "/dev/null");
    add_device(jail, "/dev/urandom");
    if (jail->kvm)
        add_device(jail, "/dev/kvm");
}

/* The new root is built on a path that hutchd cannot change. */
void jail_change_root(const Jail *jail)
{
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        err(EXIT_FAILURE, "cannot make the jail's mounts private");

    int programs = copy_tree(JAIL_PROGRAMS, MOUNT_ATTR_RDONLY);
    int machine = copy_tree(".", MOUNT_ATTR_NOEXEC);

    if (mount(jail->name, JAIL_PROGRAMS, "tmpfs", MS_NOSUID | MS_NOEXEC, "mode=755") < 0 ||
        chdir(JAIL_PROGRAMS) < 0)
        err(EXIT_FAILURE, "cannot make the jail's root");
    attach_tree(programs, &JAIL_PROGRAMS[1]);
    attach_tree(machine, MACHINE);
    fill_root(jail);

    /* This puts the old root on top of the new one, from where it is unmounted. */
    if (syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 ||
        chdir("/" MACHINE) < 0)
        err(EXIT_FAILURE, "cannot enter the jail's root");
}
