/* How a long start reports to whoever waits for it, and learns that they have gone. */
#pragma once

#include "common/deadline.h"
#include "common/errors.h"

typedef struct {
    int cancel_fd; /* a socket whose hanging up cancels the start, or -1 */
    Deadline deadline;
    void (*log)(void *context, const char *line); /* may be NULL */
    void *context;
} Progress;

#define NO_PROGRESS (&(Progress){.cancel_fd = -1, .deadline = DEADLINE_NEVER})

/* Waits that long. It fails with ERROR_CANCELLED as soon as the start is cancelled. */
bool progress_wait(const Progress *progress, int milliseconds, GError **error);
void progress_log(const Progress *progress, const char *format, ...) G_GNUC_PRINTF(2, 3);
