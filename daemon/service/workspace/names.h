/* Paths as users give them, and names as an exported repository spells them. */
#pragma once

#include "common/errors.h"

/* An empty file of this name stands for its folder, which git would not keep. */
#define NAME_OF_EMPTINESS ".hutch-empty"

/* PATH without empty parts and dots, relative to the workspace, whose own is "". */
char *names_clean_path(const char *path, GError **error);

/* FOLDER/NAME, where either may be "". */
char *names_join(const char *folder, const char *name);

/*
 * A name that git refuses or would act on, such as ".git", gets the prefix ".hutch-", and so does
 * one that has that prefix. Every other name stays as it is. The caller frees each result.
 */
char *names_for_git(const char *name, bool is_file);
char *names_from_git(const char *name);
