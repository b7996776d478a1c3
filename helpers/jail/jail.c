#include "helpers/jail/jail.h"

#include "helpers/jail/terms.h"

#include <err.h>
#include <grp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static void change_user(uid_t uid)
{
    /* It fails at the first number past the kernel's last capability. */
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0; capability++)
        continue;
    if (setrlimit(RLIMIT_NPROC, &(struct rlimit){JAIL_MAX_TASKS, JAIL_MAX_TASKS}) < 0 ||
        setgroups(0, NULL) < 0 || setresgid(uid, uid, uid) < 0 || setresuid(uid, uid, uid) < 0)
        err(EXIT_FAILURE, "cannot give up root");
}

void jail_enter(const Jail *jail)
{
    /* A core file would hold the tenant's data. A guest's memory is a file, and gets no huge pages
     * in any case; in the rest of QEMU they only round up what each machine costs. */
    if (setsid() < 0 || setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) < 0 ||
        prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        err(EXIT_FAILURE, "cannot set up the process");
    if (jail->uid)
        jail_change_root(jail);
    jail_restrict_files(jail);
    jail_restrict_calls();

    /* Under Yama, a helper without root could otherwise open only its descendants' memory. */
    if (jail->uid)
        change_user(jail->uid);
    else
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
}
