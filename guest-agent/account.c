#include "guest-agent/account.h"

#include "common/scope.h"

#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define NO_ID ((id_t)-1)

/* An open /etc/passwd or /etc/group. A missing one reads as empty. */
typedef struct {
    FILE *file;
    struct passwd user;
    struct group group;
    char line[32 * 1024];
} Database;

static void database_close(Database *database)
{
    if (database->file)
        fclose(database->file);
}

#define auto_database __attribute__((cleanup(database_close)))

static void database_open(Database *database, const char *path)
{
    auto_fd int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;

    database->file = NULL;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        !(database->file = fdopen(fd, "r")))
        return;
    steal_fd(&fd);
    /* Until the first seek, glibc asks the kernel for the file position before every line. */
    rewind(database->file);
}

static struct passwd *next_user(Database *users)
{
    struct passwd *user = NULL;

    if (users->file)
        fgetpwent_r(users->file, &users->user, users->line, sizeof users->line, &user);
    return user;
}

static struct group *next_group(Database *groups)
{
    struct group *group = NULL;

    if (groups->file)
        fgetgrent_r(groups->file, &groups->group, groups->line, sizeof groups->line, &group);
    return group;
}

/* Returns the id that NAME stands for even without an entry, or NO_ID. */
static id_t evident_id(const char *name)
{
    if (strcmp(name, "root") == 0)
        return 0;
    if (!*name || name[strspn(name, "0123456789")])
        return NO_ID;

    unsigned long number = strtoul(name, NULL, 10);
    return number < NO_ID ? number : NO_ID;
}

static int fill(Account *account, const struct passwd *user, Failure *failure)
{
    account->name = strdup(user->pw_name);
    account->home = strdup(user->pw_dir && *user->pw_dir ? user->pw_dir : "/");
    account->shell = strdup(user->pw_shell && *user->pw_shell ? user->pw_shell : "/bin/sh");
    account->uid = user->pw_uid;
    account->gid = user->pw_gid;
    if (!account->name || !account->home || !account->shell)
        return fail_with(failure, -ENOMEM, "cannot look up %s", user->pw_name);
    return 0;
}

static int find_user(Account *account, char *name, Failure *failure)
{
    auto_database Database users;
    id_t uid = evident_id(name);

    database_open(&users, "/etc/passwd");
    for (const struct passwd *user; (user = next_user(&users));)
        if (user->pw_uid == uid || strcmp(user->pw_name, name) == 0)
            return fill(account, user, failure);
    if (uid == NO_ID)
        return fail(failure, "invalid", "there is no user \"%s\"", name);

    struct passwd unlisted = {
        .pw_name = uid == 0 ? "root" : name,
        .pw_dir = uid == 0 ? "/root" : "/",
        .pw_uid = uid,
        .pw_gid = uid,
    };
    return fill(account, &unlisted, failure);
}

static bool has_member(const struct group *group, const char *name)
{
    for (char **member = group->gr_mem; *member; member++)
        if (strcmp(*member, name) == 0)
            return true;
    return false;
}

static bool join(Account *account, gid_t gid)
{
    gid_t *groups = reallocarray(account->groups, account->group_count + 1, sizeof gid);

    if (!groups)
        return false;
    account->groups = groups;
    groups[account->group_count++] = gid;
    return true;
}

/* PRIMARY, if given, replaces the group of the user's own entry. */
static int find_groups(Account *account, const char *primary, Failure *failure)
{
    auto_database Database groups;
    bool joined = true;

    if (primary)
        account->gid = evident_id(primary);
    database_open(&groups, "/etc/group");
    for (const struct group *group; joined && (group = next_group(&groups));) {
        if (primary && strcmp(group->gr_name, primary) == 0)
            account->gid = group->gr_gid;
        if (group->gr_gid != account->gid && has_member(group, account->name))
            joined = join(account, group->gr_gid);
    }
    if (!joined || !join(account, account->gid))
        return fail_with(failure, -ENOMEM, "cannot look up the groups of %s", account->name);
    if (account->gid == NO_ID)
        return fail(failure, "invalid", "there is no group \"%s\"", primary ?: "-1");
    return 0;
}

int account_find(const char *user, Account *account, Failure *failure)
{
    auto_free char *name = strdup(user);
    char *group = name;

    if (!name)
        return fail_with(failure, -ENOMEM, "cannot look up %s", user);
    strsep(&group, ":");
    return find_user(account, name, failure) ?: find_groups(account, group, failure);
}

void account_clear(Account *account)
{
    free(account->name);
    free(account->home);
    free(account->shell);
    free(account->groups);
    *account = (Account){0};
}

/* Bare system calls, because glibc's wrappers change every thread. NO_ID keeps an id as it is. */
static int set_ids(const Account *account, uid_t real_uid, gid_t real_gid)
{
    if (syscall(SYS_setgroups, account->group_count, account->groups) < 0 ||
        syscall(SYS_setresgid, real_gid, account->gid, real_gid) < 0 ||
        syscall(SYS_setresuid, real_uid, account->uid, real_uid) < 0)
        return -errno;
    return 0;
}

/* This sets the effective ids, because /proc/sys ignores the file system ids. The real ids stay
 * root's, so the user cannot signal or trace this thread. */
int account_assume(const Account *account)
{
    return set_ids(account, NO_ID, NO_ID);
}

/* The uid is restored first, because that brings back the capabilities that the rest needs. */
int account_drop(void)
{
    return syscall(SYS_setresuid, NO_ID, 0, NO_ID) < 0 ? -errno : account_assume(&(Account){0});
}

/* With root's real id, the thread has kept its permitted capabilities. */
int account_override_permissions(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

    if (syscall(SYS_capget, &header, sets) < 0)
        return -errno;
    sets[0].effective |= CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_FOWNER);
    return syscall(SYS_capset, &header, sets) < 0 ? -errno : 0;
}

int account_become(const Account *account)
{
    return set_ids(account, account->uid, account->gid);
}

void account_user_name(uid_t uid, char name[ACCOUNT_NAME_SIZE])
{
    auto_database Database users;
    const struct passwd *user;

    database_open(&users, "/etc/passwd");
    while ((user = next_user(&users)) && user->pw_uid != uid)
        continue;
    if (user || uid == 0)
        snprintf(name, ACCOUNT_NAME_SIZE, "%s", user ? user->pw_name : "root");
    else
        snprintf(name, ACCOUNT_NAME_SIZE, "%u", uid);
}

void account_group_name(gid_t gid, char name[ACCOUNT_NAME_SIZE])
{
    auto_database Database groups;
    const struct group *group;

    database_open(&groups, "/etc/group");
    while ((group = next_group(&groups)) && group->gr_gid != gid)
        continue;
    if (group || gid == 0)
        snprintf(name, ACCOUNT_NAME_SIZE, "%s", group ? group->gr_name : "root");
    else
        snprintf(name, ACCOUNT_NAME_SIZE, "%u", gid);
}
