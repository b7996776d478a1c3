#include "helpers/egress/opening.h"
#include "tests/fuzz/egress-sides.h"
#include "tests/fuzz/fuzz.h"

static void describe_first(const GString *requests)
{
    Pieces pieces = {requests->str, requests->len, requests->len};
    g_autoptr(HttpReader) reader = http_request_reader(pieces_next, &pieces, PROXY_HTTP_LIMITS);
    g_autoptr(HttpHead) head = http_read_head(reader, false, NULL);

    g_assert(g_ascii_strncasecmp(headers_find(head->headers, "Host"), "api.test", 8) == 0);
    json_object_put(request_describe(head, &(Origin){"api.test", 443, true}));
}

/* The upstream must find just the requests that hutch-egress did. The first byte picks the version
 * of HTTP and the size of the pieces. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;

    HttpVersions version = *data & 1 ? HTTP_2 : HTTP_1;
    g_autoptr(GString) sent = g_string_new(""), once = g_string_new(""), twice = g_string_new("");
    if (version == HTTP_2)
        g_string_append_len(sent, HTTP2_PREFACE, sizeof HTTP2_PREFACE - 1);
    g_string_append_len(sent, (const char *)data + 1, size - 1);

    unsigned count = sides_forward(version, (Pieces){sent->str, sent->len, *data / 2 + 1}, once);
    g_assert(sides_forward(HTTP_1, (Pieces){once->str, once->len, once->len}, twice) == count);
    if (count > 0)
        describe_first(once);

    /* Nothing that is read as a request may pass as another protocol. */
    Opening opening = opening_of_client(sent->str, sent->len, true);
    g_assert(count == 0 || opening == (version == HTTP_2 ? OPENING_HTTP_2 : OPENING_HTTP_1));
    return 0;
}
