#include "daemon/front/http/reply.h"

#include <http_parser.h>

/* What a callback returns to the parser. Only the one for the head's end has the last two. */
enum {
    REFUSE = -1,
    GO_ON,
    NO_BODY,
    OTHER_PROTOCOL,
};

enum {
    /* Counted for each status line, so that interim replies cannot go on for ever. */
    STATUS_LINE_COST = 1024
};

struct Reply {
    ByteSource source;
    void *context;
    bool to_head;
    http_parser parser;
    const char *fault; /* why a callback refused */

    ReplyHead head; /* whose status is 0 until it is whole */
    size_t head_bytes;
    GString *name, *value; /* of the header that is arriving */
    bool in_value;

    GString *body; /* the latest piece */
    bool handed_out;
    bool complete;
};

static int refuse(Reply *reply, const char *fault)
{
    reply->fault = fault;
    return REFUSE;
}

static int charge(Reply *reply, size_t bytes)
{
    reply->head_bytes += bytes;
    return reply->head_bytes <= REPLY_MAX_HEAD_BYTES && reply->head.headers->len < REPLY_MAX_HEADERS
               ? GO_ON
               : refuse(reply, "its headers are too many or too long");
}

static void finish_header(Reply *reply)
{
    if (!reply->in_value)
        return;
    headers_add(reply->head.headers, reply->name->str, g_strstrip(reply->value->str));
    g_string_truncate(reply->name, 0);
    g_string_truncate(reply->value, 0);
    reply->in_value = false;
}

static int on_begin(http_parser *parser)
{
    Reply *reply = parser->data;

    g_array_set_size(reply->head.headers, 0);
    return charge(reply, STATUS_LINE_COST);
}

/* Trailers come this way too, and are dropped. */
static int on_name(http_parser *parser, const char *text, size_t length)
{
    Reply *reply = parser->data;

    if (reply->head.status)
        return GO_ON;
    finish_header(reply);
    g_string_append_len(reply->name, text, length);
    return charge(reply, length);
}

static int on_value(http_parser *parser, const char *text, size_t length)
{
    Reply *reply = parser->data;

    if (reply->head.status)
        return GO_ON;
    reply->in_value = true;
    g_string_append_len(reply->value, text, length);
    return charge(reply, length);
}

static int on_head_end(http_parser *parser)
{
    Reply *reply = parser->data;
    unsigned status = parser->status_code;

    finish_header(reply);
    if (status < 100 || status > 599)
        return refuse(reply, "its status is out of range");
    if (status < 200 && status != HTTP_STATUS_SWITCHING_PROTOCOLS)
        return NO_BODY;

    bool is_sized = (parser->flags & (F_CONTENTLENGTH | F_CHUNKED)) == F_CONTENTLENGTH;
    reply->head.status = status;
    reply->head.length = is_sized ? (int64_t)MIN(parser->content_length, INT64_MAX) : -1;
    if (status == HTTP_STATUS_SWITCHING_PROTOCOLS)
        return OTHER_PROTOCOL;
    return reply->to_head || status == HTTP_STATUS_NO_CONTENT || status == HTTP_STATUS_NOT_MODIFIED
               ? NO_BODY
               : GO_ON;
}

static int on_body(http_parser *parser, const char *data, size_t length)
{
    Reply *reply = parser->data;

    g_string_append_len(reply->body, data, length);
    return GO_ON;
}

/* The pause keeps whatever follows from being taken for a second reply. */
static int on_end(http_parser *parser)
{
    Reply *reply = parser->data;

    if (reply->head.status) {
        reply->complete = true;
        http_parser_pause(parser, 1);
    }
    return GO_ON;
}

static const http_parser_settings callbacks = {
    .on_message_begin = on_begin,
    .on_header_field = on_name,
    .on_header_value = on_value,
    .on_headers_complete = on_head_end,
    .on_body = on_body,
    .on_message_complete = on_end,
};

static bool has_switched(const Reply *reply)
{
    return reply->head.status == HTTP_STATUS_SWITCHING_PROTOCOLS;
}

static bool parse_more(Reply *reply, GError **error)
{
    const void *data = NULL;
    gssize length = reply->source(&data, reply->context, error);

    if (length < 0)
        return false;

    size_t used = http_parser_execute(&reply->parser, &callbacks, length ? data : "", length);
    enum http_errno verdict = HTTP_PARSER_ERRNO(&reply->parser);
    if (has_switched(reply))
        g_string_append_len(reply->body, (const char *)data + used, length - used);
    if (reply->complete || (length > 0 && verdict == HPE_OK))
        return true;
    if (length == 0)
        return fail(error, ERROR_GUEST_FAILED, "the server hung up before its reply was whole");
    return fail(error, ERROR_GUEST_FAILED, "the server's reply is not valid HTTP: %s",
                reply->fault ?: http_errno_description(verdict));
}

Reply *reply_open(ByteSource source, void *context, bool to_head, GError **error)
{
    g_autoptr(Reply) reply = g_new(Reply, 1);

    *reply = (Reply){
        .source = source,
        .context = context,
        .to_head = to_head,
        .parser.data = reply,
        .head.headers = headers_new(),
        .name = g_string_new(NULL),
        .value = g_string_new(NULL),
        .body = g_string_new(NULL),
    };
    http_parser_init(&reply->parser, HTTP_RESPONSE);
    while (!reply->head.status)
        if (!parse_more(reply, error))
            return NULL;
    return g_steal_pointer(&reply);
}

void reply_close(Reply *reply)
{
    g_array_unref(reply->head.headers);
    g_string_free(reply->name, TRUE);
    g_string_free(reply->value, TRUE);
    g_string_free(reply->body, TRUE);
    g_free(reply);
}

const ReplyHead *reply_head(const Reply *reply)
{
    return &reply->head;
}

gssize reply_read(Reply *reply, const void **data, GError **error)
{
    if (reply->handed_out)
        g_string_truncate(reply->body, 0);
    reply->handed_out = true;
    if (reply->body->len == 0 && has_switched(reply))
        return reply->source(data, reply->context, error);
    while (reply->body->len == 0 && !reply->complete)
        if (!parse_more(reply, error))
            return -1;
    *data = reply->body->str;
    return reply->body->len;
}
