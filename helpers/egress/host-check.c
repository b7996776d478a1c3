/* A first line passes as it comes, up to its end, so that no other protocol is kept waiting. */
#include "helpers/egress/host-check.h"

#define HTTP2_PREFACE "PRI * HTTP/2.0\r\n"

enum {
    MAX_LINE_BYTES = 80 * 1024
};

typedef struct {
    Peer *guest, *upstream;
    GByteArray *held;     /* from the start of a request, or of a piece of its body */
    size_t passed, given; /* how much of that the upstream has, and the reader */
    bool in_body;
} HostCheck;

static gssize hold_more(HostCheck *check, GError **error)
{
    const void *data;
    gssize length = peer_read(&data, check->guest, error);

    if (length > 0)
        g_byte_array_append(check->held, data, length);
    return length;
}

static bool pass_up_to(HostCheck *check, size_t end, GError **error)
{
    size_t start = check->passed;

    check->passed = MAX(start, end);
    return end <= start ||
           peer_write(check->held->data + start, end - start, check->upstream, error);
}

/* Passes the first COUNT bytes, and forgets them. */
static bool release(HostCheck *check, size_t count, GError **error)
{
    if (!pass_up_to(check, count, error))
        return false;
    g_byte_array_remove_range(check->held, 0, count);
    check->passed = check->given = 0;
    return true;
}

/* Servers skip empty lines before a request. */
static bool release_space(HostCheck *check, GError **error)
{
    size_t count = 0;

    while (count < check->held->len && g_ascii_isspace(check->held->data[count]))
        count++;
    return count == 0 || release(check, count, error);
}

/* Returns the length of the first line, MAX_LINE_BYTES if it is longer, 0 at the end, or -1. */
static gssize await_line(HostCheck *check, GError **error)
{
    const GByteArray *held = check->held;

    while (release_space(check, error)) {
        for (size_t at = check->passed; at < held->len; at++)
            if (held->data[at] == '\n' || at + 1 == MAX_LINE_BYTES)
                return at + 1;

        gssize length = pass_up_to(check, held->len, error) ? hold_more(check, error) : -1;
        if (length <= 0)
            return length;
    }
    return -1;
}

/* This matches more than the reader accepts. So a request that only a lenient server would accept
 * goes to the reader, and is refused. */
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
    HostCheck *check = context;

    if (check->in_body && !release(check, check->given, error))
        return -1;
    if (check->given == check->held->len && hold_more(check, error) < 0)
        return -1;

    size_t length = check->held->len - check->given;
    *data = check->held->data + check->given;
    check->given += length;
    return length;
}

static bool ignore(const void *data G_GNUC_UNUSED, size_t length G_GNUC_UNUSED,
                   void *context G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    return true;
}

static bool pass_request(HostCheck *check, const Origin *origin, GError **error)
{
    check->in_body = false;

    g_autoptr(HttpReader) reader = http_request_reader(feed_reader, check, PROXY_HTTP_LIMITS);
    g_autoptr(HttpHead) head = http_read_head(reader, false, error);
    if (!head || !request_check(head, origin, error))
        return false;
    check->in_body = true;
    return http_read_body(reader, ignore, NULL, error) &&
           release(check, check->given - http_reader_unparsed(reader), error);
}

bool host_check_pump(Peer *guest, Peer *upstream, const Origin *origin, GError **error)
{
    g_autoptr(GByteArray) held = g_byte_array_new();
    HostCheck check = {guest, upstream, .held = held};
    gssize length;

    while ((length = await_line(&check, error)) > 0) {
        if (!starts_request((const char *)held->data, length))
            return release(&check, held->len, error) &&
                   peer_pump(guest, peer_write, upstream, error);
        if (!pass_request(&check, origin, error))
            return false;
    }
    return length == 0;
}
