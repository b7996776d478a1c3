#include "helpers/egress/http1.h"

#include "helpers/egress/request.h"

#include <inttypes.h>

enum {
    /* A queue is refilled below this, so a stalled download holds little more than two reads. */
    LOW_BYTES = 16 * 1024
};

/* Reading */

void http1_input_clear(Http1Input *input)
{
    g_clear_pointer(&input->reader, http_reader_free);
}

/* The reader's source. It fails without an error where the reader would have to wait. */
static gssize give(const void **data, void *context, GError **error)
{
    Http1Input *input = context;
    const Peer *peer = input->peer;
    size_t length = input->offered - input->given;

    *data = byte_queue_data(&peer->received) + input->given;
    input->given = input->offered;
    if (length > 0)
        return length;
    if (peer->read_error)
        g_propagate_error(error, g_error_copy(peer->read_error));
    return peer->has_ended && !peer->read_error ? 0 : -1;
}

static void offer(Http1Input *input, size_t count)
{
    input->offered = count;
    input->given = 0;
}

static void drop_parsed(Http1Input *input)
{
    byte_queue_drop(&input->peer->received, input->given - http_reader_unparsed(input->reader));
}

static void skip_empty_lines(ByteQueue *received)
{
    const char *data = byte_queue_data(received);
    size_t count = 0;

    while (count < received->length && (data[count] == '\r' || data[count] == '\n'))
        count++;
    byte_queue_drop(received, count);
}

/* The length of the head up to its empty line, or 0. */
static size_t find_head(Http1Input *input)
{
    const ByteQueue *received = &input->peer->received;
    const char *data = byte_queue_data(received);

    for (size_t at = MAX(input->scanned, 2); at < received->length; at++)
        if (data[at] == '\n' && data[at - 1 - (data[at - 1] == '\r')] == '\n')
            return at + 1;
    input->scanned = received->length;
    return 0;
}

/* The reader gets a head in one piece, or else enough to say what is wrong with it. */
HttpHead *http1_read_head(Http1Input *input, bool answers_head, GError **error)
{
    Peer *peer = input->peer;

    skip_empty_lines(&peer->received);
    if (!find_head(input)) {
        peer_receive(peer);
        skip_empty_lines(&peer->received);
    }

    size_t length = find_head(input);
    if (!length && (peer->has_ended || peer->received.length > PROXY_HTTP_LIMITS.head_bytes))
        length = peer->received.length;
    if (!length)
        return NULL;

    http1_input_clear(input);
    input->reader = (input->reads_replies ? http_reply_reader
                                          : http_request_reader)(give, input, PROXY_HTTP_LIMITS);
    input->scanned = 0;
    offer(input, length);

    HttpHead *head = http_read_head(input->reader, answers_head, error);
    drop_parsed(input);
    return head;
}

static bool receive_for(Peer *peer, const HttpMessage *message)
{
    if (message->body.length >= LOW_BYTES)
        return false;
    if (peer->received.length == 0)
        peer_receive(peer);
    return true;
}

bool http1_read_body(Http1Input *input, HttpMessage *message, Headers **trailers, GError **error)
{
    if (!receive_for(input->peer, message))
        return false;
    offer(input, input->peer->received.length);

    bool is_whole = http_read_body(input->reader, http_message_write, message, error);
    drop_parsed(input);
    *message->has_moved |= input->given > 0;
    *trailers = is_whole ? http_reader_take_trailers(input->reader) : NULL;
    return is_whole;
}

bool http1_read_rest(Http1Input *input, HttpMessage *message, GError **error)
{
    Peer *peer = input->peer;

    if (!receive_for(peer, message))
        return false;
    http_message_write(byte_queue_data(&peer->received), peer->received.length, message, NULL);
    byte_queue_clear(&peer->received);
    if (peer->read_error)
        g_propagate_error(error, g_error_copy(peer->read_error));
    return peer->has_ended && !peer->read_error;
}

/* Writing */

static void write_fields(ByteQueue *out, const Headers *fields)
{
    for (guint i = 0; fields && i < fields->len; i++)
        byte_queue_printf(out, "%s: %s\r\n", headers_at(fields, i)->name,
                          headers_at(fields, i)->value);
}

void http1_write_head(Peer *peer, const HttpHead *head)
{
    ByteQueue *out = &peer->unsent;

    if (head->method)
        byte_queue_printf(out, "%s %s HTTP/1.1\r\n", head->method, head->target->str);
    else
        byte_queue_printf(out, "HTTP/1.1 %03u %s\r\n", head->status, head->reason->str);
    write_fields(out, head->headers);
    if (head->body == BODY_CHUNKED)
        byte_queue_printf(out, "Transfer-Encoding: chunked\r\n");
    else if (head->length >= 0)
        byte_queue_printf(out, "Content-Length: %" PRId64 "\r\n", head->length);
    if (headers_find(head->headers, "Upgrade"))
        byte_queue_printf(out, "Connection: Upgrade\r\n");
    else if (!head->keeps_alive)
        byte_queue_printf(out, "Connection: close\r\n");
    else if (headers_find(head->headers, "Keep-Alive"))
        byte_queue_printf(out, "Connection: keep-alive\r\n");
    byte_queue_printf(out, "\r\n");
}

static void write_piece(ByteQueue *out, ByteQueue *piece, bool is_chunked)
{
    if (is_chunked)
        byte_queue_printf(out, "%zx\r\n", piece->length);
    byte_queue_move(out, piece);
    if (is_chunked)
        byte_queue_printf(out, "\r\n");
}

bool http1_write_body(Peer *peer, HttpMessage *message, bool is_chunked, GError **error)
{
    for (;;) {
        bool has_room = peer_backlog(peer) < LOW_BYTES;

        if (!has_room && (message->body.length > 0 || message->filter))
            return false;

        ByteQueue *ready = http_message_ready(message, error);
        if (!ready || (ready->length == 0 && !message->is_whole))
            return false;
        if (ready->length == 0)
            break;
        write_piece(&peer->unsent, ready, is_chunked);
    }
    if (is_chunked) {
        byte_queue_printf(&peer->unsent, "0\r\n");
        write_fields(&peer->unsent, message->trailers);
        byte_queue_printf(&peer->unsent, "\r\n");
    }
    return true;
}
