/* What port 49983 tells of the sandbox as a whole. */
#include "daemon/front/e2b/routes.h"

/* Like all traffic, this wakes a paused sandbox that allows it. */
bool e2b_health(Context *context, GError **error)
{
    return context_begin_any_session(context, error) && context_reply_empty(context);
}

bool e2b_environment(Context *context, GError **error)
{
    return context_begin_any_session(context, error) &&
           context_reply(context, 200, json_tokener_parse(context->session->env));
}
