/* Uploads and downloads, for both APIs. */
#pragma once

#include "daemon/front/http/request.h"
#include "daemon/guest/call.h"

/* Replies with what CALL yields. A failure before its first bytes leaves the reply to the caller.
 */
bool transfer_download(Request *request, Call *call, const char *type, GError **error);

/* Passes the request's body to CALL, and finishes that. */
bool transfer_upload(Request *request, Call *call, GError **error);

/* A ByteSource whose context is a Request. It yields the body as it was sent. */
gssize upload_read(const void **data, void *request, GError **error);

/* A reply of bytes. It begins with the first, so that an earlier failure still gets its status. */
typedef struct {
    Request *request;
    const char *type;
} Download;

/* A ByteSink whose context is a Download. */
bool download_write(const void *data, size_t length, void *context, GError **error);
bool download_end(const Download *download);
