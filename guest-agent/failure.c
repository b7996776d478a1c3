#include "guest-agent/failure.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *failure_code(int cause)
{
    switch (-cause) {
    case ENOENT:
    case ESRCH:
        return "not_found";
    case EEXIST:
        return "exists";
    case EACCES:
    case EPERM:
    case EROFS:
        return "denied";
    case EBUSY:
    case EINVAL:
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR:
    case ENOTEMPTY:
    case ENXIO:
    case ETXTBSY:
    case EXDEV:
        return "invalid";
    case EAGAIN:
    case EDQUOT:
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case ENOSPC:
        return "guest_full";
    default:
        return "guest_failed";
    }
}

int fail(Failure *failure, const char *code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(failure->message, sizeof failure->message, format, arguments);
    va_end(arguments);
    failure->code = code;
    return -EINVAL;
}

int fail_with(Failure *failure, int cause, const char *format, ...)
{
    /* Cut short enough that the cause always fits. */
    char context[sizeof failure->message - 128];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    fail(failure, failure_code(cause), "%s: %s", context, strerror(-cause));
    return cause;
}
