/* Work that no request waits for, such as removing files, on a few threads. */
#pragma once

#include <glib.h>

enum {
    BACKGROUND_THREADS = 4
};

GThreadPool *background_new(void);
void background_add(GThreadPool *background, void (*run)(void *argument), void *argument);

/* Returns when none is waiting or running. */
void background_finish(GThreadPool *background);
