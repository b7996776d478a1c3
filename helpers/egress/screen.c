/* A first line passes as it comes, up to its end, so that no other protocol is kept waiting. */
#include "helpers/egress/screen.h"

#define HTTP2_PREFACE "PRI * HTTP/2.0\r\n"

enum {
    MAX_LINE_BYTES = 80 * 1024
};

typedef struct {
    Peer *guest, *upstream;
    GByteArray *held;     /* from the start of a request, or of a piece of its body */
    size_t passed, given; /* how much of that the upstream has, and the reader */
    bool in_body;
} Screen;

static gssize hold_more(Screen *screen, GError **error)
{
    const void *data;
    gssize length = peer_read(&data, screen->guest, error);

    if (length > 0)
        g_byte_array_append(screen->held, data, length);
    return length;
}

static bool pass_up_to(Screen *screen, size_t end, GError **error)
{
    size_t start = screen->passed;

    screen->passed = MAX(start, end);
    return end <= start ||
           peer_write(screen->held->data + start, end - start, screen->upstream, error);
}

/* Passes the first COUNT bytes, and forgets them. */
static bool release(Screen *screen, size_t count, GError **error)
{
    if (!pass_up_to(screen, count, error))
        return false;
    g_byte_array_remove_range(screen->held, 0, count);
    screen->passed = screen->given = 0;
    return true;
}

/* Servers skip empty lines before a request. */
static bool release_space(Screen *screen, GError **error)
{
    size_t count = 0;

    while (count < screen->held->len && g_ascii_isspace(screen->held->data[count]))
        count++;
    return count == 0 || release(screen, count, error);
}

/* Returns the length of the first line, MAX_LINE_BYTES if it is longer, 0 at the end, or -1. */
static gssize await_line(Screen *screen, GError **error)
{
    const GByteArray *held = screen->held;

    while (release_space(screen, error)) {
        for (size_t at = screen->passed; at < held->len; at++)
            if (held->data[at] == '\n' || at + 1 == MAX_LINE_BYTES)
                return at + 1;

        gssize length = pass_up_to(screen, held->len, error) ? hold_more(screen, error) : -1;
        if (length <= 0)
            return length;
    }
    return -1;
}

/* Wider than what the reader takes, so that what only a lenient server would take is refused. */
static bool starts_request(const char *line, size_t length)
{
    size_t word = length;

    if (!g_ascii_isgraph(*line) ||
        (length == strlen(HTTP2_PREFACE) && memcmp(line, HTTP2_PREFACE, length) == 0))
        return false;
    if (length == MAX_LINE_BYTES)
        return memmem(line, sizeof "OPTIONS /", " /", 2) != NULL;
    while (word > 0 && g_ascii_isspace(line[word - 1]))
        word--;
    while (word > 0 && !g_ascii_isspace(line[word - 1]))
        word--;
    return word > 0 && g_ascii_strncasecmp(line + word, "HTTP/", strlen("HTTP/")) == 0;
}

/* The reader asks for more only once it has parsed all that it was given. */
static gssize feed_reader(const void **data, void *context, GError **error)
{
    Screen *screen = context;

    if (screen->in_body && !release(screen, screen->given, error))
        return -1;
    if (screen->given == screen->held->len && hold_more(screen, error) < 0)
        return -1;

    size_t length = screen->held->len - screen->given;
    *data = screen->held->data + screen->given;
    screen->given += length;
    return length;
}

static bool ignore(const void *data G_GNUC_UNUSED, size_t length G_GNUC_UNUSED,
                   void *context G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    return true;
}

static bool pass_request(Screen *screen, const Origin *origin, GError **error)
{
    screen->in_body = false;

    g_autoptr(HttpReader) reader = http_request_reader(feed_reader, screen, PROXY_HTTP_LIMITS);
    g_autoptr(HttpHead) head = http_read_head(reader, false, error);
    if (!head || !request_check(head, origin, error))
        return false;
    screen->in_body = true;
    return http_read_body(reader, ignore, NULL, error) &&
           release(screen, screen->given - http_reader_unparsed(reader), error);
}

bool screen_pump(Peer *guest, Peer *upstream, const Origin *origin, GError **error)
{
    g_autoptr(GByteArray) held = g_byte_array_new();
    Screen screen = {guest, upstream, .held = held};
    gssize length;

    while ((length = await_line(&screen, error)) > 0) {
        if (!starts_request((const char *)held->data, length))
            return release(&screen, held->len, error) &&
                   peer_pump(guest, peer_write, upstream, error);
        if (!pass_request(&screen, origin, error))
            return false;
    }
    return length == 0;
}
