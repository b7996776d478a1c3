/* Each part, and the settings and other parts that it is handed. */
#include "common/files.h"
#include "common/log.h"
#include "common/paths.h"
#include "daemon/daemon.h"
#include "daemon/service/event/summary.h"
#include "daemon/service/monitor/webhook.h"
#include "daemon/service/secret/secrets.h"
#include "daemon/store/state-dir.h"

static bool open_records(Daemon *daemon, GError **error)
{
    const Settings *settings = &daemon->settings;
    AuditOptions options = {settings->state_dir, settings->audit_keep, settings->audit_max_size};
    Api *api = &daemon->api;

    api->events = events_new();
    api->metrics = metrics_new(api->events);
    daemon->bookings = bookings_new(api->events);
    events_listen(api->events, event_log, NULL);
    if (!(api->tenants = tenants_open(daemon->store, (RevokeRequest)request_revoke, error)) ||
        !(api->meter = meter_open(daemon->store, api->tenants, settings->prices, error)) ||
        !(api->audit = audit_open(daemon->store, api->events, &options, error)))
        return false;
    audit_start_sealing(api->audit);
    events_emit(api->events,
                (Event){"host.started", .details = event_details("version", HUTCH_VERSION, NULL)});
    return true;
}

static bool start_webhook(const Daemon *daemon, GError **error)
{
    const Settings *settings = &daemon->settings;
    WebhookOptions options = {settings->state_dir, settings->webhook, settings->webhook_secret,
                              settings->webhook_events};

    return !*settings->webhook ||
           webhook_start(daemon->api.audit, daemon->api.events, &options, error);
}

static bool open_hypervisor(Daemon *daemon, GError **error)
{
    const Settings *settings = &daemon->settings;
    g_autofree char *kernel = files_path(settings->cache_dir, "kernel/" FILE_KERNEL);
    g_autofree char *initramfs = paths_built_or_installed(FILE_INITRAMFS, HUTCH_DATA_DIR);
    HypervisorOptions options = {
        .state_dir = settings->state_dir,
        .launcher = settings->launcher,
        .libvirt_uri = settings->libvirt_uri,
        .accelerator = settings->accelerator,
        .transport = settings->transport,
        .kernel = kernel,
        .initramfs = initramfs,
        .privileged = daemon->privileged,
    };

    return (daemon->hypervisor = hypervisor_open(&options, error));
}

static EgressOptions egress_options(const Settings *settings)
{
    return (EgressOptions){
        .allow_private = settings->allow_private,
        .tenant_cap = settings->tenant_cap,
        .e2b_internet = settings->e2b_internet,
        .proxy = settings->proxy,
        .proxy_resolves = g_str_equal(settings->proxy_resolves, "yes"),
        .max_bandwidth = settings->max_bandwidth,
    };
}

static bool open_egress_proxy(Daemon *daemon, GError **error)
{
    const Settings *settings = &daemon->settings;
    Api *api = &daemon->api;

    api->secrets =
        secrets_new(daemon->store, api->events, settings->state_dir, settings->secret_key);
    return (daemon->proxy_supervisor = proxy_supervisor_start(daemon->privileged, error));
}

static SandboxesOptions sandboxes_options(const Daemon *daemon, const Settings *settings)
{
    const Api *api = &daemon->api;

    return (SandboxesOptions){
        .events = api->events,
        .meter = api->meter,
        .limits = {settings->max_sandboxes, settings->max_memory, settings->min_free_memory,
                   settings->min_free_disk, settings->state_dir},
        .pool_size = settings->pool_size,
        .pool_templates = settings->pool_templates,
        .guest_timeout_ms = settings->guest_timeout,
        .keep_ended_ms = settings->keep_ended,
        .meter_interval_ms = settings->meter_interval,
        .keep_usage_ms = settings->keep_usage,
        .egress = api->egress,
        .secrets = api->secrets,
        .proxy_supervisor = daemon->proxy_supervisor,
    };
}

static bool open_builds(Daemon *daemon, GError **error)
{
    const Settings *settings = &daemon->settings;
    g_autofree char *program = paths_built_or_installed("hutch-builder", HUTCH_DATA_DIR);
    Api *api = &daemon->api;
    BuildsOptions options = {
        .sandboxes = api->sandboxes,
        .templates = api->templates,
        .hypervisor = daemon->hypervisor,
        .egress = api->egress,
        .events = api->events,
        .state_dir = settings->state_dir,
        .program = program,
        .max_bytes = settings->max_template_size,
        .cache_bytes = settings->build_cache,
        .memory_bytes = settings->build_memory,
        .timeout_ms = settings->build_timeout,
    };

    return (api->builds = builds_open(&options, error));
}

bool daemon_open_state(Daemon *daemon, GError **error)
{
    const char *directory = daemon->settings.state_dir;

    return state_dir_check_format(directory, error) &&
           (daemon->store = store_open(directory, error)) && open_records(daemon, error) &&
           start_webhook(daemon, error);
}

bool daemon_open_host(Daemon *daemon, GError **error)
{
    EgressOptions options = egress_options(&daemon->settings);

    return (daemon->api.egress = egress_open(daemon->store, &options, error)) &&
           open_egress_proxy(daemon, error) && open_hypervisor(daemon, error);
}

bool daemon_open_sandboxes(Daemon *daemon, GError **error)
{
    g_autofree char *templates_dir = files_path(daemon->settings.cache_dir, "templates");
    SandboxesOptions options = sandboxes_options(daemon, &daemon->settings);
    Api *api = &daemon->api;

    api->host = &daemon->hypervisor->host;
    return (api->templates = templates_open(templates_dir, daemon->store,
                                            daemon->settings.state_dir, api->events, error)) &&
           (api->sandboxes = sandboxes_open(daemon->store, daemon->hypervisor, api->templates,
                                            api->tenants, &options, error)) &&
           open_builds(daemon, error);
}

void daemon_close(Daemon *daemon)
{
    if (daemon->api.builds)
        builds_close(daemon->api.builds);
    if (daemon->api.sandboxes)
        sandboxes_close(daemon->api.sandboxes);
    if (daemon->api.audit) {
        events_emit(daemon->api.events, (Event){.type = "host.stopped"});
        audit_seal(daemon->api.audit);
    }
    if (daemon->hypervisor)
        hypervisor_close(daemon->hypervisor);
}

bool daemon_reload(Daemon *daemon, const Settings *settings, GError **error)
{
    EgressOptions egress = egress_options(settings);
    SandboxesOptions sandboxes = sandboxes_options(daemon, settings);
    g_autofree char *waiting = settings_needing_restart(&daemon->settings, settings);

    /* Only this can fail, so it comes first. */
    if (!egress_reconfigure(daemon->api.egress, &egress, error))
        return false;
    sandboxes_reconfigure(daemon->api.sandboxes, &sandboxes);
    log_configure(settings->log_format, settings->log_requests);
    events_emit(daemon->api.events, (Event){.type = "host.reloaded"});
    if (*waiting)
        g_warning("these settings take effect only at a restart: %s", waiting);
    return true;
}
