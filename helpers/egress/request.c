#include "helpers/egress/request.h"

#include "helpers/egress/body.h"

#include <inttypes.h>

enum {
    /* Normalising takes time by the square of a run of combining marks. */
    MAX_NORMALIZED_BYTES = 2048
};

static const char *const dropped_headers[] = {
    /* Written anew. */
    "Host", "Connection", "Content-Length", "Transfer-Encoding", "Upgrade",
    /* About this hop alone. */
    "Keep-Alive", "Proxy-Connection", "TE", "Trailer", "HTTP2-Settings",
    /* A value could not be found in a compressed reply. */
    "Accept-Encoding", "Sec-WebSocket-Extensions",
    /* A server behind a proxy may take these for the host. */
    "Forwarded", "X-Forwarded-Host", "X-Host", NULL};

/* Some servers take these for the method or the path. header_check() keeps hutchd from adding one.
 */
static const char *const overriding_headers[] = {"X-HTTP-Method-Override", "X-HTTP-Method",
                                                 "X-Method-Override",      "X-Original-URL",
                                                 "X-Rewrite-URL",          NULL};

static char *authority_of(const Origin *origin, bool with_port)
{
    GString *authority = g_string_new("");

    g_string_printf(authority, strchr(origin->host, ':') ? "[%s]" : "%s", origin->host);
    if (with_port)
        g_string_append_printf(authority, ":%u", origin->port);
    return g_string_free(authority, FALSE);
}

bool request_check(const HttpHead *head, const Origin *origin, GError **error)
{
    g_autofree char *named = headers_join(head->headers, "Host");
    g_autofree char *bare = authority_of(origin, false), *full = authority_of(origin, true);

    if (head->target->str[0] != '/' || strpbrk(head->target->str, "\t#") ||
        g_str_equal(head->method, "CONNECT"))
        return fail(error, ERROR_DENIED, "a request to %s must name a path, and no more", bare);
    return !named || g_ascii_strcasecmp(named, bare) == 0 || g_ascii_strcasecmp(named, full) == 0 ||
           fail(error, ERROR_DENIED, "the Host header is %.100s, not %s", named, bare);
}

static char *normalize(const char *text)
{
    if (g_str_is_ascii(text))
        return g_strdup(text);
    return strlen(text) <= MAX_NORMALIZED_BYTES && g_utf8_validate(text, -1, NULL)
               ? g_utf8_normalize(text, -1, G_NORMALIZE_NFKC)
               : NULL;
}

/* Whether any server could take PATH to lead out of a directory that it starts with. */
static bool may_traverse(const char *path)
{
    g_autofree char *decoded = g_uri_unescape_string(path, NULL);
    g_autofree char *plain = decoded ? normalize(decoded) : NULL;

    if (!plain)
        return true;
    for (const char *at = plain; *at; at++)
        if (*at == '%' || g_ascii_iscntrl(*at) ||
            (strchr("/\\", *at) && g_str_has_prefix(at + 1, "..")))
            return true;
    return false;
}

/* PHP reads a '.' in a parameter's name as '_', and drops the spaces before it. */
static bool may_name_method(const char *parameter)
{
    g_autofree char *name =
        g_uri_unescape_segment(parameter, parameter + strcspn(parameter, "=&;"), NULL);

    return !name ||
           g_ascii_strcasecmp(g_strdelimit(name + strspn(name, " +"), ".", '_'), "_method") == 0;
}

static bool overrides(const HttpHead *head)
{
    for (guint i = 0; i < head->headers->len; i++)
        if (header_is_among(headers_at(head->headers, i), overriding_headers))
            return true;
    for (const char *at = strchr(head->target->str, '?'); at; at = strpbrk(at + 1, "&;"))
        if (may_name_method(at + 1))
            return true;
    return false;
}

json_object *request_describe(const HttpHead *head, const Origin *origin)
{
    json_object *question = json_object_new_object();
    g_autofree char *path = g_strndup(head->target->str, strcspn(head->target->str, "?"));
    g_autofree char *valid = g_utf8_make_valid(path, -1);

    message_set_string(question, "method", head->method);
    message_set_string(question, "path", valid);
    message_set_bool(question, "tls", origin->tls);
    message_set_bool(question, "ambiguous", may_traverse(path) || overrides(head));
    return question;
}

/* A server that skips a body, as unexpected or as declined, reads it as a request, which could
 * swallow the next one, secret and all. */
bool request_is_last(const HttpHead *head)
{
    static const char *const take_bodies[] = {"POST", "PUT", "PATCH", NULL};
    g_autofree char *expects = headers_join(head->headers, "Expect");
    bool has_body = head->body == BODY_CHUNKED || head->length > 0;

    return !head->keeps_alive ||
           (has_body && (expects || !g_strv_contains(take_bodies, head->method)));
}

static bool is_replaced(const Header *header, json_object *headers)
{
    json_object_object_foreach (headers, name, value) {
        if (value && header_is_among(header, (const char *[]){name, NULL}))
            return true;
    }
    return false;
}

static void append_headers(GString *out, const HttpHead *head, json_object *headers)
{
    for (guint i = 0; i < head->headers->len; i++) {
        const Header *header = headers_at(head->headers, i);

        if (!header_is_among(header, dropped_headers) && !is_replaced(header, headers))
            g_string_append_printf(out, "%s: %s\r\n", header->name, header->value);
    }
    json_object_object_foreach (headers, name, value)
        g_string_append_printf(out, "%s: %s\r\n", name, json_object_get_string(value));
}

static void append_framing(GString *out, const HttpHead *head)
{
    if (head->body == BODY_COUNTED)
        g_string_append_printf(out, "Content-Length: %" PRId64 "\r\n", head->length);
    if (head->body == BODY_CHUNKED)
        g_string_append(out, "Transfer-Encoding: chunked\r\n");
    if (head->wants_websocket)
        g_string_append(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
    else if (request_is_last(head))
        g_string_append(out, "Connection: close\r\n");
    g_string_append(out, "Accept-Encoding: identity\r\n\r\n");
}

bool request_forward(const HttpHead *head, const Origin *origin, json_object *headers,
                     HttpReader *reader, ByteSink sink, void *context, GError **error)
{
    g_autofree char *authority = authority_of(origin, origin->port != (origin->tls ? 443 : 80));
    g_autoptr(GString) out = g_string_new("");
    Framer framer = {sink, context, head->body == BODY_CHUNKED};

    g_string_printf(out, "%s %s HTTP/1.1\r\nHost: %s\r\n", head->method, head->target->str,
                    authority);
    append_headers(out, head, headers);
    append_framing(out, head);
    return sink(out->str, out->len, context, error) &&
           http_read_body(reader, framer_write, &framer, error) && framer_finish(&framer, error);
}
