#include "cli/relay.h"

#include "cli/display.h"
#include "cli/process.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "common/deadline.h"
#include "common/errors.h"
#include "common/scope.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

enum {
    /* After a signal, a write that takes this long is assumed to have no reader. */
    STALL_MS = 2000,
    STALL_CHECK_MS = 250,
    REMOVE_TIMEOUT_MS = 15 * 1000,
};

struct Relay {
    int signals;
    int stop;
    GThread *thread;
    _Atomic Deadline write_deadline;

    GMutex lock; /* for all below; held while a signal is being dealt with */
    Client *client;
    bool expecting_sandbox;
    char *own_sandbox;
    char *sandbox;
    char *pid;
    RelayMode mode;
    Terminal terminal;
    int last_signal;
    bool interrupted;
};

G_NORETURN static void abandon(Relay *relay)
{
    Request removal = {
        .method = "DELETE",
        .route = {"sandboxes", relay->own_sandbox},
        .timeout_ms = REMOVE_TIMEOUT_MS,
    };
    GError *error = NULL;

    terminal_restore(&relay->terminal);
    if (relay->own_sandbox)
        client_tell(relay->client, &removal, &error);
    else if (relay->pid)
        process_signal(relay->client, relay->sandbox, relay->pid, SIGKILL, NULL);
    if (error_is(error, ERROR_UNSAVED)) {
        /* Standard error may be the very pipe that nobody reads. */
        alarm(STALL_MS / 1000);
        fail_within(&error, "could not remove sandbox %s", relay->own_sandbox);
        display_error(error);
    }
    _exit(128 + relay->last_signal);
}

static void forward(Relay *relay, int signal)
{
    g_autoptr(GError) error = NULL;
    int sent = signal;

    if (signal == SIGINT && relay->interrupted)
        sent = SIGKILL;
    else if (signal == SIGTERM && relay->mode == RELAY_SHELL)
        sent = SIGHUP;
    relay->interrupted |= signal == SIGINT;

    /* A conflict means that the command has ended, so its status is on the way. */
    if (!process_signal(relay->client, relay->sandbox, relay->pid, sent, &error) &&
        !error_is(error, ERROR_CONFLICT))
        abandon(relay);
}

static void on_signal(Relay *relay, int signal)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&relay->lock);

    if (signal == SIGWINCH) {
        if (relay->pid && relay->mode != RELAY_PIPES)
            process_resize(relay->client, relay->sandbox, relay->pid, NULL);
        return;
    }

    bool is_first = relay->last_signal == 0;
    relay->last_signal = signal;
    if (relay->pid)
        forward(relay, signal);
    else if (!relay->expecting_sandbox || !is_first)
        abandon(relay);
    else if (signal == SIGINT)
        display_notice(
            "waiting for the new sandbox, to remove it; Ctrl-C again leaves it to expire");
}

static void check_for_stall(Relay *relay)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&relay->lock);

    if (deadline_remaining(relay->write_deadline) == 0)
        abandon(relay);
}

static void *take_signals(void *data)
{
    Relay *relay = data;
    struct pollfd waits[] = {{.fd = relay->signals, .events = POLLIN},
                             {.fd = relay->stop, .events = POLLIN}};

    while (!waits[1].revents) {
        struct signalfd_siginfo info;

        /* Only this thread changes last_signal, so it may read it without the lock. */
        if (poll(waits, G_N_ELEMENTS(waits), relay->last_signal ? STALL_CHECK_MS : -1) == 0)
            check_for_stall(relay);
        else if (read(relay->signals, &info, sizeof info) == sizeof info)
            on_signal(relay, info.ssi_signo);
    }
    return NULL;
}

static int divert_signals(void)
{
    sigset_t taken = signals_terminating(), blocked;

    sigaddset(&taken, SIGQUIT);
    sigaddset(&taken, SIGWINCH);

    /* These two become errors of the write or the read that would have raised them. */
    blocked = taken;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGTTIN);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    return signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
}

Relay *relay_start(const Client *client, GError **error)
{
    auto_fd int signals = divert_signals();
    auto_fd int stop = eventfd(0, EFD_CLOEXEC);

    if (signals < 0 || stop < 0) {
        fail_errno(error, "cannot watch for signals");
        return NULL;
    }

    Relay *relay = g_new(Relay, 1);
    *relay = (Relay){
        .signals = steal_fd(&signals),
        .stop = steal_fd(&stop),
        .write_deadline = DEADLINE_NEVER,
        .client = client_copy(client),
    };
    relay->thread = g_thread_new("relay", take_signals, relay);
    return relay;
}

void relay_stop(Relay *relay)
{
    eventfd_write(relay->stop, 1);
    g_thread_join(relay->thread);
    relay_detach(relay);
    close(relay->signals);
    close(relay->stop);
    client_free(relay->client);
    g_free(relay->own_sandbox);
    g_free(relay);
}

void relay_expect_sandbox(Relay *relay)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&relay->lock);

    relay->expecting_sandbox = true;
}

void relay_own_sandbox(Relay *relay, const char *sandbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&relay->lock);

    relay->expecting_sandbox = false;
    relay->own_sandbox = g_strdup(sandbox);
    if (relay->last_signal)
        abandon(relay);
}

void relay_attach(Relay *relay, const char *sandbox, const char *pid, RelayMode mode)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&relay->lock);

    relay->sandbox = g_strdup(sandbox);
    relay->pid = g_strdup(pid);
    relay->mode = mode;
    if (mode != RELAY_PIPES)
        terminal_make_raw(&relay->terminal);
}

void relay_detach(Relay *relay)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&relay->lock);

    terminal_restore(&relay->terminal);
    g_clear_pointer(&relay->sandbox, g_free);
    g_clear_pointer(&relay->pid, g_free);
}

void relay_note_writing(Relay *relay, bool begins)
{
    relay->write_deadline = begins ? deadline_after(STALL_MS) : DEADLINE_NEVER;
}
