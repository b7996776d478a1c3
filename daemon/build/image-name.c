#include "daemon/build/image-name.h"

#include <string.h>

#define HUB "registry-1.docker.io"

#define HOST "(?:[a-zA-Z0-9][a-zA-Z0-9.-]*+|\\[[0-9a-fA-F:]++\\])(?::[0-9]{1,5})?"
#define COMPONENT "[a-z0-9]++(?:(?:[.]|__?|-++)[a-z0-9]++)*+"
#define REST                               \
    "^(" COMPONENT "(?:/" COMPONENT ")*+)" \
    "(?::([a-zA-Z0-9_][a-zA-Z0-9_.-]{0,127}))?(?:@(sha256:[0-9a-f]{64}))?\\z"

enum {
    MAX_LENGTH = 512
};

void image_name_clear(ImageName *name)
{
    g_free(name->registry);
    g_free(name->repository);
    g_free(name->version);
}

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

/* The first component is a registry only if it could not be a user name on Docker Hub. */
static const char *take_registry(ImageName *name, const char *text)
{
    const char *slash = strchr(text, '/');
    g_autofree char *first = slash ? g_strndup(text, slash - text) : NULL;
    bool is_named = first && (strpbrk(first, ".:") || g_str_equal(first, "localhost"));
    bool is_hub = !is_named || matches("^(index\\.)?docker\\.io\\z", first);

    name->registry = g_strdup(is_hub ? HUB : first);
    return is_named ? slash + 1 : text;
}

bool image_name_parse(ImageName *name, const char *text, GError **error)
{
    const char *rest = take_registry(name, text);
    g_autoptr(GRegex) pattern = g_regex_new(REST, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    if (strlen(text) > MAX_LENGTH || !matches("^" HOST "\\z", name->registry) ||
        !g_regex_match(pattern, rest, 0, &match))
        return fail(error, ERROR_INVALID,
                    "an image's name has the form [REGISTRY/]NAME[:TAG][@sha256:DIGEST], with NAME "
                    "in lower case");

    g_autofree char *repository = g_match_info_fetch(match, 1);
    bool is_official = g_str_equal(name->registry, HUB) && !strchr(repository, '/');
    int last = g_match_info_get_match_count(match) - 1;
    name->repository = g_strconcat(is_official ? "library/" : "", repository, NULL);
    name->version = last > 1 ? g_match_info_fetch(match, last) : g_strdup("latest");
    return true;
}

bool image_name_is_local(const ImageName *name)
{
    return matches("^(localhost|127(\\.[0-9]+){3}|\\[::1\\])(:|\\z)", name->registry);
}
