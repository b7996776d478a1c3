#include "cli/playback.h"

#include "cli/display.h"
#include "cli/notices.h"
#include "cli/records.h"
#include "cli/transfer.h"
#include "common/deadline.h"
#include "common/errors.h"
#include "common/quantity.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

/* One connection's part of a playback. */
typedef struct {
    Playback *playback;
    bool attached;
    bool complete;
} Attempt;

static bool on_output(int kind, const void *data, size_t length, void *context, GError **error)
{
    Playback *playback = ((Attempt *)context)->playback;

    if (playback->writing)
        playback->writing(true, playback->context);
    if (!transfer_write(kind == RECORD_STDERR ? STDERR_FILENO : STDOUT_FILENO, data, length)) {
        playback->output_closed = errno == EPIPE;
        return fail_errno(error, "cannot write the command's output");
    }
    if (playback->writing)
        playback->writing(false, playback->context);
    playback->offset += length;
    return true;
}

static void note_start(Playback *playback, int64_t pid)
{
    if (*playback->pid)
        return;
    g_snprintf(playback->pid, sizeof playback->pid, "%" PRId64, pid);
    if (playback->started)
        playback->started(playback->pid, playback->context);
}

static bool note_gap(Playback *playback, int64_t length, GError **error)
{
    g_autofree char *size = quantity_format_size(length);

    playback->offset += length;
    if (!playback->allow_gaps)
        return fail(error, ERROR_FAILED,
                    "%s of the command's output was lost: the sandbox no longer keeps it", size);
    display_notice("skipping %s of output that the sandbox no longer keeps", size);
    return true;
}

static bool on_event(json_object *event, void *context, GError **error)
{
    Attempt *attempt = context;
    Playback *playback = attempt->playback;
    json_object *report = message_member(event, "error", json_type_object);
    json_object *exit = message_member(event, "exit", json_type_object);

    if (report)
        return fail_as_reported(error, report);
    if (message_int(event, "gap", 0) > 0)
        return note_gap(playback, message_int(event, "gap", 0), error);
    if (message_member(event, "offset", json_type_int)) {
        attempt->attached = true;
        playback->offset = message_int(event, "offset", 0);
        playback->tail = NULL;
    }
    if (message_member(event, "pid", json_type_int))
        note_start(playback, message_int(event, "pid", 0));
    if (message_string(event, "sandbox", NULL) && playback->started)
        playback->started(message_string(event, "sandbox", NULL), playback->context);
    if (exit && !playback->exit)
        playback->exit = json_object_get(exit);
    attempt->complete |= exit || message_member(event, "running", json_type_boolean);
    return notices_show(event, message_int(exit, "code", -1) == 0, error);
}

static bool play(Client *client, const Request *request, Attempt *attempt, GError **error)
{
    g_autoptr(RecordReader) reader =
        record_reader_new(&(RecordHandlers){on_output, on_event, attempt});
    g_autoptr(Call) call = call_new(client, request);

    while (!attempt->complete) {
        const void *data;
        ssize_t count = call_receive(call, &data, error);

        if (count == 0)
            g_set_error(error, CONNECTION_ERROR, CONNECTION_BROKEN,
                        "the daemon ended the output before the command's end");
        if (count <= 0 || !record_reader_feed(reader, data, count, error))
            return false;
    }
    return true;
}

static bool play_from_offset(Client *client, Attempt *attempt, GError **error)
{
    const Playback *playback = attempt->playback;
    g_autofree char *offset = g_strdup_printf("%" PRId64, playback->offset);
    const char *service = playback->service;
    Request request = {
        .route = {"sandboxes", playback->sandbox, service ? "services" : "processes",
                  service ?: playback->pid, service ? "logs" : "output"},
        .query = {{"offset", offset},
                  {"tail", playback->tail},
                  {"follow", playback->follow ? "true" : NULL}},
        .accept = RECORDS_MEDIA_TYPE,
    };

    return play(client, &request, attempt, error);
}

/* A daemon that is shutting down cancels its streams. */
static bool daemon_went_away(const GError *error)
{
    return error->domain == CONNECTION_ERROR || error_is(error, ERROR_CANCELLED);
}

/* Reconnects after FIRST has failed with CAUSE. Takes CAUSE. */
static bool recover(Client *client, const Attempt *first, GError *cause, GError **error)
{
    Deadline deadline = first->attached ? deadline_after(RECONNECT_TIMEOUT_MS) : 0;

    while (daemon_went_away(cause) && deadline_remaining(deadline) > 0) {
        Attempt attempt = {.playback = first->playback};

        g_clear_error(&cause);
        g_usleep(RECONNECT_INTERVAL_US);
        if (play_from_offset(client, &attempt, &cause))
            return true;
        if (attempt.attached)
            deadline = deadline_after(RECONNECT_TIMEOUT_MS);
    }
    if (first->attached && daemon_went_away(cause))
        fail_within(&cause, "the command's outcome is unknown");
    g_propagate_error(error, cause);
    return false;
}

bool playback_exec(Client *client, Playback *playback, json_object *command, GError **error)
{
    Attempt attempt = {.playback = playback};
    GError *cause = NULL;
    Request request = {
        .method = "POST",
        .route = {"sandboxes", playback->sandbox, "exec"},
        .json = command,
        .accept = RECORDS_MEDIA_TYPE,
    };

    return play(client, &request, &attempt, &cause) || recover(client, &attempt, cause, error);
}

bool playback_program(Client *client, Playback *playback, json_object *program, GError **error)
{
    Request request = {
        .method = "POST", .route = {"run"}, .json = program, .accept = RECORDS_MEDIA_TYPE};

    return play(client, &request, &(Attempt){.playback = playback}, error);
}

bool playback_attach(Client *client, Playback *playback, GError **error)
{
    Attempt attempt = {.playback = playback};
    GError *cause = NULL;

    return play_from_offset(client, &attempt, &cause) || recover(client, &attempt, cause, error);
}
