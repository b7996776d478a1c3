#include "cli/progress.h"

#include "cli/terminal.h"
#include "common/quantity.h"

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define WIPE_LINE "\r\033[K"

enum {
    QUIET_US = 2 * G_USEC_PER_SEC,
    REDRAW_US = G_USEC_PER_SEC / 4,
};

struct Progress {
    const char *activity;
    int64_t started_us;
    _Atomic int64_t bytes;
    GAsyncQueue *stop;
    GThread *thread;
};

static void draw(Progress *progress)
{
    int64_t seconds = (g_get_monotonic_time() - progress->started_us) / G_USEC_PER_SEC;
    int64_t bytes = progress->bytes;
    g_autofree char *elapsed = quantity_format_duration(seconds * 1000);
    g_autofree char *size = quantity_format_size(bytes);

    fprintf(stderr, WIPE_LINE "%s... %s%s%s", progress->activity, elapsed, bytes ? ", " : "",
            bytes ? size : "");
}

static void *keep_drawing(void *data)
{
    Progress *progress = data;

    if (g_async_queue_timeout_pop(progress->stop, QUIET_US))
        return NULL;
    do
        draw(progress);
    while (!g_async_queue_timeout_pop(progress->stop, REDRAW_US));
    fputs(WIPE_LINE, stderr);
    return NULL;
}

Progress *progress_start(const char *activity)
{
    /* A job in the background would draw over what the user is typing. */
    if (!activity || !isatty(STDERR_FILENO) || terminal_is_background(STDERR_FILENO))
        return NULL;

    Progress *progress = g_new0(Progress, 1);
    progress->activity = activity;
    progress->started_us = g_get_monotonic_time();
    progress->stop = g_async_queue_new();
    progress->thread = g_thread_new("progress", keep_drawing, progress);
    return progress;
}

void progress_add_bytes(Progress *progress, size_t count)
{
    if (progress)
        progress->bytes += count;
}

void progress_stop(Progress *progress)
{
    if (!progress)
        return;
    g_async_queue_push(progress->stop, progress);
    g_thread_join(progress->thread);
    g_async_queue_unref(progress->stop);
    g_free(progress);
}
