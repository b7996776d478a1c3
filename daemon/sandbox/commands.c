#include "daemon/sandbox/commands.h"

#include "daemon/sandbox/environment.h"
#include "daemon/sandbox/journal.h"

#include <signal.h>

/* The caller frees the result's `env`. */
static Command complete(const Visit *visit, const Command *asked)
{
    Command command = *asked;

    command.env = environment_merge(visit->env, asked->env);
    command.user = asked->user ?: visit->user;
    return command;
}

static bool is_internal(const Command *command)
{
    return command->tag && g_str_has_prefix(command->tag, INTERNAL_TAG);
}

static void note_start(const Visit *visit, const Command *command, int64_t pid)
{
    if (!is_internal(command))
        journal_note_process(visit->sandbox, pid, "started", message_text(command->argv, NULL));
}

static void note_exit(const Output *output, const Exit *exit)
{
    g_autofree char *status = exit_describe(exit);

    journal_note_process(output->visit->sandbox, output->place.pid, "ended", status);
}

bool commands_start(Visit *visit, const Command *command, int64_t *pid, GError **error)
{
    Command completed = complete(visit, command);
    bool started = guest_start(visit->caller, &completed, pid, error);

    json_object_put(completed.env);
    if (started)
        note_start(visit, command, *pid);
    return started;
}

static Output *output_new(Visit *visit, Call *call, OutputPlace place, bool notes_exit)
{
    return call ? g_memdup2(&(Output){visit, call, place, notes_exit}, sizeof(Output)) : NULL;
}

Output *output_of_new_command(Visit *visit, const Command *command, GError **error)
{
    Command completed = complete(visit, command);
    OutputPlace place = {0};
    Call *call = guest_start_attached(visit->caller, &completed, &place, error);

    json_object_put(completed.env);
    if (call)
        note_start(visit, command, place.pid);
    return output_new(visit, call, place, !is_internal(command));
}

Output *output_at(Visit *visit, OutputPlace place, GError **error)
{
    Call *call = guest_attach(visit->caller, &place, error);

    return output_new(visit, call, place, false);
}

static bool read_event(Output *output, OutputEvent *event, GError **error)
{
    OutputPlace place = output->place;

    if (!output->call && !(output->call = guest_attach(output->visit->caller, &place, error)))
        return false;
    if (!guest_next_output(output->call, event, error))
        return false;
    output->place.offset = MIN(output->place.offset + event->length, INT64_MAX / 2);
    if (event->kind == OUTPUT_EXIT && output->notes_exit)
        note_exit(output, &event->exit);
    return true;
}

bool output_next(Output *output, OutputEvent *event, GError **error)
{
    g_autoptr(GError) cause = NULL;

    while (!read_event(output, event, &cause)) {
        if (!error_is(cause, ERROR_GUEST_LOST)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        g_clear_error(&cause);
        g_clear_pointer(&output->call, call_close);
        if (!visit_renew(output->visit, error))
            return false;
    }
    return true;
}

int output_await(Output *output, Deadline deadline, GError **error)
{
    return output->call ? call_await(output->call, deadline, error) : 1;
}

void output_close(Output *output)
{
    g_clear_pointer(&output->call, call_close);
    g_free(output);
}

void output_kill_command(Output *output)
{
    guest_signal(UNATTENDED(output->visit->caller.guest), output->place.pid, SIGKILL, NULL);
}
