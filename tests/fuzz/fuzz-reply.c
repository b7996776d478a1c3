/* A guest's reply to a preview's request. */
#include "common/http-reader.h"
#include "daemon/front/preview/rewrite.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/pieces.h"

static void check_headers(const Headers *told)
{
    g_autoptr(Headers) shown = rewrite_reply(told);

    g_assert(told->len <= PREVIEW_REPLY_LIMITS.headers);
    g_assert(!headers_find(shown, "Content-Length") && !headers_find(shown, "Transfer-Encoding"));
    for (guint i = 0; i < shown->len; i++)
        g_assert(!strpbrk(headers_at(shown, i)->name, ": \r\n") &&
                 !strpbrk(headers_at(shown, i)->value, "\r\n"));
}

static void read_reply(Pieces pieces)
{
    g_autoptr(HttpReader) reader = http_reply_reader(pieces_next, &pieces, PREVIEW_REPLY_LIMITS);
    g_autoptr(HttpHead) head = http_read_final_head(reader, false, NULL);
    g_autoptr(GString) body = g_string_new("");

    if (!head)
        return;
    g_assert(head->status == 101 || (head->status >= 200 && head->status <= 599));
    check_headers(head->headers);
    http_read_body(reader, pieces_collect, body, NULL);
    g_assert(head->length < 0 || body->len <= (uint64_t)head->length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) text = g_string_append_len(g_string_new("HTTP/1.1 "), (char *)data, size);

    read_reply((Pieces){text->str, text->len, text->len});
    read_reply((Pieces){text->str, text->len, 3});
    return 0;
}
