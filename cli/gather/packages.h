/* Finds the file that an import means, by Node's rules and esbuild's, and selects it. */
#pragma once

#include "cli/gather/selection.h"

/* Adds PLACE as a file, with or without its extension, or else as a folder with a main file.
 * Returns whether there is one. */
bool packages_add_path(Selection *selection, const Place *place);

/* The folder of the package that SPECIFIER begins with, for a file in FOLDER, or NULL. *SUBPATH is
 * the rest, such as "." or "./a", and is the caller's. */
Place *packages_find(Selection *selection, const Place *folder, const char *specifier,
                     char **subpath);

/* Adds what SPECIFIER means to a file in FOLDER, where it names a package, a file of one, or one of
 * the #imports of a package.json. CONDITION is "import" or "require". */
void packages_add(Selection *selection, const Place *folder, const char *specifier,
                  const char *condition);

/* If SUBJECT matches PATTERN, which has at most one *, returns TARGET with that part in place of
 * each of its own. Otherwise it returns NULL. */
char *pattern_apply(const char *pattern, const char *subject, const char *target);
