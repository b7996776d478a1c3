/* The start and the end of a text of any length, small enough for a model to read. */
#pragma once

#include <glib.h>

enum {
    EXCERPT_HALF = 12 * 1024
};

/* Starts as all zeros. */
typedef struct {
    char head[EXCERPT_HALF], tail[EXCERPT_HALF];
    size_t length; /* of the whole */
    char last;
} Excerpt;

void excerpt_add(Excerpt *excerpt, const char *data, size_t length);

/* Valid UTF-8, with a note in place of what is left out. The caller frees it. */
char *excerpt_text(const Excerpt *excerpt);
