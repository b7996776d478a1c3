/*
 * A request's connection after it has switched to another protocol. It stays open until the handler
 * returns. One thread may receive while another sends.
 */
#pragma once

#include "daemon/front/http/request.h"

/* Replies with 101 and the headers added so far, of which `Upgrade` must be one. */
bool upgrade_begin(Request *request, GError **error);

/* Returns the count of bytes put into BUFFER, or 0 once the client has no more or is gone. */
size_t upgrade_receive(Request *request, void *buffer, size_t room);

/* Waits until the client has room for all of DATA. Returns false if it is gone. */
bool upgrade_send(Request *request, const void *data, size_t length);

/* Ends a wait in upgrade_receive(). */
void upgrade_stop_receiving(Request *request);
