/* The log: g_message() and g_warning() go to standard error, one line each. Any thread may call. */
#pragma once

#include <stdint.h>

/* The settings log-format and log-requests. */
void log_configure(const char *format, const char *requests);

/* Until the request ends, this thread's lines bear its ID, which must last as long. */
void log_begin_request(const char *id);
void log_end_request(const char *method, const char *path, unsigned status, int64_t elapsed_us);
