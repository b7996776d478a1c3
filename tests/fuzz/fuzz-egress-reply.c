#include "helpers/egress/reply.h"
#include "helpers/egress/request.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/pieces.h"

#define VALUE "~~!"

/* The first byte picks the request and the size of the pieces. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;

    RequestInfo request = {
        .is_head = *data & 1, .is_http_1_0 = *data & 2, .wants_websocket = *data & 4};
    Pieces pieces = {data + 1, size - 1, (*data >> 3) + 1};
    g_autoptr(HttpReader) reader = http_reply_reader(pieces_next, &pieces, PROXY_HTTP_LIMITS);
    g_autoptr(Masks) masks = masks_new();
    g_autoptr(GString) out = g_string_new("");
    ReplyOutcome outcome;

    masks_add(masks, VALUE, "hidden");
    do
        outcome = reply_forward(reader, request, masks, pieces_collect, out, NULL);
    while (outcome == REPLY_SENT || outcome == REPLY_INTERIM);
    g_assert(!memmem(out->str, out->len, VALUE, strlen(VALUE)));
    return 0;
}
