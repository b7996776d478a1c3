/* Text for people. Whatever a guest or a user wrote passes through here before it is shown. */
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

/* The error as a notice, followed by what to do next where its kind tells. */
void display_error(const GError *error);

/* VALUE on standard output, indented or on one line. */
void display_json(json_object *value);
void display_json_line(json_object *value);
