#include "daemon/service/progress.h"

#include <poll.h>

bool progress_wait(const Progress *progress, int milliseconds, GError **error)
{
    struct pollfd watched = {.fd = progress->cancel_fd, .events = POLLRDHUP};

    return (poll(&watched, 1, milliseconds) <= 0 && deadline_remaining(progress->deadline) != 0) ||
           fail_caller_gone(error);
}

void progress_log(const Progress *progress, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (progress->log)
        progress->log(progress->context, line);
}
