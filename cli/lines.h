/* Answers in JSON Lines. */
#pragma once

#include "cli/client.h"

/* LINE is borrowed. */
typedef bool LineHandler(json_object *line, void *context, GError **error);

/* Hands on each line as it comes, until the answer ends. A line that reports an error fails it. */
bool lines_receive(Client *client, const Request *request, LineHandler *handle, void *context,
                   GError **error);
