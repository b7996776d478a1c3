/* The log: g_message() and g_warning() go to standard error, one line each. */
#pragma once

void log_start(void);
