#include "tests/fuzz/egress-sides.h"
#include "tests/fuzz/fuzz.h"

#define VALUE "~~!"

static const char *const requests[] = {
    "GET / HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\n\r\n",
    "HEAD / HTTP/1.1\r\n\r\nGET / HTTP/1.0\r\n\r\n",
    "GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
    "POST / HTTP/1.1\r\nContent-Type: application/grpc\r\nTE: trailers\r\n\r\n",
};

/* The first byte picks the requests, the upstream's version of HTTP and the size of the pieces. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;

    const char *request = requests[*data & 3];
    g_autoptr(Sides) sides = sides_new(HTTP_1, *data & 4 ? HTTP_2 : HTTP_1);

    masks_add(sides->masks, VALUE, "hidden");
    sides_feed(sides, sides->guest, (Pieces){request, strlen(request), SIZE_MAX});
    if (*data & 4)
        sides_feed(sides, sides->upstream, WHOLE(HTTP2_SETTINGS));
    sides_feed(sides, sides->upstream, (Pieces){data + 1, size - 1, (*data >> 3) + 1});
    g_assert(!memmem(sides->to_guest->str, sides->to_guest->len, VALUE, strlen(VALUE)));
    return 0;
}
