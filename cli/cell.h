/* Shows the events of a cell of code (docs/api.md) as they arrive. */
#pragma once

#include "cli/client.h"

/* Runs the cell of REQUEST, and sets *STATUS to the exit status that stands for the cell's outcome.
 * AS_JSON prints the events themselves, and saves no pictures. */
bool cell_show(Client *client, const Request *request, bool as_json, int *status, GError **error);
