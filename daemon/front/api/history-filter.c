#include "daemon/front/api/history-filter.h"

#include "common/calendar.h"
#include "common/timestamp.h"

enum {
    /* So that a mistyped name is not taken for the start of the id of a sandbox that is no longer
     * recorded. */
    MIN_UNKNOWN_ID_LENGTH = 8
};

static bool find_sandbox(Context *context, const char *reference, HistoryFilter *filter,
                         GError **error)
{
    size_t digits = strspn(reference, "0123456789abcdef");
    bool could_be_id = digits >= MIN_UNKNOWN_ID_LENGTH && digits <= ID_LENGTH && !reference[digits];
    g_autoptr(Sandbox) sandbox = sandboxes_find(context->api->sandboxes, filter->tenant, reference,
                                                could_be_id ? NULL : error);
    g_autoptr(SandboxRow) row = sandbox ? sandbox_copy_row(sandbox) : NULL;

    g_strlcpy(filter->sandbox, row ? row->id : reference, sizeof filter->sandbox);
    return row || could_be_id;
}

static bool confine_to_scope(Context *context, HistoryFilter *filter, GError **error)
{
    g_autoptr(TenantRow) own = tenants_find(context->api->tenants, context->scope, error);

    if (!own)
        return false;
    if (filter->tenant && !g_str_equal(filter->tenant, own->name))
        return fail(error, ERROR_DENIED, "a key shows only its own tenant, which is %s", own->name);
    filter->tenant = context->scope;
    filter->visible_since = own->created_at;
    return true;
}

static bool read_time(const char *name, const char *text, int64_t *moment, GError **error)
{
    return !text || calendar_parse(text, now_ms(), moment, error) || fail_within(error, "%s", name);
}

bool history_filter_resolve(Context *context, const HistoryQuery *asked, HistoryFilter *filter,
                            GError **error)
{
    *filter = (HistoryFilter){.tenant = asked->tenant, .task = asked->task};
    if (!read_time("since", asked->since, &filter->since, error) ||
        !read_time("until", asked->until, &filter->until, error))
        return false;
    if (filter->until && filter->until <= filter->since)
        return fail(error, ERROR_INVALID,
                    "'until' must be later than 'since': it is the first moment that is left out");
    return (!context->scope || confine_to_scope(context, filter, error)) &&
           (!asked->sandbox || find_sandbox(context, asked->sandbox, filter, error));
}
