#include "helpers/jail/terms.h"
#include "helpers/jail/walls.h"

#include <err.h>
#include <grp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

void change_user(const Jail *jail)
{
    uid_t uid = jail->uid;

    /* It fails at the first number past the kernel's last capability. */
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0; capability++)
        continue;
    if (setrlimit(RLIMIT_NPROC, &(struct rlimit){JAIL_MAX_TASKS, JAIL_MAX_TASKS}) < 0 ||
        setgroups(0, NULL) < 0 || setresgid(uid, uid, uid) < 0 || setresuid(uid, uid, uid) < 0)
        err(EXIT_FAILURE, "cannot give up root");
}
