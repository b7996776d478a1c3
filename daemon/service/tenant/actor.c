#include "daemon/service/tenant/actor.h"

static bool set_label(char *label, const char *header, const char *text, GError **error)
{
    if (!text)
        return true;
    if (strlen(text) > ACTOR_MAX_LABEL)
        return fail(error, ERROR_INVALID, "%s is longer than %d bytes", header, ACTOR_MAX_LABEL);
    if (!g_utf8_validate(text, -1, NULL) || g_regex_match_simple("\\p{Cc}", text, 0, 0))
        return fail(error, ERROR_INVALID, "%s must be UTF-8 with no control characters", header);
    g_strlcpy(label, text, ACTOR_MAX_LABEL + 1);
    return true;
}

bool actor_label(Actor *actor, const char *task, const char *step, GError **error)
{
    return set_label(actor->task, HEADER_TASK, task, error) &&
           set_label(actor->step, HEADER_STEP, step, error);
}

void actor_complete(Actor *actor, const char *key, const char *task, const char *step)
{
    if (key && !*actor->key)
        g_strlcpy(actor->key, key, sizeof actor->key);
    if (task && !*actor->task)
        g_strlcpy(actor->task, task, sizeof actor->task);
    if (step && !*actor->step)
        g_strlcpy(actor->step, step, sizeof actor->step);
}

void actor_describe(const Actor *actor, json_object *object)
{
    message_set_string(object, "key", *actor->key ? actor->key : NULL);
    message_set_string(object, "task", *actor->task ? actor->task : NULL);
    message_set_string(object, "step", *actor->step ? actor->step : NULL);
}
