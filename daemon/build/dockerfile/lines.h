/* The lines of a Dockerfile: directives, comments, continuations and here-documents. */
#pragma once

#include "daemon/build/dockerfile/plan.h"

/* Starts as {.at = TEXT}, where TEXT is from text_normalize(). */
typedef struct {
    const char *at;
    unsigned number; /* of the line last taken */
    char escape;
} Lines;

/* Reads the parser directives at the top, and sets `escape`. An error refers to the line last
 * read. */
bool lines_take_directives(Lines *lines, GError **error);

/* Returns the next instruction, trimmed and with its continuation lines joined, or NULL at the end.
 * The caller frees it. Sets *FIRST to the line on which it begins. */
char *lines_take_instruction(Lines *lines, unsigned *first);

/* Reads a here-document for each <<NAME in COMMAND, and adds them to DOCUMENTS. The form <<-NAME
 * strips leading tabs. */
bool lines_take_documents(Lines *lines, const char *command, GPtrArray *documents, GError **error);
