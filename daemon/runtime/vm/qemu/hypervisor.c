#include "daemon/runtime/vm/qemu/hypervisor.h"

#include "common/files.h"
#include "daemon/privsep/jails.h"
#include "daemon/runtime/host-resources.h"
#include "daemon/runtime/vm/qemu/host-paths.h"
#include "daemon/store/dataset-rows.h"
#include "daemon/store/images.h"

#include <sys/stat.h>

enum {
    /* Before 8.2, QEMU opens a privately mapped file for writing, and a guest can punch holes in
     * it. */
    OLDEST_QEMU = 8002000,
    SPARE_DISK_BYTES = 4 * 1024 * 1024,
};

typedef struct {
    BackgroundJob job;
    Hypervisor *hypervisor;
    char *id;
} Deferred;

static void run_deferred(void *argument)
{
    g_autofree Deferred *deferred = argument;
    g_autofree char *id = deferred->id;

    deferred->job(deferred->hypervisor, id);
}

void hypervisor_defer(Hypervisor *hypervisor, BackgroundJob job, const char *id)
{
    Deferred deferred = {job, hypervisor, g_strdup(id)};

    background_add(hypervisor->background, run_deferred, g_memdup2(&deferred, sizeof deferred));
}

static bool make_directories(Hypervisor *hypervisor, GError **error)
{
    return files_make_directory(hypervisor->links_dir, 0700, error) &&
           files_make_directory(hypervisor->images_dir, 0700, error) &&
           files_make_directory(hypervisor->machines_dir, 0711, error) &&
           files_make_directory(hypervisor->snapshots_dir, 0700, error);
}

/* A machine without a description was never started, and one from before a reboot needs no
 * launcher, which may not even be available any more. */
static bool is_of_other_launcher(const Hypervisor *hypervisor, const char *id)
{
    g_autofree char *path = files_path(hypervisor->machines_dir, "%s/" FILE_MACHINE, id);
    auto_json json_object *description = files_read_json(path, NULL);

    return g_str_equal(message_string(description, "boot_id", ""), hypervisor->host.boot_id) &&
           !g_str_equal(message_string(description, "launcher", ""), hypervisor->launcher->name);
}

Launcher *hypervisor_launcher_of(const Hypervisor *hypervisor, const char *id)
{
    return hypervisor->former_launcher && is_of_other_launcher(hypervisor, id)
               ? hypervisor->former_launcher
               : hypervisor->launcher;
}

static Launcher *open_launcher(const Hypervisor *hypervisor, const HypervisorOptions *options,
                               bool direct, GError **error)
{
    return direct ? launcher_open_direct(hypervisor->privileged, hypervisor->machines_dir, error)
                  : launcher_open_libvirt(hypervisor->privileged, options->libvirt_uri,
                                          hypervisor->machines_dir, error);
}

static bool check_installed(const HypervisorOptions *options, GError **error)
{
    g_autofree char *qemu_img = g_find_program_in_path("qemu-img");

    if (g_str_equal(options->accelerator, HOST_NONE))
        return fail(error, ERROR_INCOMPATIBLE, "its accelerator is set to none: change that");
    if (!g_file_test(options->kernel, G_FILE_TEST_EXISTS))
        return fail(
            error, ERROR_INCOMPATIBLE,
            "its cache-dir has no guest kernel: run scripts/quickstart, or install a package "
            "of hutch that has one");
    return qemu_img || fail(error, ERROR_INCOMPATIBLE, "there is no qemu-img: " INSTALL_QEMU);
}

static bool check_qemu(const Launcher *launcher, GError **error)
{
    g_autofree char *version = host_format_version(launcher->qemu_version);

    return launcher->qemu_version >= OLDEST_QEMU ||
           fail(error, ERROR_INCOMPATIBLE,
                "QEMU %s lets one guest damage the memory of others: install 8.2 or later "
                "(Debian 12 has it in its backports)",
                version);
}

/* Only what is missing or too old makes a host do without machines. Any other failure may pass, and
 * so stops hutchd. */
static bool open_own_launcher(Hypervisor *hypervisor, const HypervisorOptions *options, bool direct,
                              GError **error)
{
    g_autoptr(GError) cause = NULL;

    if (check_installed(options, &cause) &&
        (hypervisor->launcher = open_launcher(hypervisor, options, direct, &cause)) &&
        check_qemu(hypervisor->launcher, &cause))
        return true;
    if (!error_is(cause, ERROR_INCOMPATIBLE)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    hypervisor->problem = g_strdup_printf(
        "this host runs only isolates, because %s, and then restart hutchd", cause->message);
    hypervisor->launcher = launcher_open_none(hypervisor->privileged);
    hypervisor->host.accelerator = hypervisor->host.transport = HOST_NONE;
    return true;
}

/* hutchd gives up no machine that may still run, just because it could not start another. */
static bool open_former_launcher(Hypervisor *hypervisor, const HypervisorOptions *options,
                                 bool direct, GError **error)
{
    return hypervisor_check_usable(hypervisor, error) &&
           (hypervisor->former_launcher = open_launcher(hypervisor, options, direct, error));
}

static bool open_launchers(Hypervisor *hypervisor, const HypervisorOptions *options, GError **error)
{
    bool direct = g_str_equal(options->launcher, LAUNCHER_DIRECT);
    g_auto(GStrv) ids = files_list(hypervisor->machines_dir);

    if (!open_own_launcher(hypervisor, options, direct, error))
        return false;
    hypervisor->host.launcher = hypervisor->launcher->name;
    hypervisor->host.qemu_version = hypervisor->launcher->qemu_version;
    for (char **id = ids; *id; id++)
        if (is_of_other_launcher(hypervisor, *id))
            return open_former_launcher(hypervisor, options, !direct, error) ||
                   fail_within(error, "the machine %s/%s needs the launcher that started it",
                               hypervisor->machines_dir, *id);
    return true;
}

bool hypervisor_check_usable(const Hypervisor *hypervisor, GError **error)
{
    return !hypervisor->problem || fail(error, ERROR_UNSUPPORTED, "%s", hypervisor->problem);
}

static void choose_transport(Hypervisor *hypervisor, const char *setting)
{
    Host *host = &hypervisor->host;

    if (privileged_ask(hypervisor->privileged, PRIVILEGED_CHECK_VSOCK, NULL))
        hypervisor->vsock =
            vsock_contain(hypervisor->privileged, hypervisor_has_cgroups(hypervisor));

    bool vsock =
        g_str_equal(setting, TRANSPORT_VSOCK) || (host->allows_vsock && !hypervisor->vsock.problem);
    host->transport = vsock ? TRANSPORT_VSOCK : TRANSPORT_SERIAL;
}

char *hypervisor_memory_cgroup(const Hypervisor *hypervisor)
{
    if (!hypervisor->launcher->builds_jail)
        return g_strdup(PRIVILEGED_CGROUP_ROOT "/machine.slice");
    return hypervisor->cgroup_problem ? host_own_cgroup() : g_strdup(PRIVILEGED_CGROUP);
}

bool hypervisor_has_cgroups(const Hypervisor *hypervisor)
{
    return hypervisor->launcher->builds_jail && !hypervisor->cgroup_problem;
}

Hypervisor *hypervisor_open(const HypervisorOptions *options, GError **error)
{
    Hypervisor *hypervisor = g_new(Hypervisor, 1);
    g_autoptr(GError) no_cgroups = NULL;

    *hypervisor = (Hypervisor){
        .privileged = options->privileged,
        .is_turned_off = g_str_equal(options->accelerator, HOST_NONE),
        .runtime_dir = g_strdup(privileged_runtime_dir(options->privileged)),
        .images_dir = images_directory(options->state_dir),
        .datasets_dir = datasets_directory(options->state_dir),
        .machines_dir = files_path(options->state_dir, "machines"),
        .snapshots_dir = files_path(options->state_dir, "snapshots"),
        .kernel = g_strdup(options->kernel),
        .initramfs = g_strdup(options->initramfs),
    };
    hypervisor->links_dir = files_path(hypervisor->runtime_dir, "links");
    hypervisor->own_directories = host_paths_pattern(options, hypervisor->runtime_dir);
    if (!host_probe(&hypervisor->host, options->privileged, options->accelerator,
                    options->transport, error) ||
        !make_directories(hypervisor, error) || !open_launchers(hypervisor, options, error))
        return NULL;
    hypervisor->background = background_new();
    if (hypervisor->launcher->builds_jail &&
        !privileged_ask(options->privileged, PRIVILEGED_ENABLE_CGROUPS, &no_cgroups))
        hypervisor->cgroup_problem = g_strdup(no_cgroups->message);
    if (!hypervisor->problem)
        choose_transport(hypervisor, options->transport);
    return hypervisor;
}

void hypervisor_close(Hypervisor *hypervisor)
{
    background_finish(hypervisor->background);

    g_auto(GStrv) machines = files_list(hypervisor->machines_dir);
    g_auto(GStrv) isolates = files_list(jail_isolates_dir(hypervisor->privileged));
    if (!machines[0] && !isolates[0]) {
        files_empty(hypervisor->runtime_dir);
        privileged_ask(hypervisor->privileged, PRIVILEGED_REMOVE_RUNTIME_DIR, NULL);
    }
}

bool hypervisor_check_room(const Hypervisor *hypervisor, int64_t bytes, GError **error)
{
    return host_free_disk(hypervisor->snapshots_dir) >= bytes + SPARE_DISK_BYTES ||
           fail(error, ERROR_HOST_DISK_FULL, "the host's disk is full");
}

bool hypervisor_fetch_image(const Hypervisor *hypervisor, const char *image, GError **error)
{
    return images_fetch(hypervisor->images_dir, image, hypervisor->merge_reserve, error);
}

char *hypervisor_boot_key(const Hypervisor *hypervisor, GError **error)
{
    const Host *host = &hypervisor->host;
    const char *paths[] = {hypervisor->kernel, hypervisor->initramfs};
    g_autoptr(GString) facts = g_string_new(NULL);

    g_string_printf(facts, "%d %s %s %lu %s", CURRENT_LAYOUT, host->accelerator, host->transport,
                    host->qemu_version, host->cpu_model);
    for (size_t i = 0; !hypervisor->problem && i < G_N_ELEMENTS(paths); i++) {
        struct stat status;

        if (stat(paths[i], &status) < 0) {
            fail_errno(error, "cannot find %s (scripts/quickstart builds it)", paths[i]);
            return NULL;
        }
        g_string_append_printf(facts, " %ld %ld.%ld", status.st_size, status.st_mtim.tv_sec,
                               status.st_mtim.tv_nsec);
    }
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, facts->str, -1);
}
