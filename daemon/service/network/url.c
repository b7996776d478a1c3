#include "daemon/service/network/url.h"

static int port_of_scheme(bool tls)
{
    return tls ? 443 : 80;
}

bool url_read_authority(const char *authority, int default_port, Destination *destination,
                        GError **error)
{
    g_autofree char *reference = g_strconcat("//", authority, NULL), *host = NULL;
    int port = -1;
    bool is_valid =
        !strpbrk(authority, "@%/?#") && g_uri_split(reference, G_URI_FLAGS_ENCODED, NULL, NULL,
                                                    &host, &port, NULL, NULL, NULL, NULL);

    if (port < 0)
        port = default_port;
    if (!is_valid || port == ANY_PORT)
        return fail(error, ERROR_INVALID, "'%.100s' is no host and port", authority);
    return destination_parse(host, port, destination, error);
}

bool url_take_origin(GString *url, Destination *destination, bool *tls, GError **error)
{
    *tls = g_str_has_prefix(url->str, "https://");
    if (!*tls && !g_str_has_prefix(url->str, "http://"))
        return fail(error, ERROR_INVALID, "a URL must start with http:// or https://");

    const char *start = strstr(url->str, "//") + strlen("//");
    g_autofree char *authority = g_strndup(start, strcspn(start, "/?#"));
    g_string_erase(url, 0, start + strlen(authority) - url->str);
    if (url->str[0] != '/')
        g_string_prepend_c(url, '/');
    return url_read_authority(authority, port_of_scheme(*tls), destination, error);
}

const char *url_set_host(Headers *headers, const Destination *destination, bool tls)
{
    g_autoptr(GString) authority = g_string_new("");

    g_string_printf(authority, strchr(destination->host, ':') ? "[%s]" : "%s", destination->host);
    if ((int)destination->port != port_of_scheme(tls))
        g_string_append_printf(authority, ":%u", destination->port);
    for (guint i = headers->len; i-- > 0;)
        if (header_is(headers_at(headers, i), "Host"))
            g_array_remove_index(headers, i);
    headers_add(headers, "Host", authority->str);
    return headers_find(headers, "Host");
}
