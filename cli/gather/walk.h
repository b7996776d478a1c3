/* Follows imports from file to file. */
#pragma once

#include "cli/gather/selection.h"

/* Adds all that the selection's files import, and all that those import. */
bool walk_imports(Selection *selection, GError **error);
