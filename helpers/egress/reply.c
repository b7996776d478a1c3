#include "helpers/egress/reply.h"

#include "helpers/egress/protocol.h"

enum {
    MAX_STATUS = 999
};

/* Alt-Svc would send the guest to where nothing is checked or added. */
static const char *const dropped_headers[] = {"Connection",
                                              "Content-Length",
                                              "Transfer-Encoding",
                                              "Upgrade",
                                              "Proxy-Connection",
                                              "Alt-Svc",
                                              "TE",
                                              NULL};

static const struct {
    unsigned status;
    const char *reason, *grpc_status;
} own_statuses[] = {
    {400, "Bad Request", "13"},
    {403, "Forbidden", "7"},
    {421, "Misdirected Request", "7"},
    {502, "Bad Gateway", "14"},
};

/* Masking */

static char *masked(const Masks *masks, const char *text)
{
    GString *out = g_string_new("");

    masks_append(masks, out, text);
    return g_string_free(out, FALSE);
}

/* gRPC sends binary metadata, such as the details of an error, in base64 with optional padding. */
static char *masked_base64(const Masks *masks, const char *text)
{
    g_autofree char *padded = g_strconcat(text, &"==="[3 - (4 - strlen(text) % 4) % 4], NULL);
    gsize length;
    g_autofree guchar *data = g_base64_decode(padded, &length);
    g_autofree guchar *before = g_memdup2(data, length);

    if (length > 0)
        masks_overwrite(masks, data, length);
    return length == 0 || memcmp(data, before, length) == 0 ? masked(masks, text)
                                                            : g_base64_encode(data, length);
}

static void add_masked(Headers *fields, const Header *field, const Masks *masks)
{
    g_autofree char *name = masked(masks, field->name), *lower = g_ascii_strdown(name, -1);
    g_autofree char *value = g_str_has_suffix(lower, "-bin") ? masked_base64(masks, field->value)
                                                             : masked(masks, field->value);

    headers_add(fields, name, value);
}

static Headers *rewrite_fields(const Headers *fields, const RequestInfo *request, bool is_decoded)
{
    Headers *kept = headers_new();

    for (guint i = 0; i < fields->len; i++) {
        const Header *field = headers_at(fields, i);

        if (!*field->name || header_is_among(field, dropped_headers) ||
            (is_decoded && header_is(field, "Content-Encoding")) ||
            (!request->is_from_hutchd && header_is(field, PROXY_ERROR_HEADER)))
            continue;
        if (request->masks)
            add_masked(kept, field, request->masks);
        else
            headers_add(kept, field->name, field->value);
    }
    return kept;
}

Headers *reply_rewrite_trailers(Headers *trailers, const RequestInfo *request)
{
    g_autoptr(Headers) given = trailers;

    return rewrite_fields(given, request, false);
}

static bool find_format(const HttpHead *head, BodyFormat *format, GError **error)
{
    static const char *const known[] = {"gzip", "x-gzip", "deflate", NULL};
    g_autofree char *given = headers_join(head->headers, "Content-Encoding");
    g_autofree char *coding = g_ascii_strdown(given ?: "", -1);
    g_autofree char *type = g_ascii_strdown(headers_find(head->headers, "Content-Type") ?: "", -1);

    format->is_compressed = g_strv_contains(known, coding);
    format->has_envelopes = g_str_has_prefix(type, "application/connect+") ||
                            (g_str_has_prefix(type, "application/grpc") && !strstr(type, "-text"));
    format->keeps_length = format->has_envelopes || strstr(type, "proto");
    return format->is_compressed || !*coding || g_str_equal(coding, "identity") ||
           fail(error, ERROR_UNSUPPORTED, "its content encoding could hide a secret");
}

/* Masking changes a body's length, which is then known only at its end. */
static bool mask_body(HttpHead *head, const Masks *masks, BodyFilter **filter, GError **error)
{
    BodyFormat format = {.keeps_length = true};

    if (head->body != BODY_NONE) {
        if (!find_format(head, &format, error))
            return false;
        head->body = BODY_CHUNKED;
        head->length = -1;
    } else if (head->status != STATUS_SWITCHING) {
        return true;
    }
    *filter = body_filter_new(masks, format);
    return true;
}

static bool check_status(const HttpHead *head, const RequestInfo *request, GError **error)
{
    g_autofree char *protocol = headers_join(head->headers, "Upgrade");
    bool is_compressed = request->masks && headers_find(head->headers, "Sec-WebSocket-Extensions");

    if (head->status < 100 || head->status > MAX_STATUS)
        return fail(error, ERROR_UNSUPPORTED, "its status is out of range");
    return head->status != STATUS_SWITCHING ||
           (request->upgrade && protocol && g_ascii_strcasecmp(protocol, request->upgrade) == 0 &&
            !is_compressed) ||
           fail(error, ERROR_UNSUPPORTED, "it switches to a protocol that was not asked for");
}

bool reply_rewrite(HttpHead *head, const RequestInfo *request, BodyFilter **filter, GError **error)
{
    if (!check_status(head, request, error) ||
        (request->masks && !mask_body(head, request->masks, filter, error)))
        return false;

    g_autoptr(Headers) given = head->headers;
    head->headers = rewrite_fields(given, request, request->masks && head->body != BODY_NONE);
    if (head->status == STATUS_SWITCHING)
        headers_add(head->headers, "Upgrade", headers_find(given, "Upgrade"));
    if (request->masks) {
        g_autofree char *reason = masked(request->masks, head->reason->str);

        g_string_assign(head->reason, reason);
    }
    return true;
}

/* This program's own replies */

static size_t place_of(unsigned status)
{
    size_t place = 0;

    while (place + 1 < G_N_ELEMENTS(own_statuses) && own_statuses[place].status != status)
        place++;
    return place;
}

static char *printable(const char *text)
{
    char *copy = g_strdup(text);

    for (char *at = copy; *at; at++)
        *at = g_ascii_isprint(*at) ? *at : '?';
    return g_strstrip(copy);
}

void reply_add_grpc_status(Headers *fields, unsigned status, const char *cause)
{
    g_autofree char *text = g_strconcat("hutch: ", cause, NULL);
    g_autofree char *escaped = g_uri_escape_string(text, NULL, FALSE);

    headers_add(fields, "Grpc-Status", own_statuses[place_of(status)].grpc_status);
    headers_add(fields, "Grpc-Message", escaped);
}

/* gRPC's clients look for a call's status only in a reply of status 200. */
HttpHead *reply_of_own(unsigned status, const char *cause, const RequestInfo *request,
                       ByteQueue *body)
{
    HttpHead *head = http_head_new();
    g_autofree char *line = printable(cause);

    head->status = request->is_grpc ? STATUS_FIRST_FINAL : status;
    head->keeps_alive = true;
    g_string_assign(head->reason, request->is_grpc ? "OK" : own_statuses[place_of(status)].reason);
    headers_add(head->headers, "Content-Type",
                request->is_grpc ? "application/grpc" : "text/plain");
    headers_add(head->headers, PROXY_ERROR_HEADER, line);
    if (request->is_grpc) {
        reply_add_grpc_status(head->headers, status, line);
    } else if (!request->is_head) {
        byte_queue_printf(body, "hutch: %s\n", line);
        head->body = BODY_COUNTED;
        head->length = body->length;
    }
    return head;
}
