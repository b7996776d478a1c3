/*
 * hutchd.
 *
 * It must survive being killed at any moment, so stopping is the same thing done politely: the
 * parts are built once, are never taken down, and sandboxes go on running without it.
 */
#include "common/paths.h"
#include "daemon/api/api.h"
#include "daemon/e2b/e2b.h"
#include "daemon/event/summary.h"
#include "daemon/http/listener.h"
#include "daemon/http/server.h"
#include "daemon/log.h"
#include "daemon/monitor/webhook.h"
#include "daemon/notify.h"
#include "daemon/sandbox/drain.h"
#include "daemon/secret/secrets.h"
#include "daemon/settings.h"
#include "daemon/store/backup.h"
#include "daemon/store/files.h"
#include "daemon/store/state-dir.h"
#include "daemon/vm/doctor.h"
#include "proto/scope.h"

#include <grp.h>
#include <malloc.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

typedef struct {
    Settings settings;
    int lock;
    Store *store;
    Hypervisor *hypervisor;
    Gateway *gateway;
    Api api;
    E2b e2b;
    sem_t stop_asked;
} Daemon;

static bool find_group(const char *name, gid_t *gid, GError **error)
{
    const struct group *group = *name ? getgrnam(name) : NULL;

    *gid = group ? group->gr_gid : (gid_t)-1;
    return group || !*name || fail(error, ERROR_INVALID, "group: there is no group '%s'", name);
}

static bool open_records(Daemon *daemon, GError **error)
{
    const Settings *settings = &daemon->settings;
    AuditOptions options = {settings->state_dir, settings->audit_keep, settings->audit_max_size};
    Api *api = &daemon->api;

    api->events = events_new();
    api->metrics = metrics_new(api->events);
    events_listen(api->events, event_log, NULL);
    if (!(api->tenants = tenants_open(daemon->store, error)) ||
        !(api->meter = meter_open(daemon->store, api->tenants, settings->prices, error)) ||
        !(api->audit = audit_open(daemon->store, api->events, &options, error)))
        return false;
    audit_keep_sealing(api->audit);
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
        .libvirt_uri = settings->libvirt_uri,
        .accelerator = settings->accelerator,
        .transport = settings->transport,
        .kernel = kernel,
        .initramfs = initramfs,
    };

    return (daemon->hypervisor = hypervisor_open(&options, error));
}

static bool open_egress(Daemon *daemon, GError **error)
{
    const Settings *settings = &daemon->settings;
    EgressOptions options = {
        .allow_private = settings->allow_private,
        .tenant_cap = settings->tenant_cap,
        .e2b_internet = settings->e2b_internet,
        .proxy = settings->proxy,
        .proxy_resolves = g_str_equal(settings->proxy_resolves, "yes"),
        .max_bandwidth = settings->max_bandwidth,
    };

    return (daemon->api.egress = egress_open(daemon->store, &options, error));
}

static bool open_gateway(Daemon *daemon, GError **error)
{
    const Settings *settings = &daemon->settings;
    Api *api = &daemon->api;

    api->secrets =
        secrets_new(daemon->store, api->events, settings->state_dir, settings->secret_key);
    return (daemon->gateway = gateway_start(api->secrets, settings->upstream_ca, error));
}

static bool open_sandboxes(Daemon *daemon, GError **error)
{
    const Settings *settings = &daemon->settings;
    g_autofree char *templates_dir = files_path(settings->cache_dir, "templates");
    Api *api = &daemon->api;
    SandboxesOptions options = {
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
        .gateway = daemon->gateway,
    };

    api->host = &daemon->hypervisor->host;
    return (api->templates = templates_open(templates_dir, daemon->store, daemon->hypervisor,
                                            api->events, error)) &&
           (api->sandboxes = sandboxes_open(daemon->store, daemon->hypervisor, api->templates,
                                            api->tenants, &options, error));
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

static void serve_network(Request *request, void *context)
{
    const Daemon *daemon = context;
    PortName name = previews_name_of(daemon->api.previews, request);

    if (name.port && !port_is_reserved(name.port))
        previews_serve(daemon->api.previews, request, &name);
    else if (!name.port && g_str_has_prefix(request_path(request), "/v1/"))
        api_serve_tenant(request, &daemon->api);
    else
        e2b_serve(request, &daemon->e2b);
}

static int open_network_listener(Daemon *daemon, GError **error)
{
    const Settings *settings = &daemon->settings;
    auto_fd int listener = listener_open_tcp(settings->listen, &daemon->api.listen, error);

    if (listener < 0 || listener_is_loopback(listener))
        return steal_fd(&listener);
    if (host_is_emulating(&daemon->hypervisor->host) &&
        g_str_equal(settings->expose_emulation, "no")) {
        fail(error, ERROR_DENIED,
             "will not listen at %s: guests are emulated, which is no security boundary. Listen on "
             "loopback, or set expose-emulation to yes",
             settings->listen);
        return -1;
    }
    if (!settings->tls_key)
        g_warning("keys will cross the network in the clear: set tls-certificate and tls-key");
    return steal_fd(&listener);
}

static bool serve_monitors(Daemon *daemon, const ServerOptions *options, GError **error)
{
    if (!*daemon->settings.monitor_listen)
        return true;

    int listener =
        listener_open_tcp(daemon->settings.monitor_listen, &daemon->api.monitor_listen, error);
    return (listener >= 0 &&
            server_start(listener, options, api_serve_monitor, &daemon->api, error)) ||
           fail_within(error, "monitor-listen");
}

/* NETWORK is -1 if there is no such listener. */
static bool serve(Daemon *daemon, int management, int network, GError **error)
{
    const Settings *settings = &daemon->settings;
    Api *api = &daemon->api;
    ServerOptions plain = {.max_connections = settings->max_connections,
                           .idle_seconds = CLAMP(settings->idle_timeout / 1000, 1, 24 * 60 * 60)};
    ServerOptions public = plain;

    public.tls_certificate = settings->tls_certificate;
    public.tls_key = settings->tls_key;

    PreviewsOptions previews = {settings->domain, settings->state_dir, api->listen,
                                network < 0 ? plain : public};
    if (!(api->previews = previews_open(daemon->store, api->sandboxes, &previews, error)))
        return false;
    daemon->e2b = (E2b){
        .sandboxes = api->sandboxes,
        .templates = api->templates,
        .builds = api->builds,
        .bookings = bookings_new(),
        .egress = api->egress,
        .tenants = api->tenants,
        .events = api->events,
        .audit = api->audit,
        .previews = api->previews,
        .has_tls = settings->tls_key != NULL,
        .ports_are_public = g_str_equal(settings->e2b_ports, "public"),
    };
    return (network < 0 || server_start(network, &public, serve_network, daemon, error)) &&
           serve_monitors(daemon, &plain, error) &&
           server_start(management, &plain, api_serve_socket, api, error);
}

static void announce(const Daemon *daemon)
{
    g_autoptr(GArray) findings = sandboxes_examine(daemon->api.sandboxes);

    for (guint i = 0; i < findings->len; i++)
        if (g_array_index(findings, Finding, i).status != FINDING_OK)
            g_warning("%s", g_array_index(findings, Finding, i).detail);
    if (daemon->api.listen)
        g_message("serving holders of a key at %s://%s",
                  daemon->settings.tls_key ? "https" : "http", daemon->api.listen);
    g_message("hutchd " HUTCH_VERSION " is ready at %s (%s, %s)", daemon->settings.socket,
              daemon->api.host->accelerator, daemon->api.host->transport);
    notify_service_manager("READY=1");
}

static void *resume_drained(void *sandboxes)
{
    int64_t count;

    sandboxes_undrain(sandboxes, &count, NULL);
    if (count > 0)
        g_message("resumed %ld sandboxes that were drained", count);
    return NULL;
}

/* The socket comes early, so that clients wait for the start in its queue. */
static bool start(Daemon *daemon, GError **error)
{
    const Settings *settings = &daemon->settings;

    if (!find_group(settings->group, &daemon->api.group, error) ||
        (daemon->lock = state_dir_claim(settings->state_dir, error)) < 0 ||
        !(daemon->store = store_open(settings->state_dir, error)) || !open_records(daemon, error) ||
        !start_webhook(daemon, error))
        return false;

    int management = listener_open_unix(settings->socket, daemon->api.group, error), network = -1;
    if (management < 0)
        return false;
    if (open_egress(daemon, error) && open_gateway(daemon, error) &&
        open_hypervisor(daemon, error) &&
        (!*settings->listen || (network = open_network_listener(daemon, error)) >= 0) &&
        open_sandboxes(daemon, error) && open_builds(daemon, error) &&
        serve(daemon, management, network, error))
        return true;
    unlink(settings->socket);
    return false;
}

static void *run(void *argument)
{
    Daemon *daemon = argument;
    g_autoptr(GError) error = NULL;
    bool started = start(daemon, &error);

    if (started) {
        announce(daemon);
        if (g_str_equal(daemon->settings.resume_drained, "yes"))
            g_thread_unref(g_thread_new("resume", resume_drained, daemon->api.sandboxes));
        while (sem_wait(&daemon->stop_asked) < 0)
            continue;
        state_dir_announce_leaving(daemon->lock);
        unlink(daemon->settings.socket);
        g_message("hutchd is stopping");
    } else {
        g_critical("%s", error->message);
    }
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
    _exit(started ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void prepare_process(void)
{
    struct rlimit descriptors;

    /* A jailed QEMU must be able to read what is linked into its directory. */
    umask(022);
    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = MIN(descriptors.rlim_max, 65536);
    setrlimit(RLIMIT_NOFILE, &descriptors);

    /* Threads are many and mostly asleep. An arena for each would only hold on to memory. */
    mallopt(M_ARENA_MAX, 2);

    /* libvirt warns twice about every machine that has QEMU options of its own. */
    setenv("LIBVIRT_DEBUG", "4", 0);
    signal(SIGPIPE, SIG_IGN);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    /* QEMU inherits this. A guest's memory is a file, and gets no huge pages in any case; in the
     * rest of QEMU they only round up what each machine costs. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

static bool copy_state(const Settings *settings, GError **error)
{
    return settings->backup ? backup_write(settings->state_dir, settings->backup, error)
                            : backup_restore(settings->state_dir, settings->restore, error);
}

/*
 * libvirt daemonises each QEMU, and then waits for someone to reap it. Orphans become children of
 * the first thread, which therefore starts none of its own, and reaps only its own.
 */
int main(int argc G_GNUC_UNUSED, char **argv)
{
    Daemon daemon = {0};
    g_autoptr(GError) error = NULL;
    sigset_t signals;

    bool loaded = settings_load(&daemon.settings, argv, &error);
    if (!loaded || daemon.settings.backup || daemon.settings.restore) {
        if (!loaded || !copy_state(&daemon.settings, &error))
            g_printerr("hutchd: %s\n", error->message);
        settings_clear(&daemon.settings);
        return error ? EXIT_FAILURE : EXIT_SUCCESS;
    }
    log_start();
    prepare_process();
    sem_init(&daemon.stop_asked, 0, 0);

    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    g_thread_new("daemon", run, &daemon);

    for (;;) {
        int received = sigwaitinfo(&signals, NULL);

        if (received == SIGINT || received == SIGTERM)
            sem_post(&daemon.stop_asked);
        while (waitpid(-1, NULL, WNOHANG | __WNOTHREAD) > 0)
            continue;
    }
}
