#include "daemon/front/http/body.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    BLOCK = 64 * 1024,
    GZIP_FORMAT = 16 + MAX_WBITS,
};

struct Body {
    Request *request;
    uint64_t limit, received, inflated;

    Bytef *block; /* NULL unless the body is compressed */
    z_stream zlib;
    bool between_members;
};

static bool check_size(const Body *body, uint64_t size, const char *when, GError **error)
{
    return size <= body->limit ||
           fail(error, ERROR_TOO_LARGE, "the request's body is larger than %lu MiB%s",
                body->limit >> 20, when);
}

Body *body_open(Request *request, uint64_t limit, GError **error)
{
    const char *encoding = request_header(request, "Content-Encoding") ?: "identity";
    const char *announced = request_header(request, "Content-Length") ?: "0";
    g_autoptr(Body) body = g_new0(Body, 1);

    body->request = request;
    body->limit = limit;
    if (!check_size(body, g_ascii_strtoull(announced, NULL, 10), "", error))
        return NULL;
    if (g_ascii_strcasecmp(encoding, "gzip") == 0) {
        if (inflateInit2(&body->zlib, GZIP_FORMAT) != Z_OK)
            g_error("out of memory");
        body->block = g_malloc(BLOCK);
    } else if (g_ascii_strcasecmp(encoding, "identity") != 0) {
        fail(error, ERROR_UNSUPPORTED, "a body may be encoded with gzip, not '%.40s'", encoding);
        return NULL;
    }
    return g_steal_pointer(&body);
}

void body_close(Body *body)
{
    if (body->block)
        inflateEnd(&body->zlib);
    g_free(body->block);
    g_free(body);
}

static gssize receive(Body *body, const void **data, GError **error)
{
    gssize length = request_read(body->request, data, error);

    return length <= 0 || check_size(body, body->received += length, "", error) ? length : -1;
}

/* Fills the block from the input at hand. Returns the count of bytes, which may be 0, or -1. */
static gssize inflate_block(Body *body, GError **error)
{
    z_stream *zlib = &body->zlib;

    if (body->between_members && zlib->avail_in > 0)
        inflateReset(zlib);
    zlib->next_out = body->block;
    zlib->avail_out = BLOCK;

    int status = inflate(zlib, Z_NO_FLUSH);
    size_t count = BLOCK - zlib->avail_out;
    body->between_members = status == Z_STREAM_END;
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
        fail(error, ERROR_INVALID, "the request's body is not gzip: %s",
             zlib->msg ?: zError(status));
        return -1;
    }
    return check_size(body, body->inflated += count, " once decompressed", error) ? (gssize)count
                                                                                  : -1;
}

static gssize read_compressed(Body *body, GError **error)
{
    gssize length;

    while ((length = inflate_block(body, error)) == 0) {
        const void *input;

        if (body->zlib.avail_in > 0)
            continue;
        if ((length = receive(body, &input, error)) <= 0)
            break;
        body->zlib.next_in = input;
        body->zlib.avail_in = length;
    }
    if (length == 0 && !body->between_members) {
        fail(error, ERROR_INVALID, "the request's body ends in the middle of its gzip data");
        return -1;
    }
    return length;
}

gssize body_read(const void **data, void *context, GError **error)
{
    Body *body = context;

    *data = body->block;
    return body->block ? read_compressed(body, error) : receive(body, data, error);
}
