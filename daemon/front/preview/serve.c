/* Authorizes a preview's request, and forwards it. Only an authorized request wakes a sandbox. */
#include "daemon/front/preview/private.h"
#include "daemon/front/preview/proxy.h"

typedef struct {
    Previews *previews;
    Request *request;
    const PortName *name;
    const ProxyRequest *proxied;

    Sandbox *sandbox;
    GPtrArray *tokens; /* the sandbox's TokenRows */
    GPtrArray *exposures;
    KeyUse *key_use; /* NULL if the operator let the visitor in */
    InboundConnection *connection;
} PreviewRequest;

static void preview_request_clear(PreviewRequest *preview)
{
    g_clear_pointer(&preview->connection, inbound_unref);
    g_clear_pointer(&preview->key_use, key_use_end);
    g_clear_pointer(&preview->exposures, g_ptr_array_unref);
    g_clear_pointer(&preview->sandbox, sandbox_unref);
    g_clear_pointer(&preview->tokens, g_ptr_array_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PreviewRequest, preview_request_clear)

static bool find_sandbox(PreviewRequest *preview, GError **error)
{
    preview->sandbox = sandboxes_get(preview->previews->sandboxes, preview->name->sandbox);
    if (!preview->sandbox)
        return fail(error, ERROR_SANDBOX_NOT_FOUND, "The sandbox was not found");
    return true;
}

/* NULL for a port that is not exposed by itself. */
static char *port_token(const PreviewRequest *preview, const TokenRow *access)
{
    const ExposureRow *row = exposures_find(preview->exposures, preview->name->port);

    return row ? exposure_token(row, preview->sandbox, access) : NULL;
}

static bool has_token(const PreviewRequest *preview, const TokenRow *access)
{
    const ProxyRequest *proxied = preview->proxied;
    g_autofree char *own = port_token(preview, access);
    g_autofree char *traffic = credentials_traffic_token(access->token);

    return (own && proxy_request_has_token(proxied, own)) ||
           secret_equal(traffic, headers_find(proxied->headers, TRAFFIC_TOKEN_HEADER));
}

/* Revoking KEY then ends the request. It is empty or NULL for the operator. */
static bool use_key(PreviewRequest *preview, const char *key)
{
    return !key || !*key ||
           (preview->key_use =
                tenants_admit_visitor(preview->previews->tenants, key, preview->request, NULL));
}

static bool authorize(PreviewRequest *preview, GError **error)
{
    const ExposureRow *rule = exposures_rule(preview->exposures, preview->name->port);

    for (guint i = 0; i < preview->tokens->len; i++) {
        const TokenRow *access = preview->tokens->pdata[i];

        if (has_token(preview, access) && use_key(preview, access->key))
            return true;
    }
    if (rule && rule->is_public && use_key(preview, rule->key)) {
        request_mark_anonymous(preview->request);
        return true;
    }
    return fail(error, ERROR_DENIED,
                "This port is private. Use the whole URL that `hutch expose` prints. With E2B's "
                "SDK, send the header " TRAFFIC_TOKEN_HEADER
                ", or create the sandbox with allowPublicTraffic. A URL or a token ends with the "
                "API key that got it.");
}

static bool admit(PreviewRequest *preview, GError **error)
{
    Previews *previews = preview->previews;

    HOLD_EXPOSURES(previews);
    return (preview->tokens = sandbox_list_tokens(preview->sandbox, error)) &&
           (preview->exposures = previews_list(previews, preview->sandbox, error)) &&
           authorize(preview, error) &&
           (preview->connection = inbound_reserve(previews->inbound, preview->sandbox,
                                                  preview->name->port, preview->request, error));
}

static bool is_port_token(const PreviewRequest *preview, const char *given)
{
    for (guint i = 0; i < preview->tokens->len; i++) {
        g_autofree char *token = port_token(preview, preview->tokens->pdata[i]);

        if (token && secret_equal(token, given))
            return true;
    }
    return false;
}

static bool redirect(const PreviewRequest *preview)
{
    const ProxyRequest *proxied = preview->proxied;

    return proxy_request_needs_redirect(proxied) &&
           previews_redirect(preview->previews, preview->request, proxied,
                             is_port_token(preview, proxied->query_token));
}

static char *host_for_guest(const PreviewRequest *preview)
{
    const ExposureRow *row = exposures_rule(preview->exposures, preview->name->port);

    if (!row || !row->host)
        return NULL;

    g_autofree char *port = g_strdup_printf("%u", preview->name->port);
    GString *host = g_string_new(row->host);
    g_string_replace(host, "${PORT}", port, 0);
    return g_string_free(host, FALSE);
}

/* Every token that opens the sandbox or this port, whichever key it was issued to. */
static GStrv list_tokens(const PreviewRequest *preview)
{
    g_autoptr(GStrvBuilder) secrets = g_strv_builder_new();

    for (guint i = 0; i < preview->tokens->len; i++) {
        const TokenRow *access = preview->tokens->pdata[i];
        g_autofree char *traffic = credentials_traffic_token(access->token);
        g_autofree char *own = port_token(preview, access);

        g_strv_builder_add_many(secrets, access->token, traffic, own, NULL);
    }
    return g_strv_builder_end(secrets);
}

static bool forward(const PreviewRequest *preview, GError **error)
{
    g_auto(GStrv) secrets = list_tokens(preview);
    g_autofree char *host = host_for_guest(preview);
    Rewrite rewrite = {host, preview->previews->site.is_secure,
                       .tokens = (const char *const *)secrets};
    g_autofree char *head = rewrite_request(preview->proxied, &rewrite, error);

    /* Anyone may visit a public preview, so a stalled visitor must not keep its connection. */
    request_limit_stalls(preview->request, preview->previews->options.server.idle_seconds);
    if (!head ||
        !inbound_connect(preview->connection, &(Actor){0}, request_socket(preview->request), error))
        return false;

    g_autoptr(Proxy) proxy = proxy_open(preview->request, preview->proxied, head,
                                        inbound_upstream(preview->connection), error);
    return proxy && proxy_relay(proxy, error);
}

void previews_serve_port(Previews *previews, Request *request, const PortName *name)
{
    g_autoptr(Headers) headers = request_headers(request);
    g_auto(ProxyRequest) proxied = proxy_request_read(
        request_method(request), request_target(request), headers, previews->site.is_secure);
    g_auto(PreviewRequest) preview = {previews, request, name, .proxied = &proxied};
    g_autoptr(GError) error = NULL;

    if (request_check_limits(request, &error) && find_sandbox(&preview, &error) &&
        admit(&preview, &error) && (redirect(&preview) || forward(&preview, &error)))
        return;
    if (!request_is_streaming(request))
        error_page_send(request, proxy_request_is_for_page(&proxied), name, error);
}
