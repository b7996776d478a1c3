/* Routes for the life of one sandbox. */
#include "daemon/e2b/describe.h"

enum {
    DEFAULT_REFRESH_SECONDS = 15
};

typedef struct {
    int64_t seconds;
    bool memory, auto_pause;
} Parameters;

static bool reply_sandbox(E2bContext *context, unsigned status)
{
    return request_reply_json(context->request, status,
                              describe_in_full(context, context->sandbox));
}

static bool was_paused(const E2bContext *context)
{
    return sandbox_row_is(context->row, STATE_PAUSED);
}

bool e2b_info(E2bContext *context, GError **error G_GNUC_UNUSED)
{
    return reply_sandbox(context, 200);
}

bool e2b_kill(E2bContext *context, GError **error)
{
    return sandbox_remove(context->sandbox, &context->actor)
               ? request_reply_empty(context->request, 204)
               : fail(error, ERROR_SANDBOX_ENDED, "the sandbox has ended already");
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

bool e2b_pause(E2bContext *context, GError **error)
{
    static const Field fields[] = {{FIELD("memory", BOOL, Parameters, memory)}, {0}};
    Parameters asked = {.memory = true};

    if (!e2b_read_body(context, fields, &asked, error))
        return false;
    if (was_paused(context))
        return fail(error, ERROR_CONFLICT, "the sandbox is paused already");
    return sandbox_pause(context->sandbox, &context->actor, !asked.memory, error) &&
           request_reply_empty(context->request, 204);
}

bool e2b_resume(E2bContext *context, GError **error)
{
    static const Field fields[] = {
        {FIELD_SECONDS("timeout", Parameters)},
        {FIELD("autoPause", BOOL, Parameters, auto_pause)},
        {0},
    };
    Parameters asked = {.auto_pause = context->row->pause_on_timeout};

    if (!e2b_read_body(context, fields, &asked, error))
        return false;
    if (asked.auto_pause != context->row->pause_on_timeout)
        return fail(error, ERROR_UNSUPPORTED, "'autoPause' is fixed when a sandbox is created");
    if (!was_paused(context))
        return fail(error, ERROR_CONFLICT, "the sandbox is running already");
    return sandbox_resume(context->sandbox, &context->actor, asked.seconds * 1000, false, error) &&
           reply_sandbox(context, 201);
}

/* Resumes the sandbox if need be, and never shortens its life. */
bool e2b_connect(E2bContext *context, GError **error)
{
    static const Field fields[] = {
        {FIELD_SECONDS("timeout", Parameters)},
        {FIELD("memory", BOOL, Parameters, memory)},
        {0},
    };
    Parameters asked = {.seconds = DEFAULT_TIMEOUT_MS / 1000, .memory = true};

    return e2b_read_body(context, fields, &asked, error) &&
           sandbox_extend(context->sandbox, &context->actor, asked.seconds * 1000, error) &&
           sandbox_resume(context->sandbox, &context->actor, asked.seconds * 1000, !asked.memory,
                          error) &&
           reply_sandbox(context, was_paused(context) ? 201 : 200);
}
