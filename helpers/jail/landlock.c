#include "helpers/jail/jail.h"
#include "helpers/jail/terms.h"

#include <err.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define READ LANDLOCK_ACCESS_FS_READ_FILE
#define WRITE LANDLOCK_ACCESS_FS_WRITE_FILE
#define LIST LANDLOCK_ACCESS_FS_READ_DIR
#define EXECUTE LANDLOCK_ACCESS_FS_EXECUTE

/* All rights of Landlock's first version, and one of its third, which Debian 12's headers lack. */
#define FIRST_RIGHTS ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1)
#define TRUNCATE (1ULL << 14)

static void allow(int rules, const char *path, uint64_t rights)
{
    struct landlock_path_beneath_attr rule = {rights, open(path, O_PATH | O_CLOEXEC)};

    if (rule.parent_fd < 0 ||
        syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
        err(EXIT_FAILURE, "cannot open %s to the jail", path);
}

static void allow_for_qemu(int rules, const Jail *jail, uint64_t truncate)
{
    allow(rules, JAIL_PROGRAMS, READ | LIST | EXECUTE);
    allow(rules, ".", READ);
    allow(rules, jail->disk, WRITE | truncate);
    allow(rules, "/dev/null", READ | WRITE);
    allow(rules, "/dev/urandom", READ);
    if (jail->kvm)
        allow(rules, "/dev/kvm", READ | WRITE);
}

/* They always have a root of their own, which holds only what they read. */
static void allow_for_other(int rules, const Jail *jail, uint64_t truncate)
{
    allow(rules, "/", READ | LIST);
    allow(rules, jail_program(jail), EXECUTE);
    if (jail->kind == JAIL_WORKERD)
        allow(rules, "/lib", EXECUTE);
    else
        allow(rules, ".", WRITE | truncate);
}

void jail_restrict_files(const Jail *jail)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    uint64_t truncate = version >= 3 ? TRUNCATE : 0;
    struct landlock_ruleset_attr handled = {.handled_access_fs = FIRST_RIGHTS | truncate};

    if (version < 0)
        return;

    int rules = syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (jail->kind == JAIL_QEMU)
        allow_for_qemu(rules, jail, truncate);
    else
        allow_for_other(rules, jail, truncate);
    if (syscall(SYS_landlock_restrict_self, rules, 0) < 0)
        err(EXIT_FAILURE, "cannot enter Landlock");
}
