#include "daemon/privsep/privileged.h"

#include "common/deadline.h"
#include "common/files.h"
#include "common/packet.h"
#include "common/paths.h"
#include "common/scope.h"
#include "helpers/jail/terms.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#define PROGRAM "hutch-privileged"
#define QEMU_PROGRAM "qemu-system-x86_64"

enum {
    RETRY_MS = 50,
    RETRY_TIMEOUT_MS = 10 * 1000,
};

struct Privileged {
    int socket;
    bool is_root;
    char *runtime_dir;
    char *qemu;
    GError *qemu_problem; /* why there is none */
};

/* One request, and its reply. */
typedef struct {
    PrivilegedRequest request;
    int sent[PRIVILEGED_MAX_FDS]; /* the first is the reply's socket */
    size_t sent_count;

    uint32_t value;
    int refusal;     /* the helper's errno */
    int received[3]; /* each is -1 unless all came */
    size_t expected_count;
} Call;

static char *find_qemu(GError **error)
{
    g_autofree char *found = g_find_program_in_path(QEMU_PROGRAM);
    auto_free char *path = found ? realpath(found, NULL) : NULL;

    if (!path)
        fail(error, ERROR_FAILED, "cannot find " QEMU_PROGRAM ": install qemu-system-x86");
    else if (!g_str_has_prefix(path, JAIL_PROGRAMS "/"))
        fail(error, ERROR_FAILED, "%s is outside " JAIL_PROGRAMS ", which is all that a jail shows",
             path);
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
    return g_spawn_async_with_fds(NULL, argv, (char *[]){NULL},
                                  G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL, NULL,
                                  NULL, NULL, socket, -1, -1, error) ||
           fail_within(error, "cannot start " PROGRAM);
}

static bool make_pair(int pair[2], GError **error)
{
    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0 ||
           fail_errno(error, "cannot make a socket pair");
}

Privileged *privileged_start(const PrivilegedOptions *options, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(options->runtime_dir);
    int pair[2];

    if (!files_make_directory(parent, 0711, error) || !make_pair(pair, error))
        return NULL;

    auto_fd int helpers_end = pair[1];
    Privileged *privileged = g_new0(Privileged, 1);

    privileged->socket = pair[0];
    privileged->is_root = geteuid() == 0;
    privileged->runtime_dir = g_strdup(options->runtime_dir);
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

static Call new_call(PrivilegedVerb verb, const char *id)
{
    Call call = {.request.verb = verb, .sent_count = 1, .received = {-1, -1, -1}};

    g_strlcpy(call.request.id, id, sizeof call.request.id);
    return call;
}

/* Returns the socket for the reply, or -1. */
static int send_request(const Privileged *privileged, Call *call, GError **error)
{
    int pair[2];

    if (!make_pair(pair, error))
        return -1;

    auto_fd int ours = pair[0];
    auto_fd int theirs = pair[1];
    call->sent[0] = theirs;
    if (!packet_send(privileged->socket, &call->request, sizeof call->request, call->sent,
                     call->sent_count)) {
        fail_errno(error, "cannot reach " PROGRAM);
        return -1;
    }
    return steal_fd(&ours);
}

static bool receive_reply(int socket, Call *call, GError **error)
{
    PrivilegedReply reply;
    size_t count = G_N_ELEMENTS(call->received);

    if (packet_receive(socket, &reply, sizeof reply, call->received, &count) != sizeof reply)
        return fail(error, ERROR_FAILED, PROGRAM " gave no reply");
    if (!reply.error && count < call->expected_count) {
        while (count > 0)
            close_fd_at(&call->received[--count]);
        return fail(error, ERROR_FAILED, "hutchd has too many open files");
    }
    call->value = reply.value;
    call->refusal = reply.error;
    if (reply.error)
        fail(error, ERROR_FAILED, "%s", reply.message);
    errno = reply.error;
    return !reply.error;
}

static bool make_call(const Privileged *privileged, Call *call, GError **error)
{
    auto_fd int socket = send_request(privileged, call, error);

    return socket >= 0 && receive_reply(socket, call, error);
}

/* For a request that has only a verb and an id, and whose reply has FD_COUNT descriptors. */
static Call ask(const Privileged *privileged, PrivilegedVerb verb, const char *id, size_t fd_count,
                GError **error)
{
    Call call = new_call(verb, id);

    call.expected_count = fd_count;
    make_call(privileged, &call, error);
    return call;
}

/* For a call that may be repeated. It also succeeds if there is no such jail or QEMU. Any other
 * failure, such as a lack of processes or descriptors, says nothing about that, and may pass. */
static bool call_until_answered(const Privileged *privileged, Call *call, GError **error)
{
    for (Deadline deadline = deadline_after(RETRY_TIMEOUT_MS);; g_usleep(RETRY_MS * 1000)) {
        g_autoptr(GError) cause = NULL;

        /* A name that is no id is refused with EINVAL, and has no jail either. */
        if (make_call(privileged, call, &cause) || call->refusal == ENOENT ||
            call->refusal == ESRCH || call->refusal == EINVAL)
            return true;
        if (deadline_remaining(deadline) == 0) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
    }
}

bool privileged_ask(Privileged *privileged, PrivilegedVerb verb, GError **error)
{
    Call call = new_call(verb, "");

    return make_call(privileged, &call, error);
}

int privileged_open_settings(Privileged *privileged, GError **error)
{
    return ask(privileged, PRIVILEGED_OPEN_SETTINGS, "", 1, error).received[0];
}

int privileged_start_proxy(Privileged *privileged, int control, GError **error)
{
    Call call = new_call(PRIVILEGED_RUN_PROXY, "");

    call.sent[call.sent_count++] = control;
    return send_request(privileged, &call, error);
}

int privileged_stop_proxy(int handle)
{
    Call call = {0};

    shutdown(handle, SHUT_WR);
    receive_reply(handle, &call, NULL);
    close(handle);
    return call.value;
}

bool privileged_start_watchdog(Privileged *privileged, int deadlines_dir, GError **error)
{
    Call call = new_call(PRIVILEGED_START_WATCHDOG, "");

    call.sent[call.sent_count++] = deadlines_dir;
    return make_call(privileged, &call, error);
}

uid_t privileged_create(Privileged *privileged, const char *id, unsigned cpus, unsigned memory_mb,
                        GError **error)
{
    Call call = new_call(PRIVILEGED_CREATE, id);

    call.request.cpus = cpus;
    call.request.memory_mb = memory_mb;
    return make_call(privileged, &call, error) ? call.value : 0;
}

static bool write_arguments(int fd, const char *const *arguments, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (; *arguments; arguments++)
        g_string_append_len(text, *arguments, strlen(*arguments) + 1);
    if (text->len > PRIVILEGED_MAX_ARGUMENT_BYTES)
        return fail(error, ERROR_FAILED, "QEMU's arguments are too long");
    return files_write_at(fd, text->str, text->len, 0, error);
}

bool privileged_spawn(Privileged *privileged, const char *id, const QemuSpawn *spawn,
                      GError **error)
{
    auto_fd int arguments = memfd_create("arguments", MFD_CLOEXEC);
    Call call = new_call(PRIVILEGED_SPAWN, id);

    g_assert(spawn->fd_count <= PRIVILEGED_MAX_INHERITED);
    if (arguments < 0)
        return fail_errno(error, "cannot store QEMU's arguments");
    call.request.kvm = spawn->kvm;
    call.request.disk_layer = spawn->disk_layer;
    call.request.vsock_fd = spawn->vsock_fd;
    call.request.inherited_count = spawn->fd_count;
    call.sent[call.sent_count++] = arguments;
    for (size_t i = 0; i < spawn->fd_count; i++) {
        call.request.inherited[i] = spawn->numbers[i];
        call.sent[call.sent_count++] = spawn->fds[i];
    }
    return write_arguments(arguments, spawn->arguments, error) &&
           make_call(privileged, &call, error);
}

void jailed_process_clear(JailedProcess *process)
{
    close_fd_at(&process->pidfd);
    close_fd_at(&process->statm);
}

static JailedProcess find(Privileged *privileged, const char *id, pid_t candidate, GError **error)
{
    Call call = new_call(PRIVILEGED_FIND, id);

    call.request.pid = MAX(candidate, 0);
    call.expected_count = 2;
    call_until_answered(privileged, &call, error);
    return (JailedProcess){call.value, call.received[0], call.received[1]};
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
        g_critical("cannot tell whether the machine %s still runs: %s", id, error->message);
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
    Call call = ask(privileged, PRIVILEGED_OPEN_MEMORY, id, 3, error);

    *memory = (QemuMemory){call.received[0], call.received[1], call.received[2]};
    return memory->mem >= 0;
}

int privileged_dial(Privileged *privileged, const char *id, GError **error)
{
    return ask(privileged, PRIVILEGED_DIAL, id, 1, error).received[0];
}

bool privileged_confine_worker(Privileged *privileged, const char *id, pid_t *worker,
                               GError **error)
{
    Call call = new_call(PRIVILEGED_CONFINE_WORKER, id);
    bool confined = make_call(privileged, &call, error);

    *worker = call.value;
    return confined;
}

void privileged_kill(Privileged *privileged, const char *id)
{
    Call call = new_call(PRIVILEGED_KILL, id);
    g_autoptr(GError) error = NULL;

    if (!call_until_answered(privileged, &call, &error))
        g_warning("machine %s: cannot kill its QEMU: %s", id, error->message);
}

void privileged_begin_kill(Privileged *privileged, const char *id)
{
    Call call = new_call(PRIVILEGED_KILL, id);
    G_GNUC_UNUSED auto_fd int socket = send_request(privileged, &call, NULL);
}

bool privileged_destroy(Privileged *privileged, const char *id, GError **error)
{
    Call call = new_call(PRIVILEGED_DESTROY, id);

    return call_until_answered(privileged, &call, error);
}
