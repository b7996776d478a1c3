#include "helpers/privileged/record.h"

#include "common/scope.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

/* Counted from the field after the name. */
enum {
    FIELD_STATE = 0,
    FIELD_PARENT = 1,
    FIELD_USER_TIME = 11,
    FIELD_SYSTEM_TIME = 12,
    FIELD_START_TIME = 19,
};

static void record_path(char path[PATH_MAX], const char *runtime_dir, const char *id)
{
    const char *name = basename(runtime_dir);

    snprintf(path, PATH_MAX, "%.*s" RECORDS_DIR "/%s-%s", (int)(name - runtime_dir), runtime_dir,
             name, id);
}

int record_open(const char *runtime_dir, const char *id, int flags)
{
    char path[PATH_MAX];

    record_path(path, runtime_dir, id);
    return open(path, flags | O_CLOEXEC, 0600);
}

void record_remove(const char *runtime_dir, const char *id)
{
    char path[PATH_MAX];

    record_path(path, runtime_dir, id);
    unlink(path);
}

bool process_read_status(int directory, const char *name, ProcessStatus *status)
{
    char path[PATH_MAX], line[1024] = "";
    char *fields[FIELD_START_TIME + 1];

    snprintf(path, sizeof path, "%s/stat", name);

    /* The process's name may itself hold a parenthesis. */
    auto_fd int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
    char *rest = fd >= 0 && read(fd, line, sizeof line - 1) > 0 ? strrchr(line, ')') : NULL;
    if (!rest)
        return false;
    *rest = '\0';
    snprintf(status->name, sizeof status->name, "%s", line + strcspn(line, "(") + 1);
    rest += strlen(") ");
    for (int i = 0; i <= FIELD_START_TIME; i++)
        if (!(fields[i] = strsep(&rest, " ")))
            return false;
    status->state = *fields[FIELD_STATE];
    status->parent = strtoll(fields[FIELD_PARENT], NULL, 10);
    status->cpu_time =
        strtoll(fields[FIELD_USER_TIME], NULL, 10) + strtoll(fields[FIELD_SYSTEM_TIME], NULL, 10);
    status->started_at = strtoll(fields[FIELD_START_TIME], NULL, 10);
    return true;
}

int process_open(int64_t pid, ProcessStatus *status)
{
    char path[32];

    snprintf(path, sizeof path, "/proc/%ld", pid);

    auto_fd int process = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return process >= 0 && process_read_status(process, ".", status) ? steal_fd(&process) : -1;
}

int record_open_process(const JailRecord *record, ProcessStatus *status)
{
    auto_fd int process = process_open(record->pid, status);

    if (process < 0 || status->started_at == record->started_at)
        return steal_fd(&process);
    errno = ESRCH;
    return -1;
}
