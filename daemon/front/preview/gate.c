/* Who gets through to a preview. Nothing wakes a sandbox before that is settled. */
#include "daemon/front/preview/private.h"

typedef struct {
    Previews *previews;
    Request *request;
    const PortName *name;
    const Petition *petition;

    Sandbox *sandbox;
    GPtrArray *tokens; /* the sandbox's TokenRows */
    GPtrArray *exposures;
    KeyUse *pass; /* NULL if the operator let the visitor in */
    InboundConnection *inlet;
} Arrival;

static void arrival_clear(Arrival *arrival)
{
    g_clear_pointer(&arrival->inlet, inbound_unref);
    g_clear_pointer(&arrival->pass, key_use_end);
    g_clear_pointer(&arrival->exposures, g_ptr_array_unref);
    g_clear_pointer(&arrival->sandbox, sandbox_unref);
    g_clear_pointer(&arrival->tokens, g_ptr_array_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arrival, arrival_clear)

static bool find_sandbox(Arrival *arrival, GError **error)
{
    arrival->sandbox = sandboxes_get(arrival->previews->sandboxes, arrival->name->sandbox);
    if (!arrival->sandbox)
        return fail(error, ERROR_SANDBOX_NOT_FOUND, "The sandbox was not found");
    return true;
}

/* NULL for a port that is not exposed by itself. */
static char *port_token(const Arrival *arrival, const TokenRow *access)
{
    const ExposureRow *row = exposures_find(arrival->exposures, arrival->name->port);

    return row ? exposure_token(row, arrival->sandbox, access) : NULL;
}

static bool shows_token(const Arrival *arrival, const TokenRow *access)
{
    const Petition *petition = arrival->petition;
    g_autofree char *own = port_token(arrival, access);
    g_autofree char *traffic = credentials_traffic_token(access->token);

    return (own && petition_shows(petition, own)) ||
           secret_equal(traffic, headers_find(petition->headers, TRAFFIC_TOKEN_HEADER));
}

/* The session lasts no longer than KEY, which is empty or NULL for the operator. */
static bool enter_by_key(Arrival *arrival, const char *key)
{
    return !key || !*key ||
           (arrival->pass =
                tenants_admit_visitor(arrival->previews->tenants, key, arrival->request, NULL));
}

static bool check_welcome(Arrival *arrival, GError **error)
{
    const ExposureRow *rule = exposures_rule(arrival->exposures, arrival->name->port);

    for (guint i = 0; i < arrival->tokens->len; i++) {
        const TokenRow *access = arrival->tokens->pdata[i];

        if (shows_token(arrival, access) && enter_by_key(arrival, access->key))
            return true;
    }
    if (rule && rule->is_public && enter_by_key(arrival, rule->key)) {
        request_mark_anonymous(arrival->request);
        return true;
    }
    return fail(error, ERROR_DENIED,
                "This port is private. Use the whole URL that `hutch expose` prints. With E2B's "
                "SDK, send the header " TRAFFIC_TOKEN_HEADER
                ", or create the sandbox with allowPublicTraffic. A URL or a token ends with the "
                "API key that got it.");
}

static bool admit(Arrival *arrival, GError **error)
{
    Previews *previews = arrival->previews;

    HOLD_EXPOSURES(previews);
    return (arrival->tokens = sandbox_list_tokens(arrival->sandbox, error)) &&
           (arrival->exposures = previews_list(previews, arrival->sandbox, error)) &&
           check_welcome(arrival, error) &&
           (arrival->inlet = inbound_reserve(previews->inlets, arrival->sandbox,
                                             arrival->name->port, arrival->request, error));
}

static bool is_port_token(const Arrival *arrival, const char *given)
{
    for (guint i = 0; i < arrival->tokens->len; i++) {
        g_autofree char *token = port_token(arrival, arrival->tokens->pdata[i]);

        if (token && secret_equal(token, given))
            return true;
    }
    return false;
}

/* The page is then loaded from a URL without the token, which its scripts could read. Only a
 * browser is sent on, so that curl needs neither -L nor a cookie jar. */
static bool trade_token(const Arrival *arrival)
{
    Request *request = arrival->request;
    const Petition *petition = arrival->petition;

    if (!petition->query_token || !petition_is_for_page(petition) || *petition->target != '/')
        return false;
    if (is_port_token(arrival, petition->query_token)) {
        g_autofree char *cookie =
            credentials_cookie(petition->query_token, arrival->previews->site.is_secure);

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

/* All that would open the sandbox or this port, whichever key it was given to. */
static GStrv list_secrets(const Arrival *arrival)
{
    g_autoptr(GStrvBuilder) secrets = g_strv_builder_new();

    for (guint i = 0; i < arrival->tokens->len; i++) {
        const TokenRow *access = arrival->tokens->pdata[i];
        g_autofree char *traffic = credentials_traffic_token(access->token);
        g_autofree char *own = port_token(arrival, access);

        g_strv_builder_add_many(secrets, access->token, traffic, own, NULL);
    }
    return g_strv_builder_end(secrets);
}

static bool pass_on(const Arrival *arrival, GError **error)
{
    g_auto(GStrv) secrets = list_secrets(arrival);
    g_autofree char *host = host_for_guest(arrival);
    Rewrite rewrite = {host, arrival->previews->site.is_secure, (const char *const *)secrets};
    g_autofree char *head = rewrite_request(arrival->petition, &rewrite, error);

    /* Anyone may session a public preview, so a visitor that stalls must give its place up. */
    request_limit_stalls(arrival->request, arrival->previews->options.server.idle_seconds);
    return head &&
           inbound_connect(arrival->inlet, &(Actor){0}, request_socket(arrival->request), error) &&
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
