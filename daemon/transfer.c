#include "daemon/transfer.h"

bool transfer_download(Request *request, Call *call, const char *type, GError **error)
{
    const void *data;
    gssize length = call_read(call, &data, error);

    if (length < 0)
        return false;
    request_begin_stream(request, 200, type);
    for (; length > 0; length = call_read(call, &data, error))
        if (!request_write(request, data, length, error))
            return false;
    return length == 0 && request_end_stream(request);
}
