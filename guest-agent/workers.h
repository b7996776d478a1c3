/*
 * A pool of threads for jobs of any duration. A job never waits for a thread. A few idle threads
 * are kept, because starting one costs as much as a short request.
 */
#pragma once

#include <stdbool.h>

typedef struct Workers Workers;

/* Returns true if the thread's state is unchanged, so that it can run another job. */
typedef bool Job(void *argument);

/* The result is never freed. Returns NULL if out of memory. */
Workers *workers_new(void);

/* Any thread that has root's rights may call it. Returns 0 or a negative errno. */
int workers_run(Workers *workers, Job *job, void *argument);
