#include "daemon/build/challenge.h"

#include <glib.h>
#include <string.h>

#define PARAMETER "\\G[ \\t,]*+([\\w-]++) *+= *+(?|\"((?:[^\"\\\\]|\\\\.)*+)\"|([^ ,]*+))"

static const char *after_scheme(const char *challenge, const char *scheme)
{
    size_t length = strlen(scheme);

    if (g_ascii_strncasecmp(challenge, scheme, length) != 0 || !strchr(" ", challenge[length]))
        return NULL;
    return challenge + length;
}

bool challenge_is_basic(const char *challenge)
{
    return after_scheme(challenge, "Basic");
}

static char *find_parameter(const char *parameters, const char *wanted)
{
    g_autoptr(GRegex) pattern = g_regex_new(PARAMETER, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    for (bool found = g_regex_match(pattern, parameters, 0, &match); found;
         found = g_match_info_next(match, NULL)) {
        g_autofree char *name = g_match_info_fetch(match, 1);

        if (g_ascii_strcasecmp(name, wanted) == 0)
            return g_match_info_fetch(match, 2);
    }
    return NULL;
}

char *challenge_token_url(const char *challenge, const char *repository)
{
    const char *parameters = after_scheme(challenge, "Bearer");
    g_autofree char *realm = parameters ? find_parameter(parameters, "realm") : NULL;

    if (!realm)
        return NULL;

    g_autofree char *service = find_parameter(parameters, "service");
    GString *url = g_string_new(realm);
    g_string_append_printf(url, "%cscope=repository:%s:pull", strchr(realm, '?') ? '&' : '?',
                           repository);
    if (service)
        g_string_append_uri_escaped(g_string_append(url, "&service="), service, NULL, FALSE);
    return g_string_free(url, FALSE);
}
