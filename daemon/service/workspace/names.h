/* Paths as users give them, and names as an exported repository spells them. */
#pragma once

#include "common/errors.h"

/* git cannot store an empty folder, so an export puts an empty file of this name in it. */
#define EMPTY_FOLDER_MARKER ".hutch-empty"

/* Returns PATH relative to the workspace, without empty or "." components. The root is "". */
char *names_clean_path(const char *path, GError **error);

/* FOLDER/NAME, where either may be "". */
char *names_join(const char *folder, const char *name);

/*
 * A name that git refuses or would act on, such as ".git", gets the prefix ".hutch-", and so does
 * one that has that prefix. Every other name stays as it is. The caller frees each result.
 */
char *names_for_git(const char *name, bool is_file);
char *names_from_git(const char *name);
