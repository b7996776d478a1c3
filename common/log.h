/* The log: g_message() and g_warning() go to standard error, one line each. Any thread may call. */
#pragma once

#include <stdint.h>

/* Applies the settings log-format and log-requests. */
void log_configure(const char *format, const char *requests);

/* Adds ID to this thread's log lines until the request ends. ID must stay valid until then. */
void log_begin_request(const char *id);
void log_end_request(const char *method, const char *path, unsigned status, int64_t elapsed_us);
