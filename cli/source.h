/* A local source file for `hutch run FILE`. */
#pragma once

#include "cli/client.h"

typedef struct Source Source;

/* PATH must outlive the result. */
Source *source_open(const char *path, GError **error);
void source_free(Source *source);

/* Copies the file to the home of COMMAND's user in SANDBOX, and gives COMMAND the `argv` with which
 * the sandbox's template runs such a file. SANDBOX and COMMAND are objects of the API. */
bool source_install(const Source *source, Client *client, json_object *sandbox,
                    json_object *command, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Source, source_free)
