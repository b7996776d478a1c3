/* Masking changes a body's length, which is known only at its end. So every body leaves in chunks.
 */
#include "helpers/egress/reply.h"

#include "helpers/egress/body.h"

enum {
    STATUS_SWITCHING = 101,
    STATUS_FIRST_FINAL = 200,
};

/* Alt-Svc would send the guest to where no secret is added. */
static const char *const dropped_headers[] = {
    "Connection", "Keep-Alive", "Transfer-Encoding", "Trailer", "Upgrade", "Alt-Svc", NULL};
static const char *const headers_of_body[] = {"Content-Length", "Content-Encoding", NULL};

static bool find_compression(const HttpHead *head, bool *compressed, GError **error)
{
    static const char *const known[] = {"gzip", "x-gzip", "deflate", NULL};
    g_autofree char *given = headers_join(head->headers, "Content-Encoding");
    g_autofree char *coding = g_ascii_strdown(given ?: "", -1);

    *compressed = g_strv_contains(known, coding);
    return *compressed || !*coding || g_str_equal(coding, "identity") || head->body == BODY_NONE ||
           fail(error, ERROR_UNSUPPORTED, "its content encoding could hide a secret");
}

static bool check_switch(const HttpHead *head, RequestInfo request, GError **error)
{
    g_autofree char *extensions = headers_join(head->headers, "Sec-WebSocket-Extensions");

    return head->status != STATUS_SWITCHING ||
           (request.wants_websocket && head->wants_websocket && !extensions) ||
           fail(error, ERROR_UNSUPPORTED, "it switches to a protocol that was not asked for");
}

static ReplyOutcome outcome_of(const HttpHead *head, RequestInfo request)
{
    if (head->status == STATUS_SWITCHING)
        return REPLY_SWITCHED;
    if (head->status < STATUS_FIRST_FINAL)
        return REPLY_INTERIM;
    return request.is_last || !head->keeps_alive ? REPLY_LAST : REPLY_SENT;
}

static GString *write_head(const HttpHead *head, const Masks *masks, ReplyOutcome outcome,
                           bool chunked)
{
    GString *out = g_string_new("");

    g_string_printf(out, "HTTP/1.1 %03u ", head->status);
    masks_append(masks, out, head->reason->str);
    for (guint i = 0; i < head->headers->len; i++) {
        const Header *header = headers_at(head->headers, i);

        if (header_is_among(header, dropped_headers) ||
            (head->body != BODY_NONE && header_is_among(header, headers_of_body)))
            continue;
        masks_append(masks, g_string_append(out, "\r\n"), header->name);
        masks_append(masks, g_string_append(out, ": "), header->value);
    }
    if (chunked)
        g_string_append(out, "\r\nTransfer-Encoding: chunked");
    if (outcome == REPLY_LAST)
        g_string_append(out, "\r\nConnection: close");
    if (outcome == REPLY_SWITCHED)
        g_string_append(out, "\r\nConnection: Upgrade\r\nUpgrade: websocket");
    return g_string_append(out, "\r\n\r\n");
}

static bool forward_body(HttpReader *reader, bool compressed, const Masks *masks, Framer *framer,
                         GError **error)
{
    g_auto(Masker) masker = {.masks = masks, .sink = framer_write, .context = framer};
    g_auto(Inflater) inflater = {.sink = masker_write, .context = &masker};

    return (compressed ? http_read_body(reader, inflater_write, &inflater, error)
                       : http_read_body(reader, masker_write, &masker, error)) &&
           inflater_finish(&inflater, error) && masker_finish(&masker, error) &&
           framer_finish(framer, error);
}

ReplyOutcome reply_forward(HttpReader *reader, RequestInfo request, const Masks *masks,
                           ByteSink sink, void *context, GError **error)
{
    g_autoptr(HttpHead) head = http_read_head(reader, request.is_head, error);
    bool compressed;

    if (!head || !find_compression(head, &compressed, error) || !check_switch(head, request, error))
        return REPLY_WITHHELD;

    ReplyOutcome outcome = outcome_of(head, request);
    Framer framer = {sink, context, head->body != BODY_NONE && !request.is_http_1_0};
    g_autoptr(GString) out = write_head(head, masks, outcome, framer.chunked);
    bool unwanted = outcome == REPLY_INTERIM && request.is_http_1_0;

    return (unwanted || sink(out->str, out->len, context, error)) &&
                   forward_body(reader, compressed, masks, &framer, error)
               ? outcome
               : REPLY_CUT;
}

void reply_refuse(const GError *cause, ByteSink sink, void *context)
{
    const char *status = error_is(cause, ERROR_DENIED)    ? "421 Misdirected Request"
                         : error_is(cause, ERROR_INVALID) ? "400 Bad Request"
                                                          : "502 Bad EgressProxy";
    g_autofree char *body = g_strdup_printf("hutch: %s\n", cause->message);
    g_autofree char *reply = g_strdup_printf("HTTP/1.1 %s\r\nContent-Type: text/plain\r\n"
                                             "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
                                             status, strlen(body), body);

    sink(reply, strlen(reply), context, NULL);
}
