#include "daemon/vm/launcher.h"

#include "daemon/store/files.h"
#include "daemon/vm/domain.h"
#include "daemon/vm/jail.h"
#include "proto/scope.h"

#include <fcntl.h>
#include <libvirt/libvirt-qemu.h>
#include <libvirt/libvirt.h>
#include <libvirt/virterror.h>
#include <semaphore.h>
#include <sys/pidfd.h>

/* Before 8.2, QEMU opens a privately mapped file for writing, and a guest can punch holes in it. */
enum {
    OLDEST_QEMU = 8002000
};

struct Launcher {
    virConnectPtr connection;
    bool embedded;
    char *runtime_dir, *view, *pid_dir, *log_dir;

    /* A start is all CPU: more at once would only make each of them time out. */
    sem_t start_slots;

    pthread_mutex_t lock;
    GHashTable *shut_down, *stalled; /* names of domains */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(virDomain, virDomainFree)

static bool fail_libvirt(GError **error, const char *what)
{
    return fail(error, ERROR_FAILED, "%s: %s", what, virGetLastErrorMessage());
}

static char *domain_name(const char *id)
{
    return g_strconcat("hutch-", id, NULL);
}

static void ignore_error(void *unused G_GNUC_UNUSED, virErrorPtr error G_GNUC_UNUSED)
{
}

static void *run_event_loop(void *unused G_GNUC_UNUSED)
{
    while (virEventRunDefaultImpl() == 0)
        continue;
    g_error("libvirt's event loop failed: %s", virGetLastErrorMessage());
    return NULL;
}

static int note_event(virConnectPtr connection G_GNUC_UNUSED, virDomainPtr domain, int event,
                      int detail, void *context)
{
    Launcher *launcher = context;
    const char *name = virDomainGetName(domain);

    LOCK_SCOPE(&launcher->lock);
    if (event == VIR_DOMAIN_EVENT_SHUTDOWN && detail == VIR_DOMAIN_EVENT_SHUTDOWN_GUEST)
        g_hash_table_add(launcher->shut_down, g_strdup(name));
    if (event == VIR_DOMAIN_EVENT_SUSPENDED && detail == VIR_DOMAIN_EVENT_SUSPENDED_IOERROR)
        g_hash_table_add(launcher->stalled, g_strdup(name));
    if (event == VIR_DOMAIN_EVENT_RESUMED)
        g_hash_table_remove(launcher->stalled, name);
    return 0;
}

static char *embedded_settings(const Host *host)
{
    GString *settings = g_string_new("stdio_handler = \"file\"\n"
                                     "security_driver = \"none\"\n"
                                     "security_default_confined = 0\n"
                                     "seccomp_sandbox = 1\n"
                                     "cgroup_controllers = []\n"
                                     "dynamic_ownership = 0\n"
                                     "remember_owner = 0\n");

    /* Despite its name, this is also the list of the nodes in QEMU's own /dev. */
    g_string_append_printf(settings, "cgroup_device_acl = [\"/dev/null\", \"/dev/urandom\"%s]\n",
                           host_is_emulating(host) ? "" : ", \"/dev/kvm\"");

    /* The limit counts a uid's tasks, so it suits only a machine with a uid of its own. */
    if (jail_is_available())
        g_string_append_printf(settings, "max_processes = %d\n", JAIL_MAX_TASKS);
    return g_string_free(settings, FALSE);
}

/* Asking QEMU what it can do takes seconds, so libvirt's answer is kept beside the runtime
 * directory, for the next start. */
static bool share_capabilities(const char *root, GError **error)
{
    g_autofree char *own = files_path(root, "cache");
    g_autofree char *shared = g_canonicalize_filename("../../capabilities", root);

    return files_make_directory(shared, 0700, error) &&
           (symlink(shared, own) == 0 || errno == EEXIST ||
            fail_errno(error, "cannot link %s", own));
}

/* Returns the URI. */
static char *prepare_embedded(Launcher *launcher, const Host *host, GError **error)
{
    g_autofree char *root = files_path(launcher->runtime_dir, "virt");
    g_autofree char *etc = files_path(root, "etc");
    g_autofree char *path = files_path(etc, "qemu.conf");
    g_autofree char *settings = embedded_settings(host);
    g_autofree char *escaped = g_uri_escape_string(root, "/", FALSE);

    launcher->view = files_path(launcher->runtime_dir, "machine");
    launcher->pid_dir = files_path(root, "run/qemu");
    launcher->log_dir = files_path(root, "log/qemu");
    if (!files_make_directory(etc, 0711, error) || !share_capabilities(root, error) ||
        !files_make_directory(launcher->log_dir, 0700, error) ||
        !files_make_directory(launcher->view, 0700, error) ||
        !g_file_set_contents_full(path, settings, -1, G_FILE_SET_CONTENTS_NONE, 0600, error))
        return NULL;
    return g_strconcat("qemu:///embed?root=", escaped, NULL);
}

static char *prepare_system(Launcher *launcher, const char *uri)
{
    launcher->pid_dir = g_strdup("/run/libvirt/qemu");
    launcher->log_dir = g_strdup("/var/log/libvirt/qemu");
    return g_strdup(uri);
}

static bool check_qemu(Launcher *launcher, Host *host, GError **error)
{
    if (virConnectGetVersion(launcher->connection, &host->qemu_version) < 0)
        return fail_libvirt(error, "libvirt finds no usable QEMU");
    if (host->qemu_version >= OLDEST_QEMU)
        return true;

    g_autofree char *version = host_format_version(host->qemu_version);
    return fail(error, ERROR_INCOMPATIBLE,
                "QEMU %s lets one guest damage the memory of others: install 8.2 or later "
                "(Debian 12 has it in its backports)",
                version);
}

Launcher *launcher_open(const char *uri, const char *runtime_dir, Host *host, GError **error)
{
    Launcher *launcher = g_new0(Launcher, 1);

    launcher->embedded = g_str_equal(uri, LAUNCHER_EMBEDDED);
    launcher->runtime_dir = g_strdup(runtime_dir);
    launcher->shut_down = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    launcher->stalled = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    pthread_mutex_init(&launcher->lock, NULL);
    sem_init(&launcher->start_slots, 0, g_get_num_processors() + 1);

    g_autofree char *address = launcher->embedded ? prepare_embedded(launcher, host, error)
                                                  : prepare_system(launcher, uri);
    if (!address)
        return NULL;

    /* libvirt probes KVM even for emulated machines. If root may open the device and libvirt's own
     * user may not, it then distrusts the result, and probes again at every step of every start. */
    g_autofree char *cover = files_path(runtime_dir, "no-kvm");
    if (launcher->embedded && jail_is_available() && host_is_emulating(host) &&
        !jail_hide_kvm(cover, error))
        return NULL;

    virSetErrorFunc(NULL, ignore_error);
    if (virInitialize() < 0 || virEventRegisterDefaultImpl() < 0) {
        fail_libvirt(error, "cannot start libvirt");
        return NULL;
    }
    g_thread_unref(g_thread_new("libvirt", run_event_loop, NULL));
    if (!(launcher->connection = virConnectOpen(address)) ||
        virConnectDomainEventRegisterAny(launcher->connection, NULL, VIR_DOMAIN_EVENT_ID_LIFECYCLE,
                                         VIR_DOMAIN_EVENT_CALLBACK(note_event), launcher,
                                         NULL) < 0) {
        fail_libvirt(error, address);
        return NULL;
    }
    return check_qemu(launcher, host, error) ? launcher : NULL;
}

bool launcher_is_embedded(const Launcher *launcher)
{
    return launcher->embedded;
}

char *launcher_link_socket(const Launcher *launcher, const char *id)
{
    return files_path(launcher->runtime_dir, "links/%s", id);
}

typedef struct {
    Launcher *launcher;
    const Launch *launch;
    int *log_fd;
    GError **error;
} Start;

/* The embedded driver forks QEMU from the calling thread, whose namespaces QEMU so inherits. */
static bool create_domain(const Start *start)
{
    Launcher *launcher = start->launcher;
    const Launch *launch = start->launch;
    bool jailed = launcher->embedded && jail_is_available();
    g_autofree char *name = domain_name(launch->id);
    g_autofree char *link_socket = launcher_link_socket(launcher, launch->id);
    g_autofree char *log = files_path(launcher->log_dir, "%s.log", name);
    DomainPlace place = {name, jailed ? launcher->view : launch->directory, link_socket,
                         .libvirt_limits = !launcher->embedded};
    g_autofree char *xml = domain_describe(launch, &place);

    if (jailed && !jail_enter(launch->directory, launcher->view, launcher->log_dir, start->error))
        return false;

    g_autoptr(virDomain) domain =
        virDomainCreateXML(launcher->connection, xml, VIR_DOMAIN_START_PAUSED);
    if (!domain)
        return fail_libvirt(start->error, "cannot start QEMU");
    if ((*start->log_fd = files_open(log, O_RDONLY, NULL)) >= 0)
        lseek(*start->log_fd, 0, SEEK_END);
    return true;
}

static void *run_start(void *start)
{
    return GINT_TO_POINTER(create_domain(start));
}

bool launcher_start(Launcher *launcher, const Launch *launch, int *log_fd, GError **error)
{
    Start start = {launcher, launch, log_fd, error};

    while (sem_wait(&launcher->start_slots) < 0)
        continue;
    bool started = g_thread_join(g_thread_new("launch", run_start, &start));
    sem_post(&launcher->start_slots);
    return started;
}

int launcher_find(Launcher *launcher, const char *id, pid_t *pid)
{
    g_autofree char *name = domain_name(id);
    g_autofree char *path = files_path(launcher->pid_dir, "%s.pid", name);
    g_autofree char *number = NULL, *arguments = NULL;
    size_t length;

    if (!g_file_get_contents(path, &number, NULL, NULL))
        return -1;
    *pid = g_ascii_strtoll(number, NULL, 10);

    /* The pid may have gone to another process. */
    auto_fd int pidfd = pidfd_open(*pid, 0);
    g_autofree char *cmdline = files_path("/proc", "%d/cmdline", *pid);
    if (pidfd < 0 || !g_file_get_contents(cmdline, &arguments, &length, NULL) ||
        !memmem(arguments, length, name, strlen(name)))
        return -1;
    return steal_fd(&pidfd);
}

json_object *launcher_qmp(Launcher *launcher, const char *id, json_object *command, int fd,
                          GError **error)
{
    g_autofree char *name = domain_name(id);
    g_autoptr(virDomain) domain = virDomainLookupByName(launcher->connection, name);
    auto_free char *text = NULL;

    if (!domain || virDomainQemuMonitorCommandWithFiles(domain, message_text(command, NULL),
                                                        fd >= 0, &fd, NULL, NULL, &text, 0) < 0) {
        fail_libvirt(error, "cannot reach QEMU");
        return NULL;
    }
    return message_parse(text, strlen(text), NULL) ?: json_object_new_object();
}

static bool is_noted(Launcher *launcher, GHashTable *names, const char *id)
{
    g_autofree char *name = domain_name(id);

    LOCK_SCOPE(&launcher->lock);
    return g_hash_table_contains(names, name);
}

bool launcher_saw_shutdown(Launcher *launcher, const char *id)
{
    return is_noted(launcher, launcher->shut_down, id);
}

bool launcher_saw_stall(Launcher *launcher, const char *id)
{
    return is_noted(launcher, launcher->stalled, id);
}

void launcher_forget(Launcher *launcher, const char *id)
{
    g_autofree char *name = domain_name(id);
    g_autoptr(virDomain) domain = virDomainLookupByName(launcher->connection, name);
    g_autofree char *log = files_path(launcher->log_dir, "%s.log", name);
    g_autofree char *pid_file = files_path(launcher->pid_dir, "%s.pid", name);
    g_autofree char *link_socket = launcher_link_socket(launcher, id);

    /* libvirt notices the exit by itself. This waits until it has written its last log line. */
    if (domain)
        virDomainDestroy(domain);
    unlink(log);
    unlink(pid_file);
    unlink(link_socket);

    LOCK_SCOPE(&launcher->lock);
    g_hash_table_remove(launcher->shut_down, name);
    g_hash_table_remove(launcher->stalled, name);
}
