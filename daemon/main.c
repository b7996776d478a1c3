/*
 * hutchd.
 *
 * It starts in two steps. With one thread, and as root if root started it, it does what needs
 * privileges, and then gives them up: see privileges.c. Only then does it open the database and
 * build its parts.
 *
 * Sandboxes keep running when hutchd stops or is killed, and the next hutchd adopts them.
 */
#include "common/log.h"
#include "common/paths.h"
#include "common/scope.h"
#include "daemon/backup/backup.h"
#include "daemon/confinement/lookup.h"
#include "daemon/daemon.h"
#include "daemon/notify.h"
#include "daemon/privileges.h"
#include "daemon/runtime/vm/qemu/doctor.h"
#include "daemon/sandbox/drain.h"
#include "daemon/store/state-dir.h"

#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    TRIM_SECONDS = 10,
    SWEEP_SECONDS = 60,
};

typedef struct {
    Daemon daemon;
    char **argv;
    BindMounts *mounts; /* until the parts have read their files */
    int notify;
    GAsyncQueue *signals; /* from the first thread */
} Process;

static void announce(const Daemon *daemon)
{
    g_autoptr(GArray) findings = api_examine(&daemon->api);
    const Host *host = &daemon->hypervisor->host;
    g_autofree char *machines = g_str_equal(host->accelerator, HOST_NONE)
                                    ? g_strdup("no machines")
                                    : g_strdup_printf("%s, %s", host->accelerator, host->transport);

    for (guint i = 0; i < findings->len; i++)
        if (g_array_index(findings, Finding, i).status != FINDING_OK)
            g_warning("%s", g_array_index(findings, Finding, i).detail);
    if (daemon->api.listen)
        g_message("serving holders of a key at %s://%s",
                  daemon->settings.tls_key ? "https" : "http", daemon->api.listen);
    g_message("hutchd " HUTCH_VERSION " is ready at %s (%s)", daemon->settings.socket, machines);
}

static void *resume_drained(void *sandboxes)
{
    int64_t count;

    sandboxes_undrain(sandboxes, &count, NULL);
    if (count > 0)
        g_message("resumed %ld sandboxes that were drained", count);
    return NULL;
}

static bool start(Daemon *daemon, GError **error)
{
    return daemon_open_state(daemon, error) && daemon_open_host(daemon, error) &&
           daemon_check_exposure(daemon, error) && daemon_open_sandboxes(daemon, error) &&
           daemon_serve(daemon, error);
}

static int await_signal(Process *process)
{
    void *signal;

    do
        backup_sweep(process->daemon.settings.state_dir);
    while (!(signal =
                 g_async_queue_timeout_pop(process->signals, SWEEP_SECONDS * G_TIME_SPAN_SECOND)));
    return GPOINTER_TO_INT(signal);
}

static bool reload(Process *process, GError **error)
{
    Daemon *daemon = &process->daemon;
    g_auto(Settings) settings = {0};
    auto_fd int file = privileged_open_settings(daemon->privileged, NULL);

    if (file < 0 && errno != ENOENT)
        return fail_errno(error, "cannot read %s", daemon->settings.file);
    return settings_reload(&settings, &daemon->settings, process->argv, file, error) &&
           daemon_reload(daemon, &settings, error);
}

static void reload_until_stopped(Process *process)
{
    while (await_signal(process) == SIGHUP) {
        g_autoptr(GError) error = NULL;

        if (reload(process, &error))
            g_message("the settings are reloaded");
        else
            g_critical("the settings stay as they were: %s", error->message);
    }
}

static void *run(void *argument)
{
    Process *process = argument;
    Daemon *daemon = &process->daemon;
    g_autoptr(GError) error = NULL;
    bool started = start(daemon, &error);

    g_clear_pointer(&process->mounts, bind_mounts_free);
    if (started) {
        announce(daemon);
        notify_ready(&process->notify);
        if (g_str_equal(daemon->settings.resume_drained, "yes"))
            g_thread_unref(g_thread_new("resume", resume_drained, daemon->api.sandboxes));
        reload_until_stopped(process);
        state_dir_announce_stopping(daemon->lock);
        g_message("hutchd is stopping");
    } else {
        g_critical("%s", error->message);
    }
    privileged_ask(daemon->privileged, PRIVILEGED_REMOVE_SOCKET, NULL);
    daemon_close(daemon);
    _exit(started ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void prepare_process(void)
{
    struct rlimit descriptors;

    /* What root's shell has left open must not reach hutchd's user. */
    if (geteuid() == 0)
        closefrom(STDERR_FILENO + 1);

    /* A jailed QEMU must be able to read what is linked into its directory. */
    umask(022);
    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = MIN(descriptors.rlim_max, 65536);
    setrlimit(RLIMIT_NOFILE, &descriptors);

    /* Threads are many and mostly asleep, and only the first arena can be trimmed in full. */
    mallopt(M_ARENA_MAX, 1);

    /* libvirt warns twice about every machine that has QEMU options of its own. */
    setenv("LIBVIRT_DEBUG", "4", 0);
    signal(SIGPIPE, SIG_IGN);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    /* Huge pages would round up the stack of each thread. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

/* Root may run what it finds in the cache, so hutchd's user must have no say in that. */
static bool install_templates(const Settings *settings, GError **error)
{
    g_autofree char *script = paths_built_or_installed("scripts/install-template", HUTCH_DATA_DIR);
    g_autofree char *names = g_strjoinv(",", settings->install_templates);

    if (!path_check_trusted(settings_writable_cache(settings), error))
        return false;
    g_setenv("HUTCH_CACHE_DIR", settings_writable_cache(settings), TRUE);
    execl(script, script, settings->cache_dir, names, NULL);
    return fail_errno(error, "cannot run %s", script);
}

static bool run_once(const Settings *settings, GError **error)
{
    if (settings->install_templates)
        return install_templates(settings, error);
    return settings->backup ? backup_write(settings->state_dir, settings->backup, error)
                            : backup_restore(settings->state_dir, settings->restore, error);
}

/*
 * Each QEMU is orphaned as it starts, and so are libvirt's processes. Orphans become children of
 * the first thread. It reaps only its own children, so other threads can wait for theirs.
 */
int main(int argc G_GNUC_UNUSED, char **argv)
{
    Process process = {.argv = argv};
    Settings *settings = &process.daemon.settings;
    g_autoptr(GError) error = NULL;
    sigset_t signals;

    bool loaded = settings_load(settings, argv, &error);
    if (!loaded || settings->backup || settings->restore || settings->install_templates) {
        if (!loaded || !run_once(settings, &error))
            g_printerr("hutchd: %s\n", error->message);
        settings_clear(settings);
        return error ? EXIT_FAILURE : EXIT_SUCCESS;
    }
    log_configure(settings->log_format, settings->log_requests);
    prepare_process();
    process.notify = notify_open();
    if (!(process.mounts = privileges_use_and_drop(&process.daemon, &error))) {
        g_critical("%s", error->message);
        _exit(EXIT_FAILURE);
    }
    process.signals = g_async_queue_new();

    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    privileged_watch(process.daemon.privileged);
    g_thread_new("daemon", run, &process);

    for (;;) {
        int received = sigtimedwait(&signals, NULL, &(struct timespec){.tv_sec = TRIM_SECONDS});

        /* By itself, malloc keeps nearly all that a burst of work has freed. */
        if (received < 0)
            malloc_trim(0);
        if (received > 0 && received != SIGCHLD)
            g_async_queue_push(process.signals, GINT_TO_POINTER(received));
        while (waitpid(-1, NULL, WNOHANG | __WNOTHREAD) > 0)
            continue;
    }
}
