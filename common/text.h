/* Text files as editors save them. */
#pragma once

#include "common/message.h"

#include <glib.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* TEXT without a byte order mark at its start and with every line ending as "\n", for the caller
 * to free. Fails unless it is UTF-8, and never quotes it. */
char *text_normalize(const char *text, size_t length, GError **error);

/*
 * The program CODE as its interpreter expects it: without a byte order mark, and with every line
 * ending as "\n". Fails for UTF-16. Any other encoding stays, and so does a carriage return within
 * a line. What holds a zero byte is an archive or has a payload, and stays exactly as it is.
 */
GBytes *text_normalize_code(const char *code, size_t length, GError **error);

/* What the file or pipe PATH holds, as it is. Fails if that is more than LIMIT bytes. */
GBytes *text_read(const char *path, size_t limit, GError **error);

/* Past the white space, of any script, that the UTF-8 at TEXT begins with. */
const char *text_skip_space(const char *text);

/* The length of the UTF-8 TEXT without the white space that it ends in. */
size_t text_trimmed_length(const char *text, size_t length);

/* The text of VALUE, with U+FFFD for what is not UTF-8. Takes VALUE; the caller frees the text. */
char *json_to_valid_text(json_object *value);
