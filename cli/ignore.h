/*
 * The rules of a .dockerignore. Each line is a pattern for a path from the context's root, which
 * also covers all beneath that path. ** stands for any number of directories, a leading ! makes an
 * exception, and the last line that matches decides.
 */
#pragma once

#include "proto/tree.h"

#include <glib.h>

enum {
    IGNORE_MAX_SIZE = 1024 * 1024,
    IGNORE_MAX_RULES = 10000,
};

typedef struct Ignore Ignore;

/* Errors name the line. */
Ignore *ignore_parse(const char *text, size_t length, GError **error);
void ignore_free(Ignore *ignore);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ignore, ignore_free)

/* PATH is clean and relative. Returns TREE_ENTER if it is ignored but something beneath it may not
 * be. */
TreeChoice ignore_match(const Ignore *ignore, const char *path);
