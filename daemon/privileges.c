/* Root reads nothing here that an earlier hutchd could have written. */
#include "daemon/privileges.h"

#include "common/files.h"
#include "common/paths.h"
#include "common/scope.h"
#include "daemon/confinement/lookup.h"
#include "daemon/confinement/ownership.h"
#include "daemon/confinement/syscalls.h"
#include "daemon/privsep/jails.h"
#include "daemon/privsep/watchdog.h"
#include "daemon/store/state-dir.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* What libvirt has learnt about QEMU. All daemons of the host share it. */
#define LIBVIRT_CACHE "/run/hutch/libvirt-cache"

/* Whoever may use libvirtd's socket is as good as root, so nothing would be gained. */
static User choose_user(const Settings *settings)
{
    return g_str_equal(settings->libvirt_uri, "embedded") ? user_unprivileged() : user_current();
}

/* Root uses these paths, now or later through the helper. */
static bool check_paths(const Settings *settings, GError **error)
{
    const char *paths[] = {settings->file, settings->socket, settings->upstream_ca};

    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        if (paths[i] && !path_check_trusted(paths[i], error))
            return false;
    return true;
}

static bool give_directory(const char *path, const User *user, GError **error)
{
    g_auto(GStrv) names = files_list(path);
    auto_fd int directory =
        files_make_directory(path, 0711, error) ? files_open(path, O_PATH, error) : -1;

    return directory >= 0 &&
           ownership_transfer(directory, path, (const char *const *)names, user, error);
}

/* For a symbolic link in a directory that is added too, and so appears as it is. */
static bool add_target(BindMounts *mounts, const char *link, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(link);
    g_autofree char *text = g_file_read_link(link, NULL);
    g_autofree char *target = g_canonicalize_filename(text ?: link, directory);

    return bind_mounts_add(mounts, target, error);
}

/* Whole directories, so that the templates that are built later appear too. */
static bool add_templates(BindMounts *mounts, const char *cache_dir, GError **error)
{
    g_autofree char *builds_dir = files_path(cache_dir, "builds");
    g_autofree char *templates_dir = files_path(cache_dir, "templates");
    g_auto(GStrv) templates = files_list(templates_dir);

    for (char **name = templates; *name; name++) {
        g_autofree char *link = files_path(templates_dir, "%s", *name);

        if (!add_target(mounts, link, error))
            return false;
    }
    return bind_mounts_add(mounts, builds_dir, error) &&
           bind_mounts_add(mounts, templates_dir, error);
}

static bool add_directories(BindMounts *mounts, const Settings *settings, GError **error)
{
    g_autofree char *build_dir = paths_built_or_installed("", HUTCH_DATA_DIR);
    g_autofree char *libexec_dir = paths_built_or_installed("", HUTCH_LIBEXEC_DIR);
    g_autofree char *recipes_dir = paths_built_or_installed("rootfs", HUTCH_DATA_DIR);
    g_autofree char *kernel_dir = files_path(settings->cache_dir, "kernel");
    g_autofree char *openssh_dir = files_path(settings->cache_dir, "openssh");
    const char *paths[] = {settings->state_dir, build_dir, libexec_dir, kernel_dir, openssh_dir};

    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        if (!bind_mounts_add(mounts, paths[i], error))
            return false;
    return add_target(mounts, recipes_dir, error) &&
           add_templates(mounts, settings_writable_cache(settings), error);
}

/* hutchd makes its key when it first needs one, perhaps where only root can make a file. So root
 * makes an empty one for it to fill. If that fails, hutchd reports it then. */
static bool add_secret_key(BindMounts *mounts, const char *path, const User *user, GError **error)
{
    struct stat status;

    if (!path || !path_check_trusted(path, NULL))
        return true;

    auto_fd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && fchown(fd, user->uid, user->gid) < 0)
        return fail_errno(error, "secret-key: cannot give %s to hutchd's user", path);
    if (stat(path, &status) == 0 && status.st_size == 0)
        return bind_mounts_add(mounts, path, error);
    return bind_mounts_add_copy(mounts, path, error);
}

static bool add_files(BindMounts *mounts, const Settings *settings, GError **error)
{
    const char *paths[] = {settings->tls_certificate, settings->tls_key, settings->prices,
                           settings->webhook_secret};

    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        if (paths[i] && !bind_mounts_add_copy(mounts, paths[i], error))
            return false;
    return true;
}

/* hutchd has no use for these two, and they are root's. */
static bool leave_input_and_directory(GError **error)
{
    auto_fd int null = open("/dev/null", O_RDONLY | O_CLOEXEC);

    return (dup2(null, STDIN_FILENO) >= 0 && chdir("/") == 0) ||
           fail_errno(error, "cannot leave the standard input and the working directory");
}

/* The limit does not bind root. hutchd has threads for each sandbox and each connection. */
static void lift_thread_limit(void)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

    if (setrlimit(RLIMIT_NPROC, &limit) < 0 && getrlimit(RLIMIT_NPROC, &limit) == 0)
        setrlimit(RLIMIT_NPROC, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

/* Libraries and the commands of secrets look for their settings where these variables point. */
static bool move_home(const char *state_dir, GError **error)
{
    g_autofree char *home = files_path(state_dir, "home");
    g_auto(GStrv) names = g_listenv();

    for (char **name = names; *name; name++)
        if (g_str_has_prefix(*name, "XDG_"))
            g_unsetenv(*name);
    g_unsetenv("TMPDIR");
    g_setenv("HOME", home, TRUE);
    g_setenv("USER", "hutchd", TRUE);
    g_setenv("LOGNAME", "hutchd", TRUE);
    return files_make_directory(home, 0700, error);
}

static bool drop_root(Daemon *daemon, BindMounts *mounts, const User *user, GError **error)
{
    const Settings *settings = &daemon->settings;

    lift_thread_limit();
    return give_directory(LIBVIRT_CACHE, user, error) && add_directories(mounts, settings, error) &&
           add_files(mounts, settings, error) &&
           add_secret_key(mounts, settings->secret_key, user, error) &&
           bind_mounts_apply(mounts, error) && leave_input_and_directory(error) &&
           user_become(user, error) && move_home(settings->state_dir, error);
}

/* Not in the state directory, because a socket's path ends at 108 bytes. */
static char *runtime_dir_of(const char *state_dir)
{
    g_autofree char *socket = paths_default_socket();
    g_autofree char *parent = g_path_get_dirname(socket);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, state_dir, -1);

    return files_path(parent, "%.12s", hash);
}

static bool start_helper(Daemon *daemon, const User *user, GError **error)
{
    const Settings *settings = &daemon->settings;
    g_autofree char *runtime_dir = runtime_dir_of(settings->state_dir);
    PrivilegedOptions options = {
        .state_dir = settings->state_dir,
        .runtime_dir = runtime_dir,
        .upstream_ca = settings->upstream_ca,
        .settings_file = settings->file,
        .socket = settings->socket,
        .cache_dir = settings->cache_dir,
        .writable_cache_dir = settings_writable_cache(settings),
        .user = user->uid,
    };

    return (daemon->privileged = privileged_start(&options, error)) &&
           (geteuid() != 0 || give_directory(runtime_dir, user, error));
}

BindMounts *privileges_use_and_drop(Daemon *daemon, GError **error)
{
    const Settings *settings = &daemon->settings;
    User user = choose_user(settings);
    g_autoptr(BindMounts) mounts = bind_mounts_new(&user);

    if ((daemon->lock = state_dir_claim(settings->state_dir, &user, error)) < 0 ||
        !check_paths(settings, error) || !start_helper(daemon, &user, error) ||
        !daemon_listen(daemon, error))
        return NULL;
    if ((user.uid == geteuid() || drop_root(daemon, mounts, &user, error)) &&
        syscalls_restrict(error) && jails_prepare(daemon->privileged, error) &&
        watchdog_start(daemon->privileged, error))
        return g_steal_pointer(&mounts);
    privileged_ask(daemon->privileged, PRIVILEGED_REMOVE_SOCKET, NULL);
    return NULL;
}
