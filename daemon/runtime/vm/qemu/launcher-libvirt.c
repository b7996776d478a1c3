/*
 * Starts QEMU through libvirt: its embedded driver, or a libvirt daemon.
 *
 * The embedded driver has hutchd's own rights, so it starts QEMU by way of emulator.h. It looks
 * after a machine until hutchd exits. The next hutchd adopts that machine as the direct launcher
 * adopts its own.
 */
#include "common/deadline.h"
#include "common/files.h"
#include "common/paths.h"
#include "common/scope.h"
#include "daemon/runtime/vm/qemu/domain.h"
#include "daemon/runtime/vm/qemu/emulator.h"
#include "daemon/runtime/vm/qemu/launcher.h"
#include "daemon/runtime/vm/qemu/libvirt-root.h"

#include <fcntl.h>
#include <libvirt/libvirt-qemu.h>
#include <libvirt/libvirt.h>
#include <libvirt/virterror.h>
#include <semaphore.h>

#define SYSTEM_PID_DIR "/run/libvirt/qemu"
#define SYSTEM_LOG_DIR "/var/log/libvirt/qemu"

enum {
    LAST_EVENT_TIMEOUT_MS = 10 * 1000
};

typedef struct {
    Launcher launcher;
    virConnectPtr connection;
    char *log_dir;

    /* Only with the embedded driver. */
    char *root, *emulator;
    Launcher *direct;
    GHashTable *adopted; /* the ids of the machines that pass to `direct`; it never changes */

    char *security_model; /* a libvirt daemon's, such as "apparmor", or NULL */

    /* A start is all CPU: more at once would only make each of them time out. */
    sem_t start_slots;

    GMutex lock;
    GCond changed;
    GHashTable *shut_down, *stalled; /* names of domains */
    GHashTable *active;              /* those of the embedded driver whose last event is to come */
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

static void set_active(Libvirt *libvirt, const char *name, bool is_active)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&libvirt->lock);

    if (is_active)
        g_hash_table_add(libvirt->active, g_strdup(name));
    else if (g_hash_table_remove(libvirt->active, name))
        g_cond_broadcast(&libvirt->changed);
}

/* QEMU exits without waiting for the embedded driver, which may not have read its events yet. */
static void await_last_event(Libvirt *libvirt, const char *name)
{
    Deadline deadline = deadline_after(LAST_EVENT_TIMEOUT_MS);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&libvirt->lock);

    while (g_hash_table_contains(libvirt->active, name) &&
           g_cond_wait_until(&libvirt->changed, &libvirt->lock, deadline * 1000))
        continue;
}

static int note_event(virConnectPtr connection G_GNUC_UNUSED, virDomainPtr domain, int event,
                      int detail, void *context)
{
    Libvirt *libvirt = context;
    const char *name = virDomainGetName(domain);

    if (event == VIR_DOMAIN_EVENT_STOPPED)
        set_active(libvirt, name, false);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&libvirt->lock);
    if (event == VIR_DOMAIN_EVENT_SHUTDOWN && detail == VIR_DOMAIN_EVENT_SHUTDOWN_GUEST)
        g_hash_table_add(libvirt->shut_down, g_strdup(name));
    if (event == VIR_DOMAIN_EVENT_SUSPENDED && detail == VIR_DOMAIN_EVENT_SUSPENDED_IOERROR)
        g_hash_table_add(libvirt->stalled, g_strdup(name));
    if (event == VIR_DOMAIN_EVENT_RESUMED)
        g_hash_table_remove(libvirt->stalled, name);
    return 0;
}

static bool create_domain(Libvirt *libvirt, const Launch *launch, const DomainOptions *options,
                          GError **error)
{
    g_autofree char *xml = domain_describe(launch, options);
    g_autoptr(virDomain) domain = NULL;

    while (sem_wait(&libvirt->start_slots) < 0)
        continue;
    domain = virDomainCreateXML(libvirt->connection, xml, VIR_DOMAIN_START_PAUSED);
    sem_post(&libvirt->start_slots);
    return domain || fail_libvirt(error, "cannot start QEMU");
}

static bool start_embedded(Launcher *launcher, const Launch *launch, int *log_fd, GError **error)
{
    Libvirt *libvirt = (Libvirt *)launcher;
    g_autofree char *name = launch_name(launch->id);
    g_autofree char *socket = files_path(libvirt->root, "%s", launch->id);
    g_autoptr(GError) cause = NULL;
    Emulator *emulator = emulator_listen(launcher, launch, socket, error);

    if (!emulator)
        return false;
    set_active(libvirt, name, true);

    DomainOptions options = {name, emulator_directory(emulator), .emulator = libvirt->emulator,
                             .emulator_socket = socket};
    bool created = create_domain(libvirt, launch, &options, &cause);
    if (!created)
        set_active(libvirt, name, false);

    /* If the helper has refused, libvirt knows only that the monitor closed. */
    if (!emulator_finish(emulator, log_fd, error))
        return fail_within(error, "cannot start QEMU");
    if (!created)
        g_propagate_error(error, g_steal_pointer(&cause));
    return created;
}

static bool start_in_daemon(Launcher *launcher, const Launch *launch, int *log_fd, GError **error)
{
    Libvirt *libvirt = (Libvirt *)launcher;
    g_autofree char *name = launch_name(launch->id);
    g_autofree char *log = files_path(libvirt->log_dir, "%s.log", name);
    DomainOptions options = {name, launch->directory, .security_model = libvirt->security_model};

    if (!create_domain(libvirt, launch, &options, error))
        return false;
    if ((*log_fd = files_open(log, O_RDONLY, NULL)) >= 0)
        lseek(*log_fd, 0, SEEK_END);
    return true;
}

/* The direct launcher, if the machine ID has passed to it, or else NULL. */
static Launcher *adopter_of(const Launcher *launcher, const char *id)
{
    const Libvirt *libvirt = (const Libvirt *)launcher;

    return g_hash_table_contains(libvirt->adopted, id) ? libvirt->direct : NULL;
}

/* The embedded driver's pid files name hutch-emulator, not QEMU. */
static char *pid_file(const Launcher *launcher, const char *id)
{
    const Launcher *direct = ((const Libvirt *)launcher)->direct;
    g_autofree char *name = launch_name(id);

    return direct ? direct->pid_file(direct, id) : files_path(SYSTEM_PID_DIR, "%s.pid", name);
}

/* libvirt waits for a reply without end. */
typedef struct {
    const Launcher *launcher;
    char id[ID_LENGTH + 1];
} ReplyTimer;

static void on_no_reply(int timer, void *argument)
{
    const ReplyTimer *reply_timer = argument;

    virEventUpdateTimeout(timer, -1);
    launcher_give_up(reply_timer->launcher, reply_timer->id);
}

static int start_reply_timer(const Launcher *launcher, const char *id)
{
    ReplyTimer *reply_timer = g_new(ReplyTimer, 1);

    reply_timer->launcher = launcher;
    g_strlcpy(reply_timer->id, id, sizeof reply_timer->id);
    return virEventAddTimeout(QMP_TIMEOUT_MS, on_no_reply, reply_timer, g_free);
}

static json_object *execute(Launcher *launcher, const char *id, json_object *command, int fd,
                            GError **error)
{
    Launcher *adopter = adopter_of(launcher, id);

    if (adopter)
        return adopter->qmp(adopter, id, command, fd, error);

    g_autofree char *name = launch_name(id);
    g_autoptr(virDomain) domain = virDomainLookupByName(((Libvirt *)launcher)->connection, name);
    auto_free char *text = NULL;
    int timer = start_reply_timer(launcher, id);

    if (!domain || virDomainQemuMonitorCommandWithFiles(domain, message_text(command, NULL),
                                                        fd >= 0, &fd, NULL, NULL, &text, 0) < 0)
        fail_libvirt(error, "cannot reach QEMU");
    virEventRemoveTimeout(timer);
    return text ? message_parse(text, strlen(text), NULL) ?: json_object_new_object() : NULL;
}

static bool saw_shutdown(Launcher *launcher, const char *id)
{
    Libvirt *libvirt = (Libvirt *)launcher;
    Launcher *adopter = adopter_of(launcher, id);
    g_autofree char *name = launch_name(id);

    if (adopter)
        return adopter->saw_shutdown(adopter, id);
    await_last_event(libvirt, name);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&libvirt->lock);
    return g_hash_table_contains(libvirt->shut_down, name);
}

static bool saw_stall(Launcher *launcher, const char *id)
{
    Libvirt *libvirt = (Libvirt *)launcher;
    Launcher *adopter = adopter_of(launcher, id);

    if (adopter)
        return adopter->saw_stall(adopter, id);

    g_autofree char *name = launch_name(id);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&libvirt->lock);
    return g_hash_table_contains(libvirt->stalled, name);
}

static void forget(Launcher *launcher, const char *id)
{
    Libvirt *libvirt = (Libvirt *)launcher;
    g_autofree char *name = launch_name(id);
    g_autofree char *log = files_path(libvirt->log_dir, "%s.log", name);
    Launcher *adopter = adopter_of(launcher, id);

    /* libvirt notices the exit by itself, and then keeps the domain locked for 200 ms. A look-up
     * meanwhile would hold its list of domains, and so delay every start. */
    await_last_event(libvirt, name);

    /* This waits until libvirt has written its last log line. */
    g_autoptr(virDomain) domain = virDomainLookupByName(libvirt->connection, name);
    if (domain)
        virDomainDestroy(domain);
    unlink(log);
    if (adopter)
        adopter->forget(adopter, id);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&libvirt->lock);
    g_hash_table_remove(libvirt->active, name);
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
    return true;
}

static bool open_daemon(Libvirt *libvirt, const char *uri, GError **error)
{
    libvirt->launcher.start = start_in_daemon;
    libvirt->log_dir = g_strdup(SYSTEM_LOG_DIR);
    return connect_to(libvirt, uri, error) && ask_security_model(libvirt, error) &&
           (virConnectGetVersion(libvirt->connection, &libvirt->launcher.qemu_version) == 0 ||
            fail_libvirt(error, "libvirt finds no usable QEMU"));
}

/* So that neither the time that this takes nor a failure falls to the first machine. */
static bool probe_emulator(Libvirt *libvirt, GError **error)
{
    auto_free char *capabilities = virConnectGetDomainCapabilities(
        libvirt->connection, libvirt->emulator, "x86_64", "microvm", "qemu", 0);

    return capabilities || fail_libvirt(error, "libvirt finds no usable QEMU");
}

static bool open_embedded(Libvirt *libvirt, const char *machines_dir, GError **error)
{
    Privileged *privileged = libvirt->launcher.privileged;
    g_auto(GStrv) ids = files_list(machines_dir);

    if (!(libvirt->direct = launcher_open_direct(privileged, machines_dir, error)))
        return false;
    libvirt->launcher.start = start_embedded;
    libvirt->launcher.builds_jail = true;
    libvirt->launcher.qemu_version = libvirt->direct->qemu_version;
    libvirt->emulator = paths_built_or_installed("hutch-emulator", HUTCH_LIBEXEC_DIR);
    libvirt->root = files_path(privileged_runtime_dir(privileged), "virt");
    libvirt->log_dir = files_path(libvirt->root, "log/qemu");
    for (char **id = ids; *id; id++)
        g_hash_table_add(libvirt->adopted, g_strdup(*id));

    g_autofree char *escaped = g_uri_escape_string(libvirt->root, "/", FALSE);
    g_autofree char *uri = g_strconcat("qemu:///embed?root=", escaped, NULL);
    if (!libvirt_root_prepare(libvirt->root, ids, libvirt->direct, error))
        return false;
    if (connect_to(libvirt, uri, error))
        return probe_emulator(libvirt, error);
    if (virGetLastErrorCode() != VIR_ERR_NO_CONNECT)
        return false;
    g_clear_error(error);
    return fail(error, ERROR_INCOMPATIBLE,
                "libvirt has no driver for QEMU: install libvirt-daemon-driver-qemu");
}

Launcher *launcher_open_libvirt(Privileged *privileged, const char *uri, const char *machines_dir,
                                GError **error)
{
    Libvirt *libvirt = g_new(Libvirt, 1);

    *libvirt = (Libvirt){
        .launcher = {LAUNCHER_LIBVIRT, .privileged = privileged, .pid_file = pid_file,
                     .qmp = execute, .saw_shutdown = saw_shutdown, .saw_stall = saw_stall,
                     .forget = forget},
        .adopted = g_hash_table_new(g_str_hash, g_str_equal),
        .shut_down = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .active = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .stalled = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    sem_init(&libvirt->start_slots, 0, g_get_num_processors() + 1);
    if (!g_str_equal(uri, LIBVIRT_EMBEDDED))
        return open_daemon(libvirt, uri, error) ? &libvirt->launcher : NULL;
    return open_embedded(libvirt, machines_dir, error) ? &libvirt->launcher : NULL;
}
