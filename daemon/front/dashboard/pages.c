#include "daemon/front/dashboard/pages.h"

#include "common/paths.h"
#include "daemon/front/dashboard/xterm.h"
#include "daemon/front/http/router.h"

/* Trusted Types, with no policy allowed, leave a script no way to turn text into markup. */
#define CONTENT_POLICY                                                                  \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "         \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " \
    "require-trusted-types-for 'script'; trusted-types 'none'"

static const struct {
    const char *name, *value;
} guards[] = {
    {"Content-Security-Policy", CONTENT_POLICY},
    /* A preview is of the same site. These two keep it out of the dashboard's process. */
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "no-referrer"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cache-Control", "no-cache"},
};

static const char *type_of(const char *name)
{
    static const struct {
        const char *pattern, *type;
    } types[] = {
        {"*.html", "text/html; charset=utf-8"},
        {"*.js", "text/javascript; charset=utf-8"},
        {"*.css", "text/css; charset=utf-8"},
        {"*.svg", "image/svg+xml"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (g_pattern_match_simple(types[i].pattern, name))
            return types[i].type;
    return NULL;
}

/* NAME has no slash. */
static char *read_page(const char *name, GError **error)
{
    g_autofree char *directory = paths_in_build_tree()
                                     ? paths_beside_program("daemon/front/dashboard/web")
                                     : g_strdup(HUTCH_DATA_DIR "/dashboard");
    g_autofree char *path = g_build_filename(directory, name, NULL);
    char *text = NULL;

    if (g_str_equal(name, "xterm.js"))
        return xterm_script(error);
    if (g_str_equal(name, "xterm.css"))
        return xterm_style(error);
    if (!type_of(name) || !g_file_get_contents(path, &text, NULL, NULL))
        fail(error, ERROR_NOT_FOUND, "the dashboard has no such file");
    return text;
}

static bool send_page(Request *request, GError **error)
{
    static const RouteKey routes[] = {
        {"GET", PAGES_PATH},
        {"GET", PAGES_PATH "/"},
        {"GET", PAGES_PATH "/*"},
    };
    g_auto(GStrv) segments = NULL;
    const RouteKey *route = ROUTER_FIND(request, routes, &segments, error);

    if (!route)
        return false;
    if (g_str_equal(route->pattern, PAGES_PATH)) {
        request_add_header(request, "Location", PAGES_PATH "/");
        return request_reply_empty(request, 308);
    }

    const char *name = segments[0] ?: "index.html";
    g_autofree char *text = read_page(name, error);
    return text && request_reply(request, 200, type_of(name), text, strlen(text));
}

bool pages_have(const Request *request)
{
    const char *path = request_path(request);

    return g_str_equal(path, PAGES_PATH) || g_str_has_prefix(path, PAGES_PATH "/");
}

void pages_serve(Request *request)
{
    g_autoptr(GError) error = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(guards); i++)
        request_add_header(request, guards[i].name, guards[i].value);
    if (!send_page(request, &error))
        request_reply(request, error_http_status(error), "text/plain; charset=utf-8",
                      error->message, strlen(error->message));
}
