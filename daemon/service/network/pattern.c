#include "daemon/service/network/pattern.h"

#include <arpa/inet.h>

enum {
    MAX_LABEL_LENGTH = 63
};

static bool has_valid_labels(const char *name)
{
    for (const char *label = name;; label++) {
        size_t length = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_");

        if (length == 0 || length > MAX_LABEL_LENGTH)
            return false;
        label += length;
        if (*label != '.')
            return *label == '\0';
    }
}

/* Writes TEXT to NAME in lower case and without a final dot, if it is a host name. */
static bool read_name(const char *text, char *name, size_t size)
{
    size_t length = strlen(text) - g_str_has_suffix(text, ".");

    if (length >= size)
        return false;
    for (size_t i = 0; i < length; i++)
        name[i] = g_ascii_tolower(text[i]);
    name[length] = '\0';
    return has_valid_labels(name);
}

bool destination_parse(const char *host, int64_t port, Destination *destination, GError **error)
{
    Destination *to = destination;
    struct sockaddr_in other_spelling = {.sin_family = AF_INET};

    if (port < 0 || port > MAX_PORT)
        return fail(error, ERROR_INVALID, "%" G_GINT64_FORMAT " is not a port", port);
    *to = (Destination){.port = port};
    if (!address_parse(host, &to->address)) {
        if (!read_name(host, to->host, sizeof to->host))
            return fail(error, ERROR_INVALID, "the host is neither a name nor an address");
        if (!inet_aton(to->host, &other_spelling.sin_addr))
            return true;
        address_of_socket((struct sockaddr *)&other_spelling, &to->address);
    }

    g_autofree char *usual = address_format(&to->address);
    g_strlcpy(to->host, usual, sizeof to->host);
    to->is_address = true;
    return true;
}

static bool is_loopback_name(const char *name)
{
    static const char *const names[] = {"localhost", "localhost.localdomain", "ip6-localhost",
                                        "ip6-loopback", NULL};

    return g_strv_contains(names, name) || g_str_has_suffix(name, ".localhost");
}

bool destination_is_loopback(const Destination *destination)
{
    return destination->is_address
               ? range_is_loopback(&(Range){destination->address, 8 * sizeof(IpAddress)})
               : is_loopback_name(destination->host);
}

static bool read_port(const char *text, unsigned *port)
{
    guint64 number = 0;
    bool valid = text && g_ascii_string_to_unsigned(text, 10, 1, MAX_PORT, &number, NULL);

    *port = number;
    return valid;
}

static bool read_ports(const char *text, Pattern *pattern, GError **error)
{
    g_auto(GStrv) ends = g_strsplit(text, "-", 2);

    return (read_port(ends[0], &pattern->first_port) &&
            read_port(ends[1] ?: ends[0], &pattern->last_port) &&
            pattern->first_port <= pattern->last_port) ||
           fail(error, ERROR_INVALID, "a port is from 1 to %d, and several are written 8000-8099",
                MAX_PORT);
}

/* No top-level domain starts with a digit, so such a name is a mistyped address. */
static bool looks_numeric(const char *name)
{
    const char *dot = strrchr(name, '.');

    return g_ascii_isdigit(dot ? dot[1] : name[0]);
}

static bool read_host(const char *text, Pattern *pattern, GError **error)
{
    bool is_wildcard = g_str_has_prefix(text, "*.");

    if (g_str_equal(text, "*")) {
        pattern->kind = PATTERN_ANY;
        return true;
    }
    if (range_parse(text, &pattern->range)) {
        pattern->kind = PATTERN_RANGE;
        return true;
    }

    g_autofree char *ascii = g_hostname_to_ascii(is_wildcard ? text + 2 : text);
    pattern->kind = is_wildcard ? PATTERN_SUBDOMAINS : PATTERN_NAME;
    pattern->name[0] = '.';
    return (ascii &&
            read_name(ascii, pattern->name + is_wildcard, sizeof pattern->name - is_wildcard) &&
            !looks_numeric(pattern->name)) ||
           fail(error, ERROR_INVALID,
                "write a host as example.com, *.example.com, 203.0.113.7 or 203.0.113.0/24");
}

/* Splits TEXT in place, and returns its host. *PORTS is NULL if it has none. */
static char *split(char *text, char **ports)
{
    char *colon = strrchr(text, ':');
    bool has_ports = colon && (colon == strchr(text, ':') || colon[-1] == ']');

    *ports = has_ports ? colon + 1 : NULL;
    if (has_ports)
        *colon = '\0';
    if (text[0] != '[' || !g_str_has_suffix(text, "]"))
        return text;
    text[strlen(text) - 1] = '\0';
    return text + 1;
}

bool pattern_parse(const char *text, Pattern *pattern, GError **error)
{
    g_autofree char *copy = g_strdup(text);
    char *ports;

    *pattern = (Pattern){.first_port = 1, .last_port = MAX_PORT};
    if (!g_utf8_validate(text, -1, NULL))
        return fail(error, ERROR_INVALID, "it is not UTF-8");
    if (strstr(text, "://"))
        return fail(error, ERROR_INVALID, "give the host alone, without a scheme or a path");
    return read_host(split(copy, &ports), pattern, error) &&
           (!ports || read_ports(ports, pattern, error));
}

static bool matches_name(const Pattern *pattern, const char *name)
{
    return (pattern->kind == PATTERN_NAME && g_str_equal(name, pattern->name)) ||
           (pattern->kind == PATTERN_SUBDOMAINS && g_str_has_suffix(name, pattern->name));
}

static bool has_ports(const Pattern *pattern, unsigned first, unsigned last)
{
    return pattern->first_port <= first && last <= pattern->last_port;
}

bool pattern_matches_host(const Pattern *pattern, const Destination *destination)
{
    if (pattern->kind == PATTERN_ANY)
        return true;
    if (destination->is_address)
        return pattern->kind == PATTERN_RANGE &&
               range_holds(&pattern->range, &destination->address);
    return matches_name(pattern, destination->host);
}

bool pattern_matches(const Pattern *pattern, const Destination *destination)
{
    return has_ports(pattern, destination->port, destination->port) &&
           pattern_matches_host(pattern, destination);
}

static bool covers_hosts(const Pattern *outer, const Pattern *inner)
{
    if (outer->kind == PATTERN_ANY)
        return true;
    if (inner->kind == PATTERN_RANGE)
        return outer->kind == PATTERN_RANGE && range_covers(&outer->range, &inner->range);
    return inner->kind != PATTERN_ANY && matches_name(outer, inner->name);
}

bool pattern_covers(const Pattern *outer, const Pattern *inner)
{
    return has_ports(outer, inner->first_port, inner->last_port) && covers_hosts(outer, inner);
}

bool pattern_overlaps(const Pattern *first, const Pattern *second)
{
    return first->first_port <= second->last_port && second->first_port <= first->last_port &&
           (covers_hosts(first, second) || covers_hosts(second, first));
}

Pattern pattern_of_destination(const Destination *destination)
{
    Pattern pattern = {.kind = destination->is_address ? PATTERN_RANGE : PATTERN_NAME,
                       .range = {destination->address, 8 * sizeof(IpAddress)},
                       .first_port = destination->port,
                       .last_port = destination->port};

    g_strlcpy(pattern.name, destination->host, sizeof pattern.name);
    return pattern;
}

bool pattern_is_for_names(const Pattern *pattern)
{
    return pattern->kind == PATTERN_NAME || pattern->kind == PATTERN_SUBDOMAINS;
}

bool pattern_has_all_ports(const Pattern *pattern)
{
    return has_ports(pattern, 1, MAX_PORT);
}

bool pattern_is_loopback(const Pattern *pattern)
{
    return pattern->kind == PATTERN_RANGE ? range_is_loopback(&pattern->range)
                                          : is_loopback_name(pattern->name);
}
