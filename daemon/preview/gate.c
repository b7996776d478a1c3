/* Who gets through to a preview. Nothing wakes a sandbox before that is settled. */
#include "daemon/preview/private.h"

typedef struct {
    Previews *previews;
    Request *request;
    const PortName *name;
    const Petition *petition;

    Sandbox *sandbox;
    char *traffic_token;
    GPtrArray *exposures;
    Inlet *inlet;
} Arrival;

static void arrival_clear(Arrival *arrival)
{
    g_clear_pointer(&arrival->inlet, inlet_unref);
    g_clear_pointer(&arrival->exposures, g_ptr_array_unref);
    g_clear_pointer(&arrival->sandbox, sandbox_unref);
    g_free(arrival->traffic_token);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arrival, arrival_clear)

static bool find_sandbox(Arrival *arrival, GError **error)
{
    arrival->sandbox = sandboxes_get(arrival->previews->sandboxes, arrival->name->sandbox);
    if (!arrival->sandbox)
        return fail(error, ERROR_SANDBOX_NOT_FOUND, "The sandbox was not found");
    arrival->traffic_token = credentials_traffic_token(sandbox_token(arrival->sandbox));
    return true;
}

/* NULL for a port that is not exposed by itself. */
static const char *own_token(const Arrival *arrival)
{
    const ExposureRow *row = exposures_find(arrival->exposures, arrival->name->port);

    return row ? row->token : NULL;
}

static bool check_welcome(const Arrival *arrival, GError **error)
{
    const Petition *petition = arrival->petition;
    const char *token = own_token(arrival);

    if (exposures_are_public(arrival->exposures, arrival->name->port) ||
        (token && petition_shows(petition, token)) ||
        secret_equal(arrival->traffic_token, headers_find(petition->headers, TRAFFIC_TOKEN_HEADER)))
        return true;
    return fail(error, ERROR_DENIED,
                "This port is private. Use the whole URL that `hutch expose` prints. With E2B's "
                "SDK, send the header " TRAFFIC_TOKEN_HEADER
                ", or create the sandbox with allowPublicTraffic.");
}

static bool admit(Arrival *arrival, GError **error)
{
    Previews *previews = arrival->previews;

    HOLD_EXPOSURES(previews);
    return (arrival->exposures = store_exposures(previews->store, arrival->name->sandbox, error)) &&
           check_welcome(arrival, error) &&
           (arrival->inlet = inlets_reserve(previews->inlets, arrival->sandbox, arrival->name->port,
                                            arrival->request, error));
}

/* The page is then loaded from a URL without the token, which its scripts could read. Only a
 * browser is sent on, so that curl needs neither -L nor a cookie jar. */
static bool trade_token(const Arrival *arrival)
{
    Request *request = arrival->request;
    const Petition *petition = arrival->petition;
    const char *token = own_token(arrival);

    if (!petition->query_token || !petition_is_for_page(petition) || *petition->target != '/')
        return false;
    if (token && secret_equal(token, petition->query_token)) {
        g_autofree char *cookie = credentials_cookie(token, arrival->previews->site.is_secure);

        request_add_header(request, "Set-Cookie", cookie);
    }

    /* With its host, as a path that starts with two slashes would name another. */
    g_autofree char *location =
        g_strconcat("//", request_header(request, "Host"), petition->target, NULL);
    request_add_header(request, "Location", location);
    request_add_header(request, "Cache-Control", "no-store");
    return request_reply_empty(request, 303);
}

static char *host_for_guest(const Arrival *arrival)
{
    const ExposureRow *row = exposures_rule(arrival->exposures, arrival->name->port);

    if (!row || !row->host)
        return NULL;

    g_autofree char *port = g_strdup_printf("%u", arrival->name->port);
    GString *host = g_string_new(row->host);
    g_string_replace(host, "${PORT}", port, 0);
    return g_string_free(host, FALSE);
}

static bool pass_on(const Arrival *arrival, GError **error)
{
    const char *tokens[] = {sandbox_token(arrival->sandbox), arrival->traffic_token,
                            own_token(arrival), NULL};
    g_autofree char *host = host_for_guest(arrival);
    Rewrite rewrite = {host, arrival->previews->site.is_secure, tokens};
    g_autofree char *head = rewrite_request(arrival->petition, &rewrite, error);

    /* Anyone may visit a public preview, so a visitor that stalls must give its place up. */
    request_limit_stalls(arrival->request, arrival->previews->options.server.idle_seconds);
    return head &&
           inlet_connect(arrival->inlet, &(Actor){0}, request_socket(arrival->request), error) &&
           proxy_pass(arrival->request, arrival->petition, head, arrival->inlet, error);
}

void previews_serve(Previews *previews, Request *request, const PortName *name)
{
    g_autoptr(Headers) headers = request_headers(request);
    g_auto(Petition) petition = petition_read(request_method(request), request_target(request),
                                              headers, previews->site.is_secure);
    g_auto(Arrival) arrival = {previews, request, name, .petition = &petition};
    g_autoptr(GError) error = NULL;

    if (request_check_limits(request, &error) && find_sandbox(&arrival, &error) &&
        admit(&arrival, &error) && (trade_token(&arrival) || pass_on(&arrival, &error)))
        return;
    if (!request_is_streaming(request))
        refusal_send(request, petition_is_for_page(&petition), name, error);
}
