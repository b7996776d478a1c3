/* Routes that list a tenant's sandboxes. */
#include "common/timestamp.h"
#include "daemon/front/e2b/describe.h"
#include "daemon/front/e2b/filter.h"
#include "daemon/front/e2b/page.h"

typedef struct {
    Page page;
    const char *metadata, *states, *template, *started_after;
} Query;

typedef struct {
    json_object *metadata;
    GStrv states;
    char *template; /* its own name, or a snapshot's id */
    int64_t earliest;
} Criteria;

static void criteria_clear(Criteria *criteria)
{
    json_object_put(criteria->metadata);
    g_strfreev(criteria->states);
    g_free(criteria->template);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Criteria, criteria_clear)

static bool read_states(const char *text, Criteria *criteria, GError **error)
{
    criteria->states = g_strsplit(text ?: STATE_RUNNING "," STATE_PAUSED, ",", -1);
    for (char **state = criteria->states; *state; state++)
        if (!g_str_equal(*state, STATE_RUNNING) && !g_str_equal(*state, STATE_PAUSED))
            return fail(error, ERROR_INVALID, "a 'state' is running or paused, not '%.40s'",
                        *state);
    return true;
}

static char *resolve_template(Context *context, const char *name)
{
    g_autoptr(Template) template =
        templates_find(context->api->templates, context->scope, name, NULL);
    g_autoptr(SnapshotRow) snapshot = e2b_snapshot_for(context, template, name);

    return g_strdup(snapshot ? snapshot->id : template ? template->name : name);
}

static bool read_criteria(Context *context, const Query *query, Criteria *criteria, GError **error)
{
    if (query->template)
        criteria->template = resolve_template(context, query->template);
    return (criteria->metadata = filter_parse(query->metadata ?: "", error)) &&
           read_states(query->states, criteria, error) &&
           (!query->started_after || timestamp_parse(query->started_after, &criteria->earliest) ||
            fail(error, ERROR_INVALID, "'startedAfter' must be a time as in RFC 3339"));
}

/* A worker's isolates come and go by themselves, and a client that kills all it finds must not
 * meet them. */
static bool meets(const SandboxRow *row, const Criteria *criteria)
{
    auto_json json_object *metadata = json_tokener_parse(row->metadata);

    return !row->worker && g_strv_contains((const char *const *)criteria->states, row->state) &&
           row->created_at >= criteria->earliest &&
           (!criteria->template || g_str_equal(criteria->template, row->origin ?: row->template)) &&
           filter_matches(criteria->metadata, metadata);
}

static bool reply_list(Context *context, const Field *fields, Query *query, GError **error)
{
    g_auto(Criteria) criteria = {0};

    if (!context_read_query(context, fields, query, error) ||
        !read_criteria(context, query, &criteria, error))
        return false;

    g_autoptr(GPtrArray) all =
        sandboxes_list(context->api->sandboxes, context->scope, false, error);
    if (!all || !page_begin(&query->page, error))
        return false;
    for (guint i = 0; i < all->len; i++) {
        g_autoptr(SandboxRow) row = sandbox_copy_row(all->pdata[i]);

        if (meets(row, &criteria))
            page_offer(&query->page, row->created_at, row->id, describe_listed(row));
    }
    return page_reply(&query->page, context->request);
}

bool e2b_list_running(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("metadata", TEXT, Query, metadata), .may_be_empty = true},
        {0},
    };

    return reply_list(context, fields, &(Query){.page.limit = INT32_MAX, .states = STATE_RUNNING},
                      error);
}

bool e2b_list(Context *context, GError **error)
{
    static const char *const orders[] = {[NEWEST_FIRST] = "desc", [OLDEST_FIRST] = "asc", NULL};
    static const Field fields[] = {
        {FIELD("metadata", TEXT, Query, metadata), .may_be_empty = true},
        {FIELD("state", TEXT, Query, states), .may_be_empty = true},
        {FIELD("template", TEXT, Query, template), .may_be_empty = true},
        {FIELD("startedAfter", TEXT, Query, started_after)},
        {FIELD("order", CHOICE, Query, page.order), .choices = orders},
        PAGE_FIELDS(Query),
        {0},
    };

    return reply_list(context, fields, &(Query){.page = PAGE_INIT}, error);
}
