/*
 * The patterns of ${NAME#PATTERN} and similar expansions: * matches any text, ? matches any
 * character, and a backslash escapes the next character. All text is UTF-8. Matching takes time
 * proportional to the value's length times the pattern's, for any input. The caller frees the
 * results.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum {
    PATTERN_MAX_LENGTH = 1024
};

typedef enum {
    PATTERN_PREFIX,
    PATTERN_SUFFIX,
} PatternSide;

char *pattern_trim(const char *value, const char *pattern, PatternSide side, bool longest);

/* Replaces the first match, or ALL matches. Each match is the longest possible. Returns NULL if the
 * result would be longer than LIMIT. */
char *pattern_replace(const char *value, const char *pattern, const char *replacement, bool all,
                      size_t limit);
