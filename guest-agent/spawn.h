/* Starts a command's first process. */
#pragma once

#include "guest-agent/cgroup.h"
#include "guest-agent/command.h"

/* The agent's descriptors for a child. A missing one is -1, and the others are non-blocking. */
typedef struct {
    pid_t pid;
    int pidfd;
    int input;
    int output[2]; /* by Channel */
    int terminal;  /* a pty's other side, held so that the pty outlasts a child that closes it */
} Child;

#define CHILD_NONE ((Child){.pidfd = -1, .input = -1, .output = {-1, -1}, .terminal = -1})

/* Returns once the program is executing, as a child of the calling thread, which must wait for it.
 * Whatever the result, CHILD's descriptors are the caller's to close. */
int spawn(const Command *command, const Cgroup *cgroup, Child *child, Failure *failure);

void child_close(Child *child);
