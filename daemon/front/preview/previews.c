/* Which ports are exposed, and at which listener. */
#include "common/files.h"
#include "common/timestamp.h"
#include "daemon/front/http/listener.h"
#include "daemon/front/preview/private.h"

bool previews_serve(Previews *previews, Request *request)
{
    const char *host = request_header(request, "Host");
    g_autofree char *worker = site_worker_of(&previews->site, host);
    PortName name = worker ? (PortName){0} : site_name_of(&previews->site, host);

    if (worker)
        previews_serve_worker(previews, request, worker);
    else if (name.port && !port_is_reserved(name.port))
        previews_serve_port(previews, request, &name);
    else
        return false;
    return true;
}

bool previews_may_run_inline(const Previews *previews, const Request *request)
{
    g_autofree char *worker = site_worker_of(&previews->site, request_header(request, "Host"));

    return worker != NULL;
}

bool previews_redirect(const Previews *previews, Request *request, const ProxyRequest *proxied,
                       bool is_valid)
{
    g_autofree char *cookie = credentials_cookie(proxied->query_token, previews->site.is_secure);
    /* The host is included, because a path that starts with two slashes would name another host. */
    g_autofree char *location =
        g_strconcat("//", request_header(request, "Host"), proxied->target, NULL);

    if (is_valid)
        request_add_header(request, "Set-Cookie", cookie);
    request_add_header(request, "Location", location);
    request_add_header(request, "Cache-Control", "no-store");
    return request_reply_empty(request, 303);
}

static void serve_loopback(Request *request, void *previews)
{
    static const char text[] =
        "This port serves only the URLs that `hutch expose` and `hutch worker deploy` print.\n";

    if (!previews_serve(previews, request))
        request_reply(request, 404, "text/plain", text, strlen(text));
}

static bool may_run_inline(const Request *request, void *previews)
{
    return previews_may_run_inline(previews, request);
}

static int listen_on_loopback(int64_t port, char **bound, GError **error)
{
    g_autofree char *address = g_strdup_printf("127.0.0.1:%ld", port);

    return listener_open_tcp(address, bound, error);
}

static void record_listener(Previews *previews, const char *address)
{
    HOLD_EXPOSURES(previews);
    previews->has_listener = true;
    if (!previews->site.is_fixed)
        previews->site.port = site_port_of(address);
}

/* The port is remembered, so that URLs outlast a restart unless something else has taken it. */
static bool ensure_listener(Previews *previews, GError **error)
{
    if (previews->has_listener)
        return true;

    g_autofree char *path = files_path(previews->options.state_dir, "previews.json");
    auto_json json_object *kept = files_read_json(path, NULL) ?: json_object_new_object();
    g_autofree char *bound = NULL;
    auto_fd int listener = listen_on_loopback(message_int(kept, "port", 0), &bound, NULL);

    if (listener < 0 && (listener = listen_on_loopback(0, &bound, error)) < 0)
        return false;
    message_set_int(kept, "port", site_port_of(bound));
    if (!files_replace_json(path, kept, error) ||
        !server_start(steal_fd(&listener), &previews->options.server, serve_loopback, previews,
                      error))
        return false;
    record_listener(previews, bound);
    g_message("serving previews at %s", bound);
    return true;
}

bool previews_listen(Previews *previews, GError **error)
{
    g_autoptr(GMutexLocker) changing = g_mutex_locker_new(&previews->changing);

    return ensure_listener(previews, error);
}

static bool has_urls(const Previews *previews)
{
    g_autoptr(GPtrArray) workers = workers_list(previews->workers, NULL);

    return workers->len > 0 || store_has_exposures(previews->store);
}

Previews *previews_open(Store *store, Sandboxes *sandboxes, Tenants *tenants,
                        const PreviewsOptions *options, GError **error)
{
    g_autofree Previews *previews = g_new(Previews, 1);
    g_autoptr(GError) failure = NULL;

    *previews =
        (Previews){.options = *options, .store = store, .sandboxes = sandboxes, .tenants = tenants};
    if (!site_read(&previews->site, options->domain, options->server.tls_key, error))
        return NULL;
    g_mutex_init(&previews->changing);
    g_mutex_init(&previews->lock);
    previews->workers = workers_of(sandboxes);
    previews->options.server.may_run_inline = may_run_inline;
    previews->inbound = inbound_table_new();
    if (options->listen)
        record_listener(previews, options->listen);
    else if (has_urls(previews) && !ensure_listener(previews, &failure))
        g_warning("previews are not served: %s", failure->message);
    return g_steal_pointer(&previews);
}

InboundTable *previews_inbound(const Previews *previews)
{
    return previews->inbound;
}

PortName previews_name_of(const Previews *previews, const Request *request)
{
    return site_name_of(&previews->site, request_header(request, "Host"));
}

/* A proxy or a tunnel may give the listener another port, which the client's own request shows. */
char *previews_domain_for(const Previews *previews, const Request *request)
{
    const Site *site = &previews->site;

    return site_authority(
        site, site->is_fixed ? site->port : site_port_of(request_header(request, "Host") ?: ""));
}

char *previews_url(Previews *previews, const ExposureRow *row)
{
    HOLD_EXPOSURES(previews);
    g_autofree char *url = site_url(&previews->site, row->sandbox, row->port);

    return g_strconcat(url, row->is_public ? NULL : "?" TOKEN_PARAMETER "=", row->token, NULL);
}

char *previews_worker_url(Previews *previews, const Worker *worker, const char *token)
{
    HOLD_EXPOSURES(previews);
    g_autofree char *url = site_worker_url(&previews->site, worker_facts(worker)->id);

    return g_strconcat(url, token ? "?" TOKEN_PARAMETER "=" : NULL, token, NULL);
}

GPtrArray *previews_list(Previews *previews, Sandbox *sandbox, GError **error)
{
    g_autoptr(SandboxRow) owner = sandbox_copy_row(sandbox);
    GPtrArray *rows = store_exposures(previews->store, owner->id, error);

    for (guint i = 0; rows && i < rows->len; i++) {
        ExposureRow *row = rows->pdata[i];

        if (row->key && !tenants_have_key(previews->tenants, row->key))
            row->is_public = false;
    }
    return rows;
}

char *exposure_token(const ExposureRow *row, const Sandbox *sandbox, const TokenRow *access)
{
    if (g_str_equal(access->token, sandbox_token(sandbox)))
        return g_strdup(row->token);

    g_autofree char *digest = g_compute_hmac_for_string(
        G_CHECKSUM_SHA256, (const guchar *)access->token, strlen(access->token), row->token, -1);
    return g_strndup(digest, ID_LENGTH);
}

static void set_token_for(ExposureRow *row, const Sandbox *sandbox, const TokenRow *access)
{
    char *token = exposure_token(row, sandbox, access);

    g_free(row->token);
    row->token = token;
}

GPtrArray *previews_list_for(Previews *previews, Sandbox *sandbox, const Actor *actor,
                             GError **error)
{
    g_autoptr(GPtrArray) rows = previews_list(previews, sandbox, error);
    g_autoptr(TokenRow) access = NULL;

    if (!rows || (rows->len > 0 && !(access = sandbox_issue_token(sandbox, actor, error))))
        return NULL;
    for (guint i = 0; i < rows->len; i++)
        set_token_for(rows->pdata[i], sandbox, access);
    return g_steal_pointer(&rows);
}

const ExposureRow *exposures_find(const GPtrArray *rows, int64_t port)
{
    for (guint i = 0; i < rows->len; i++)
        if (((const ExposureRow *)rows->pdata[i])->port == port)
            return rows->pdata[i];
    return NULL;
}

const ExposureRow *exposures_rule(const GPtrArray *rows, int64_t port)
{
    return exposures_find(rows, port) ?: exposures_find(rows, EVERY_PORT);
}

static bool exposures_are_public(const GPtrArray *rows, int64_t port)
{
    const ExposureRow *row = exposures_rule(rows, port);

    return row && row->is_public;
}

bool exposure_spec_check(const ExposureSpec *spec, GError **error)
{
    static const char host[] = "^([A-Za-z0-9._:\\[\\]-]|\\$\\{PORT\\}){1,255}\\z";

    if (port_is_reserved(spec->port))
        return fail(error, ERROR_INVALID,
                    "port %ld cannot have a URL, as hutch answers E2B's clients there: "
                    "use another, or `hutch forward`",
                    spec->port);
    return !spec->host || g_regex_match_simple(host, spec->host, G_REGEX_RAW, 0) ||
           fail(error, ERROR_INVALID,
                "'%.80s' is not a valid host: write NAME, NAME:3000 or NAME:${PORT}", spec->host);
}

typedef struct {
    const GPtrArray *rows;
    int64_t port;
} Unexposed;

static bool is_unexposed(uint16_t port, void *context)
{
    const Unexposed *unexposed = context;

    return unexposed->port == port ||
           (unexposed->port == EVERY_PORT && !exposures_find(unexposed->rows, port));
}

/* ROWS are those from before the change. */
static void close_connections(Previews *previews, const GPtrArray *rows, const ExposureRow *changed)
{
    HOLD_EXPOSURES(previews);
    inbound_close_previews(previews->inbound, changed->sandbox, is_unexposed,
                           &(Unexposed){rows, changed->port});
}

void exposure_describe(const ExposureRow *row, json_object *object)
{
    if (row->port == EVERY_PORT)
        message_set_string(object, "port", "all");
    else
        message_set_int(object, "port", row->port);
    message_set_bool(object, "public", row->is_public);
    message_set_string(object, "host", row->host);
}

static void emit_change(Sandbox *sandbox, const Actor *actor, const char *type,
                        const ExposureRow *row)
{
    json_object *details = json_object_new_object();

    exposure_describe(row, details);
    sandbox_emit(sandbox, actor, type, details);
}

static ExposureRow *next_row(const TokenRow *access, const ExposureSpec *spec,
                             const ExposureRow *old)
{
    ExposureRow row = {
        .id = g_strdup_printf("%ld-%s", spec->port, access->sandbox),
        .sandbox = g_strdup(access->sandbox),
        .port = spec->port,
        .token = old ? g_strdup(old->token) : id_new(),
        .key = *access->key ? g_strdup(access->key) : NULL,
        .is_public = spec->is_public,
        .host = g_strdup(spec->host),
        .created_at = old ? old->created_at : now_ms(),
    };

    return g_memdup2(&row, sizeof row);
}

static bool check_exposable(const SandboxRow *sandbox, const GPtrArray *rows, int64_t port,
                            GError **error)
{
    if (sandbox_row_is(sandbox, STATE_ENDED))
        return fail(error, ERROR_SANDBOX_ENDED, "the sandbox has ended (%s)", sandbox->reason);
    return rows->len < MAX_EXPOSURES_PER_SANDBOX || exposures_find(rows, port) ||
           fail(error, ERROR_QUOTA, "%d of the sandbox's ports are exposed, which is the limit",
                MAX_EXPOSURES_PER_SANDBOX);
}

ExposureRow *previews_expose(Previews *previews, Sandbox *sandbox, const Actor *actor,
                             const ExposureSpec *spec, GError **error)
{
    g_autoptr(SandboxRow) owner = sandbox_copy_row(sandbox);
    g_autoptr(TokenRow) access = NULL;
    g_autoptr(GMutexLocker) changing = g_mutex_locker_new(&previews->changing);
    g_autoptr(GPtrArray) rows = previews_list(previews, sandbox, error);

    if (!rows || !exposure_spec_check(spec, error) ||
        !check_exposable(owner, rows, spec->port, error) || !ensure_listener(previews, error) ||
        !(access = sandbox_issue_token(sandbox, actor, error)))
        return NULL;

    g_autoptr(ExposureRow) row = next_row(access, spec, exposures_find(rows, spec->port));
    if (!store_put_exposure(previews->store, row, error))
        return NULL;
    if (exposures_are_public(rows, spec->port) && !spec->is_public)
        close_connections(previews, rows, row);
    emit_change(sandbox, actor, "port.exposed", row);
    set_token_for(row, sandbox, access);
    return g_steal_pointer(&row);
}

bool previews_unexpose(Previews *previews, Sandbox *sandbox, const Actor *actor, int64_t port,
                       GError **error)
{
    g_autoptr(GMutexLocker) changing = g_mutex_locker_new(&previews->changing);
    g_autoptr(GPtrArray) rows = previews_list(previews, sandbox, error);
    if (!rows)
        return false;

    const ExposureRow *row = exposures_find(rows, port);
    if (!row && exposures_are_public(rows, port))
        return fail(error, ERROR_CONFLICT,
                    "the sandbox was created with every port public: unexpose the port `all`");
    if (!row)
        return fail(error, ERROR_NOT_FOUND, "that port is not exposed: `hutch ports` lists them");
    if (!store_delete_exposure(previews->store, row->id, error))
        return false;
    close_connections(previews, rows, row);
    emit_change(sandbox, actor, "port.unexposed", row);
    return true;
}
