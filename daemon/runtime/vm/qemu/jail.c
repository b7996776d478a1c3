#include "daemon/runtime/vm/qemu/jail.h"

#include "common/files.h"

#include <sys/acl.h>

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

/* Page tables and the emulator's bookkeeping grow with the guest. */
int64_t jail_memory_limit_mb(const Resources *resources)
{
    return resources->memory_mb + resources->memory_mb / 32 + QEMU_OVERHEAD_MB;
}
