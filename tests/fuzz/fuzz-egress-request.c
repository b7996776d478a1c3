#include "helpers/egress/request.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/pieces.h"

/* Forwards requests into OUT up to the first fault, keeps the whole ones, and counts them. */
static size_t forward_all(Pieces pieces, GString *out)
{
    static const Origin origin = {"a", 443, true};
    g_autoptr(HttpReader) reader = http_request_reader(pieces_next, &pieces, PROXY_HTTP_LIMITS);
    auto_json json_object *headers = json_object_new_object();
    size_t count = 0;

    message_set_string(headers, "A", "value");
    for (bool last = false; !last && http_reader_wait(reader, NULL) > 0; count++) {
        g_autoptr(HttpHead) head = http_read_head(reader, false, NULL);
        size_t start = out->len;

        if (!head || !request_check(head, &origin, NULL) ||
            !request_forward(head, &origin, headers, reader, pieces_collect, out, NULL)) {
            g_string_truncate(out, start);
            break;
        }
        json_object_put(request_describe(head, &origin));
        last = request_is_last(head);
    }
    return count;
}

/* The upstream must find just the requests that hutch-egress did. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) once = g_string_new(""), twice = g_string_new("");
    size_t count = forward_all((Pieces){data, size, size % 7 + 1}, once);
    size_t found = forward_all((Pieces){once->str, once->len, once->len}, twice);

    g_assert(found == count);
    return 0;
}
