#include "daemon/sandbox/pause-options.h"

static void apply(SandboxRow *row, PauseOptions options)
{
    if (options.sets_wake)
        row->wake = options.wake;
    if (options.pause_on_timeout >= 0)
        row->pause_on_timeout = options.pause_on_timeout;
    else if (options.sets_wake && options.wake)
        row->pause_on_timeout = true;
    if (options.idle_pause_ms >= 0)
        row->idle_pause_ms = options.idle_pause_ms;
}

static json_object *describe(const SandboxRow *row)
{
    json_object *details =
        event_details("on_timeout", row->pause_on_timeout ? "pause" : "end", NULL);

    message_set_int(details, "idle_pause_ms", row->idle_pause_ms);
    message_set_bool(details, "wake", row->wake);
    return details;
}

bool sandbox_set_pause_options(Sandbox *sandbox, const Actor *actor, PauseOptions options,
                               GError **error)
{
    g_autoptr(OperationLock) operation = operation_lock(sandbox, error);

    if (!operation || !sandbox_check_has_guest(sandbox, error))
        return false;

    g_autoptr(SandboxRow) row = sandbox_row_copy(sandbox_row(sandbox));
    apply(row, options);
    if (row->wake && row->pauses_cold)
        return fail(error, ERROR_CONFLICT,
                    "the sandbox was created to drop its memory when it pauses by itself, and "
                    "waking needs a pause that keeps the memory");
    if (!sandbox_update(sandbox, &row, error))
        return false;
    sandbox_emit(sandbox, actor, "sandbox.options_set", describe(sandbox_row(sandbox)));
    return true;
}
