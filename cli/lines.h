/* Splits streamed text into lines, mainly for answers in JSON Lines. */
#pragma once

#include "cli/client.h"

typedef bool LineTaker(const GString *line, void *context);

/* Calls TAKE for each line that ends within DATA, until TAKE returns false. LINE holds the
 * unfinished line between calls. A line longer than MOST is truncated to MOST + 1 bytes. */
bool lines_split(GString *line, size_t most, const char *data, size_t length, LineTaker *take,
                 void *context);

/* LINE is borrowed. */
typedef bool LineHandler(json_object *line, void *context, GError **error);

/* Calls HANDLE for each line as it arrives, until the answer ends. A line that reports an error
 * fails the call. */
bool lines_receive(Client *client, const Request *request, LineHandler *handle, void *context,
                   GError **error);
