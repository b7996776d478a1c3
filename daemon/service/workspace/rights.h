/*
 * One key's access rights in a workspace, by path. The last rule whose pattern matches a path or
 * one of its parents decides. Patterns are those of .gitignore, without negation.
 */
#pragma once

#include "common/errors.h"

#include <stdint.h>

/* A conflict copy's name is the file's name, this mark, and a number. */
#define CONFLICT_MARK ".conflict-"

/* The suffixes of the side files of SQLite and DuckDB. */
extern const char *const side_suffixes[4];

typedef enum {
    RIGHT_NONE,
    RIGHT_READ,
    RIGHT_WRITE,
} Right;

/* Indexed by Right, and terminated by NULL. */
extern const char *const right_names[];

typedef struct Rights Rights;

/* FALLBACK applies where no rule matches. */
Rights *rights_new(Right fallback);
void rights_free(Rights *rights);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rights, rights_free)

/* Fails if PATTERN is invalid. */
bool rights_add(Rights *rights, Right right, const char *pattern, GError **error);

/* A conflict copy has the rights of the original file. */
Right rights_at(const Rights *rights, const char *path);

/* Whether a rule could make something beneath the folder PATH readable. */
bool rights_reach_beneath(const Rights *rights, const char *path);

/* The lower and upper bounds of the rights at any path. */
Right rights_least(const Rights *rights);
Right rights_most(const Rights *rights);

/* A hash of the rules, which is never 0. */
uint32_t rights_fingerprint(const Rights *rights);
