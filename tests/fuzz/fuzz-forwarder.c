/* An isolate's requests, and the replies to them. A zero byte parts the two. */
#include "daemon/service/network/forwarder.h"
#include "daemon/service/network/url.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/pieces.h"

#include <sys/socket.h>
#include <unistd.h>

enum {
    /* All that goes either way must fit into a socket's buffer, as nobody reads meanwhile. */
    MAX_INPUT_BYTES = 2048,
    MAX_REQUESTS = 8,
};

static bool discard(const void *data G_GNUC_UNUSED, size_t length G_GNUC_UNUSED,
                    void *context G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    return true;
}

static void ignore(void *context G_GNUC_UNUSED)
{
}

static void serve(Forwarder *forwarder, HttpHead *request, Pieces replies)
{
    HttpServer server = {pieces_next, discard, ignore, ignore, NULL, &replies};
    g_autoptr(GError) error = NULL;
    Destination destination;
    bool tls;

    if (!url_take_origin(request->target, &destination, &tls, &error)) {
        forwarder_refuse(forwarder, error->message);
        return;
    }
    g_assert(!strpbrk(url_set_host(request->headers, &destination, tls), " /@\r\n"));
    if (forwarder_forward(forwarder, &server, &error) == FORWARD_UNANSWERED)
        forwarder_refuse(forwarder, error->message);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t length = strnlen((const char *)data, size), skipped = MIN(size, length + 1);
    g_autofree char *requests = g_strdup_printf("POST http://%.*s", (int)length, data);
    g_autoptr(GString) replies = g_string_new("HTTP/1.1 ");
    int pair[2];

    if (size > MAX_INPUT_BYTES || socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) < 0)
        return 0;
    g_string_append_len(replies, (const char *)data + skipped, size - skipped);
    send(pair[0], requests, strlen(requests), 0);
    shutdown(pair[0], SHUT_WR);

    Forwarder *forwarder = forwarder_new(pair[1]);
    HttpHead *request;
    for (int i = 0; i < MAX_REQUESTS && (request = forwarder_next(forwarder)); i++)
        serve(forwarder, request, (Pieces){replies->str, replies->len, 200});
    forwarder_free(forwarder);
    close(pair[0]);
    close(pair[1]);
    return 0;
}
