/*
 * The sandboxes and snapshots of one MCP client. A model reaches only these, whatever else the
 * user's key could. Any thread may call, each with a Client of its own.
 */
#pragma once

#include "cli/command.h"

typedef struct Session Session;

/* CREATION is the request for the first sandbox, which is made when it is needed. With GIVEN, the
 * id of a sandbox that exists, that is used instead, and is never removed. */
Session *session_new(const Invocation *invocation, json_object *creation, const char *given);

/* Removes all that the session made, unless KEEP. Returns false, having said why on standard error,
 * if a sandbox had to stay because its changes to a workspace could not be saved. */
bool session_end(Session *session, bool keep);

/* Whether its sandboxes are isolates, which only run code. */
bool session_has_isolates(const Session *session);

Client *session_connect(const Session *session);

/* Returns the id of the session's sandbox NAMED or, for NULL, of its first sandbox, and restarts
 * its lifetime. The caller frees the id. */
char *session_enter(Session *session, Client *client, const char *named, GError **error);

/* COLLECTION is "sandboxes" or "snapshots". */
void session_add(Session *session, const char *collection, const char *id);
bool session_check_owns(Session *session, const char *collection, const char *id, GError **error);
