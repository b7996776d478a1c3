/* Starts QEMU through libvirt: its embedded driver, or a libvirt daemon. */
#include "common/files.h"
#include "common/scope.h"
#include "daemon/runtime/vm/qemu/domain.h"
#include "daemon/runtime/vm/qemu/jail.h"
#include "daemon/runtime/vm/qemu/launcher.h"
#include "helpers/jail/terms.h"

#include <fcntl.h>
#include <libvirt/libvirt-qemu.h>
#include <libvirt/libvirt.h>
#include <libvirt/virterror.h>
#include <semaphore.h>

typedef struct {
    Launcher launcher;
    virConnectPtr connection;
    char *runtime_dir, *view, *pid_dir, *log_dir;
    char *security_model; /* such as "apparmor", or NULL */

    /* A start is all CPU: more at once would only make each of them time out. */
    sem_t start_slots;

    pthread_mutex_t lock;
    GHashTable *shut_down, *stalled; /* names of domains */
} Libvirt;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(virDomain, virDomainFree)

static bool fail_libvirt(GError **error, const char *what)
{
    return fail(error, ERROR_FAILED, "%s: %s", what, virGetLastErrorMessage());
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
    Libvirt *libvirt = context;
    const char *name = virDomainGetName(domain);

    LOCK_SCOPE(&libvirt->lock);
    if (event == VIR_DOMAIN_EVENT_SHUTDOWN && detail == VIR_DOMAIN_EVENT_SHUTDOWN_GUEST)
        g_hash_table_add(libvirt->shut_down, g_strdup(name));
    if (event == VIR_DOMAIN_EVENT_SUSPENDED && detail == VIR_DOMAIN_EVENT_SUSPENDED_IOERROR)
        g_hash_table_add(libvirt->stalled, g_strdup(name));
    if (event == VIR_DOMAIN_EVENT_RESUMED)
        g_hash_table_remove(libvirt->stalled, name);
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
static char *prepare_embedded(Libvirt *libvirt, const Host *host, GError **error)
{
    g_autofree char *root = files_path(libvirt->runtime_dir, "virt");
    g_autofree char *etc = files_path(root, "etc");
    g_autofree char *path = files_path(etc, "qemu.conf");
    g_autofree char *settings = embedded_settings(host);
    g_autofree char *escaped = g_uri_escape_string(root, "/", FALSE);

    libvirt->view = files_path(libvirt->runtime_dir, "machine");
    libvirt->pid_dir = files_path(root, "run/qemu");
    libvirt->log_dir = files_path(root, "log/qemu");
    if (!files_make_directory(etc, 0711, error) || !share_capabilities(root, error) ||
        !files_make_directory(libvirt->log_dir, 0700, error) ||
        !files_make_directory(libvirt->view, 0700, error) ||
        !g_file_set_contents_full(path, settings, -1, G_FILE_SET_CONTENTS_NONE, 0600, error))
        return NULL;
    return g_strconcat("qemu:///embed?root=", escaped, NULL);
}

static char *prepare_system(Libvirt *libvirt, const char *uri)
{
    libvirt->pid_dir = g_strdup("/run/libvirt/qemu");
    libvirt->log_dir = g_strdup("/var/log/libvirt/qemu");
    return g_strdup(uri);
}

typedef struct {
    Libvirt *libvirt;
    const Launch *launch;
    int *log_fd;
    GError **error;
} Start;

/* The embedded driver forks QEMU from the calling thread, whose namespaces QEMU so inherits. */
static bool create_domain(const Start *start)
{
    Libvirt *libvirt = start->libvirt;
    const Launch *launch = start->launch;
    bool jailed = libvirt->launcher.builds_jail && jail_is_available();
    g_autofree char *name = launch_name(launch->id);
    g_autofree char *log = files_path(libvirt->log_dir, "%s.log", name);
    DomainPlace place = {name, jailed ? libvirt->view : launch->directory,
                         .libvirt_limits = !libvirt->launcher.builds_jail,
                         .security_model = libvirt->security_model};
    g_autofree char *xml = domain_describe(launch, &place);

    if (jailed && !jail_enter(launch->directory, libvirt->view, libvirt->log_dir, start->error))
        return false;

    g_autoptr(virDomain) domain =
        virDomainCreateXML(libvirt->connection, xml, VIR_DOMAIN_START_PAUSED);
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

static bool start(Launcher *launcher, const Launch *launch, int *log_fd, GError **error)
{
    Libvirt *libvirt = (Libvirt *)launcher;
    Start start = {libvirt, launch, log_fd, error};

    while (sem_wait(&libvirt->start_slots) < 0)
        continue;
    bool started = g_thread_join(g_thread_new("launch", run_start, &start));
    sem_post(&libvirt->start_slots);

    QemuProcess qemu =
        started && launch->cgroup ? launcher_find(launcher, launch->id) : QEMU_PROCESS_NONE;
    qemu_process_clear(&qemu);
    return started && (!qemu.pid || jail_join_cgroup(launch->id, qemu.pid, error));
}

static char *pid_file(const Launcher *launcher, const char *id)
{
    g_autofree char *name = launch_name(id);

    return files_path(((const Libvirt *)launcher)->pid_dir, "%s.pid", name);
}

/* libvirt waits for a reply without end. */
typedef struct {
    const Launcher *launcher;
    char id[ID_LENGTH + 1];
} Watchdog;

static void on_no_reply(int timer, void *argument)
{
    const Watchdog *watchdog = argument;

    virEventUpdateTimeout(timer, -1);
    launcher_give_up(watchdog->launcher, watchdog->id);
}

static int start_watchdog(const Launcher *launcher, const char *id)
{
    Watchdog *watchdog = g_new(Watchdog, 1);

    watchdog->launcher = launcher;
    g_strlcpy(watchdog->id, id, sizeof watchdog->id);
    return virEventAddTimeout(QMP_TIMEOUT_MS, on_no_reply, watchdog, g_free);
}

static json_object *execute(Launcher *launcher, const char *id, json_object *command, int fd,
                            GError **error)
{
    g_autofree char *name = launch_name(id);
    g_autoptr(virDomain) domain = virDomainLookupByName(((Libvirt *)launcher)->connection, name);
    auto_free char *text = NULL;
    int timer = start_watchdog(launcher, id);

    if (!domain || virDomainQemuMonitorCommandWithFiles(domain, message_text(command, NULL),
                                                        fd >= 0, &fd, NULL, NULL, &text, 0) < 0)
        fail_libvirt(error, "cannot reach QEMU");
    virEventRemoveTimeout(timer);
    return text ? message_parse(text, strlen(text), NULL) ?: json_object_new_object() : NULL;
}

static bool is_noted(Libvirt *libvirt, GHashTable *names, const char *id)
{
    g_autofree char *name = launch_name(id);

    LOCK_SCOPE(&libvirt->lock);
    return g_hash_table_contains(names, name);
}

static bool saw_shutdown(Launcher *launcher, const char *id)
{
    Libvirt *libvirt = (Libvirt *)launcher;

    return is_noted(libvirt, libvirt->shut_down, id);
}

static bool saw_stall(Launcher *launcher, const char *id)
{
    Libvirt *libvirt = (Libvirt *)launcher;

    return is_noted(libvirt, libvirt->stalled, id);
}

static void forget(Launcher *launcher, const char *id)
{
    Libvirt *libvirt = (Libvirt *)launcher;
    g_autofree char *name = launch_name(id);
    g_autoptr(virDomain) domain = virDomainLookupByName(libvirt->connection, name);
    g_autofree char *log = files_path(libvirt->log_dir, "%s.log", name);
    g_autofree char *pid = pid_file(launcher, id);

    /* libvirt notices the exit by itself. This waits until it has written its last log line. */
    if (domain)
        virDomainDestroy(domain);
    unlink(log);
    unlink(pid);

    LOCK_SCOPE(&libvirt->lock);
    g_hash_table_remove(libvirt->shut_down, name);
    g_hash_table_remove(libvirt->stalled, name);
}

static bool ask_security_model(Libvirt *libvirt, GError **error)
{
    virSecurityModel security = {0};

    if (virNodeGetSecurityModel(libvirt->connection, &security) < 0)
        return fail_libvirt(error, "libvirt does not tell its security model");
    if (!g_strv_contains((const char *[]){"", "none", "dac", NULL}, security.model))
        libvirt->security_model = g_strdup(security.model);
    return true;
}

static bool connect_to(Libvirt *libvirt, const char *address, GError **error)
{
    virSetErrorFunc(NULL, ignore_error);
    if (virInitialize() < 0 || virEventRegisterDefaultImpl() < 0)
        return fail_libvirt(error, "cannot start libvirt");
    g_thread_unref(g_thread_new("libvirt", run_event_loop, NULL));
    if (!(libvirt->connection = virConnectOpen(address)) ||
        virConnectDomainEventRegisterAny(libvirt->connection, NULL, VIR_DOMAIN_EVENT_ID_LIFECYCLE,
                                         VIR_DOMAIN_EVENT_CALLBACK(note_event), libvirt, NULL) < 0)
        return fail_libvirt(error, address);
    return virConnectGetVersion(libvirt->connection, &libvirt->launcher.qemu_version) == 0 ||
           fail_libvirt(error, "libvirt finds no usable QEMU");
}

Launcher *launcher_open_libvirt(const char *uri, const char *runtime_dir, const Host *host,
                                GError **error)
{
    Libvirt *libvirt = g_new(Libvirt, 1);
    bool embedded = g_str_equal(uri, LIBVIRT_EMBEDDED);

    *libvirt = (Libvirt){
        .launcher = {LAUNCHER_LIBVIRT, .builds_jail = embedded, .start = start,
                     .pid_file = pid_file, .qmp = execute, .saw_shutdown = saw_shutdown,
                     .saw_stall = saw_stall, .forget = forget},
        .runtime_dir = g_strdup(runtime_dir),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .shut_down = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .stalled = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    sem_init(&libvirt->start_slots, 0, g_get_num_processors() + 1);

    g_autofree char *address =
        embedded ? prepare_embedded(libvirt, host, error) : prepare_system(libvirt, uri);
    if (!address)
        return NULL;

    /* libvirt probes KVM even for emulated machines. If root may open the device and libvirt's own
     * user may not, it then distrusts the result, and probes again at every step of every start. */
    g_autofree char *cover = files_path(runtime_dir, "no-kvm");
    if (embedded && jail_is_available() && host_is_emulating(host) && !jail_hide_kvm(cover, error))
        return NULL;
    if (!connect_to(libvirt, address, error) || (!embedded && !ask_security_model(libvirt, error)))
        return NULL;
    return &libvirt->launcher;
}
