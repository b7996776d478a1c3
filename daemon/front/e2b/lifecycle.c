/* Routes for a sandbox's life cycle. */
#include "daemon/front/e2b/describe.h"
#include "daemon/front/e2b/unsupported.h"

enum {
    DEFAULT_REFRESH_SECONDS = 15
};

typedef struct {
    int64_t seconds, cpus, memory_mb;
    bool memory, auto_pause, needs_healthy_guest;
    json_object *unsupported;
} Parameters;

static bool was_paused(const Context *context)
{
    return sandbox_row_is(context->e2b->row, STATE_PAUSED);
}

bool e2b_info(Context *context, GError **error)
{
    return context_reply(context, 200, describe_in_full(context, context->sandbox, error));
}

bool e2b_kill(Context *context, GError **error)
{
    return sandbox_remove(context->sandbox, &context->actor, false, error) &&
           context_reply_empty(context);
}

bool e2b_set_timeout(Context *context, GError **error)
{
    static const Field fields[] = {{FIELD_SECONDS("timeout", Parameters), .required = true}, {0}};
    Parameters asked = {0};

    return context_read_body(context, fields, &asked, error) &&
           sandbox_set_timeout(context->sandbox, &context->actor, asked.seconds * 1000 ?: 1,
                               error) &&
           context_reply_empty(context);
}

bool e2b_refresh(Context *context, GError **error)
{
    static const Field fields[] = {{FIELD_SECONDS("duration", Parameters)}, {0}};
    Parameters asked = {.seconds = DEFAULT_REFRESH_SECONDS};

    return context_read_body(context, fields, &asked, error) &&
           sandbox_extend(context->sandbox, &context->actor, asked.seconds * 1000, error) &&
           context_reply_empty(context);
}

bool e2b_set_retention(Context *context, GError **error)
{
    static const Field fields[] = {{FIELD("pausedRetentionSeconds", ANY, Parameters, unsupported)},
                                   {0}};

    return context_read_body(context, fields, &(Parameters){0}, error) &&
           check_options_supported(request_json(context->request, NULL), error) &&
           context_reply_empty(context);
}

static bool check_guest_answers(Context *context, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Session) session =
        session_begin(context->sandbox, &context->actor, request_socket(context->request), &cause);
    GuestUsage usage;

    if (session && guest_usage(INTERNAL_CALLER(session->caller.guest), &usage, &cause))
        return true;
    if (session)
        session_explain(session, &cause);
    /* E2B's status for a guest that is at fault. */
    if (error_http_status(cause) >= 500)
        context->e2b->failure_status = 503;
    g_propagate_prefixed_error(error, g_steal_pointer(&cause),
                               "a strict pause (requireHealthyGuest) is refused: ");
    return false;
}

bool e2b_pause(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("memory", BOOL, Parameters, memory)},
        {FIELD("requireHealthyGuest", BOOL, Parameters, needs_healthy_guest)},
        {0},
    };
    Parameters asked = {.memory = true};

    if (!context_read_body(context, fields, &asked, error))
        return false;
    if (was_paused(context))
        return fail(error, ERROR_CONFLICT, "the sandbox is paused already");
    return (!asked.needs_healthy_guest || check_guest_answers(context, error)) &&
           sandbox_pause(context->sandbox, &context->actor, !asked.memory, error) &&
           context_reply_empty(context);
}

/* As in E2B, the sizes mean nothing to a sandbox that is running. */
static bool check_sizes(const Context *context, const Parameters *asked, GError **error)
{
    const SandboxRow *row = context->e2b->row;

    return !was_paused(context) ||
           ((asked->cpus ?: row->cpus) == row->cpus &&
            (asked->memory_mb ?: row->memory_mb) == row->memory_mb) ||
           fail(error, ERROR_UNSUPPORTED,
                "hutch cannot resize a sandbox as it resumes: this one's cpuCount is %ld and its "
                "memoryMB %ld",
                row->cpus, row->memory_mb);
}

static bool resume(Context *context, const Parameters *asked, GError **error)
{
    return sandbox_resume(context->sandbox, &context->actor, asked->seconds * 1000, !asked->memory,
                          error) &&
           context_reply(context, was_paused(context) ? 201 : 200,
                         describe_in_full(context, context->sandbox, error));
}

/* A request to connect takes all but the first. */
static const Field resume_fields[] = {
    {FIELD("autoPause", BOOL, Parameters, auto_pause)},
    {FIELD_SECONDS("timeout", Parameters)},
    {FIELD("memory", BOOL, Parameters, memory)},
    {FIELD("cpuCount", INT, Parameters, cpus), .least = 1, .most = INT32_MAX},
    {FIELD("memoryMB", INT, Parameters, memory_mb), .least = 1, .most = INT32_MAX},
    {0},
};

bool e2b_resume(Context *context, GError **error)
{
    Parameters asked = {.memory = true, .auto_pause = context->e2b->row->pause_on_timeout};

    if (!context_read_body(context, resume_fields, &asked, error))
        return false;
    if (asked.auto_pause != context->e2b->row->pause_on_timeout)
        return fail(error, ERROR_UNSUPPORTED, "'autoPause' is fixed when a sandbox is created");
    if (!was_paused(context))
        return fail(error, ERROR_CONFLICT, "the sandbox is running already");
    return check_sizes(context, &asked, error) && resume(context, &asked, error);
}

/* Resumes the sandbox if need be, and never shortens its life. */
bool e2b_connect(Context *context, GError **error)
{
    Parameters asked = {.seconds = DEFAULT_TIMEOUT_MS / 1000, .memory = true};

    return context_read_body(context, resume_fields + 1, &asked, error) &&
           check_sizes(context, &asked, error) &&
           sandbox_extend(context->sandbox, &context->actor, asked.seconds * 1000, error) &&
           resume(context, &asked, error);
}
