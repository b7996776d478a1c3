#include "daemon/sandbox/commands.h"

#include "daemon/sandbox/environment.h"

#include <signal.h>

/* The caller frees the result's `env`. */
static Command complete(const Visit *visit, const Command *asked)
{
    Command command = *asked;

    command.env = environment_merge(visit->env, asked->env);
    command.user = asked->user ?: visit->user;
    return command;
}

bool commands_start(Visit *visit, const Command *command, int64_t *pid, GError **error)
{
    Command completed = complete(visit, command);
    bool started = guest_start(visit->caller, &completed, pid, error);

    json_object_put(completed.env);
    return started;
}

static Output *output_new(Visit *visit, Call *call, OutputPlace place)
{
    return call ? g_memdup2(&(Output){visit, call, place}, sizeof(Output)) : NULL;
}

Output *output_of_new_command(Visit *visit, const Command *command, GError **error)
{
    Command completed = complete(visit, command);
    OutputPlace place = {0};
    Call *call = guest_start_attached(visit->caller, &completed, &place, error);

    json_object_put(completed.env);
    return output_new(visit, call, place);
}

Output *output_at(Visit *visit, OutputPlace place, GError **error)
{
    Call *call = guest_attach(visit->caller, &place, error);

    return output_new(visit, call, place);
}

static bool read_event(Output *output, OutputEvent *event, GError **error)
{
    OutputPlace place = output->place;

    if (!output->call && !(output->call = guest_attach(output->visit->caller, &place, error)))
        return false;
    if (!guest_next_output(output->call, event, error))
        return false;
    output->place.offset = MIN(output->place.offset + event->length, INT64_MAX / 2);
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

void output_close(Output *output)
{
    g_clear_pointer(&output->call, call_close);
    g_free(output);
}

void output_kill_command(Output *output)
{
    guest_signal((Caller){output->visit->caller.guest, -1}, output->place.pid, SIGKILL, NULL);
}
