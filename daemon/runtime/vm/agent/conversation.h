/* JSON lines to and from a Unix socket in a guest. A conversation belongs to one thread. */
#pragma once

#include "daemon/runtime/vm/agent/call.h"

typedef struct Conversation Conversation;

/* Connects with USER's rights. Fails with ERROR_NOT_FOUND if nothing listens at PATH. */
Conversation *conversation_open(Caller caller, const char *path, const char *user, GError **error);
void conversation_close(Conversation *conversation);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Conversation, conversation_close)

bool conversation_say(Conversation *conversation, json_object *message, GError **error);

/* As call_await(), for the start of the next line. */
int conversation_await(Conversation *conversation, Deadline deadline, GError **error);

/* The next line, valid until the next call. The end of the connection fails it, and so does a line
 * that holds an error in the agent's form. */
json_object *conversation_hear(Conversation *conversation, GError **error);
