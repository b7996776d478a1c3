#include "daemon/front/preview/rewrite.h"

#include "daemon/service/script/handler.h"
#include "daemon/worker/call.h"

/* These describe one connection, and each side's are made afresh. */
static const char *const hop_headers[] = {
    "Connection",          "Content-Length",   "Keep-Alive", "Proxy-Authenticate",
    "Proxy-Authorization", "Proxy-Connection", "TE",         "Trailer",
    "Transfer-Encoding",   "Upgrade",          NULL,
};

static const char *const withheld_from_guest[] = {
    "Expect", "Host", "X-Forwarded-Host", "X-Forwarded-Proto", TOKEN_HEADER, TRAFFIC_TOKEN_HEADER,
    NULL,
};

/* These would reach past the preview's origin: to its siblings, or to a reverse proxy's own. The
 * last is only for hutch. */
static const char *const withheld_from_client[] = {
    "Alt-Svc", "Clear-Site-Data", "X-Accel-Redirect", "X-Sendfile", HANDLER_FAILED_HEADER, NULL,
};

static bool is_for_one_hop(const Header *header, const Headers *headers)
{
    return header_is_among(header, hop_headers) ||
           headers_list(headers, "Connection", header->name);
}

bool rewrite_is_websocket(const ProxyRequest *proxied)
{
    return g_str_equal(proxied->method, "GET") &&
           headers_list(proxied->headers, "Connection", "upgrade") &&
           headers_list(proxied->headers, "Upgrade", "websocket");
}

bool rewrite_is_chunked(const ProxyRequest *proxied)
{
    return headers_find(proxied->headers, "Transfer-Encoding");
}

/* Many programs read '_' in a name as '-'. */
static bool is_hutch_header(const Header *header)
{
    char start[sizeof WORKER_HEADER_PREFIX];

    g_strlcpy(start, header->name, sizeof start);
    return header_is_among(&(Header){.name = start}, (const char *[]){WORKER_HEADER_PREFIX, NULL});
}

static bool is_withheld(const Header *header, const Rewrite *rewrite)
{
    return header_is_among(header, withheld_from_guest) ||
           (rewrite->is_for_worker && is_hutch_header(header)) ||
           credentials_found_in(header->value, rewrite->tokens);
}

static const char *scheme_of(const Rewrite *rewrite)
{
    return rewrite->is_secure ? "https" : "http";
}

static Headers *headers_for_guest(const ProxyRequest *proxied, const Rewrite *rewrite)
{
    const Headers *given = proxied->headers;
    const char *host = headers_find(given, "Host"), *length = headers_find(given, "Content-Length");
    Headers *headers = headers_new();

    headers_add(headers, "Host", rewrite->host ?: host);
    for (guint i = 0; i < given->len; i++) {
        const Header *header = headers_at(given, i);

        if (!is_for_one_hop(header, given) && !is_withheld(header, rewrite))
            headers_add(headers, header->name, header->value);
    }
    headers_add(headers, "X-Forwarded-Host", host);
    headers_add(headers, "X-Forwarded-Proto", scheme_of(rewrite));

    if (rewrite_is_chunked(proxied))
        headers_add(headers, "Transfer-Encoding", "chunked");
    else if (length)
        headers_add(headers, "Content-Length", length);
    if (rewrite_is_websocket(proxied)) {
        headers_add(headers, "Upgrade", "websocket");
        headers_add(headers, "Connection", "Upgrade");
    } else if (!rewrite->is_for_worker) {
        headers_add(headers, "Connection", "close");
    }
    return headers;
}

static bool is_one_word(const char *text)
{
    return *text && !strpbrk(text, " \t\r\n");
}

static bool is_well_formed(const Header *header)
{
    return is_one_word(header->name) && !strpbrk(header->value, "\r\n");
}

static char *fail_malformed(GError **error)
{
    fail(error, ERROR_INVALID, "the request has a space or a line break where none may be");
    return NULL;
}

/* A CONNECT has no body, so the engine would take one for the connection's next request. */
static bool check_for_worker(const ProxyRequest *proxied, GError **error)
{
    return (*proxied->target == '/' && g_ascii_strcasecmp(proxied->method, "CONNECT") != 0) ||
           fail(error, ERROR_INVALID, "a worker is no proxy: it takes only requests for a path");
}

static void append_all(GString *text, const char *const *parts)
{
    while (*parts)
        g_string_append(text, *parts++);
}

char *rewrite_request(const ProxyRequest *proxied, const Rewrite *rewrite, GError **error)
{
    g_autoptr(Headers) headers = headers_for_guest(proxied, rewrite);
    g_autoptr(GString) head = g_string_sized_new(1024);

    if (!is_one_word(proxied->method) || !is_one_word(proxied->target))
        return fail_malformed(error);
    if (rewrite->is_for_worker && !check_for_worker(proxied, error))
        return NULL;
    append_all(head, (const char *[]){proxied->method, " ", NULL});
    if (rewrite->is_for_worker)
        append_all(
            head, (const char *[]){scheme_of(rewrite), "://", headers_find(headers, "Host"), NULL});
    append_all(head, (const char *[]){proxied->target, " HTTP/1.1\r\n", NULL});
    for (guint i = 0; i < headers->len; i++) {
        const Header *header = headers_at(headers, i);

        if (!is_well_formed(header))
            return fail_malformed(error);
        append_all(head, (const char *[]){header->name, ": ", header->value, "\r\n", NULL});
    }
    return g_string_free(g_string_append(g_steal_pointer(&head), "\r\n"), FALSE);
}

static bool is_domain_attribute(const char *attribute)
{
    g_autofree char *name = g_strndup(attribute, strcspn(attribute, "="));

    return g_ascii_strcasecmp(g_strstrip(name), "Domain") == 0;
}

/* Without a domain, a cookie goes back to the host that set it and to no other. */
static void add_cookie(Headers *headers, const Header *cookie)
{
    g_auto(GStrv) parts = g_strsplit(cookie->value, ";", -1);
    g_autoptr(GString) value = g_string_new(parts[0]);

    if (!parts[0] || credentials_is_our_cookie(parts[0]))
        return;
    for (char **attribute = parts + 1; *attribute; attribute++)
        if (!is_domain_attribute(*attribute))
            g_string_append_printf(value, ";%s", *attribute);
    headers_add(headers, cookie->name, value->str);
}

Headers *rewrite_reply(const Headers *headers)
{
    Headers *shown = headers_new();

    for (guint i = 0; i < headers->len; i++) {
        const Header *header = headers_at(headers, i);

        if (!is_well_formed(header) || is_for_one_hop(header, headers) ||
            header_is_among(header, withheld_from_client))
            continue;
        if (header_is(header, "Set-Cookie"))
            add_cookie(shown, header);
        else
            headers_add(shown, header->name, header->value);
    }
    return shown;
}
