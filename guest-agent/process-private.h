/* Shared by process.c, which serves requests, and supervisor.c, which watches the command. */
#pragma once

#include "guest-agent/process.h"
#include "guest-agent/spawn.h"

#include <stdatomic.h>

struct Process {
    atomic_int references;
    char *description;
    bool has_pty;

    /* Guards the rest. It is never held across a wait. */
    pthread_mutex_t lock;
    Cgroup cgroup;
    Child child;
    Output *output;
    LIST_HEAD(, ProcessReader) readers;
    int wake;     /* tells the supervisor that there may be room for output */
    bool stalled; /* the supervisor is waiting on `wake` */

    bool killed;   /* by a request */
    bool exited;   /* and reaped, so the pid may have been reused */
    bool complete; /* all of the command's own output is in the log */
    int status;    /* as from waitpid() */
    const char *cause;
};

/* Both need the lock. */
void process_kill_tree(Process *process);
void process_wake_readers(Process *process);
