/*
 * What hutchd may ask of hutch-privileged.
 *
 * A request is one PrivilegedRequest on the helper's standard input, a SOCK_SEQPACKET socket. Its
 * first descriptor is one end of a socket pair that hutchd has made for the one PrivilegedReply.
 * No request holds a path, a uid or a program. A jail is named by an id, and the helper
 * knows only the jails of the state directory that it was started for.
 */
#pragma once

#include <stdint.h>

#define PRIVILEGED_CGROUP_ROOT "/sys/fs/cgroup"
/* The parent of all jails' cgroups. */
#define PRIVILEGED_CGROUP PRIVILEGED_CGROUP_ROOT "/hutch"

/* These hold a directory for each jail. The first is in the runtime directory, the second in the
 * state directory. */
#define PRIVILEGED_ISOLATES_DIR "isolates"
#define PRIVILEGED_SOURCES_DIR "bundling"

enum {
    PRIVILEGED_ID_LENGTH = 32,
    /* The most descriptors that a program inherits, and the highest number that one can have there.
     */
    PRIVILEGED_MAX_INHERITED = 16,
    PRIVILEGED_MAX_FD_NUMBER = 255,
    PRIVILEGED_MAX_FDS = PRIVILEGED_MAX_INHERITED + 2,
    PRIVILEGED_MAX_ARGUMENT_BYTES = 64 * 1024,
    PRIVILEGED_CPU_PERIOD_US = 100 * 1000,
};

/* The places in the helper's command line. Root writes it, before any request. A path is empty if
 * there is no such file. */
enum {
    PRIVILEGED_ARG_STATE_DIR = 1,
    PRIVILEGED_ARG_RUNTIME_DIR, /* its parent is the helper's own */
    PRIVILEGED_ARG_USER,        /* hutchd's uid */
    PRIVILEGED_ARG_QEMU,
    PRIVILEGED_ARG_PROXY,
    PRIVILEGED_ARG_WATCHDOG,
    PRIVILEGED_ARG_UPSTREAM_CA,
    PRIVILEGED_ARG_SETTINGS,
    PRIVILEGED_ARG_SOCKET,
    /* The first of these two that has the template `isolate` supplies workerd and esbuild. */
    PRIVILEGED_ARG_CACHE_DIR,
    PRIVILEGED_ARG_WRITABLE_CACHE_DIR,
    PRIVILEGED_ARG_COUNT,
};

typedef enum {
    /* These fail, and say why, if the host cannot give the thing to machines. */
    PRIVILEGED_CHECK_KVM = 1,
    PRIVILEGED_CHECK_VSOCK,
    PRIVILEGED_ENABLE_CGROUPS,
    PRIVILEGED_FILTER_VSOCK,

    /* Returns the settings file, open for reading. */
    PRIVILEGED_OPEN_SETTINGS,
    /* These remove the management socket, and the runtime directory if that is empty. */
    PRIVILEGED_REMOVE_SOCKET,
    PRIVILEGED_REMOVE_RUNTIME_DIR,

    /* Runs hutch-egress on the given socket, and kills it when hutchd shuts the reply's socket.
     * The reply comes when it has ended, with its wait status as the value. */
    PRIVILEGED_RUN_PROXY,
    /* Starts hutch-watchdog on the given directory of deadlines. */
    PRIVILEGED_START_WATCHDOG,

    /* The verbs from here on name a jail. */

    /* Claims a uid, which is the value, and makes a cgroup if the host has them. Only a hutchd
     * with the helper's own rights can do without, by 0 `cpus`. */
    PRIVILEGED_CREATE,
    /* Starts the jail's one QEMU. It is given a file of arguments, each ended by a zero byte, and
     * the descriptors to inherit. */
    PRIVILEGED_SPAWN,
    /* Returns the process's pid, a pidfd and its `statm`. If the helper has not started one, it
     * adopts `pid`, provided that this is the machine's QEMU. */
    PRIVILEGED_FIND,
    /* Returns the QEMU's `maps`, `pagemap` and `mem`. */
    PRIVILEGED_OPEN_MEMORY,
    /* Returns a vsock connection from a privileged port to the guest's agent. */
    PRIVILEGED_DIAL,
    /* Moves the QEMU's vhost worker into its cgroup. The value is the worker's pid, or 0. */
    PRIVILEGED_CONFINE_WORKER,
    PRIVILEGED_KILL,
    /* Frees the uid and the cgroup of a jail whose QEMU has exited. */
    PRIVILEGED_DESTROY,

    /* These make a jail and start its program, with descriptors as for SPAWN. The first replies as
     * FIND does. The second is as RUN_PROXY, and frees the jail before it replies. */
    PRIVILEGED_START_WORKERD,
    PRIVILEGED_RUN_ESBUILD,
    /* Does KILL, waits for the exit, and does DESTROY. */
    PRIVILEGED_REMOVE,
    PRIVILEGED_LAST_VERB = PRIVILEGED_REMOVE,
} PrivilegedVerb;

typedef struct {
    uint32_t verb;
    char id[PRIVILEGED_ID_LENGTH + 4]; /* padded with zeros */

    uint32_t cpus, memory_mb; /* CREATE; the second also where a jail is made and started */
    uint32_t pid;             /* FIND */

    /* SPAWN, and the last two also for the other programs */
    uint32_t kvm;        /* 1 for /dev/kvm */
    uint32_t disk_layer; /* the one that QEMU may write */
    uint32_t vsock_fd;   /* the number at which QEMU gets /dev/vhost-vsock, or 0 */
    uint32_t inherited_count;
    uint32_t inherited[PRIVILEGED_MAX_INHERITED]; /* the number that each has in the program */
} PrivilegedRequest;

typedef struct {
    int32_t error; /* an errno, or 0. ENOENT and ESRCH mean that there is no such jail or process */
    uint32_t value;
    char message[248]; /* with an error */
} PrivilegedReply;
