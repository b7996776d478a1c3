#include "common/http-writer.h"

#include <inttypes.h>

static const char *const hop_headers[] = {
    "Connection",        "Content-Length", "Keep-Alive", "Proxy-Connection", "TE", "Trailer",
    "Transfer-Encoding", "Upgrade",        NULL};

static bool is_chunked(const HttpHead *head)
{
    return head->body == BODY_CHUNKED || head->body == BODY_UNTIL_CLOSE;
}

void http_append_head(GString *out, const HttpHead *head)
{
    if (head->method)
        g_string_append_printf(out, "%s %s HTTP/1.1\r\n", head->method, head->target->str);
    else
        g_string_append_printf(out, "HTTP/1.1 %03u %s\r\n", head->status, head->reason->str);
    for (guint i = 0; i < head->headers->len; i++) {
        const Header *header = headers_at(head->headers, i);

        if (!header_is_among(header, hop_headers))
            g_string_append_printf(out, "%s: %s\r\n", header->name, header->value);
    }
    if (is_chunked(head))
        g_string_append(out, "Transfer-Encoding: chunked\r\n");
    else if (head->length >= 0)
        g_string_append_printf(out, "Content-Length: %" PRId64 "\r\n", head->length);
    if (head->wants_websocket)
        g_string_append(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
    else if (!head->keeps_alive)
        g_string_append(out, "Connection: close\r\n");
    g_string_append(out, "\r\n");
}

void http_append_body(GString *out, const HttpHead *head, const void *data, size_t length)
{
    if (is_chunked(head))
        g_string_append_printf(out, "%zx\r\n", length);
    g_string_append_len(out, data, (gssize)length);
    if (is_chunked(head))
        g_string_append(out, "\r\n");
}
