/* The main file of a project's folder. */
#pragma once

#include <glib.h>

/* That which wrangler's configuration or package.json names, or else one with a usual name. The
 * result is relative to DIRECTORY, and is the caller's. The folder's own files have chosen it, so
 * it may lead anywhere. */
char *entry_of_folder(const char *directory, GError **error);
