/* Shows the events of a cell of code (docs/api.md) as they arrive. */
#pragma once

#include "cli/client.h"

/* Reads CALL to its end, and sets *STATUS to the exit status that stands for the cell's outcome.
 * AS_JSON prints the events themselves, and saves no pictures. */
bool cell_show(Call *call, bool as_json, int *status, GError **error);
