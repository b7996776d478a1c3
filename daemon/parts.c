/* Each part, and the settings and other parts that it is handed. */
#include "common/files.h"
#include "common/log.h"
#include "common/paths.h"
#include "daemon/daemon.h"
#include "daemon/front/api/bindings.h"
#include "daemon/runtime/isolate/isolate.h"
#include "daemon/service/binding/controlled.h"
#include "daemon/service/bundle/bundler.h"
#include "daemon/service/command/start-command.h"
#include "daemon/service/command/supervision.h"
#include "daemon/service/dataset/service.h"
#include "daemon/service/event/summary.h"
#include "daemon/service/meter/service.h"
#include "daemon/service/monitor/samples.h"
#include "daemon/service/monitor/webhook.h"
#include "daemon/service/mount/mounts.h"
#include "daemon/service/network/service.h"
#include "daemon/service/network/trust.h"
#include "daemon/service/script/script.h"
#include "daemon/service/secret/service.h"
#include "daemon/service/ssh/install.h"
#include "daemon/service/watch/watchers.h"
#include "daemon/store/state-dir.h"
#include "daemon/worker/outbound.h"

static bool open_records(Daemon *daemon, GError **error)
{
    const Settings *settings = &daemon->settings;
    AuditOptions options = {settings->state_dir, settings->audit_keep, settings->audit_max_size};
    Api *api = &daemon->api;

    api->events = events_new();
    api->metrics = metrics_new(api->events);
    api->pending_builds = pending_builds_new(api->events);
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

static VmSettings vm_settings(const Settings *settings)
{
    return (VmSettings){settings->pool_size, settings->pool_templates, settings->min_free_disk};
}

static IsolateSettings isolate_settings(const Settings *settings)
{
    return (IsolateSettings){settings->pool_size, settings->max_isolates};
}

static SandboxesOptions options_for_sandboxes(const Daemon *daemon, const Settings *settings)
{
    const Api *api = &daemon->api;

    return (SandboxesOptions){
        .store = daemon->store,
        .runtimes = {api->vm, api->isolates},
        .templates = api->templates,
        .tenants = api->tenants,
        .events = api->events,
        .limits = {settings->max_sandboxes, settings->max_memory, settings->min_free_memory,
                   settings->min_free_disk, settings->state_dir},
        .guest_timeout_ms = settings->guest_timeout,
        .keep_ended_ms = settings->keep_ended,
    };
}

/* Every feature of sandboxes, in the order in which its hooks are called. */
static bool add_services(const Daemon *daemon, Sandboxes *sandboxes, GError **error)
{
    const Settings *settings = &daemon->settings;
    const Api *api = &daemon->api;
    Authority *authority = authority_new(settings->state_dir, secrets_vault(api->secrets));

    metering_service_add(sandboxes,
                         &(MeteringOptions){daemon->store, api->tenants, api->meter,
                                            settings->meter_interval, settings->keep_usage});
    network_service_add(sandboxes, &(NetworkOptions){
                                       .egress = api->egress,
                                       .proxy = daemon->proxy_supervisor,
                                       .events = api->events,
                                       .authority = authority,
                                       .secrets = &sandbox_secrets,
                                       .count_sent = sandbox_count_sent,
                                       .ask_worker = outbound_ask_worker,
                                   });
    outbound_service_add(sandboxes);
    secret_service_add(sandboxes, api->secrets, api->egress);
    trust_service_add(sandboxes,
                      &(TrustOptions){authority, api->egress, supervision_renew_variables});
    if (!mount_service_add(sandboxes, daemon->store, api->events, settings->state_dir,
                           settings->guest_timeout, error))
        return false;
    dataset_service_add(sandboxes, api->datasets);
    bundle_service_add(sandboxes, daemon->privileged);
    start_command_service_add(sandboxes);
    supervision_service_add(sandboxes);
    sample_service_add(sandboxes);
    watcher_service_add(sandboxes);
    script_service_add(sandboxes);
    ssh_service_add(sandboxes, settings->cache_dir);
    builds_service_add(sandboxes, settings->state_dir, settings->build_cache);
    controlled_service_add(sandboxes);
    return bindings_service_add(sandboxes, api, error) &&
           worker_service_add(sandboxes, settings->state_dir, error);
}

static bool open_sandboxes(Daemon *daemon, GError **error)
{
    SandboxesOptions options = options_for_sandboxes(daemon, &daemon->settings);
    Sandboxes *sandboxes = sandboxes_new(&options);

    if (!add_services(daemon, sandboxes, error) || !sandboxes_start(sandboxes, error))
        return false;
    daemon->api.sandboxes = sandboxes;
    return true;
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
    g_autofree char *installed = files_path(daemon->settings.cache_dir, "templates");
    g_autofree char *built = files_path(settings_writable_cache(&daemon->settings), "templates");
    g_autofree char *recipes = paths_built_or_installed("rootfs", HUTCH_DATA_DIR);
    BuiltInPaths paths = {{installed, g_str_equal(built, installed) ? NULL : built}, recipes};
    VmSettings vm = vm_settings(&daemon->settings);
    IsolateSettings isolates = isolate_settings(&daemon->settings);
    Api *api = &daemon->api;

    api->hypervisor = daemon->hypervisor;
    return (api->templates = templates_open(&paths, daemon->store, daemon->settings.state_dir,
                                            api->events, error)) &&
           (api->datasets = datasets_open(daemon->store, daemon->settings.state_dir, api->events,
                                          daemon->settings.max_dataset_size, error)) &&
           (api->vm = vm_runtime_new(daemon->hypervisor, api->templates, api->datasets, api->meter,
                                     daemon->settings.guest_timeout, &vm, error)) &&
           (api->isolates = isolate_runtime_new(daemon->privileged, api->templates,
                                                api->vm->boot_id, &isolates, error)) &&
           open_sandboxes(daemon, error) && open_builds(daemon, error);
}

void daemon_close(Daemon *daemon)
{
    if (daemon->api.builds)
        builds_close(daemon->api.builds);
    if (daemon->api.sandboxes) {
        workers_close(workers_of(daemon->api.sandboxes));
        sandboxes_close(daemon->api.sandboxes);
    }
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
    SandboxesOptions sandboxes = options_for_sandboxes(daemon, settings);
    VmSettings vm = vm_settings(settings);
    IsolateSettings isolates = isolate_settings(settings);
    g_autofree char *waiting = settings_needing_restart(&daemon->settings, settings);

    /* Only this can fail, so it comes first. */
    if (!egress_reconfigure(daemon->api.egress, &egress, error))
        return false;
    sandboxes_reconfigure(daemon->api.sandboxes, &sandboxes);
    vm_runtime_reconfigure(daemon->api.vm, &vm);
    isolate_runtime_reconfigure(daemon->api.isolates, &isolates);
    sandboxes_review_network(daemon->api.sandboxes, NULL);
    log_configure(settings->log_format, settings->log_requests);
    events_emit(daemon->api.events, (Event){.type = "host.reloaded"});
    if (*waiting)
        g_warning("these settings take effect only at a restart: %s", waiting);
    return true;
}
