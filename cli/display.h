/* Output for people. All text from a guest or a user passes through here before it is shown. */
#pragma once

#include "common/message.h"

#include <glib.h>

/* TEXT with escapes for control characters, direction overrides and bytes that are not UTF-8, so
 * that it cannot act on a terminal. The caller frees the result. */
char *display_escape(const char *text);

/* One line on standard output, escaped. */
void display_line(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* "hutch: " and one line on standard error, escaped. */
void display_notice(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Prints the error as a notice, followed by advice if its kind has any. */
void display_error(const GError *error);

/* VALUE on standard output, indented or on one line. */
void display_json(json_object *value);
void display_json_line(json_object *value);
