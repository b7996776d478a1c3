#include "daemon/runtime/vm/qemu/uids.h"

#include "common/files.h"

#include <errno.h>
#include <pwd.h>
#include <unistd.h>

/* systemd and shadow leave this range unused, but a directory service may not. */
enum {
    FIRST_UID = 0x70000000,
    LAST_UID = 0x7f7fffff,
};

static bool is_of_user(uid_t uid)
{
    struct passwd entry, *found = NULL;
    char strings[4096];

    return getpwuid_r(uid, &entry, strings, sizeof strings, &found) == ERANGE || found;
}

uid_t uids_claim_any(const char *directory, const char *machine, GError **error)
{
    for (;;) {
        uid_t uid = g_random_int_range(FIRST_UID, LAST_UID + 1);

        if (is_of_user(uid))
            continue;
        if (uids_claim(directory, uid, machine))
            return uid;
        if (errno != EEXIST) {
            fail_errno(error, "cannot claim a uid for the machine");
            return 0;
        }
    }
}

bool uids_claim(const char *directory, uid_t uid, const char *machine)
{
    g_autofree char *claim = files_path(directory, "%u", uid);

    return symlink(machine, claim) == 0;
}

void uids_release(const char *directory, uid_t uid, const char *machine)
{
    g_autofree char *claim = files_path(directory, "%u", uid);
    g_autofree char *holder = g_file_read_link(claim, NULL);

    if (g_strcmp0(holder, machine) == 0)
        unlink(claim);
}

/* A pid has at most 22 bits, so this too stays in the unused range. */
uid_t uids_for_egress(void)
{
    return LAST_UID + getpid();
}
