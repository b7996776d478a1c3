/*
 * Threads for jobs that may take any time. A job never waits for a thread, and a few that have
 * finished stay for the next jobs: starting one costs as much as a short request.
 */
#pragma once

#include <stdbool.h>

typedef struct Workers Workers;

/* Returns whether it leaves the thread as it found it, fit for another job. */
typedef bool Job(void *argument);

/* Lasts for ever. NULL without memory. */
Workers *workers_new(void);

/* Any thread that has root's rights may call it. Returns 0 or a negative errno. */
int workers_run(Workers *workers, Job *job, void *argument);
