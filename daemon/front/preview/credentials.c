#include "daemon/front/preview/credentials.h"

#include "daemon/service/tenant/tenants.h"

/* A browser lets no sibling host set a cookie with the second name, but takes it only over HTTPS.
 */
#define COOKIE "hutch_preview="
#define SECURE_COOKIE "__Host-" COOKIE

/* Returns the items of LIST that do not start with PREFIX, as they were. The rest of each other
 * item goes into VALUES. */
static char *take_items(const char *list, const char *separator, const char *prefix,
                        GPtrArray *values)
{
    g_auto(GStrv) items = g_strsplit(list, separator, -1);
    g_autoptr(GPtrArray) kept = g_ptr_array_new();

    for (char **item = items; *item; item++) {
        const char *start = *item + strspn(*item, " \t");

        if (g_str_has_prefix(start, prefix))
            g_ptr_array_add(values, g_strchomp(g_strdup(start + strlen(prefix))));
        else
            g_ptr_array_add(kept, *item);
    }
    g_ptr_array_add(kept, NULL);
    return g_strchug(g_strjoinv(separator, (char **)kept->pdata));
}

static void read_target(ProxyRequest *proxied, const char *target)
{
    g_autoptr(GPtrArray) tokens = g_ptr_array_new_with_free_func(g_free);
    const char *mark = strchr(target, '?');
    g_autofree char *query = take_items(mark ? mark + 1 : "", "&", TOKEN_PARAMETER "=", tokens);

    if (tokens->len == 0) {
        proxied->target = g_strdup(target);
        return;
    }
    proxied->query_token = g_strdup(tokens->pdata[0]);
    proxied->target =
        g_strdup_printf("%.*s%s%s", (int)(mark - target), target, *query ? "?" : "", query);
}

ProxyRequest proxy_request_read(const char *method, const char *target, const Headers *headers,
                                bool is_secure)
{
    ProxyRequest proxied = {.method = method,
                            .headers = headers_new(),
                            .cookie_tokens = g_ptr_array_new_with_free_func(g_free)};

    read_target(&proxied, target);
    for (guint i = 0; i < headers->len; i++) {
        const Header *header = headers_at(headers, i);
        g_autofree char *cookies =
            header_is(header, "Cookie")
                ? take_items(header->value, ";", is_secure ? SECURE_COOKIE : COOKIE,
                             proxied.cookie_tokens)
                : NULL;

        if (!cookies || *cookies)
            headers_add(proxied.headers, header->name, cookies ?: header->value);
    }
    return proxied;
}

void proxy_request_clear(ProxyRequest *proxied)
{
    g_free(proxied->target);
    g_array_unref(proxied->headers);
    g_free(proxied->query_token);
    g_ptr_array_unref(proxied->cookie_tokens);
}

bool proxy_request_is_for_page(const ProxyRequest *proxied)
{
    return g_str_equal(proxied->method, "GET") &&
           headers_list(proxied->headers, "Accept", "text/html");
}

/* Under an operator's domain all previews are one site to a browser, so SameSite does not keep one
 * sandbox's page from using the cookie of another's. */
static bool is_cross_origin(const ProxyRequest *proxied)
{
    const Headers *headers = proxied->headers;
    const char *site = headers_find(headers, "Sec-Fetch-Site");
    const char *origin = headers_find(headers, "Origin");

    if (site)
        return !g_str_equal(site, "same-origin") &&
               !(g_str_equal(proxied->method, "GET") &&
                 headers_list(headers, "Sec-Fetch-Mode", "navigate") &&
                 headers_list(headers, "Sec-Fetch-Dest", "document"));
    if (!origin)
        return false;

    const char *host = strstr(origin, "://");
    return !host || g_ascii_strcasecmp(host + 3, headers_find(headers, "Host") ?: "") != 0;
}

bool proxy_request_find_token(const ProxyRequest *proxied, TokenCheck opens, void *context)
{
    const char *header = headers_find(proxied->headers, TOKEN_HEADER);

    for (guint i = 0; i < proxied->cookie_tokens->len && !is_cross_origin(proxied); i++)
        if (opens(proxied->cookie_tokens->pdata[i], context))
            return true;
    return (proxied->query_token && opens(proxied->query_token, context)) ||
           (header && opens(header, context));
}

static bool is_token(const char *given, void *expected)
{
    return secret_equal(expected, given);
}

bool proxy_request_has_token(const ProxyRequest *proxied, const char *token)
{
    return proxy_request_find_token(proxied, is_token, (void *)token);
}

/* Only a browser is redirected, so that curl needs neither -L nor a cookie jar. */
bool proxy_request_needs_redirect(const ProxyRequest *proxied)
{
    return proxied->query_token && proxy_request_is_for_page(proxied) && *proxied->target == '/';
}

char *credentials_cookie(const char *token, bool is_secure)
{
    return g_strconcat(is_secure ? SECURE_COOKIE : COOKIE, token,
                       "; Path=/; HttpOnly; SameSite=Lax", is_secure ? "; Secure" : NULL, NULL);
}

/* A cookie without a name is sent back as its value alone. */
bool credentials_is_our_cookie(const char *pair)
{
    return g_regex_match_simple("^[\\s=]*(__Host-)?hutch_preview\\s*=", pair, G_REGEX_RAW, 0);
}

static bool has_api_key(const char *text)
{
    return strstr(text, "e2b_") && g_regex_match_simple("e2b_[0-9a-f]{40}", text, G_REGEX_RAW, 0);
}

bool credentials_found_in(const char *text, const char *const *tokens)
{
    for (; *tokens; tokens++)
        if (strstr(text, *tokens))
            return true;
    return has_api_key(text);
}

char *credentials_traffic_token(const char *sandbox_token)
{
    return g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)sandbox_token,
                                     strlen(sandbox_token), "traffic", -1);
}
