#include "daemon/front/preview/site.h"

#define WORKER_LABEL "worker"

bool port_is_reserved(int64_t port)
{
    return port == PORT_ENVD || port == PORT_INTERPRETER;
}

static int default_port(const Site *site)
{
    return site->is_secure ? 443 : 80;
}

bool site_read(Site *site, const char *setting, bool is_secure, GError **error)
{
    static const char form[] = "^(https?://)?[a-z0-9-]+(\\.[a-z0-9-]+)*(:[1-9][0-9]*)?/?\\z";
    g_autofree char *text = g_ascii_strdown(setting, -1);
    bool has_scheme = strstr(text, "://");
    g_autofree char *url = g_strconcat(has_scheme ? "" : "http://", text, NULL);
    int port;

    *site = (Site){.is_secure = has_scheme ? g_str_has_prefix(text, "https:") : is_secure};
    if (!g_regex_match_simple(form, text, G_REGEX_RAW, 0) ||
        !g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &site->domain, &port, NULL))
        return fail(error, ERROR_INVALID,
                    "domain: '%s' is neither a name such as example.net nor a URL such as "
                    "https://example.net:8443",
                    setting);
    site->is_fixed = has_scheme || port > 0;
    if (site->is_fixed)
        site->port = port > 0 ? port : default_port(site);
    return true;
}

int site_port_of(const char *authority)
{
    const char *colon = strrchr(authority, ':');
    int64_t port;

    return colon && g_ascii_string_to_signed(colon + 1, 10, 1, UINT16_MAX, &port, NULL) ? port : 0;
}

char *site_authority(const Site *site, int port)
{
    if (port == 0 || port == default_port(site))
        return g_strdup(site->domain);
    return g_strdup_printf("%s:%d", site->domain, port);
}

static char *url_of(const Site *site, const char *label, const char *id)
{
    g_autofree char *authority = site_authority(site, site->port);

    return g_strdup_printf("%s://%s-%s.%s/", site->is_secure ? "https" : "http", label, id,
                           authority);
}

char *site_url(const Site *site, const char *sandbox, uint16_t port)
{
    g_autofree char *label = g_strdup_printf("%u", port);

    return url_of(site, label, sandbox);
}

char *site_worker_url(const Site *site, const char *worker)
{
    return url_of(site, WORKER_LABEL, worker);
}

/* What follows the domain: the root's dot, the listener's port, both or neither. */
static bool is_host_suffix(const char *text)
{
    text += *text == '.';
    return !*text || (*text == ':' && !text[1 + strspn(text + 1, "0123456789")]);
}

/* Whether TEXT, in lower case, is ID.DOMAIN. */
static bool is_id_in_domain(const Site *site, const char *text)
{
    return strspn(text, "0123456789abcdef") == ID_LENGTH && text[ID_LENGTH] == '.' &&
           g_str_has_prefix(text + ID_LENGTH + 1, site->domain) &&
           is_host_suffix(text + ID_LENGTH + 1 + strlen(site->domain));
}

PortName site_name_of(const Site *site, const char *host)
{
    g_autofree char *lower = g_ascii_strdown(host ?: "", -1);
    g_auto(GStrv) halves = g_strsplit(lower, "-", 2);
    PortName name = {0};
    int64_t port;

    if (g_strv_length(halves) == 2 &&
        g_ascii_string_to_signed(halves[0], 10, 1, UINT16_MAX, &port, NULL) &&
        is_id_in_domain(site, halves[1])) {
        g_strlcpy(name.sandbox, halves[1], sizeof name.sandbox);
        name.port = port;
    }
    return name;
}

char *site_worker_of(const Site *site, const char *host)
{
    g_autofree char *lower = g_ascii_strdown(host ?: "", -1);
    size_t start = strlen(WORKER_LABEL "-");

    return g_str_has_prefix(lower, WORKER_LABEL "-") && is_id_in_domain(site, lower + start)
               ? g_strndup(lower + start, ID_LENGTH)
               : NULL;
}
