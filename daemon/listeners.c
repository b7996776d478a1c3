/* Where hutchd listens, and which part answers each request. */
#include "daemon/daemon.h"
#include "daemon/front/dashboard/pages.h"
#include "daemon/front/http/listener.h"
#include "daemon/front/http/server.h"

#include <grp.h>

static bool open_management(Daemon *daemon, GError **error)
{
    const char *name = daemon->settings.group;
    const struct group *group = *name ? getgrnam(name) : NULL;

    if (*name && !group)
        return fail(error, ERROR_INVALID, "group: there is no group '%s'", name);
    daemon->api.group = group ? group->gr_gid : (gid_t)-1;
    daemon->listeners.management =
        listener_open_unix(daemon->settings.socket, daemon->api.group, error);
    return daemon->listeners.management >= 0;
}

static bool open_tcp(const char *address, int *listener, char **bound, GError **error)
{
    *listener = *address ? listener_open_tcp(address, bound, error) : -1;
    return !*address || *listener >= 0;
}

/* The management socket comes last, so that a failure leaves no file. */
bool daemon_listen(Daemon *daemon, GError **error)
{
    const Settings *settings = &daemon->settings;
    Listeners *listeners = &daemon->listeners;
    Api *api = &daemon->api;

    return open_tcp(settings->listen, &listeners->network, &api->listen, error) &&
           (open_tcp(settings->monitor_listen, &listeners->monitor, &api->monitor_listen, error) ||
            fail_within(error, "monitor-listen")) &&
           open_management(daemon, error);
}

static void serve_network(Request *request, void *context)
{
    const Daemon *daemon = context;

    if (previews_serve(daemon->api.previews, request))
        return;

    PortName name = previews_name_of(daemon->api.previews, request);
    if (!name.port && g_str_has_prefix(request_path(request), "/v1/"))
        api_serve_tenant(request, &daemon->api);
    else if (!name.port && pages_have(request))
        pages_serve(request);
    else
        e2b_serve(request, &daemon->api);
}

static bool may_run_inline(const Request *request, void *daemon)
{
    return previews_may_run_inline(((const Daemon *)daemon)->api.previews, request);
}

bool daemon_check_exposure(const Daemon *daemon, GError **error)
{
    const Settings *settings = &daemon->settings;

    if (daemon->listeners.network < 0 || listener_is_loopback(daemon->listeners.network))
        return true;
    if (host_is_emulating(&daemon->hypervisor->host) &&
        g_str_equal(settings->expose_emulation, "no"))
        return fail(error, ERROR_DENIED,
                    "will not listen at %s: guests are emulated, which is no security boundary. "
                    "Listen on loopback, or set expose-emulation to yes",
                    settings->listen);
    if (!settings->tls_key)
        g_warning("keys will cross the network in the clear: set tls-certificate and tls-key");
    return true;
}

static bool serve_monitors(Daemon *daemon, const ServerOptions *options, GError **error)
{
    return daemon->listeners.monitor < 0 ||
           server_start(daemon->listeners.monitor, options, api_serve_monitor, &daemon->api,
                        error) ||
           fail_within(error, "monitor-listen");
}

bool daemon_serve(Daemon *daemon, GError **error)
{
    int network = daemon->listeners.network;
    const Settings *settings = &daemon->settings;
    Api *api = &daemon->api;
    ServerOptions plain = {.max_connections = settings->max_connections,
                           .idle_seconds = CLAMP(settings->idle_timeout / 1000, 1, 24 * 60 * 60)};
    ServerOptions public = plain;

    public.tls_certificate = settings->tls_certificate;
    public.tls_key = settings->tls_key;
    public.may_run_inline = may_run_inline;

    PreviewsOptions previews = {settings->domain, settings->state_dir, api->listen,
                                network < 0 ? plain : public};
    if (!(api->previews =
              previews_open(daemon->store, api->sandboxes, api->tenants, &previews, error)))
        return false;
    api->dashboard = dashboard_new(&plain, api_serve_dashboard, api);
    api->signers = signers_new(api->sandboxes);
    api->has_tls = settings->tls_key != NULL;
    api->ports_are_public = g_str_equal(settings->e2b_ports, "public");
    return (network < 0 || server_start(network, &public, serve_network, daemon, error)) &&
           serve_monitors(daemon, &plain, error) &&
           server_start(daemon->listeners.management, &plain, api_serve_socket, api, error);
}
