/*
 * llhttp runs with none of its lenient options, since those open the way to request smuggling. But
 * real programs send four things in a head that it then refuses: lines that end in a bare LF,
 * folded headers, UTF-8 in a target, and methods of their own. So a head is normalized on its way
 * to the parser.
 *
 * llhttp limits no sizes, so the limits are all here.
 */
#include "common/http-reader.h"

#include <llhttp.h>

enum {
    MAX_INTERIM_REPLIES = 32,
    MAX_METHOD_LENGTH = 64,
    /* What the callback at the end of a head returns if no body follows. */
    SKIP_BODY = 1,
};

struct HttpReader {
    llhttp_t parser;
    HttpLimits limits;
    ByteSource source;
    void *context;
    const char *data; /* delivered by the source, and not yet parsed */
    size_t length;

    size_t overhead; /* bytes since the message's start, or since the last piece of its body */
    bool ends_at_close, is_complete;

    /* While a head is read. */
    HttpHead *head;
    bool answers_head;
    GString *name, *value; /* of the header that is arriving */

    /* While a body is read. */
    ByteSink sink;
    void *sink_context;
    GError **sink_error;
    bool sink_failed;
    Headers *trailers;
};

/* Where the normalization of a head stands. */
typedef struct {
    unsigned lines; /* that have ended, without any empty ones before the first */
    bool in_line, after_cr, has_bare_cr, is_complete;
    char method[MAX_METHOD_LENGTH + 1];
    size_t method_length;
    bool is_past_method;
} HeadScan;

HttpHead *http_head_new(void)
{
    HttpHead head = {.target = g_string_new(""),
                     .reason = g_string_new(""),
                     .headers = headers_new(),
                     .length = -1};

    return g_memdup2(&head, sizeof head);
}

void http_head_free(HttpHead *head)
{
    g_free(head->method);
    g_string_free(head->target, TRUE);
    g_string_free(head->reason, TRUE);
    g_array_unref(head->headers);
    g_free(head);
}

static bool reads_replies(const HttpReader *reader)
{
    return reader->parser.type == HTTP_RESPONSE;
}

/* The parser's callbacks */

static int on_target(llhttp_t *parser, const char *data, size_t length)
{
    const HttpReader *reader = parser->data;

    g_string_append_len(reader->head->target, data, length);
    return 0;
}

static int on_reason(llhttp_t *parser, const char *data, size_t length)
{
    const HttpReader *reader = parser->data;

    g_string_append_len(reader->head->reason, data, length);
    return 0;
}

static int on_name(llhttp_t *parser, const char *data, size_t length)
{
    const HttpReader *reader = parser->data;

    g_string_append_len(reader->name, data, length);
    return 0;
}

static int on_value(llhttp_t *parser, const char *data, size_t length)
{
    const HttpReader *reader = parser->data;

    g_string_append_len(reader->value, data, length);
    return 0;
}

/* Trailers come here too, when there is no head to add them to. */
static int on_header_end(llhttp_t *parser)
{
    HttpReader *reader = parser->data;

    if (!reader->head && !reader->trailers)
        reader->trailers = headers_new();
    headers_add(reader->head ? reader->head->headers : reader->trailers, reader->name->str,
                g_strstrip(reader->value->str));
    g_string_truncate(reader->name, 0);
    g_string_truncate(reader->value, 0);
    return 0;
}

static void find_framing(const HttpReader *reader, HttpHead *head)
{
    const llhttp_t *parser = &reader->parser;
    bool has_length = parser->flags & F_CONTENT_LENGTH;

    if (reads_replies(reader) &&
        (reader->answers_head || head->status < HTTP_STATUS_OK ||
         head->status == HTTP_STATUS_NO_CONTENT || head->status == HTTP_STATUS_NOT_MODIFIED))
        head->body = BODY_NONE;
    else if (parser->flags & F_CHUNKED)
        head->body = BODY_CHUNKED;
    else if (has_length)
        head->body = BODY_COUNTED;
    else
        head->body = reads_replies(reader) ? BODY_UNTIL_CLOSE : BODY_NONE;
    head->length = has_length ? (int64_t)MIN(parser->content_length, INT64_MAX) : -1;
}

static int on_head_end(llhttp_t *parser)
{
    const HttpReader *reader = parser->data;
    HttpHead *head = reader->head;
    g_autofree char *protocol = headers_join(head->headers, "Upgrade");

    head->status = parser->status_code;
    head->is_http_1_0 = parser->http_minor == 0;
    find_framing(reader, head);
    head->keeps_alive = head->body != BODY_UNTIL_CLOSE && !head->is_http_1_0 &&
                        !(parser->flags & F_CONNECTION_CLOSE);
    head->wants_websocket = parser->upgrade && (head->body == BODY_NONE || head->length == 0) &&
                            protocol && g_ascii_strcasecmp(protocol, "websocket") == 0;
    return head->body == BODY_NONE ? SKIP_BODY : 0;
}

static int on_body(llhttp_t *parser, const char *data, size_t length)
{
    HttpReader *reader = parser->data;

    if (length == 0)
        return 0;
    reader->overhead = 0;
    reader->sink_failed = !reader->sink(data, length, reader->sink_context, reader->sink_error);
    return reader->sink_failed ? -1 : 0;
}

/* The pause leaves the bytes of the next message unparsed. */
static int on_message_end(llhttp_t *parser)
{
    HttpReader *reader = parser->data;

    reader->is_complete = true;
    return HPE_PAUSED;
}

static const llhttp_settings_t callbacks = {
    .on_url = on_target,
    .on_status = on_reason,
    .on_header_field = on_name,
    .on_header_value = on_value,
    .on_header_value_complete = on_header_end,
    .on_headers_complete = on_head_end,
    .on_body = on_body,
    .on_message_complete = on_message_end,
};

/* The reader */

static HttpReader *reader_new(llhttp_type_t type, ByteSource source, void *context,
                              HttpLimits limits)
{
    HttpReader *reader = g_new(HttpReader, 1);

    *reader = (HttpReader){
        .limits = limits,
        .source = source,
        .context = context,
        .name = g_string_new(""),
        .value = g_string_new(""),
    };
    llhttp_init(&reader->parser, type, &callbacks);
    reader->parser.data = reader;
    return reader;
}

HttpReader *http_request_reader(ByteSource source, void *context, HttpLimits limits)
{
    return reader_new(HTTP_REQUEST, source, context, limits);
}

HttpReader *http_reply_reader(ByteSource source, void *context, HttpLimits limits)
{
    return reader_new(HTTP_RESPONSE, source, context, limits);
}

void http_reader_free(HttpReader *reader)
{
    g_string_free(reader->name, TRUE);
    g_string_free(reader->value, TRUE);
    g_clear_pointer(&reader->trailers, g_array_unref);
    g_free(reader);
}

gssize http_reader_wait(HttpReader *reader, GError **error)
{
    if (reader->length == 0) {
        gssize length = reader->source((const void **)&reader->data, reader->context, error);

        if (length <= 0)
            return length;
        reader->length = length;
    }
    return reader->length;
}

size_t http_reader_unparsed(const HttpReader *reader)
{
    return reader->length;
}

static void consume(HttpReader *reader, size_t count)
{
    reader->data += count;
    reader->length -= count;
}

static bool fail_malformed(const HttpReader *reader, const char *cause, GError **error)
{
    return reads_replies(reader)
               ? fail(error, ERROR_GUEST_FAILED, "the server's reply is not valid HTTP: %s", cause)
               : fail(error, ERROR_INVALID, "the request is not valid HTTP: %s", cause);
}

static bool fail_cut_short(const HttpReader *reader, GError **error)
{
    return reads_replies(reader)
               ? fail(error, ERROR_GUEST_FAILED, "the server hung up before its reply was whole")
               : fail(error, ERROR_FAILED, "the client hung up before its request was whole");
}

static bool parse(HttpReader *reader, const char *data, size_t length, GError **error)
{
    llhttp_errno_t status = llhttp_execute(&reader->parser, data, length);

    if (status == HPE_OK || status == HPE_PAUSED)
        return true;
    return !reader->sink_failed &&
           fail_malformed(reader, llhttp_get_error_reason(&reader->parser), error);
}

/* Heads */

/* The parser is shown POST for every method but the two that change the syntax, and a byte that it
 * refuses for anything that is no method. */
static void normalize_method(HttpHead *head, HeadScan *scan, guchar byte, GString *out)
{
    bool is_token = g_ascii_isalnum(byte) || (byte && strchr("!#$%&'*+-.^_`|~", byte));

    if (is_token && scan->method_length < MAX_METHOD_LENGTH) {
        scan->method[scan->method_length++] = byte;
        return;
    }
    scan->is_past_method = true;
    head->method = g_strdup(scan->method);
    if (byte != ' ' || scan->method_length == 0)
        g_string_append_c(out, '?');
    else if (g_str_equal(scan->method, "CONNECT") || g_str_equal(scan->method, "PRI"))
        g_string_append_printf(out, "%s ", scan->method);
    else
        g_string_append(out, "POST ");
}

/* A line's end is written only with the next line's first byte, which shows whether it is a fold.
 */
static void normalize_byte(const HttpReader *reader, HeadScan *scan, guchar byte, GString *out)
{
    scan->has_bare_cr |= scan->after_cr && byte != '\n';
    scan->after_cr = byte == '\r';
    if (byte == '\n') {
        scan->is_complete = !scan->in_line && scan->lines > 0;
        scan->lines += scan->in_line;
        scan->in_line = false;
        if (scan->is_complete)
            g_string_append(out, "\r\n\r\n");
    } else if (byte != '\r') {
        bool is_fold = scan->lines > 1 && (byte == ' ' || byte == '\t');

        if (!scan->in_line && scan->lines > 0 && !is_fold)
            g_string_append(out, "\r\n");
        scan->in_line = true;
        if (!scan->is_past_method && !reads_replies(reader))
            normalize_method(reader->head, scan, scan->lines == 0 ? byte : '\n', out);
        else if (byte >= 0x80 && scan->lines == 0 && !reads_replies(reader))
            g_string_append_printf(out, "%%%02X", byte);
        else
            g_string_append_c(out, byte);
    }
}

/* Parses as much of the head as the source has delivered. */
static bool parse_head_piece(HttpReader *reader, HeadScan *scan, GError **error)
{
    g_autoptr(GString) normalized = g_string_new("");
    size_t used = 0;

    while (used < reader->length && !scan->is_complete)
        normalize_byte(reader, scan, reader->data[used++], normalized);
    consume(reader, used);
    reader->overhead += used;
    if (reader->overhead > reader->limits.head_bytes || scan->lines > reader->limits.headers + 1)
        return fail_malformed(reader, "its headers are too many or too long", error);
    if (scan->has_bare_cr)
        return fail_malformed(reader, "it has a carriage return within a line", error);
    return parse(reader, normalized->str, normalized->len, error);
}

static bool parse_head(HttpReader *reader, GError **error)
{
    for (HeadScan scan = {0}; !scan.is_complete;) {
        gssize length = http_reader_wait(reader, error);

        if (length == 0)
            return fail_cut_short(reader, error);
        if (length < 0 || !parse_head_piece(reader, &scan, error))
            return false;
    }
    return true;
}

static bool has_control_character(const GString *text)
{
    for (size_t i = 0; i < text->len; i++)
        if (g_ascii_iscntrl(text->str[i]) && text->str[i] != '\t')
            return true;
    return false;
}

/* The parser accepts some things that the next reader of the message might read in another way. */
static bool check_head(const HttpReader *reader, const HttpHead *head, GError **error)
{
    g_autofree char *coding = headers_join(head->headers, "Transfer-Encoding");

    if (reader->parser.http_major != 1)
        return fail_malformed(reader, "its version is not 1.0 or 1.1", error);
    if (has_control_character(head->reason))
        return fail_malformed(reader, "its status line has a control character", error);
    if (headers_find(head->headers, ""))
        return fail_malformed(reader, "a header has no name", error);
    if (coding && (g_ascii_strcasecmp(coding, "chunked") != 0 || head->body == BODY_UNTIL_CLOSE ||
                   (head->body != BODY_CHUNKED && !reads_replies(reader))))
        return fail_malformed(reader, "the only transfer encoding is chunked", error);
    return true;
}

HttpHead *http_read_head(HttpReader *reader, bool answers_head, GError **error)
{
    g_autoptr(HttpHead) head = http_head_new();

    llhttp_reset(&reader->parser);
    g_clear_pointer(&reader->trailers, g_array_unref);
    reader->head = head;
    reader->answers_head = answers_head;
    reader->overhead = 0;
    reader->is_complete = false;

    bool is_valid = parse_head(reader, error) && check_head(reader, head, error);
    reader->head = NULL;
    reader->overhead = 0;
    reader->ends_at_close = head->body == BODY_UNTIL_CLOSE;
    return is_valid ? g_steal_pointer(&head) : NULL;
}

HttpHead *http_read_final_head(HttpReader *reader, bool answers_head, GError **error)
{
    for (int skipped = 0; skipped <= MAX_INTERIM_REPLIES; skipped++) {
        g_autoptr(HttpHead) head = http_read_head(reader, answers_head, error);

        if (!head)
            return NULL;
        if (head->status < 100 || head->status > 599) {
            fail_malformed(reader, "its status is out of range", error);
            return NULL;
        }
        if (head->status >= HTTP_STATUS_OK || head->status == HTTP_STATUS_SWITCHING_PROTOCOLS)
            return g_steal_pointer(&head);
    }
    fail_malformed(reader, "too many interim replies come before it", error);
    return NULL;
}

/* Bodies */

static bool parse_body_piece(HttpReader *reader, GError **error)
{
    reader->overhead += reader->length;
    if (!parse(reader, reader->data, reader->length, error))
        return false;
    if (reader->is_complete) {
        consume(reader, llhttp_get_error_pos(&reader->parser) - reader->data);
        return true;
    }
    consume(reader, reader->length);
    return reader->overhead <= reader->limits.head_bytes ||
           fail_malformed(reader, "a chunk's extensions or its trailers are too long", error);
}

bool http_read_body(HttpReader *reader, ByteSink sink, void *context, GError **error)
{
    reader->sink = sink;
    reader->sink_context = context;
    reader->sink_error = error;
    while (!reader->is_complete) {
        gssize length = http_reader_wait(reader, error);

        if (length == 0)
            return reader->ends_at_close || fail_cut_short(reader, error);
        if (length < 0 || !parse_body_piece(reader, error))
            return false;
    }
    return true;
}

Headers *http_reader_take_trailers(HttpReader *reader)
{
    return g_steal_pointer(&reader->trailers);
}

bool http_read_rest(HttpReader *reader, ByteSink sink, void *context, GError **error)
{
    gssize length;

    while ((length = http_reader_wait(reader, error)) > 0) {
        reader->length = 0;
        if (!sink(reader->data, length, context, error))
            return false;
    }
    return length == 0;
}
