/* Routes for events and the audit trail, which are two views of the same records. */
#include "daemon/front/api/history-filter.h"
#include "daemon/service/audit/reader.h"
#include "daemon/service/audit/record.h"

#include <poll.h>

enum {
    DEFAULT_EVENTS = 100,
    MAX_LAST = 100 * 1000,
    FOLLOW_EVERY_MS = 100,
};

typedef struct {
    HistoryQuery filter;
    const char *types;
    int64_t last;
    bool follow;
} Parameters;

/* A stream may last for months, so it must not outlive its key. */
static bool check_key(const Context *context, GError **error)
{
    return !context->scope || tenants_have_key(context->api->tenants, context->actor.key) ||
           fail(error, ERROR_UNAUTHORIZED, "the API key has been revoked");
}

/* Others' commands and paths can give away what a grant hides. */
static bool sees_only_its_own(const Context *context)
{
    return context->scope &&
           workspaces_any_hidden_from(context_workspaces(context), &context->author);
}

static bool send_records(Context *context, const AuditQuery *query, bool as_events, GError **error)
{
    g_autoptr(AuditReader) reader = audit_reader_new(context->api->audit, query);
    struct pollfd caller = {.fd = request_socket(context->request), .events = POLLRDHUP};

    request_handle_revocation(context->request);
    context_begin_lines(context);
    while (check_key(context, error)) {
        json_object *record = audit_reader_next(reader);

        if (record &&
            !context->write_event(context, as_events ? record_as_event(record) : record, error))
            break;
        if (!record && (!query->follow || poll(&caller, 1, FOLLOW_EVERY_MS) > 0))
            return request_end_stream(context->request);
    }
    return false;
}

static bool serve_records(Context *context, bool as_events, GError **error)
{
    static const Field fields[] = {
        HISTORY_FIELDS(Parameters),
        {FIELD("type", TEXT, Parameters, types)},
        {FIELD("last", INT, Parameters, last), .least = 1, .most = MAX_LAST},
        {FIELD("follow", BOOL, Parameters, follow)},
        {0},
    };
    Parameters asked = {0};
    HistoryFilter filter;

    if (!context_read_query(context, fields, &asked, error) ||
        !history_filter_resolve(context, &asked.filter, &filter, error))
        return false;

    AuditQuery query = {
        .tenant = filter.tenant,
        .with_administration = !context->scope,
        .sandbox = *filter.sandbox ? filter.sandbox : NULL,
        .key = sees_only_its_own(context) ? context->actor.key : NULL,
        .task = filter.task,
        .types = asked.types,
        .since = MAX(filter.since, filter.visible_since),
        .until = filter.until,
        .last = asked.last
                    ?: as_events && !filter.since ? DEFAULT_EVENTS
                                                  : 0,
        .follow = asked.follow,
    };
    return send_records(context, &query, as_events, error);
}

bool get_events(Context *context, GError **error)
{
    return serve_records(context, true, error);
}

bool get_audit(Context *context, GError **error)
{
    return serve_records(context, false, error);
}

bool get_audit_verification(Context *context, GError **error)
{
    static const Field fields[] = {HISTORY_FIELD(Parameters, tenant), {0}};
    Parameters asked = {0};
    HistoryFilter filter;

    return context_read_query(context, fields, &asked, error) &&
           history_filter_resolve(context, &asked.filter, &filter, error) &&
           context_reply(context, 200, audit_verify(context->api->audit, filter.tenant));
}
