/*
 * The jails of workerd and esbuild. Any thread may call, and no call waits for another.
 *
 * A jail is named by an id, such as id_new() makes. Its process has its own uid, namespaces and
 * seccomp filter, no network, and an empty environment. It sees its program, the libraries of
 * that, and one directory of hutchd's as JAIL_DIRECTORY, where it starts. It is "others" to the
 * files there, so give a file that it reads the mode 0644, a directory 0755, and a socket that it
 * connects to 0666. It can create and remove nothing.
 *
 * A hutchd without root gets the same jails in a user namespace, under its own uid. If the kernel
 * allows it none, starting fails.
 */
#pragma once

#include "daemon/privsep/privileged.h"
#include "helpers/jail/terms.h"

typedef struct {
    const char *const *arguments; /* without the program's name */

    /* It gets each of `fds` at its place in `numbers`. Of 0, 1 and 2, the rest are /dev/null. */
    const int *fds, *numbers;
    size_t fd_count;

    /* The most that the whole process may use. A cgroup enforces it where the host has them.
     * On any host, allocations fail at a looser limit: see helpers/jail/jail.c. */
    unsigned memory_mb;
} JailSpawn;

/* Makes the two directories below. Call it once, as the user that hutchd runs as. */
bool jails_prepare(const Privileged *privileged, GError **error);

/* workerd. It outlives hutchd. */

/* Where the caller makes, before the start, a directory that is named after the id. This one is
 * there already, is closed to other users, and does not outlast the host's boot. */
const char *jail_isolates_dir(const Privileged *privileged);

/* Makes the jail and starts workerd, in one request. Returns JAILED_PROCESS_NONE, and leaves no
 * jail, if that fails. privileged_adopt() finds it after a restart, with no candidate, and
 * privileged_kill() and privileged_begin_kill() kill it. Its CPU time is on the clock of
 * clock_getcpuclockid(). */
JailedProcess jail_start_workerd(Privileged *privileged, const char *id, const JailSpawn *spawn,
                                 GError **error);

/* Whether its cgroup has killed it. Ask before destroying the jail. */
bool jail_ran_out_of_memory(const char *id);

/* Kills the process if it runs, waits for its exit, and frees the jail, in one request. It
 * succeeds if there is no such jail afterwards. The directory is the caller's to remove. */
bool jail_remove(Privileged *privileged, const char *id, GError **error);

/* esbuild. It runs once, and does not outlive hutchd. */

/* As jail_isolates_dir(), but in the state directory. It is emptied when hutchd starts. esbuild may
 * overwrite the files that have the mode 0666, each with up to JAIL_MAX_FILE_BYTES. */
const char *jail_sources_dir(const Privileged *privileged);

/* Starts esbuild without waiting. Returns a handle, which becomes readable once it has exited or
 * has failed to start, or -1. It is killed after JAIL_MAX_ESBUILD_CPU_SECONDS. */
int jail_start_esbuild(Privileged *privileged, const char *id, const JailSpawn *spawn,
                       GError **error);

/* Kills it if it still runs, frees the jail and closes the handle. Returns its wait status, or -1
 * if it could not be started. */
int jail_finish_esbuild(int handle, GError **error);
