#include "cli/foreground.h"

#include "cli/display.h"
#include "cli/playback.h"
#include "cli/process.h"
#include "cli/stdin-pump.h"
#include "cli/terminal.h"
#include "common/errors.h"

#include <signal.h>

typedef struct {
    const Foreground *foreground;
    bool has_input;
    StdinPump *pump;
    Playback playback;
} Job;

static void job_clear(Job *job)
{
    if (job->pump)
        stdin_pump_release(job->pump);
    json_object_put(job->playback.exit);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

static void on_started(const char *pid, void *context)
{
    Job *job = context;
    const Foreground *foreground = job->foreground;

    relay_attach(foreground->relay, foreground->sandbox, pid, foreground->mode);
    if (job->has_input)
        job->pump = stdin_pump_start(foreground->client, foreground->sandbox, pid);
}

static void on_writing(bool begins, void *context)
{
    relay_note_writing(((Job *)context)->foreground->relay, begins);
}

static bool status_of(json_object *exit, int *status, GError **error)
{
    const char *cause = message_string(exit, "cause", "");
    int64_t code = message_int(exit, "code", -1);
    int64_t signal = message_int(exit, "signal", -1);

    if (g_str_equal(cause, "timeout")) {
        display_notice("the command timed out: --timeout sets how long it may run");
        *status = EXIT_TIMED_OUT;
        return true;
    }
    if (g_str_equal(cause, "out_of_memory"))
        display_notice("the command ran out of memory: --memory makes a larger sandbox");
    if (signal > 0 && signal < 128)
        *status = 128 + signal;
    else if (code >= 0 && code <= 255)
        *status = code;
    else
        return fail(error, ERROR_GUEST_FAILED, "the sandbox sent no valid exit status");
    return true;
}

/* Takes FAILURE. As in a pipeline, it is none if nobody reads the output any more. */
static bool end_unplayed(const Job *job, GError *failure, int *exit_status, GError **error)
{
    if (job->playback.output_closed)
        *exit_status = 128 + SIGPIPE;
    g_propagate_error(job->playback.output_closed ? NULL : error, failure);
    return job->playback.output_closed;
}

bool foreground_run(const Foreground *foreground, json_object *command, int *exit_status,
                    GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_auto(Job) job = {
        .foreground = foreground,
        .has_input = foreground->mode != RELAY_PIPES || stdin_pump_is_needed(),
        .playback = {.sandbox = foreground->sandbox,
                     .follow = true,
                     .started = on_started,
                     .writing = on_writing,
                     .context = &job},
    };

    message_set_bool(command, "stdin", job.has_input);
    if (foreground->mode != RELAY_PIPES)
        json_object_object_add(command, "pty", terminal_size());

    bool played = playback_exec(foreground->client, &job.playback, command, &failure);
    relay_detach(foreground->relay);
    if (played)
        return (!job.pump || stdin_pump_check(job.pump, error)) &&
               status_of(job.playback.exit, exit_status, error);

    if (*job.playback.pid)
        process_signal(foreground->client, foreground->sandbox, job.playback.pid, SIGKILL, NULL);
    return end_unplayed(&job, g_steal_pointer(&failure), exit_status, error);
}

static void on_isolate_created(const char *sandbox, void *context)
{
    relay_own_sandbox(((Job *)context)->foreground->relay, sandbox);
}

bool foreground_run_program(const Foreground *foreground, json_object *program, int *exit_status,
                            GError **error)
{
    GError *failure = NULL;
    g_auto(Job) job = {
        .foreground = foreground,
        .playback = {.started = on_isolate_created, .writing = on_writing, .context = &job},
    };

    if (playback_program(foreground->client, &job.playback, program, &failure))
        return status_of(job.playback.exit, exit_status, error);
    return end_unplayed(&job, failure, exit_status, error);
}
