#include "daemon/service/network/proxy-supervisor.h"

#include "common/scope.h"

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
    Privileged *privileged;
    int handle; /* of the present process */

    GMutex lock;
    GCond restarted;
    int control; /* -1 while there is no process */
};

static void set_control(ProxySupervisor *supervisor, int control)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&supervisor->lock);

    close_fd_at(&supervisor->control);
    supervisor->control = control;
    g_cond_broadcast(&supervisor->restarted);
}

static bool launch(ProxySupervisor *supervisor, GError **error)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(error, "cannot make a socket pair");

    auto_fd int control = pair[0];
    supervisor->handle = privileged_start_proxy(supervisor->privileged, pair[1], error);
    close(pair[1]);
    if (supervisor->handle < 0)
        return false;

    auto_json json_object *greeting =
        proxy_message_receive(control, deadline_after(READY_TIMEOUT_MS), NULL);
    if (!greeting || json_object_object_length(greeting)) {
        privileged_stop_proxy(supervisor->handle);
        return fail(error, ERROR_FAILED, "%s",
                    message_string(greeting, "error", "it does not answer"));
    }
    setsockopt(control, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = SEND_TIMEOUT_SECONDS},
               sizeof(struct timeval));
    set_control(supervisor, steal_fd(&control));
    return true;
}

/* It sends nothing after its greeting, so anything more means that it has ended. */
static void await_exit(ProxySupervisor *supervisor)
{
    json_object_put(proxy_message_receive(supervisor->control, DEADLINE_NEVER, NULL));

    int status = privileged_stop_proxy(supervisor->handle);
    set_control(supervisor, -1);
    g_warning(PROGRAM " has ended (%s), and with it all connections: starting it again",
              WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
}

static void *supervise(void *argument)
{
    ProxySupervisor *supervisor = argument;

    for (Deadline earliest = 0;;) {
        g_autoptr(GError) error = NULL;
        bool is_first_try = supervisor->control >= 0;

        if (is_first_try)
            await_exit(supervisor);
        g_usleep(deadline_remaining(earliest) * 1000);
        earliest = deadline_after(RESTART_MS);
        if (!launch(supervisor, &error) && is_first_try)
            g_warning("cannot start " PROGRAM ", and will keep trying: %s", error->message);
    }
    return NULL;
}

ProxySupervisor *proxy_supervisor_start(Privileged *privileged, GError **error)
{
    ProxySupervisor *supervisor = g_new0(ProxySupervisor, 1);

    supervisor->privileged = privileged;
    supervisor->control = -1;
    if (!launch(supervisor, error)) {
        fail_within(error, "cannot start " PROGRAM);
        return NULL;
    }
    g_thread_unref(g_thread_new("supervisor", supervise, supervisor));
    return supervisor;
}

bool proxy_supervisor_send(ProxySupervisor *supervisor, json_object *spec,
                           const int sockets[SOCKET_COUNT], GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&supervisor->lock);
    Deadline deadline = deadline_after(4 * RESTART_MS);

    do
        if (supervisor->control >= 0 && proxy_message_send(supervisor->control, spec, sockets))
            return true;
    while (g_cond_wait_until(&supervisor->restarted, &supervisor->lock, deadline * 1000));
    return fail(error, ERROR_FAILED, PROGRAM " is not running");
}
