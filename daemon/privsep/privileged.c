#include "daemon/privsep/privileged.h"

#include "common/files.h"
#include "common/paths.h"
#include "common/scope.h"
#include "daemon/privsep/exchange.h"
#include "helpers/jail/terms.h"

#include <poll.h>
#include <sys/socket.h>

#define QEMU_PROGRAM "qemu-system-x86_64"

static char *find_qemu(GError **error)
{
    g_autofree char *found = g_find_program_in_path(QEMU_PROGRAM);
    auto_free char *path = found ? realpath(found, NULL) : NULL;

    if (!path)
        fail(error, ERROR_INCOMPATIBLE, "there is no " QEMU_PROGRAM ": " INSTALL_QEMU);
    else if (!g_str_has_prefix(path, JAIL_PROGRAMS "/"))
        fail(error, ERROR_INCOMPATIBLE,
             "%s is outside " JAIL_PROGRAMS ", which is all that a jail shows", path);
    else
        return g_strdup(path);
    return NULL;
}

/* The helper has another working directory. */
static char *absolute(const char *path)
{
    return path && *path ? g_canonicalize_filename(path, NULL) : g_strdup("");
}

/* It gets none of hutchd's environment, which may hold credentials. */
static bool spawn_helper(const Privileged *privileged, const PrivilegedOptions *options, int socket,
                         GError **error)
{
    g_auto(GStrv) argv = g_new0(char *, PRIVILEGED_ARG_COUNT + 1);

    argv[0] = paths_built_or_installed(PROGRAM, HUTCH_LIBEXEC_DIR);
    argv[PRIVILEGED_ARG_STATE_DIR] = absolute(options->state_dir);
    argv[PRIVILEGED_ARG_RUNTIME_DIR] = absolute(options->runtime_dir);
    argv[PRIVILEGED_ARG_USER] = g_strdup_printf("%u", options->user);
    argv[PRIVILEGED_ARG_QEMU] = absolute(privileged->qemu);
    argv[PRIVILEGED_ARG_PROXY] = paths_built_or_installed("hutch-egress", HUTCH_LIBEXEC_DIR);
    argv[PRIVILEGED_ARG_WATCHDOG] = paths_built_or_installed("hutch-watchdog", HUTCH_LIBEXEC_DIR);
    argv[PRIVILEGED_ARG_UPSTREAM_CA] = absolute(options->upstream_ca);
    argv[PRIVILEGED_ARG_SETTINGS] = absolute(options->settings_file);
    argv[PRIVILEGED_ARG_SOCKET] = absolute(options->socket);
    argv[PRIVILEGED_ARG_CACHE_DIR] = absolute(options->cache_dir);
    argv[PRIVILEGED_ARG_WRITABLE_CACHE_DIR] = absolute(options->writable_cache_dir);
    return g_spawn_async_with_fds(NULL, argv, (char *[]){NULL},
                                  G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL, NULL,
                                  NULL, NULL, socket, -1, -1, error) ||
           fail_within(error, "cannot start " PROGRAM);
}

Privileged *privileged_start(const PrivilegedOptions *options, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(options->runtime_dir);
    int pair[2];

    if (!files_make_directory(parent, 0711, error) || !exchange_make_pair(pair, error))
        return NULL;

    auto_fd int helpers_end = pair[1];
    Privileged *privileged = g_new0(Privileged, 1);

    privileged->socket = pair[0];
    privileged->is_root = geteuid() == 0;
    privileged->runtime_dir = g_strdup(options->runtime_dir);
    privileged->isolates_dir = files_path(options->runtime_dir, PRIVILEGED_ISOLATES_DIR);
    privileged->sources_dir = files_path(options->state_dir, PRIVILEGED_SOURCES_DIR);
    privileged->qemu = find_qemu(&privileged->qemu_problem);
    return spawn_helper(privileged, options, helpers_end, error) ? privileged : NULL;
}

/* The helper never writes to its socket, so that becomes readable only when it has died. */
static void *exit_with_helper(void *argument)
{
    const Privileged *privileged = argument;

    TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = privileged->socket, .events = POLLIN}, 1, -1));
    g_critical(PROGRAM " has died, and hutchd cannot work without it. Sandboxes go on running: "
                       "start hutchd again");
    _exit(EXIT_FAILURE);
}

void privileged_watch(Privileged *privileged)
{
    g_thread_unref(g_thread_new("privileged", exit_with_helper, privileged));
}

bool privileged_is_root(const Privileged *privileged)
{
    return privileged->is_root;
}

const char *privileged_runtime_dir(const Privileged *privileged)
{
    return privileged->runtime_dir;
}

const char *privileged_qemu(const Privileged *privileged, GError **error)
{
    if (!privileged->qemu)
        g_propagate_error(error, g_error_copy(privileged->qemu_problem));
    return privileged->qemu;
}

/* For a request that has only a verb and an id, and whose reply has FD_COUNT descriptors. */
static Exchange ask(const Privileged *privileged, PrivilegedVerb verb, const char *id,
                    size_t fd_count, GError **error)
{
    Exchange exchange = exchange_new(verb, id);

    exchange.expected_count = fd_count;
    exchange_make(privileged, &exchange, error);
    return exchange;
}

bool privileged_ask(Privileged *privileged, PrivilegedVerb verb, GError **error)
{
    Exchange exchange = exchange_new(verb, "");

    return exchange_make(privileged, &exchange, error);
}

int privileged_open_settings(Privileged *privileged, GError **error)
{
    return ask(privileged, PRIVILEGED_OPEN_SETTINGS, "", 1, error).received[0];
}

int privileged_start_proxy(Privileged *privileged, int control, GError **error)
{
    Exchange exchange = exchange_new(PRIVILEGED_RUN_PROXY, "");

    exchange.sent[exchange.sent_count++] = control;
    return exchange_send(privileged, &exchange, error);
}

int privileged_stop_proxy(int handle)
{
    Exchange exchange = {0};

    shutdown(handle, SHUT_WR);
    exchange_receive(handle, &exchange, NULL);
    close(handle);
    return exchange.value;
}

bool privileged_start_watchdog(Privileged *privileged, int deadlines_dir, GError **error)
{
    Exchange exchange = exchange_new(PRIVILEGED_START_WATCHDOG, "");

    exchange.sent[exchange.sent_count++] = deadlines_dir;
    return exchange_make(privileged, &exchange, error);
}

uid_t privileged_create(Privileged *privileged, const char *id, unsigned cpus, unsigned memory_mb,
                        GError **error)
{
    Exchange exchange = exchange_new(PRIVILEGED_CREATE, id);

    exchange.request.cpus = cpus;
    exchange.request.memory_mb = memory_mb;
    return exchange_make(privileged, &exchange, error) ? exchange.value : 0;
}

bool privileged_spawn(Privileged *privileged, const char *id, const QemuSpawn *spawn,
                      GError **error)
{
    Exchange exchange = exchange_new(PRIVILEGED_SPAWN, id);
    auto_fd int arguments = exchange_add_program(&exchange, spawn->arguments, spawn->fds,
                                                 spawn->numbers, spawn->fd_count, error);

    exchange.request.kvm = spawn->kvm;
    exchange.request.disk_layer = spawn->disk_layer;
    exchange.request.vsock_fd = spawn->vsock_fd;
    return arguments >= 0 && exchange_make(privileged, &exchange, error);
}

void jailed_process_clear(JailedProcess *process)
{
    close_fd_at(&process->pidfd);
    close_fd_at(&process->statm);
}

static JailedProcess find(Privileged *privileged, const char *id, pid_t candidate, GError **error)
{
    Exchange exchange = exchange_new(PRIVILEGED_FIND, id);

    exchange.request.pid = MAX(candidate, 0);
    exchange.expected_count = 2;
    exchange_until_answered(privileged, &exchange, error);
    return (JailedProcess){exchange.value, exchange.received[0], exchange.received[1]};
}

JailedProcess privileged_find(Privileged *privileged, const char *id, pid_t candidate)
{
    return find(privileged, id, candidate, NULL);
}

JailedProcess privileged_adopt(Privileged *privileged, const char *id, pid_t candidate)
{
    g_autoptr(GError) error = NULL;
    JailedProcess qemu = find(privileged, id, candidate, &error);

    if (error) {
        g_critical("cannot tell whether the jail %s still has a process: %s", id, error->message);
        _exit(EXIT_FAILURE);
    }
    return qemu;
}

void qemu_memory_clear(QemuMemory *memory)
{
    close_fd_at(&memory->maps);
    close_fd_at(&memory->pagemap);
    close_fd_at(&memory->mem);
}

bool privileged_open_memory(Privileged *privileged, const char *id, QemuMemory *memory,
                            GError **error)
{
    Exchange exchange = ask(privileged, PRIVILEGED_OPEN_MEMORY, id, 3, error);

    *memory = (QemuMemory){exchange.received[0], exchange.received[1], exchange.received[2]};
    return memory->mem >= 0;
}

int privileged_dial(Privileged *privileged, const char *id, GError **error)
{
    return ask(privileged, PRIVILEGED_DIAL, id, 1, error).received[0];
}

bool privileged_confine_worker(Privileged *privileged, const char *id, pid_t *worker,
                               GError **error)
{
    Exchange exchange = exchange_new(PRIVILEGED_CONFINE_WORKER, id);
    bool confined = exchange_make(privileged, &exchange, error);

    *worker = exchange.value;
    return confined;
}

void privileged_kill(Privileged *privileged, const char *id)
{
    Exchange exchange = exchange_new(PRIVILEGED_KILL, id);
    g_autoptr(GError) error = NULL;

    if (!exchange_until_answered(privileged, &exchange, &error))
        g_warning("cannot kill the process of the jail %s: %s", id, error->message);
}

void privileged_begin_kill(Privileged *privileged, const char *id)
{
    Exchange exchange = exchange_new(PRIVILEGED_KILL, id);
    G_GNUC_UNUSED auto_fd int socket = exchange_send(privileged, &exchange, NULL);
}

bool privileged_destroy(Privileged *privileged, const char *id, GError **error)
{
    Exchange exchange = exchange_new(PRIVILEGED_DESTROY, id);

    return exchange_until_answered(privileged, &exchange, error);
}
