#include "daemon/runtime/vm/qemu/jail.h"

#include "common/files.h"

#include <sched.h>
#include <sys/acl.h>
#include <sys/mount.h>
#include <unistd.h>

enum {
    QEMU_OVERHEAD_MB = 256
};

static bool set_acl(const char *path, const char *owner, uid_t uid, const char *rights,
                    GError **error)
{
    g_autofree char *text =
        g_strdup_printf("u::%s,u:%u:%s,g::---,m::%s,o::---", owner, uid, rights, rights);
    acl_t acl = acl_from_text(text);
    bool ok = (acl && acl_set_file(path, ACL_TYPE_ACCESS, acl) == 0) ||
              fail_errno(error, "cannot set a POSIX ACL on %s", path);

    acl_free(acl);
    return ok;
}

/* By ACLs, which need no privilege. hutchd stays the owner, and so can still link the disk. */
bool jail_admit(uid_t uid, const char *directory, const char *disk, GError **error)
{
    return set_acl(disk, "rw-", uid, "rw-", error) && set_acl(directory, "rwx", uid, "--x", error);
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

/* Page tables and the emulator's bookkeeping grow with the guest. */
int64_t jail_memory_limit_mb(const Resources *resources)
{
    return resources->memory_mb + resources->memory_mb / 32 + QEMU_OVERHEAD_MB;
}
