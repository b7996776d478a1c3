#include "daemon/front/e2b/selector.h"

#include "daemon/guest/processes.h"

const Field selector_fields[] = {
    {FIELD("pid", INT, Selector, pid), .least = 1, .most = UINT32_MAX},
    {FIELD("tag", TEXT, Selector, tag)},
    {0},
};

static bool find_tag(Caller caller, Selector *selector, GError **error)
{
    g_autoptr(GPtrArray) list = guest_list_processes(caller, error);

    for (guint i = 0; list && i < list->len; i++) {
        const ProcessEntry *process = list->pdata[i];

        if (!process->ended && g_strcmp0(process->tag, selector->tag) == 0) {
            selector->pid = process->pid;
            return true;
        }
    }
    return list &&
           fail(error, ERROR_NOT_FOUND, "no running process has the tag '%.80s'", selector->tag);
}

bool selector_resolve(Context *context, Selector *selector, GError **error)
{
    if (!selector->pid == !selector->tag)
        return fail(error, ERROR_INVALID, "'process' must have either a pid or a tag");
    return context_begin_session(context, error) &&
           (selector->pid || find_tag(context->session->caller, selector, error));
}
