/* What port 49983 tells of the sandbox as a whole. */
#include "daemon/front/e2b/routes.h"

/* Like all traffic, this wakes a paused sandbox that allows it. */
bool e2b_health(E2bContext *context, GError **error)
{
    return e2b_visit(context, error) && request_reply_empty(context->request, 204);
}

bool e2b_environment(E2bContext *context, GError **error)
{
    return e2b_visit(context, error) &&
           request_reply_json(context->request, 200, json_tokener_parse(context->session->env));
}
