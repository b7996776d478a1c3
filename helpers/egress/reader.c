/* The parser calls back. It is paused at the end of each head and body, so that callers can pull.
 */
#include "helpers/egress/reader.h"

#include <http_parser.h>

#define TOKEN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "!#$%&'*+-.^_`|~"

enum {
    MAX_HEADERS = 1000
};

struct Reader {
    http_parser parser;
    ByteSource source;
    void *context;
    const char *data; /* read, and not yet parsed */
    size_t length;

    /* While a head is read. */
    Head *head;
    bool answers_head, in_name;

    /* While a body is read. */
    ByteSink sink;
    void *sink_context;
    GError *sink_error;
};

static void header_clear(void *item)
{
    Header *header = item;

    g_string_free(header->name, TRUE);
    g_string_free(header->value, TRUE);
}

static Head *head_new(void)
{
    Head head = {.text = g_string_new(""), .headers = g_array_new(FALSE, FALSE, sizeof(Header))};

    g_array_set_clear_func(head.headers, header_clear);
    return g_memdup2(&head, sizeof head);
}

void head_free(Head *head)
{
    g_string_free(head->text, TRUE);
    g_array_unref(head->headers);
    g_free(head);
}

static int fold(char letter)
{
    return letter == '_' ? '-' : g_ascii_tolower(letter);
}

static bool names_match(const char *first, const char *second)
{
    for (; *first && fold(*first) == fold(*second); first++)
        second++;
    return !*first && !*second;
}

bool header_is_among(const Header *header, const char *const *names)
{
    while (*names && !names_match(*names, header->name->str))
        names++;
    return *names != NULL;
}

char *head_values(const Head *head, const char *name)
{
    GString *values = NULL;

    for (guint i = 0; i < head->headers->len; i++) {
        const Header *header = &g_array_index(head->headers, Header, i);

        if (g_ascii_strcasecmp(header->name->str, name) == 0) {
            values = values ? g_string_append(values, ", ") : g_string_new("");
            g_string_append(values, header->value->str);
        }
    }
    return values ? g_strchomp(g_string_free(values, FALSE)) : NULL;
}

static int on_text(http_parser *parser, const char *data, size_t length)
{
    const Reader *reader = parser->data;

    g_string_append_len(reader->head->text, data, length);
    return 0;
}

static Header *last_header(const Head *head)
{
    return &g_array_index(head->headers, Header, head->headers->len - 1);
}

/* Trailers come here too, and are dropped. */
static int on_name(http_parser *parser, const char *data, size_t length)
{
    Reader *reader = parser->data;

    if (!reader->head)
        return 0;
    if (!reader->in_name) {
        Header header = {g_string_new(""), g_string_new("")};

        g_array_append_val(reader->head->headers, header);
    }
    reader->in_name = true;
    g_string_append_len(last_header(reader->head)->name, data, length);
    return reader->head->headers->len > MAX_HEADERS;
}

static int on_value(http_parser *parser, const char *data, size_t length)
{
    Reader *reader = parser->data;

    reader->in_name = false;
    if (reader->head && reader->head->headers->len)
        g_string_append_len(last_header(reader->head)->value, data, length);
    return 0;
}

static void find_framing(const Reader *reader, Head *head)
{
    const http_parser *parser = &reader->parser;
    bool is_reply = parser->type == HTTP_RESPONSE;

    if (is_reply &&
        (reader->answers_head || head->status < HTTP_STATUS_OK ||
         head->status == HTTP_STATUS_NO_CONTENT || head->status == HTTP_STATUS_NOT_MODIFIED))
        head->body = BODY_NONE;
    else if (parser->flags & F_CHUNKED)
        head->body = BODY_CHUNKED;
    else if (parser->flags & F_CONTENTLENGTH)
        head->body = BODY_COUNTED;
    else
        head->body = is_reply ? BODY_UNTIL_CLOSE : BODY_NONE;
    head->length = head->body == BODY_COUNTED ? parser->content_length : 0;
}

static int on_pause(http_parser *parser)
{
    http_parser_pause(parser, 1);
    return 0;
}

/* Returning 1 tells the parser that no body follows. */
static int on_head(http_parser *parser)
{
    const Reader *reader = parser->data;
    Head *head = reader->head;
    g_autofree char *protocol = head_values(head, "Upgrade");

    head->method = http_method_str(parser->method);
    head->status = parser->status_code;
    head->is_old = parser->http_minor == 0;
    find_framing(reader, head);
    head->keeps_alive =
        head->body != BODY_UNTIL_CLOSE && !(parser->flags & F_CONNECTION_CLOSE) && !head->is_old;
    head->wants_websocket = parser->upgrade && head->body == BODY_NONE && protocol &&
                            g_ascii_strcasecmp(protocol, "websocket") == 0;
    on_pause(parser);
    return head->body == BODY_NONE;
}

static int on_body(http_parser *parser, const char *data, size_t length)
{
    Reader *reader = parser->data;

    return length && !reader->sink(data, length, reader->sink_context, &reader->sink_error);
}

static const http_parser_settings callbacks = {
    .on_url = on_text,
    .on_status = on_text,
    .on_header_field = on_name,
    .on_header_value = on_value,
    .on_headers_complete = on_head,
    .on_body = on_body,
    .on_message_complete = on_pause,
};

static Reader *reader_new(enum http_parser_type type, ByteSource source, void *context)
{
    Reader *reader = g_new0(Reader, 1);

    http_parser_init(&reader->parser, type);
    reader->parser.data = reader;
    reader->source = source;
    reader->context = context;
    return reader;
}

Reader *reader_of_requests(ByteSource source, void *context)
{
    return reader_new(HTTP_REQUEST, source, context);
}

Reader *reader_of_replies(ByteSource source, void *context)
{
    return reader_new(HTTP_RESPONSE, source, context);
}

void reader_free(Reader *reader)
{
    g_free(reader);
}

gssize reader_await(Reader *reader, GError **error)
{
    if (reader->length == 0) {
        gssize length = reader->source((const void **)&reader->data, reader->context, error);

        if (length <= 0)
            return length;
        reader->length = length;
    }
    return reader->length;
}

static bool parse_to_pause(Reader *reader, GError **error)
{
    http_parser *parser = &reader->parser;
    gssize length;

    http_parser_pause(parser, 0);
    do {
        if ((length = reader_await(reader, error)) < 0)
            return false;

        size_t used = http_parser_execute(parser, &callbacks, reader->data, length);
        if (length) {
            reader->data += used;
            reader->length -= used;
        }
    } while (length && parser->http_errno == HPE_OK);

    if (parser->http_errno == HPE_PAUSED)
        return true;
    if (reader->sink_error) {
        g_propagate_error(error, g_steal_pointer(&reader->sink_error));
        return false;
    }
    if (length == 0)
        return fail(error, ERROR_FAILED, "the connection ended within a message");
    return fail(error, ERROR_INVALID, "not HTTP/1.1: %s",
                parser->http_errno == HPE_CB_header_field
                    ? "too many headers"
                    : http_errno_description(parser->http_errno));
}

static bool is_one_line(const GString *text)
{
    for (size_t i = 0; i < text->len; i++)
        if (g_ascii_iscntrl(text->str[i]) && text->str[i] != '\t')
            return false;
    return true;
}

/* The parser lets some things pass that another server might read in another way. */
static bool check_head(const Reader *reader, const Head *head, GError **error)
{
    g_autofree char *coding = head_values(head, "Transfer-Encoding");

    if (reader->parser.http_major != 1 || !is_one_line(head->text))
        return fail(error, ERROR_INVALID, "not HTTP/1.1: a bad first line");
    if (coding &&
        (g_ascii_strcasecmp(coding, "chunked") != 0 || !(reader->parser.flags & F_CHUNKED)))
        return fail(error, ERROR_INVALID, "the only transfer encoding is chunked");
    for (guint i = 0; i < head->headers->len; i++) {
        const Header *header = &g_array_index(head->headers, Header, i);

        if (!header->name->len || strspn(header->name->str, TOKEN_CHARACTERS) < header->name->len ||
            !is_one_line(header->value))
            return fail(error, ERROR_INVALID, "not HTTP/1.1: a bad character in a header");
    }
    return true;
}

Head *reader_head(Reader *reader, bool answers_head, GError **error)
{
    g_autoptr(Head) head = head_new();

    reader->head = head;
    reader->answers_head = answers_head;
    reader->in_name = false;

    bool whole = parse_to_pause(reader, error);
    reader->head = NULL;
    return whole && check_head(reader, head, error) ? g_steal_pointer(&head) : NULL;
}

bool reader_body(Reader *reader, ByteSink sink, void *context, GError **error)
{
    reader->sink = sink;
    reader->sink_context = context;
    return parse_to_pause(reader, error);
}

size_t reader_unparsed(const Reader *reader)
{
    return reader->length;
}

bool reader_rest(Reader *reader, ByteSink sink, void *context, GError **error)
{
    gssize length;

    while ((length = reader_await(reader, error)) > 0) {
        reader->length = 0;
        if (!sink(reader->data, length, context, error))
            return false;
    }
    return length == 0;
}
