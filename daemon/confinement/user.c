#include "daemon/confinement/user.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SYSTEM_USER "hutchd"

/* The first uid after those of the machines and of hutch-egress. */
enum {
    RESERVED_UID = 0x7fc00000
};

User user_current(void)
{
    return (User){geteuid(), getegid()};
}

static User system_user(void)
{
    const struct passwd *entry = getpwnam(SYSTEM_USER);

    if (entry && entry->pw_uid != 0 && entry->pw_gid != 0)
        return (User){entry->pw_uid, entry->pw_gid};
    return (User){RESERVED_UID, RESERVED_UID};
}

User user_unprivileged(void)
{
    return geteuid() == 0 ? system_user() : user_current();
}

bool user_is_hutchd(uid_t uid)
{
    return uid != 0 && (uid == RESERVED_UID || uid == system_user().uid);
}

bool user_can_access(const User *user, const char *path, int mode)
{
    setgroups(0, NULL);
    setfsgid(user->gid);
    setfsuid(user->uid);

    bool allowed = syscall(SYS_faccessat2, AT_FDCWD, path, mode, AT_EACCESS) == 0;
    setfsuid(geteuid());
    setfsgid(getegid());
    return allowed;
}

/* A change of uid leaves the inheritable capabilities, and all of them under some securebits. */
static bool clear_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

    return syscall(SYS_capset, &header, none) == 0;
}

bool user_become(const User *user, GError **error)
{
    if (user->uid == geteuid())
        return true;
    return (setgroups(0, NULL) == 0 && setresgid(user->gid, user->gid, user->gid) == 0 &&
            setresuid(user->uid, user->uid, user->uid) == 0 && clear_capabilities()) ||
           fail_errno(error, "cannot switch to uid %u", user->uid);
}
