/* A line on standard error that appears once work has taken two seconds, on a terminal only. */
#pragma once

#include <glib.h>

typedef struct Progress Progress;

/* ACTIVITY is a word such as "pausing", and must outlive the result. Returns NULL, which the other
 * functions accept, if ACTIVITY is NULL or nothing would be shown. */
Progress *progress_start(const char *activity);

void progress_add_bytes(Progress *progress, size_t count);

/* Wipes the line. */
void progress_stop(Progress *progress);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Progress, progress_stop)
