/* JSON lines to and from a Unix socket in a guest. A JsonSocket belongs to one thread. */
#pragma once

#include "daemon/guest/call.h"

typedef struct JsonSocket JsonSocket;

/* Connects with USER's rights. Fails with ERROR_NOT_FOUND if nothing listens at PATH. */
JsonSocket *json_socket_open(Caller caller, const char *path, const char *user, GError **error);
void json_socket_close(JsonSocket *socket);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(JsonSocket, json_socket_close)

bool json_socket_send(JsonSocket *socket, json_object *message, GError **error);

/* As call_await(), for the start of the next line. */
int json_socket_await(JsonSocket *socket, Deadline deadline, GError **error);

/* The next line, valid until the next call. The end of the connection fails it, and so does a line
 * that holds an error in the agent's form. */
json_object *json_socket_receive(JsonSocket *socket, GError **error);
