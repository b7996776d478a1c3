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

static void read_target(Petition *petition, const char *target)
{
    g_autoptr(GPtrArray) tokens = g_ptr_array_new_with_free_func(g_free);
    const char *mark = strchr(target, '?');
    g_autofree char *query = take_items(mark ? mark + 1 : "", "&", TOKEN_PARAMETER "=", tokens);

    if (tokens->len == 0) {
        petition->target = g_strdup(target);
        return;
    }
    petition->query_token = g_strdup(tokens->pdata[0]);
    petition->target =
        g_strdup_printf("%.*s%s%s", (int)(mark - target), target, *query ? "?" : "", query);
}

Petition petition_read(const char *method, const char *target, const Headers *headers,
                       bool is_secure)
{
    Petition petition = {.method = method,
                         .headers = headers_new(),
                         .cookie_tokens = g_ptr_array_new_with_free_func(g_free)};

    read_target(&petition, target);
    for (guint i = 0; i < headers->len; i++) {
        const Header *header = headers_at(headers, i);
        g_autofree char *cookies =
            header_is(header, "Cookie")
                ? take_items(header->value, ";", is_secure ? SECURE_COOKIE : COOKIE,
                             petition.cookie_tokens)
                : NULL;

        if (!cookies || *cookies)
            headers_add(petition.headers, header->name, cookies ?: header->value);
    }
    return petition;
}

void petition_clear(Petition *petition)
{
    g_free(petition->target);
    g_array_unref(petition->headers);
    g_free(petition->query_token);
    g_ptr_array_unref(petition->cookie_tokens);
}

bool petition_is_for_page(const Petition *petition)
{
    return g_str_equal(petition->method, "GET") &&
           headers_list(petition->headers, "Accept", "text/html");
}

/* Under an operator's domain all previews are one site to a browser, so SameSite does not keep one
 * sandbox's page from using the cookie of another's. */
static bool is_from_elsewhere(const Petition *petition)
{
    const Headers *headers = petition->headers;
    const char *site = headers_find(headers, "Sec-Fetch-Site");
    const char *origin = headers_find(headers, "Origin");

    if (site)
        return !g_str_equal(site, "same-origin") &&
               !(g_str_equal(petition->method, "GET") &&
                 headers_list(headers, "Sec-Fetch-Mode", "navigate") &&
                 headers_list(headers, "Sec-Fetch-Dest", "document"));
    if (!origin)
        return false;

    const char *host = strstr(origin, "://");
    return !host || g_ascii_strcasecmp(host + 3, headers_find(headers, "Host") ?: "") != 0;
}

bool petition_shows(const Petition *petition, const char *token)
{
    for (guint i = 0; i < petition->cookie_tokens->len; i++)
        if (secret_equal(token, petition->cookie_tokens->pdata[i]) && !is_from_elsewhere(petition))
            return true;
    return secret_equal(token, petition->query_token) ||
           secret_equal(token, headers_find(petition->headers, TOKEN_HEADER));
}

char *credentials_cookie(const char *token, bool is_secure)
{
    return g_strconcat(is_secure ? SECURE_COOKIE : COOKIE, token,
                       "; Path=/; HttpOnly; SameSite=Lax", is_secure ? "; Secure" : NULL, NULL);
}

/* A cookie without a name is sent back as its value alone. */
bool credentials_own_cookie(const char *pair)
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
