/* Follows a build: prints its log on standard error, and cancels it on Ctrl-C. */
#pragma once

#include "cli/client.h"

/* Starts the build that BODY describes, and pulls the images that it asks for. Prints the
 * template's name once it is ready. After a signal, waits until the build is cleaned up, and sets
 * EXIT_STATUS as a shell would. */
bool build_follow(Client *client, json_object *body, bool quiet, int *exit_status, GError **error);
