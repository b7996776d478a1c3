/*
 * Each request is served by a process of its own, a worker, which exits with its reply. So a slow
 * request holds up no other, and a worker frees nothing.
 */
#pragma once

#include "helpers/jail/jail.h"
#include "helpers/privileged/protocol.h"
#include "helpers/privileged/record.h"

#include <stddef.h>
#include <sys/types.h>

#define VSOCK_DEVICE "/dev/vhost-vsock"

/* systemd and shadow leave these uids unused. The proxies' follow them. */
enum {
    FIRST_JAIL_UID = 0x70000000,
    LAST_JAIL_UID = 0x7f7fffff,
    LAST_ADOPTED_UID = 0x7ffdffff, /* an earlier release gave its QEMUs these too */
};

typedef struct {
    char **args; /* the helper's command line, by PRIVILEGED_ARG_* */
    uid_t user;  /* hutchd's */
    pid_t daemon;
    bool needs_cgroups; /* whatever hutchd asks for */

    PrivilegedRequest request;
    int reply_fd;
    const int *fds; /* the others that came with the request */

    /* Set by lock_record(). */
    int record_fd;
    JailRecord record;
    bool undoes_jail; /* a refusal ends its process, and frees it */
} Worker;

/* main.c */

_Noreturn void reply(const Worker *worker, uint32_t value, const int *fds, size_t fd_count);

/* ERROR is an errno. */
_Noreturn void refuse(const Worker *worker, int error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Whether FD is an end of a socket pair of hutchd's making. Root writes to nothing else. */
bool is_daemons_socket(const Worker *worker, int fd);

/* The functions below reply or refuse, or else succeed with the value 0 by returning. */

/* jails.c */

/* Reads the jail's record, and keeps other workers from it. */
void lock_record(Worker *worker);
void record_process(Worker *worker, pid_t pid);

/* Claims a uid, and leaves the new record locked. Any later refusal undoes the jail. */
void make_jail(Worker *worker, bool with_cgroup);

/* As PRIVILEGED_FIND. */
_Noreturn void reply_with_process(Worker *worker);

/* These two never refuse. The first kills the process, if there is one, and waits for its exit. */
void end_process(const JailRecord *record);
void free_jail(const Worker *worker);

/* Opens the jail's directory: PARENT/ID in the one that the helper's argument TOP names. */
int open_jail_directory(const Worker *worker, int top, const char *parent);

/* Opens /proc/PID of the jail's process. */
int open_process(Worker *worker);

void create_jail(Worker *worker);
void find_process(Worker *worker);
void open_memory(Worker *worker);
void kill_process(Worker *worker);
void destroy_jail(Worker *worker);
void remove_jail(Worker *worker);

/* programs.c */
void start_workerd(Worker *worker);
void run_esbuild(Worker *worker);

/* spawn.c */

/* Gives JAIL its name and uid, and runs it with the request's arguments and descriptors. Its
 * directory is as for open_jail_directory(). */
void start_in_jail(Worker *worker, Jail jail, int top, const char *parent);

void spawn_qemu(Worker *worker);
void run_proxy(Worker *worker);
void start_watchdog(Worker *worker);

/* cgroup.c */
bool set_up_cgroups(void);
void enable_cgroups(Worker *worker);
void create_cgroup(const Worker *worker);
int open_cgroup(const Worker *worker);
void join_cgroup(const Worker *worker, pid_t pid);
void remove_cgroup(const Worker *worker);

/* vsock.c */
void filter_vsock(Worker *worker);
void dial_guest(Worker *worker);
void confine_vhost_worker(Worker *worker);
