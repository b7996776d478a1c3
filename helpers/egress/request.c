#include "helpers/egress/request.h"

enum {
    /* Normalising takes time by the square of a run of combining marks. */
    MAX_NORMALIZED_BYTES = 2048
};

/* They are about this hop alone, or are written anew. */
static const char *const hop_headers[] = {
    "Host",           "Connection", "Content-Length",   "Transfer-Encoding",
    "Upgrade",        "Keep-Alive", "Proxy-Connection", "TE",
    "HTTP2-Settings", NULL};

/* A value could not be found in a compressed reply. */
static const char *const compression_headers[] = {"Accept-Encoding", "Sec-WebSocket-Extensions",
                                                  "Grpc-Accept-Encoding", "Connect-Accept-Encoding",
                                                  NULL};

/* Some servers take these for the host, the method or the path. header_check() keeps hutchd from
 * adding one. */
static const char *const host_headers[] = {"Forwarded", "X-Forwarded-Host", "X-Host", NULL};
static const char *const method_headers[] = {"X-HTTP-Method-Override", "X-HTTP-Method",
                                             "X-Method-Override", NULL};
static const char *const path_headers[] = {"X-Original-URL", "X-Rewrite-URL", NULL};

/* The name */

static char *authority_of(const Origin *origin)
{
    GString *authority = g_string_new("");

    g_string_printf(authority, strchr(origin->host, ':') ? "[%s]" : "%s", origin->host);
    if (origin->port != (origin->tls ? 443 : 80))
        g_string_append_printf(authority, ":%u", origin->port);
    return g_string_free(authority, FALSE);
}

/* The port may be left out, and the name may end in a dot. */
static bool names_origin(const char *authority, const Origin *origin)
{
    g_autofree char *host =
        g_strdup_printf(strchr(origin->host, ':') ? "[%s]" : "%s", origin->host);
    g_autofree char *port = g_strdup_printf(":%u", origin->port);

    if (g_ascii_strncasecmp(authority, host, strlen(host)) != 0)
        return false;

    const char *rest = authority + strlen(host);
    rest += *rest == '.';
    return !*rest || g_str_equal(rest, port);
}

static bool reduce_target(GString *target, const Origin *origin, GError **error)
{
    const char *scheme = origin->tls ? "https://" : "http://";

    if (g_ascii_strncasecmp(target->str, scheme, strlen(scheme)) != 0)
        return true;

    const char *start = target->str + strlen(scheme);
    g_autofree char *authority = g_strndup(start, strcspn(start, "/?"));
    if (!names_origin(authority, origin))
        return fail(error, ERROR_DENIED, "the request's URL names %.100s, not %s", authority,
                    origin->host);
    g_string_erase(target, 0, strlen(scheme) + strlen(authority));
    if (target->str[0] != '/')
        g_string_prepend_c(target, '/');
    return true;
}

static bool names_path(const HttpHead *head)
{
    const char *target = head->target->str;

    for (const char *at = target; *at; at++)
        if (!g_ascii_isgraph(*at) || *at == '#')
            return false;
    return g_ascii_strcasecmp(head->method, "CONNECT") != 0 && !g_str_equal(head->method, "PRI") &&
           (*target == '/' || (g_str_equal(target, "*") && g_str_equal(head->method, "OPTIONS")));
}

bool request_check(HttpHead *head, const Origin *origin, GError **error)
{
    if (!reduce_target(head->target, origin, error))
        return false;
    if (!names_path(head))
        return fail(error, ERROR_DENIED, "a request to %s must name a path, and no more",
                    origin->host);
    for (guint i = 0; i < head->headers->len; i++) {
        const Header *header = headers_at(head->headers, i);

        if (header_is(header, "Host") && !names_origin(header->value, origin))
            return fail(error, ERROR_DENIED, "the Host header is %.100s, not %s", header->value,
                        origin->host);
    }
    return true;
}

/* The method and the path */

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

static bool has_any(const HttpHead *head, const char *const *names)
{
    for (guint i = 0; i < head->headers->len; i++)
        if (header_is_among(headers_at(head->headers, i), names))
            return true;
    return false;
}

/* Some servers ignore a method's case. */
static bool overrides_method(const HttpHead *head)
{
    for (const char *at = head->method; *at; at++)
        if (g_ascii_islower(*at))
            return true;
    for (const char *at = strchr(head->target->str, '?'); at; at = strpbrk(at + 1, "&;"))
        if (may_name_method(at + 1))
            return true;
    return has_any(head, method_headers);
}

/* A server that resolves the target as a URL takes what follows two slashes for a host. */
static bool hides_path(const HttpHead *head, const char *path)
{
    return may_traverse(path) || path[1] == '/' || path[1] == '\\' || has_any(head, path_headers);
}

json_object *request_describe(const HttpHead *head, const Origin *origin)
{
    json_object *question = json_object_new_object();
    g_autofree char *path = g_strndup(head->target->str, strcspn(head->target->str, "?"));
    bool other_path = hides_path(head, path), other_method = overrides_method(head);

    message_set_string(question, "method", head->method);
    message_set_string(question, "path", path);
    message_set_bool(question, "tls", origin->tls);
    message_set_bool(question, "hides_path", other_path);
    message_set_bool(question, "overrides_method", other_method);
    message_set_bool(question, "ambiguous", other_path || other_method);
    return question;
}

/* Rewriting */

static bool has_body(const HttpHead *head)
{
    return head->body == BODY_CHUNKED || head->length > 0;
}

/* A server that skips a body, as unexpected or as declined, reads it as a request, which could
 * swallow the next one, secret and all. */
bool request_is_last(const HttpHead *head)
{
    static const char *const take_bodies[] = {"POST", "PUT", "PATCH", NULL};
    g_autofree char *expects = headers_join(head->headers, "Expect");

    return !head->keeps_alive ||
           (has_body(head) && (expects || !g_strv_contains(take_bodies, head->method)));
}

static bool is_replaced(const Header *header, json_object *headers)
{
    json_object_object_foreach (headers, name, value) {
        if (value && header_is_among(header, (const char *[]){name, NULL}))
            return true;
    }
    return false;
}

/* After an upgrade to HTTP/2 or TLS, requests would follow unseen. A server that is not offered one
 * just answers in HTTP/1. */
static bool may_upgrade(const HttpHead *head, const char *protocol, const RequestChanges *changes)
{
    g_autofree char *lower = g_ascii_strdown(protocol, -1);

    if (has_body(head) || head->is_http_1_0 ||
        !headers_list(head->headers, "Connection", "Upgrade"))
        return false;
    return g_str_equal(lower, "websocket") ||
           !(changes->only_to_websocket || strpbrk(lower, ", \t") || strstr(lower, "h2") ||
             strstr(lower, "http") || strstr(lower, "tls"));
}

static bool is_dropped(const Header *header, const RequestChanges *changes)
{
    return header_is_among(header, hop_headers) ||
           (changes->checks_name && header_is_among(header, host_headers)) ||
           (changes->is_masked && header_is_among(header, compression_headers)) ||
           (changes->headers && is_replaced(header, changes->headers));
}

static void add_changes(Headers *headers, const HttpHead *head, const RequestChanges *changes)
{
    g_autofree char *protocol = headers_join(head->headers, "Upgrade");

    if (changes->headers) {
        json_object_object_foreach (changes->headers, name, value)
            headers_add(headers, name, json_object_get_string(value) ?: "");
    }
    if (changes->is_masked)
        headers_add(headers, "Accept-Encoding", "identity");
    if (changes->is_masked && headers_find(head->headers, "Grpc-Accept-Encoding"))
        headers_add(headers, "Grpc-Accept-Encoding", "identity");
    if (headers_list(head->headers, "TE", "trailers"))
        headers_add(headers, "TE", "trailers");
    if (protocol && may_upgrade(head, protocol, changes))
        headers_add(headers, "Upgrade", protocol);
}

/* A signature may cover Host as the guest spelt it. A secret goes only with the usual spelling. */
void request_rewrite(HttpHead *head, const Origin *origin, const RequestChanges *changes)
{
    g_autofree char *authority = authority_of(origin);
    const char *spelling = changes->is_masked ? NULL : headers_find(head->headers, "Host");
    Headers *headers = headers_new();

    headers_add(headers, "Host", spelling ?: authority);
    for (guint i = 0; i < head->headers->len; i++) {
        const Header *header = headers_at(head->headers, i);

        if (!is_dropped(header, changes))
            headers_add(headers, header->name, header->value);
    }
    add_changes(headers, head, changes);
    head->keeps_alive = !request_is_last(head);
    g_array_unref(head->headers);
    head->headers = headers;

    if (changes->is_absolute) {
        g_string_erase(head->target, 0, head->target->str[0] == '*');
        g_string_prepend(head->target, authority);
        g_string_prepend(head->target, origin->tls ? "https://" : "http://");
    }
}

void request_rewrite_trailers(Headers *trailers)
{
    for (guint i = trailers->len; i-- > 0;) {
        const Header *trailer = headers_at(trailers, i);

        if (!*trailer->name || header_is_among(trailer, hop_headers) ||
            header_is_among(trailer, host_headers) || header_is_among(trailer, method_headers) ||
            header_is_among(trailer, path_headers))
            g_array_remove_index(trailers, i);
    }
}
