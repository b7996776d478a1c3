/* A guest's reply to a preview's request. */
#include "daemon/front/http/reply.h"
#include "daemon/front/preview/rewrite.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/pieces.h"

static void check_headers(const Headers *told)
{
    g_autoptr(Headers) shown = rewrite_reply(told);

    g_assert(told->len <= REPLY_MAX_HEADERS);
    g_assert(!headers_find(shown, "Content-Length") && !headers_find(shown, "Transfer-Encoding"));
    for (guint i = 0; i < shown->len; i++)
        g_assert(!strpbrk(headers_at(shown, i)->name, ": \r\n") &&
                 !strpbrk(headers_at(shown, i)->value, "\r\n"));
}

static void read_reply(Pieces pieces)
{
    g_autoptr(Reply) reply = reply_open(next_piece, &pieces, false, NULL);
    const void *data;
    int64_t total = 0;

    if (!reply)
        return;

    const ReplyHead *head = reply_head(reply);
    g_assert(head->status == 101 || (head->status >= 200 && head->status <= 599));
    check_headers(head->headers);
    for (gssize length; (length = reply_read(reply, &data, NULL)) > 0;)
        total += length;
    g_assert(head->status == 101 || head->length < 0 || total <= head->length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) text = g_string_append_len(g_string_new("HTTP/1.1 "), (char *)data, size);

    read_reply((Pieces){(uint8_t *)text->str, text->len, text->len});
    read_reply((Pieces){(uint8_t *)text->str, text->len, 3});
    return 0;
}
