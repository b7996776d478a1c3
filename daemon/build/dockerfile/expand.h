/*
 * Quotes, escapes and variables in a word: $NAME, ${NAME}, and ${NAME} with one of the operators
 * :- - :+ + :? ? # ## % %% / //. Words and values are UTF-8.
 */
#pragma once

#include <glib.h>
#include <json-c/json.h>
#include <stdbool.h>

enum {
    EXPAND_MAX_DEPTH = 32,
    /* A few lines can double a variable again and again, so a build has this many bytes to spend on
     * all that it expands, keeps and passes to commands. */
    EXPAND_ALLOWANCE = 32 * 1024 * 1024,
};

typedef struct {
    json_object *env, *arguments; /* strings by name; the first wins. Either may be NULL */
    char escape;
    size_t *allowance; /* what is left of it */
} Scope;

/* The caller frees the results. */
char *expand_word(const Scope *scope, const char *word, GError **error);

/* As a shell reads a here-document: quotes are text. */
char *expand_document(const Scope *scope, const char *content, GError **error);

bool expand_spend(const Scope *scope, size_t bytes, GError **error);
