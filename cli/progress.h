/* A line on standard error that appears once work has taken two seconds, on a terminal only. */
#pragma once

#include <glib.h>

typedef struct Progress Progress;

/* DOING is such as "pausing", and must outlive the result. Returns NULL, which the other functions
 * accept, if DOING is NULL or nothing would be shown. */
Progress *progress_start(const char *doing);

void progress_add_bytes(Progress *progress, size_t count);

/* Wipes the line. */
void progress_stop(Progress *progress);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Progress, progress_stop)
