#include "daemon/front/api/subject.h"

#include "common/calendar.h"

enum {
    /* So that a mistyped name is not taken for the start of a forgotten id. */
    SHORTEST_FORGOTTEN_ID = 8
};

static bool find_sandbox(Context *context, const char *reference, Subject *subject, GError **error)
{
    size_t digits = strspn(reference, "0123456789abcdef");
    bool could_be_id = digits >= SHORTEST_FORGOTTEN_ID && digits <= ID_LENGTH && !reference[digits];
    g_autoptr(Sandbox) sandbox = sandboxes_find(context->api->sandboxes, subject->tenant, reference,
                                                could_be_id ? NULL : error);
    g_autoptr(SandboxRow) row = sandbox ? sandbox_copy_row(sandbox) : NULL;

    g_strlcpy(subject->sandbox, row ? row->id : reference, sizeof subject->sandbox);
    return row || could_be_id;
}

static bool confine_to_scope(Context *context, Subject *subject, GError **error)
{
    g_autoptr(TenantRow) own = tenants_find(context->api->tenants, context->scope, error);

    if (!own)
        return false;
    if (subject->tenant && !g_str_equal(subject->tenant, own->name))
        return fail(error, ERROR_DENIED, "a key shows only its own tenant, which is %s", own->name);
    subject->tenant = context->scope;
    subject->visible_since = own->created_at;
    return true;
}

static bool read_moment(const char *name, const char *text, int64_t *moment, GError **error)
{
    return !text || calendar_parse(text, g_get_real_time() / 1000, moment, error) ||
           fail_within(error, "%s", name);
}

bool subject_find(Context *context, const SubjectQuery *asked, Subject *subject, GError **error)
{
    *subject = (Subject){.tenant = asked->tenant, .task = asked->task};
    if (!read_moment("since", asked->since, &subject->since, error) ||
        !read_moment("until", asked->until, &subject->until, error))
        return false;
    if (subject->until && subject->until <= subject->since)
        return fail(error, ERROR_INVALID,
                    "'until' must be later than 'since': it is the first moment that is left out");
    return (!context->scope || confine_to_scope(context, subject, error)) &&
           (!asked->sandbox || find_sandbox(context, asked->sandbox, subject, error));
}
