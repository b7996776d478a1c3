/* A local program for an isolate: a file and all that it imports. */
#pragma once

#include "cli/upload.h"

/* Gathers the program at PATH, which is its main file or its project's folder, and adds the members
 * that give it to BODY, a request of the API. A large one is uploaded first. */
bool program_add_to(json_object *body, const char *path, const Upload *upload, GError **error);

/* The same, with standard input for a program that reads it: see program-input.h. */
bool program_add_with_input(json_object *body, const char *path, const Upload *upload,
                            GError **error);
