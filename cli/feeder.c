/*
 * Input goes out in batches, a request for each. Between two batches the daemon has confirmed every
 * byte, so a pause or a restart of the daemon while a command waits for input loses nothing.
 */
#include "cli/feeder.h"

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

/* Shared by the thread and its starter, and freed by the last to leave. */
struct Feeder {
    Client *client;
    char *sandbox;
    char *pid;
    GError *_Atomic failure;
};

bool feeder_is_needed(void)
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
           terminal_is_anothers(STDIN_FILENO))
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

/* Tries again only after a failure which shows that the command got nothing of BATCH. */
static bool deliver(Feeder *feeder, GBytes *batch, bool close, GError **error)
{
    Deadline deadline = deadline_after(RECONNECT_TIMEOUT_MS);
    Request request = {
        .method = "POST",
        .route = {"sandboxes", feeder->sandbox, "processes", feeder->pid, "input"},
        .query = {{"close", close ? "true" : NULL}},
        .bytes = batch,
    };

    while (!client_tell(feeder->client, &request, error)) {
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

static bool feed_all(Feeder *feeder, GError **error)
{
    for (bool ended = false; !ended;) {
        g_autoptr(GBytes) batch = read_batch(&ended, error);

        if (!batch || !deliver(feeder, batch, ended, error))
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

/* A refusal can get lost with the connection that it ends, so an empty batch asks again. */
static bool is_left_waiting(Feeder *feeder, const GError *failure)
{
    g_autoptr(GBytes) nothing = g_bytes_new("", 0);
    g_autoptr(GError) error = NULL;

    return !wants_no_more(failure) &&
           (deliver(feeder, nothing, false, &error) || !wants_no_more(error));
}

static void *feed(void *data)
{
    Feeder *feeder = data;
    g_autoptr(GError) error = NULL;

    /* Lets the writer of a pipe make a whole batch while the last one is on its way. */
    fcntl(STDIN_FILENO, F_SETPIPE_SZ, BATCH_SIZE);
    if (!feed_all(feeder, &error) && is_left_waiting(feeder, error)) {
        feeder->failure = g_steal_pointer(&error);
        process_signal(feeder->client, feeder->sandbox, feeder->pid, SIGKILL, NULL);
    }
    feeder_release(feeder);
    return NULL;
}

Feeder *feeder_start(const Client *client, const char *sandbox, const char *pid)
{
    Feeder *feeder = g_atomic_rc_box_new0(Feeder);

    feeder->client = client_copy(client);
    feeder->sandbox = g_strdup(sandbox);
    feeder->pid = g_strdup(pid);
    g_thread_unref(g_thread_new("feeder", feed, g_atomic_rc_box_acquire(feeder)));
    return feeder;
}

bool feeder_check(Feeder *feeder, GError **error)
{
    const GError *failure = feeder->failure;

    return !failure ||
           fail(error, ERROR_FAILED, "killed the command, because its input was cut short: %s",
                failure->message);
}

static void feeder_clear(void *data)
{
    Feeder *feeder = data;
    g_autoptr(GError) failure G_GNUC_UNUSED = feeder->failure;

    client_free(feeder->client);
    g_free(feeder->sandbox);
    g_free(feeder->pid);
}

void feeder_release(Feeder *feeder)
{
    g_atomic_rc_box_release_full(feeder, feeder_clear);
}
