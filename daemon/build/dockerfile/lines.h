/* The lines of a Dockerfile: directives, comments, continuations and here-documents. */
#pragma once

#include "daemon/build/dockerfile/plan.h"

/* Starts as {.at = TEXT}, where TEXT is from text_normalize(). */
typedef struct {
    const char *at;
    unsigned number; /* of the line last taken */
    char escape;
} Lines;

/* Takes the directives at the top, and sets `escape`. An error is of the line last taken. */
bool lines_take_directives(Lines *lines, GError **error);

/* The next instruction with its continuations joined and no space around it, for the caller to
 * free, and in FIRST the line where it begins. NULL at the end. */
char *lines_take_instruction(Lines *lines, unsigned *first);

/* Takes a here-document for each <<NAME in COMMAND, and adds them to DOCUMENTS. The content of one
 * written <<-NAME loses its leading tabs. */
bool lines_take_documents(Lines *lines, const char *command, GPtrArray *documents, GError **error);
