#include "daemon/service/secret/lease.h"

#include "common/deadline.h"
#include "daemon/service/secret/secret-policy.h"

#include <signal.h>
#include <unistd.h>

#define COMMAND_SECONDS "30"

enum {
    /* A request must not arrive with a token that ran out on the way. */
    MAX_MARGIN_MS = 60 * 1000,
    /* A guest's requests cannot make a failing command run more often. */
    RETRY_MS = 1000,
};

struct Lease {
    char *command;
    int64_t lifetime_ms;

    GMutex lock;
    Deadline due;
    char *value; /* or else */
    GError *failure;
};

Lease *lease_new(const char *command, int64_t lifetime_ms)
{
    Lease *lease = g_atomic_rc_box_new0(Lease);

    lease->command = g_strdup(command);
    lease->lifetime_ms = lifetime_ms;
    return lease;
}

Lease *lease_ref(Lease *lease)
{
    return g_atomic_rc_box_acquire(lease);
}

static void lease_clear(void *box)
{
    Lease *lease = box;

    g_free(lease->command);
    g_free(lease->value);
    g_clear_error(&lease->failure);
}

void lease_unref(Lease *lease)
{
    g_atomic_rc_box_release_full(lease, lease_clear);
}

static void restore_signals(void *unused G_GNUC_UNUSED)
{
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
}

static char *run(const char *command, GError **error)
{
    const char *argv[] = {"timeout", "--signal=KILL", COMMAND_SECONDS, "sh", "-c", command, NULL};
    g_autofree char *output = NULL, *complaint = NULL;
    g_autoptr(GError) cause = NULL;
    int status;

    if (g_spawn_sync("/", (char **)argv, NULL, G_SPAWN_SEARCH_PATH, restore_signals, NULL, &output,
                     &complaint, &status, &cause) &&
        g_spawn_check_wait_status(status, &cause))
        return g_steal_pointer(&output);
    fail(error, ERROR_INVALID, "the command failed, as hutchd's user (uid %u): %.500s", geteuid(),
         complaint && *g_strstrip(complaint) ? complaint : cause->message);
    return NULL;
}

static char *read_output(const char *output, int64_t *lifetime_ms, GError **error)
{
    auto_json json_object *reply = message_parse(output, strlen(output), NULL);
    int64_t seconds = json_object_get_int(json_object_object_get(reply, "expires_in"));
    const char *value = reply ? message_string(reply, "access_token", NULL) : output;

    if (!value) {
        fail(error, ERROR_INVALID, "the command printed JSON without an access_token");
        return NULL;
    }
    if (seconds > 0)
        *lifetime_ms = seconds * 1000;
    return value_clean(value, error);
}

static void renew(Lease *lease)
{
    Deadline started = deadline_after(0);
    int64_t lifetime_ms = lease->lifetime_ms;

    g_clear_pointer(&lease->value, g_free);
    g_clear_error(&lease->failure);

    g_autofree char *output = run(lease->command, &lease->failure);
    if (output && (lease->value = read_output(output, &lifetime_ms, &lease->failure)))
        lease->due = started + lifetime_ms - MIN(lifetime_ms / 10, MAX_MARGIN_MS);
    else
        lease->due = deadline_after(RETRY_MS);
}

char *lease_value(Lease *lease, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lease->lock);

    if (deadline_remaining(lease->due) == 0)
        renew(lease);
    if (lease->failure)
        g_propagate_error(error, g_error_copy(lease->failure));
    return g_strdup(lease->value);
}
