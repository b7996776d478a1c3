/*
 * The patterns of ${NAME#PATTERN} and its kin: * is any text, ? any character, and a backslash
 * makes the next character plain. All text is UTF-8. Time grows with the length of the value times
 * that of the pattern, whatever they hold. The caller frees the results.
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

/* Replaces the first match or ALL of them, each as long as it can be. NULL if the result would be
 * longer than LIMIT. */
char *pattern_replace(const char *value, const char *pattern, const char *replacement, bool all,
                      size_t limit);
