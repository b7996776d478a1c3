#include "daemon/front/http/router.h"

/* SEGMENTS may be NULL. */
static bool matches(const char *pattern, const char *path, GStrvBuilder *segments)
{
    for (; *pattern; pattern++) {
        size_t length = *pattern == '*' ? strcspn(path, "/") : *pattern == *path;

        if (length == 0)
            return false;
        if (*pattern == '*' && segments) {
            g_autofree char *segment = g_strndup(path, length);

            g_strv_builder_add(segments, segment);
        }
        path += length;
    }
    return !*path;
}

const void *router_find(Request *request, const void *rows, size_t count, size_t row_size,
                        GStrv *segments, GError **error)
{
    const char *method = request_method(request), *path = request_path(request);
    g_autoptr(GString) allowed = g_string_new(NULL);

    for (size_t i = 0; i < count; i++) {
        const RouteKey *key = (const void *)((const char *)rows + i * row_size);

        if (!matches(key->pattern, path, NULL))
            continue;
        if (g_str_equal(key->method, method)) {
            g_autoptr(GStrvBuilder) found = g_strv_builder_new();

            matches(key->pattern, path, found);
            *segments = g_strv_builder_end(found);
            return key;
        }
        g_string_append_printf(allowed, "%s%s", allowed->len ? ", " : "", key->method);
    }

    if (allowed->len == 0) {
        fail(error, ERROR_NO_ROUTE, "there is no route %.200s", path);
    } else {
        request_add_header(request, "Allow", allowed->str);
        fail(error, ERROR_METHOD, "%.200s takes %s, not %.20s", path, allowed->str, method);
    }
    return NULL;
}
