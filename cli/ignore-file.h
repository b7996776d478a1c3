/* Finds the ignore file of a build's context. Its name is matched in any letter case, because such
 * files are often made on the case-insensitive file systems of macOS and Windows. */
#pragma once

#include "cli/ignore.h"

#include <stdbool.h>

/* Sets *IGNORE, or leaves it NULL if there are no rules. Fails if a file looks like a misspelled
 * ignore file, so that the files that it lists do not end up in the template. */
bool ignore_file_load(const char *directory, const char *dockerfile, Ignore **ignore,
                      GError **error);
