/*
 * Quotes, escapes and variables in a word: $NAME, ${NAME}, and ${NAME} with one of the operators
 * :- - :+ + :? ? # ## % %% / //. Words and values are UTF-8.
 */
#pragma once

#include "common/errors.h"
#include "common/message.h"

enum {
    EXPAND_MAX_DEPTH = 32,
    /* A few lines can double a variable repeatedly, so a build has a budget of this many bytes for
     * all that it expands, stores and passes to commands. */
    EXPAND_BUDGET = 32 * 1024 * 1024,
};

typedef struct {
    json_object *env, *arguments; /* strings by name; the first wins. Either may be NULL */
    char escape;
    size_t *budget; /* the bytes that remain of EXPAND_BUDGET */
} Scope;

/* The caller frees the results. */
char *expand_word(const Scope *scope, const char *word, GError **error);

/* Expands as a shell does in a here-document, where quotes are ordinary characters. */
char *expand_document(const Scope *scope, const char *content, GError **error);

bool expand_spend(const Scope *scope, size_t bytes, GError **error);
