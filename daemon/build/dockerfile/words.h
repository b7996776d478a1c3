/* Where the words of an instruction begin and end. All text is UTF-8, and quotes stay in it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum {
    WORDS_MAX_LIST = 10000
};

/* Past one character, escaped or not, or past a whole quotation. */
const char *words_skip_unit(const char *text, char escape);

/* The word at *TEXT, for the caller to free, or NULL at the end. Moves *TEXT to the next word. */
char *words_take(const char **text, char escape);

GStrv words_split(const char *text, char escape);

/* Sets *LIST if TEXT is a JSON array. Fails if that holds anything but strings. */
bool words_read_list(const char *text, GStrv *list, GError **error);

/* Whether TEXT begins as such a list does, and as no command for a shell would. */
bool words_resemble_list(const char *text);
