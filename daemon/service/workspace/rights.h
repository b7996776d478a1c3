/*
 * What one key may do in a workspace, by path. Of the rules whose pattern matches a path or a
 * folder above it, the last decides. Patterns are those of .gitignore, without negation.
 */
#pragma once

#include "common/errors.h"

#include <stdint.h>

/* Between a file's name and a number, it names the other side of a conflict. */
#define CONFLICT_MARK ".conflict-"

/* The suffixes of the side files of SQLite and DuckDB. */
extern const char *const side_endings[4];

typedef enum {
    RIGHT_NONE,
    RIGHT_READ,
    RIGHT_WRITE,
} Right;

/* By Right, and then NULL. */
extern const char *const right_names[];

typedef struct Rights Rights;

/* FALLBACK holds where no rule matches. */
Rights *rights_new(Right fallback);
void rights_free(Rights *rights);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rights, rights_free)

/* Refuses what is no pattern. */
bool rights_add(Rights *rights, Right right, const char *pattern, GError **error);

/* A conflict's copy has the rights of the file that it is a copy of. */
Right rights_at(const Rights *rights, const char *path);

/* Whether a rule could make something beneath the folder PATH readable. */
bool rights_reach_beneath(const Rights *rights, const char *path);

/* No path has a lesser right than the first, or a greater one than the second. */
Right rights_least(const Rights *rights);
Right rights_most(const Rights *rights);

/* Never 0, and all but surely different for other rules. */
uint32_t rights_fingerprint(const Rights *rights);
