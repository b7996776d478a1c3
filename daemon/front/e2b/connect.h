/* Remote procedure calls in the Connect protocol, with JSON for their messages. */
#pragma once

#include "daemon/front/e2b/routes.h"
#include "daemon/front/http/body.h"

/* Reads the call's one message into TARGET, which borrows from the context. */
bool connect_read(Context *context, const Field *fields, void *target, GError **error);

/* For a call that takes many messages: its body, for envelope_read(). */
Body *connect_open_body(Context *context, uint64_t limit, GError **error);

/* Each of these takes its JSON. A NULL MESSAGE is an empty one. */

/* Answers with the call's one message. Returns true. */
bool connect_reply(Context *context, json_object *message);

/* Sends one of many messages. */
bool connect_send(Context *context, json_object *message, GError **error);

/* Ends them, with a FAILURE unless that is NULL. Returns true. */
bool connect_end(Context *context, json_object *failure);

/* {KEY: VALUE}, where a NULL VALUE is an empty object. */
json_object *connect_wrap(const char *key, json_object *value);

/* When a stream that is quiet from now on is due a keep-alive, or its end. */
Deadline connect_quiet_until(const Context *context);

/* Fails with ERROR_TIMED_OUT once the call's time is up. */
bool connect_check_time(const Context *context, GError **error);
