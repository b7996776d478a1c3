#include "daemon/front/transfer.h"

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

bool transfer_upload(Request *request, Call *call, GError **error)
{
    const void *data;
    gssize length;

    while ((length = request_read(request, &data, error)) > 0)
        if (!call_write(call, data, length, error))
            return false;
    return length == 0 && call_finish(call, error);
}

gssize upload_read(const void **data, void *request, GError **error)
{
    return request_read(request, data, error);
}

bool download_write(const void *data, size_t length, void *context, GError **error)
{
    const Download *download = context;

    if (!request_is_streaming(download->request))
        request_begin_stream(download->request, 200, download->type);
    return request_write(download->request, data, length, error);
}

bool download_end(const Download *download)
{
    return request_is_streaming(download->request)
               ? request_end_stream(download->request)
               : request_reply(download->request, 200, download->type, "", 0);
}
