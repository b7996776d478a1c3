#include "daemon/front/dashboard/dashboard.h"

#include "daemon/front/dashboard/pages.h"
#include "daemon/front/http/listener.h"
#include "daemon/front/http/router.h"

#define SANDBOX "/v1/sandboxes/*"
#define PROCESS SANDBOX "/processes/*"
#define WORKSPACE "/v1/workspaces/*"

static const RouteKey allowed_routes[] = {
    {"GET", "/v1/status"},
    {"GET", "/v1/samples"},
    {"GET", "/v1/events"},
    {"GET", "/v1/usage"},

    {"GET", "/v1/sandboxes"},
    {"GET", SANDBOX},
    {"GET", SANDBOX "/samples"},
    {"GET", SANDBOX "/changes"},
    {"POST", SANDBOX "/pause"},
    {"POST", SANDBOX "/resume"},
    {"DELETE", SANDBOX},

    {"POST", SANDBOX "/processes"},
    {"GET", PROCESS "/output"},
    {"POST", PROCESS "/input"},
    {"POST", PROCESS "/resize"},
    {"POST", PROCESS "/signal"},

    {"GET", "/v1/workspaces"},
    {"GET", WORKSPACE},
    {"GET", WORKSPACE "/versions"},
    {"GET", WORKSPACE "/diff"},
};

struct Dashboard {
    ServerOptions options;
    RequestHandler handler;
    void *context;
    Tokens *tokens;

    GMutex lock;
    char *address; /* NULL until it listens, and constant from then on */
};

Dashboard *dashboard_new(const ServerOptions *options, RequestHandler handler, void *context)
{
    Dashboard *dashboard = g_new(Dashboard, 1);

    *dashboard = (Dashboard){
        .options = *options, .handler = handler, .context = context, .tokens = tokens_new()};
    g_mutex_init(&dashboard->lock);
    return dashboard;
}

static bool ensure_listener(Dashboard *dashboard, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&dashboard->lock);
    g_autofree char *address = NULL;

    if (dashboard->address)
        return true;

    int listener = listener_open_tcp("127.0.0.1:0", &address, error);
    if (listener < 0 ||
        !server_start(listener, &dashboard->options, dashboard->handler, dashboard->context, error))
        return false;
    g_message("serving the operator's dashboard at %s", address);
    dashboard->address = g_steal_pointer(&address);
    return true;
}

char *dashboard_issue_url(Dashboard *dashboard, int64_t expires_at, GError **error)
{
    g_autofree char *token = ensure_listener(dashboard, error)
                                 ? tokens_issue(dashboard->tokens, expires_at, error)
                                 : NULL;

    return token ? g_strdup_printf("http://%s" PAGES_PATH "/#token=%s", dashboard->address, token)
                 : NULL;
}

void dashboard_revoke_all(Dashboard *dashboard)
{
    tokens_revoke_all(dashboard->tokens);
}

/* Any port will do, as a tunnel may have another. */
bool dashboard_is_addressed(const Request *request)
{
    return g_regex_match_simple("^(127\\.0\\.0\\.1|localhost|\\[::1\\])(:[0-9]+)?\\z",
                                request_header(request, "Host") ?: "",
                                G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

TokenUse *dashboard_admit(Dashboard *dashboard, Request *request, GError **error)
{
    g_auto(GStrv) segments = NULL;

    if (!dashboard_is_addressed(request)) {
        fail(error, ERROR_DENIED,
             "the operator's dashboard answers only to 127.0.0.1 and localhost");
        return NULL;
    }

    g_autoptr(TokenUse) use = tokens_admit(dashboard->tokens, request, error);
    if (use && !ROUTER_FIND(request, allowed_routes, &segments, NULL)) {
        fail(error, ERROR_DENIED, "the dashboard's token opens only the routes that its pages use");
        return NULL;
    }
    return g_steal_pointer(&use);
}
