#include "daemon/runtime/vm/qemu/jail.h"

#include "common/files.h"
#include "helpers/jail/terms.h"

#include <errno.h>
#include <sched.h>
#include <sys/acl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#define CGROUP_CONTROLLERS "+cpu +memory +pids"

enum {
    QEMU_OVERHEAD_MB = 256
};

bool jail_is_available(void)
{
    return geteuid() == 0;
}

/* By an ACL, not by ownership: an owner could swap the files that hutchd later reads as root. */
static bool admit_to_directory(uid_t uid, const char *directory, GError **error)
{
    g_autofree char *text = g_strdup_printf("u::rwx,u:%u:--x,g::---,m::--x,o::---", uid);
    acl_t acl = acl_from_text(text);
    bool ok = (acl && acl_set_file(directory, ACL_TYPE_ACCESS, acl) == 0) ||
              fail_errno(error, "cannot set a POSIX ACL on %s", directory);

    acl_free(acl);
    return ok;
}

bool jail_admit(uid_t uid, const char *directory, const char *disk, GError **error)
{
    if (chmod(disk, 0600) < 0 || (jail_is_available() && chown(disk, uid, -1) < 0))
        return fail_errno(error, "cannot hand over %s", disk);
    return !jail_is_available() || admit_to_directory(uid, directory, error);
}

static bool own_mounts(void)
{
    return unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0;
}

bool jail_hide_kvm(const char *cover, GError **error)
{
    if (!g_file_test("/dev/kvm", G_FILE_TEST_EXISTS))
        return true;
    return g_file_set_contents_full(cover, "", 0, G_FILE_SET_CONTENTS_NONE, 0600, error) &&
           ((own_mounts() && mount(cover, "/dev/kvm", NULL, MS_BIND, NULL) == 0) ||
            fail_errno(error, "cannot hide /dev/kvm from the emulator"));
}

bool jail_enter(const char *directory, const char *view, const char *log_directory, GError **error)
{
    if (!own_mounts() || unshare(CLONE_NEWNET) < 0 ||
        mount(directory, view, NULL, MS_BIND, NULL) < 0 ||
        mount("log", log_directory, "tmpfs", MS_NOSUID | MS_NODEV, "size=64k,mode=0700") < 0)
        return fail_errno(error, "cannot make the jail's namespaces");
    return true;
}

/* Page tables and the emulator's bookkeeping grow with the guest. */
int64_t jail_memory_limit_mb(const Resources *resources)
{
    return resources->memory_mb + resources->memory_mb / 32 + QEMU_OVERHEAD_MB;
}

/* At the top of the tree, not beneath hutchd's own cgroup, so that machines outlive its service. */
bool jail_prepare_cgroups(GError **error)
{
    if (!g_file_test(CGROUP_ROOT "/cgroup.controllers", G_FILE_TEST_EXISTS))
        return fail(error, ERROR_FAILED, CGROUP_ROOT " is not a cgroup v2 hierarchy");
    return files_set(CGROUP_ROOT "/cgroup.subtree_control", CGROUP_CONTROLLERS, error) &&
           files_make_directory(JAIL_CGROUP, 0755, error) &&
           files_set(JAIL_CGROUP "/cgroup.subtree_control", CGROUP_CONTROLLERS, error);
}

static bool set_number(const char *cgroup, const char *file, int64_t number, GError **error)
{
    g_autofree char *path = files_path(cgroup, "%s", file);
    g_autofree char *value = g_strdup_printf("%" G_GINT64_FORMAT, number);

    return files_set(path, value, error);
}

char *jail_make_cgroup(const char *machine, const Resources *resources, GError **error)
{
    g_autofree char *cgroup = files_path(JAIL_CGROUP, "%s", machine);

    if (!files_make_directory(cgroup, 0755, error) ||
        !set_number(cgroup, "cpu.max", resources->cpus * JAIL_CPU_PERIOD_US, error) ||
        !set_number(cgroup, "memory.max", jail_memory_limit_mb(resources) << 20, error) ||
        !set_number(cgroup, "pids.max", JAIL_MAX_TASKS, error))
        return NULL;
    return g_steal_pointer(&cgroup);
}

bool jail_join_cgroup(const char *machine, pid_t pid, GError **error)
{
    g_autofree char *cgroup = files_path(JAIL_CGROUP, "%s", machine);

    return set_number(cgroup, "cgroup.procs", pid, error);
}

void jail_remove_cgroup(const char *machine)
{
    g_autofree char *cgroup = files_path(JAIL_CGROUP, "%s", machine);

    /* KVM's and vhost's worker threads leave a moment after QEMU itself. */
    for (int tries = 0; rmdir(cgroup) < 0 && errno == EBUSY && tries < 500; tries++)
        g_usleep(10 * 1000);
}
