/* Work that no request waits for, such as removing files, on a few threads. */
#pragma once

#include <glib.h>

enum {
    CHORE_THREADS = 4
};

GThreadPool *chores_new(void);
void chores_add(GThreadPool *chores, void (*run)(void *argument), void *argument);

/* Returns when none is waiting or running. */
void chores_finish(GThreadPool *chores);
