/*
 * What root knows of one jail. It is a file that hutchd cannot reach, named after hutchd's runtime
 * directory and the machine's id, so that no hutchd can name another's jail. hutch-watchdog reads
 * it too.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* These two are beside the runtime directories of all hutchds. */
#define RECORDS_DIR "jails"
/* A uid is claimed by a symbolic link that is named after it and holds the machine's id. */
#define UIDS_DIR "uids"

typedef struct {
    uint32_t uid;
    uint32_t has_cgroup;
    int64_t pid;        /* of its QEMU, or 0 before that has started */
    int64_t started_at; /* which tells the QEMU from a later process with its pid */
} JailRecord;

/* From /proc/PID/stat. Times are in clock ticks. */
typedef struct {
    char name[16];
    char state;
    int64_t parent, cpu_time, started_at;
} ProcessStatus;

/* Opens the record of the machine ID, with the FLAGS of open(), or returns -1. */
int record_open(const char *runtime_dir, const char *id, int flags);
void record_remove(const char *runtime_dir, const char *id);

/* Reads NAME/stat in DIRECTORY. */
bool process_read_status(int directory, const char *name, ProcessStatus *status);

/* Opens /proc/PID, which stays that process's even if the pid is reused. Returns -1 with
 * errno set to ENOENT or ESRCH if there is no such process. */
int process_open(int64_t pid, ProcessStatus *status);

/* The same for the jail's QEMU, until it has been reaped. pidfd_send_signal() takes the result. */
int record_open_process(const JailRecord *record, ProcessStatus *status);
