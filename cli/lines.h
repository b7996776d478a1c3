/* Text that comes in pieces and is wanted in lines, above all answers in JSON Lines. */
#pragma once

#include "cli/client.h"

typedef bool LineTaker(const GString *line, void *context);

/* Hands on each line that ends within DATA, until one is refused. LINE carries the start of the
 * next from call to call. A line that is longer than MOST is cut after one byte more. */
bool lines_split(GString *line, size_t most, const char *data, size_t length, LineTaker *take,
                 void *context);

/* LINE is borrowed. */
typedef bool LineHandler(json_object *line, void *context, GError **error);

/* Hands on each line as it comes, until the answer ends. A line that reports an error fails it. */
bool lines_receive(Client *client, const Request *request, LineHandler *handle, void *context,
                   GError **error);
