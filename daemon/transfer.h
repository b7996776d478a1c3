/* What both APIs do to pass a guest's bytes on to a client. */
#pragma once

#include "daemon/guest/call.h"
#include "daemon/http/request.h"

/* Replies with what CALL yields. A failure before its first bytes leaves the reply to the caller.
 */
bool transfer_download(Request *request, Call *call, const char *type, GError **error);
