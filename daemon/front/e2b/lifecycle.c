/* Routes for the life of one sandbox. */
#include "daemon/front/e2b/describe.h"
#include "daemon/front/e2b/refusals.h"

enum {
    DEFAULT_REFRESH_SECONDS = 15
};

typedef struct {
    int64_t seconds, cpus, memory_mb;
    bool memory, auto_pause, needs_healthy_guest;
    json_object *refused;
} Parameters;

#define FIELD_SIZE(key, member) FIELD(key, INT, Parameters, member), .least = 1, .most = INT32_MAX

static bool was_paused(const E2bContext *context)
{
    return sandbox_row_is(context->row, STATE_PAUSED);
}

bool e2b_info(E2bContext *context, GError **error)
{
    return describe_in_reply(context, context->sandbox, 200, error);
}

bool e2b_kill(E2bContext *context, GError **error)
{
    return sandbox_remove(context->sandbox, &context->actor, false, error) &&
           request_reply_empty(context->request, 204);
}

bool e2b_set_timeout(E2bContext *context, GError **error)
{
    static const Field fields[] = {{FIELD_SECONDS("timeout", Parameters), .required = true}, {0}};
    Parameters asked = {0};

    return e2b_read_body(context, fields, &asked, error) &&
           sandbox_set_timeout(context->sandbox, &context->actor, asked.seconds * 1000 ?: 1,
                               error) &&
           request_reply_empty(context->request, 204);
}

bool e2b_refresh(E2bContext *context, GError **error)
{
    static const Field fields[] = {{FIELD_SECONDS("duration", Parameters)}, {0}};
    Parameters asked = {.seconds = DEFAULT_REFRESH_SECONDS};

    return e2b_read_body(context, fields, &asked, error) &&
           sandbox_extend(context->sandbox, &context->actor, asked.seconds * 1000, error) &&
           request_reply_empty(context->request, 204);
}

bool e2b_set_retention(E2bContext *context, GError **error)
{
    static const Field fields[] = {{FIELD("pausedRetentionSeconds", ANY, Parameters, refused)},
                                   {0}};

    return e2b_read_body(context, fields, &(Parameters){0}, error) &&
           refusals_check(request_json(context->request, NULL), error) &&
           request_reply_empty(context->request, 204);
}

static bool check_guest_answers(E2bContext *context, GError **error)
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
        context->failure_status = 503;
    g_propagate_prefixed_error(error, g_steal_pointer(&cause),
                               "a strict pause (requireHealthyGuest) is refused: ");
    return false;
}

bool e2b_pause(E2bContext *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("memory", BOOL, Parameters, memory)},
        {FIELD("requireHealthyGuest", BOOL, Parameters, needs_healthy_guest)},
        {0},
    };
    Parameters asked = {.memory = true};

    if (!e2b_read_body(context, fields, &asked, error))
        return false;
    if (was_paused(context))
        return fail(error, ERROR_CONFLICT, "the sandbox is paused already");
    return (!asked.needs_healthy_guest || check_guest_answers(context, error)) &&
           sandbox_pause(context->sandbox, &context->actor, !asked.memory, error) &&
           request_reply_empty(context->request, 204);
}

/* As in E2B, the sizes mean nothing to a sandbox that is running. */
static bool check_sizes(const E2bContext *context, const Parameters *asked, GError **error)
{
    const SandboxRow *row = context->row;

    return !was_paused(context) ||
           ((asked->cpus ?: row->cpus) == row->cpus &&
            (asked->memory_mb ?: row->memory_mb) == row->memory_mb) ||
           fail(error, ERROR_UNSUPPORTED,
                "hutch cannot resize a sandbox as it resumes: this one's cpuCount is %ld and its "
                "memoryMB %ld",
                row->cpus, row->memory_mb);
}

static bool resume(E2bContext *context, const Parameters *asked, GError **error)
{
    return sandbox_resume(context->sandbox, &context->actor, asked->seconds * 1000, !asked->memory,
                          error) &&
           describe_in_reply(context, context->sandbox, was_paused(context) ? 201 : 200, error);
}

bool e2b_resume(E2bContext *context, GError **error)
{
    static const Field fields[] = {
        {FIELD_SECONDS("timeout", Parameters)},
        {FIELD("memory", BOOL, Parameters, memory)},
        {FIELD_SIZE("cpuCount", cpus)},
        {FIELD_SIZE("memoryMB", memory_mb)},
        {FIELD("autoPause", BOOL, Parameters, auto_pause)},
        {0},
    };
    Parameters asked = {.memory = true, .auto_pause = context->row->pause_on_timeout};

    if (!e2b_read_body(context, fields, &asked, error))
        return false;
    if (asked.auto_pause != context->row->pause_on_timeout)
        return fail(error, ERROR_UNSUPPORTED, "'autoPause' is fixed when a sandbox is created");
    if (!was_paused(context))
        return fail(error, ERROR_CONFLICT, "the sandbox is running already");
    return check_sizes(context, &asked, error) && resume(context, &asked, error);
}

/* Resumes the sandbox if need be, and never shortens its life. */
bool e2b_connect(E2bContext *context, GError **error)
{
    static const Field fields[] = {
        {FIELD_SECONDS("timeout", Parameters)},
        {FIELD("memory", BOOL, Parameters, memory)},
        {FIELD_SIZE("cpuCount", cpus)},
        {FIELD_SIZE("memoryMB", memory_mb)},
        {0},
    };
    Parameters asked = {.seconds = DEFAULT_TIMEOUT_MS / 1000, .memory = true};

    return e2b_read_body(context, fields, &asked, error) && check_sizes(context, &asked, error) &&
           sandbox_extend(context->sandbox, &context->actor, asked.seconds * 1000, error) &&
           resume(context, &asked, error);
}
