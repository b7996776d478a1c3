/*
 * Input is sent in batches, one request each. Between two batches the daemon has confirmed every
 * byte, so nothing is lost if the sandbox pauses or the daemon restarts while a command waits for
 * input.
 */
#include "cli/stdin-pump.h"

#include "cli/playback.h"
#include "cli/process.h"
#include "cli/terminal.h"
#include "cli/transfer.h"
#include "common/deadline.h"
#include "common/errors.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BATCH_SIZE = 1024 * 1024
};

/* Shared by the thread and its creator, and freed by whichever finishes last. */
struct StdinPump {
    Client *client;
    char *sandbox;
    char *pid;
    GError *_Atomic failure;
};

bool stdin_pump_is_needed(void)
{
    struct stat input, null;

    return fstat(STDIN_FILENO, &input) < 0 || stat("/dev/null", &null) < 0 ||
           !S_ISCHR(input.st_mode) || input.st_rdev != null.st_rdev;
}

/* With SIGTTIN blocked, a job in the background gets EIO from its terminal and is not stopped. */
static ssize_t read_input(char *buffer, size_t size)
{
    ssize_t count;

    while ((count = transfer_read(STDIN_FILENO, buffer, size)) < 0 && errno == EIO &&
           terminal_is_background(STDIN_FILENO))
        g_usleep(RECONNECT_INTERVAL_US);
    /* nohup leaves an input that is open for writing only. */
    return count < 0 && errno == EBADF ? 0 : count;
}

/* Waits for input, and then takes as much as there is without waiting again. */
static GBytes *read_batch(bool *ended, GError **error)
{
    g_autofree char *buffer = g_malloc(BATCH_SIZE);
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    size_t length = 0;

    do {
        ssize_t count = read_input(buffer + length, BATCH_SIZE - length);

        if (count < 0) {
            fail_errno(error, "cannot read standard input");
            return NULL;
        }
        length += count;
        *ended = count == 0;
    } while (!*ended && length < BATCH_SIZE && poll(&input, 1, 0) > 0);
    return g_bytes_new_take(g_steal_pointer(&buffer), length);
}

/* Retries only after a failure that shows that the command received nothing of BATCH. */
static bool deliver(StdinPump *pump, GBytes *batch, bool close, GError **error)
{
    Deadline deadline = deadline_after(RECONNECT_TIMEOUT_MS);
    Request request = {
        .method = "POST",
        .route = {"sandboxes", pump->sandbox, "processes", pump->pid, "input"},
        .query = {{"close", close ? "true" : NULL}},
        .bytes = batch,
    };

    while (!client_tell(pump->client, &request, error)) {
        if (error_is(*error, ERROR_SANDBOX_PAUSED))
            deadline = deadline_after(RECONNECT_TIMEOUT_MS);
        else if (!g_error_matches(*error, CONNECTION_ERROR, CONNECTION_REFUSED) ||
                 deadline_remaining(deadline) == 0)
            return false;
        g_clear_error(error);
        g_usleep(RECONNECT_INTERVAL_US);
    }
    return true;
}

static bool send_all(StdinPump *pump, GError **error)
{
    for (bool ended = false; !ended;) {
        g_autoptr(GBytes) batch = read_batch(&ended, error);

        if (!batch || !deliver(pump, batch, ended, error))
            return false;
    }
    return true;
}

/* A command may exit, or close its input, without reading it all. */
static bool wants_no_more(const GError *error)
{
    return error_is(error, ERROR_CONFLICT) || error_is(error, ERROR_NOT_FOUND) ||
           error_is(error, ERROR_SANDBOX_ENDED) || error_is(error, ERROR_SANDBOX_EXPIRED);
}

/* The daemon's refusal can be lost when it closes the connection, so an empty batch asks again. */
static bool is_left_waiting(StdinPump *pump, const GError *failure)
{
    g_autoptr(GBytes) nothing = g_bytes_new("", 0);
    g_autoptr(GError) error = NULL;

    return !wants_no_more(failure) &&
           (deliver(pump, nothing, false, &error) || !wants_no_more(error));
}

static void *run_pump(void *data)
{
    StdinPump *pump = data;
    g_autoptr(GError) error = NULL;

    /* Lets the writer of a pipe make a whole batch while the last one is on its way. */
    fcntl(STDIN_FILENO, F_SETPIPE_SZ, BATCH_SIZE);
    if (!send_all(pump, &error) && is_left_waiting(pump, error)) {
        pump->failure = g_steal_pointer(&error);
        process_signal(pump->client, pump->sandbox, pump->pid, SIGKILL, NULL);
    }
    stdin_pump_release(pump);
    return NULL;
}

StdinPump *stdin_pump_start(const Client *client, const char *sandbox, const char *pid)
{
    StdinPump *pump = g_atomic_rc_box_new0(StdinPump);

    pump->client = client_copy(client);
    pump->sandbox = g_strdup(sandbox);
    pump->pid = g_strdup(pid);
    g_thread_unref(g_thread_new("stdin", run_pump, g_atomic_rc_box_acquire(pump)));
    return pump;
}

bool stdin_pump_check(StdinPump *pump, GError **error)
{
    const GError *failure = pump->failure;

    return !failure ||
           fail(error, ERROR_FAILED, "killed the command, because its input was cut short: %s",
                failure->message);
}

static void stdin_pump_clear(void *data)
{
    StdinPump *pump = data;
    g_autoptr(GError) failure G_GNUC_UNUSED = pump->failure;

    client_free(pump->client);
    g_free(pump->sandbox);
    g_free(pump->pid);
}

void stdin_pump_release(StdinPump *pump)
{
    g_atomic_rc_box_release_full(pump, stdin_pump_clear);
}
