/* The walls of a jail. Each function holds for the calling process, or exits with a message. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    const char *directory; /* the machine's, and the current one */
    const char *disk;      /* the one file there that may be written */
    const char *cgroup;    /* or NULL */
    uid_t uid;             /* 0 to stay the caller, who then gets no namespaces */
    bool kvm;
} Jail;

/* Needs a mount namespace of its own. Leaves the programs, the devices and the directory. */
void change_root(const Jail *jail);

/* Leaves no capability, no group and no way to gain one. */
void change_user(const Jail *jail);

/* Leaves the same files by Landlock, where the kernel has it. */
void restrict_files(const Jail *jail);
