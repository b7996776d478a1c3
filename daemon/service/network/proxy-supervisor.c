#include "daemon/service/network/proxy-supervisor.h"

#include "common/paths.h"
#include "common/scope.h"
#include "daemon/runtime/vm/qemu/uids.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define PROGRAM "hutch-egress"

enum {
    READY_TIMEOUT_MS = 60 * 1000,
    SEND_TIMEOUT_SECONDS = 10,
    /* The least time between two starts. */
    RESTART_MS = 500,
};

struct ProxySupervisor {
    char *program, *upstream_ca;
    GPid pid;

    GMutex lock;
    GCond restarted;
    int control; /* -1 while there is no process */
};

/* It gets none of hutchd's environment, which may hold credentials. */
static bool spawn(ProxySupervisor *keeper, int control, GError **error)
{
    g_autofree char *uid = g_strdup_printf("%u", uids_for_egress());
    const char *argv[] = {keeper->program, uid, keeper->upstream_ca, NULL};

    return g_spawn_async_with_fds("/", (char **)argv, (char *[]){NULL},
                                  G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL, NULL,
                                  NULL, &keeper->pid, control, -1, -1, error);
}

/* Returns its wait status. */
static int put_down(const ProxySupervisor *keeper)
{
    int status = 0;

    kill(keeper->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(keeper->pid, &status, 0));
    return status;
}

static void set_control(ProxySupervisor *keeper, int control)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&keeper->lock);

    close_fd_at(&keeper->control);
    keeper->control = control;
    g_cond_broadcast(&keeper->restarted);
}

static bool launch(ProxySupervisor *keeper, GError **error)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(error, "cannot make a socket pair");

    auto_fd int control = pair[0];
    bool spawned = spawn(keeper, pair[1], error);
    close(pair[1]);
    if (!spawned)
        return false;

    auto_json json_object *greeting =
        proxy_message_receive(control, deadline_after(READY_TIMEOUT_MS), NULL);
    if (!greeting || json_object_object_length(greeting)) {
        put_down(keeper);
        return fail(error, ERROR_FAILED, "%s", message_string(greeting, "error", "it is silent"));
    }
    setsockopt(control, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = SEND_TIMEOUT_SECONDS},
               sizeof(struct timeval));
    set_control(keeper, steal_fd(&control));
    return true;
}

/* After its greeting it has nothing to say there, so whatever comes is its end. */
static void await_death(ProxySupervisor *keeper)
{
    json_object_put(proxy_message_receive(keeper->control, DEADLINE_NEVER, NULL));

    int status = put_down(keeper);
    set_control(keeper, -1);
    g_warning(PROGRAM " has ended (%s), and with it all connections: starting it again",
              WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
}

static void *keep(void *argument)
{
    ProxySupervisor *keeper = argument;

    for (Deadline earliest = 0;;) {
        g_autoptr(GError) error = NULL;
        bool is_first_try = keeper->control >= 0;

        if (is_first_try)
            await_death(keeper);
        g_usleep(deadline_remaining(earliest) * 1000);
        earliest = deadline_after(RESTART_MS);
        if (!launch(keeper, &error) && is_first_try)
            g_warning("cannot start " PROGRAM ", and will keep trying: %s", error->message);
    }
    return NULL;
}

ProxySupervisor *proxy_supervisor_start(const char *upstream_ca, GError **error)
{
    ProxySupervisor *keeper = g_new0(ProxySupervisor, 1);

    keeper->program = paths_built_or_installed(PROGRAM, HUTCH_LIBEXEC_DIR);
    keeper->upstream_ca = g_strdup(upstream_ca);
    keeper->control = -1;
    if (!launch(keeper, error)) {
        fail_within(error, "cannot start " PROGRAM);
        return NULL;
    }
    g_thread_unref(g_thread_new("keeper", keep, keeper));
    return keeper;
}

bool proxy_supervisor_send(ProxySupervisor *keeper, json_object *terms,
                           const int sockets[SOCKET_COUNT], GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&keeper->lock);
    Deadline deadline = deadline_after(4 * RESTART_MS);

    do
        if (keeper->control >= 0 && proxy_message_send(keeper->control, terms, sockets))
            return true;
    while (g_cond_wait_until(&keeper->restarted, &keeper->lock, deadline * 1000));
    return fail(error, ERROR_FAILED, PROGRAM " is not running");
}
