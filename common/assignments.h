/*
 * Files of KEY=VALUE lines: environment files and the daemon's settings.
 *
 *   # a comment
 *   export NAME = plain text   # spaces around it do not count
 *   LITERAL='taken as it is'
 *   ESCAPED="knows \n \r \t \" \\ and \$"
 *
 * Quoted values may span lines. Nothing is expanded. The text is UTF-8, with or without a byte
 * order mark, and with any kind of line ending.
 */
#pragma once

#include <glib.h>

enum {
    ASSIGNMENTS_MAX_SIZE = 1024 * 1024
};

typedef struct {
    char *key;
    char *value;
    unsigned line;
} Assignment;

/* Returns an array that owns its Assignments, in the order of the text. A key may appear more than
 * once. Errors name the line but never quote a value, because it may be a secret. */
GPtrArray *assignments_parse(const char *text, size_t length, GError **error);

/* As assignments_parse(), for a file or a pipe. Errors also name PATH. */
GPtrArray *assignments_load(const char *path, GError **error);
