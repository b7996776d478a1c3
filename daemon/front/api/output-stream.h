/* The replies of /v1 that carry the output of a command, a service or a program. */
#pragma once

#include "daemon/front/context.h"
#include "daemon/service/command/commands.h"

/* Sends OUTPUT as records, to its end. */
bool output_stream_reply(Context *context, Output *output, GError **error);

/* The same if the request accepts records. Otherwise the reply is one object with all of it. */
bool output_reply_as_asked(Context *context, Output *output, GError **error);

typedef struct {
    bool (*next)(void *context, OutputEvent *event, GError **error);
    void *context;
} OutputSource;

/* As output_reply_as_asked(), for any source. Takes FIRST, the first event or the start of the one
 * object. */
bool output_reply(Context *context, json_object *first, OutputSource source, GError **error);
