#include "helpers/jail/jail.h"

#include "helpers/jail/terms.h"

#include <err.h>
#include <grp.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define NAMESPACES \
    (CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP)

/* RLIMIT_DATA bounds memory where there is no cgroup. It counts writable mappings whether they are
 * used or not, so it is loose: V8 maps 512 MB for code, and a stack for each thread.
 */
enum {
    UNUSED_DATA_MB = 704,
    STACK_MB = 8,
};

unsigned long jail_namespaces(const Jail *jail)
{
    if (jail->uid)
        return NAMESPACES;
    return jail->kind == JAIL_QEMU ? 0 : NAMESPACES | CLONE_NEWUSER;
}

const char *jail_program(const Jail *jail)
{
    if (jail->kind == JAIL_QEMU)
        return jail->program;
    return jail->kind == JAIL_WORKERD ? "/workerd" : "/esbuild";
}

/* A lower limit that hutchd was started with stays. */
static void set_limit(int resource, rlim_t most)
{
    struct rlimit present = {0};

    getrlimit(resource, &present);
    most = most < present.rlim_max ? most : present.rlim_max;
    if (setrlimit(resource, &(struct rlimit){most, most}) < 0)
        err(EXIT_FAILURE, "cannot limit the process");
}

/* In a user namespace, the process keeps its uid, and loses its capabilities at execve(). */
static void give_up_rights(uid_t uid)
{
    /* It fails at the first number past the kernel's last capability. */
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0; capability++)
        continue;
    set_limit(RLIMIT_NPROC, JAIL_MAX_TASKS);
    if (uid &&
        (setgroups(0, NULL) < 0 || setresgid(uid, uid, uid) < 0 || setresuid(uid, uid, uid) < 0))
        err(EXIT_FAILURE, "cannot give up root");
}

static void enter_as_qemu(const Jail *jail)
{
    jail_deny_calls();

    /* Under Yama, a helper without root could otherwise open only its descendants' memory. */
    if (jail->uid)
        give_up_rights(jail->uid);
    else
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
}

static void enter_as_other(const Jail *jail)
{
    set_limit(RLIMIT_DATA, (UNUSED_DATA_MB + 2 * (rlim_t)jail->memory_mb) << 20);
    set_limit(RLIMIT_STACK, STACK_MB << 20);
    set_limit(RLIMIT_FSIZE, JAIL_MAX_FILE_BYTES);
    if (jail->kind == JAIL_ESBUILD)
        set_limit(RLIMIT_CPU, JAIL_MAX_ESBUILD_CPU_SECONDS);
    if (sethostname("isolate", strlen("isolate")) < 0)
        err(EXIT_FAILURE, "cannot hide the host's name");
    give_up_rights(jail->uid);
    jail_allow_calls(jail->kind);
}

void jail_enter(const Jail *jail)
{
    /* A core file would hold the tenant's data. Huge pages only round up what each process costs:
     * a guest's memory is a file, and gets none in any case. */
    set_limit(RLIMIT_CORE, 0);
    if (setsid() < 0 || prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        err(EXIT_FAILURE, "cannot set up the process");
    if (jail_namespaces(jail))
        jail_change_root(jail);
    jail_restrict_files(jail);
    if (jail->kind == JAIL_QEMU)
        enter_as_qemu(jail);
    else
        enter_as_other(jail);
}
