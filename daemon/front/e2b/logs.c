/* Routes for what has happened to a sandbox and its commands, which E2B calls its logs. */
#include "daemon/front/e2b/connect.h"
#include "daemon/service/audit/reader.h"
#include "daemon/service/event/summary.h"

enum {
    MAX_ENTRIES = 1000
};

static const char *const levels[] = {"debug", "info", "warn", "error", NULL};

/* Events have no levels. */
enum {
    EVENT_LEVEL = 1
};

typedef struct {
    int64_t from, limit; /* FROM is -1 for the end at which the reading starts */
    int backward, level;
    const char *search;
} Query;

static json_object *entry_of(json_object *record)
{
    const char *type = message_string(record, "type", "");
    bool is_life_cycle = g_str_has_prefix(type, "sandbox.");
    g_autofree char *summary =
        event_summary(type, message_member(record, "details", json_type_object));
    g_autofree char *text = g_strconcat(is_life_cycle ? type + strlen("sandbox.") : type,
                                        *summary ? ": " : "", summary, NULL);
    json_object *entry = event_details("timestamp", message_string(record, "time", NULL), "level",
                                       levels[EVENT_LEVEL], "message", text, NULL);

    message_set_string(message_add_object(entry, "fields"), "logger",
                       is_life_cycle ? "sandbox" : "process");
    return entry;
}

/* The older form, whose line is itself JSON. */
static json_object *as_line(json_object *entry)
{
    const char *logger = message_string(json_object_object_get(entry, "fields"), "logger", NULL);
    auto_json json_object *line =
        event_details("level", levels[EVENT_LEVEL], "logger", logger, "message",
                      message_string(entry, "message", NULL), NULL);

    return event_details("timestamp", message_string(entry, "timestamp", NULL), "line",
                         message_text(line, NULL), NULL);
}

static json_object *read_entries(Context *context, const Query *query)
{
    AuditQuery asked = {
        .tenant = context->e2b->row->tenant,
        .sandbox = context->e2b->row->id,
        .types = "sandbox,command",
        .since = MAX(context->e2b->row->created_at, query->backward ? 0 : query->from),
        .until = query->backward ? query->from + 1 : 0,
        .last = query->backward ? MAX_ENTRIES : 0,
    };
    g_autoptr(AuditReader) reader = audit_reader_new(context->api->audit, &asked);
    auto_json json_object *found = json_object_new_array();
    json_object *entries = json_object_new_array();

    for (json_object *record;
         query->level <= EVENT_LEVEL && json_object_array_length(found) < MAX_ENTRIES &&
         (record = audit_reader_next(reader));
         json_object_put(record)) {
        auto_json json_object *entry = entry_of(record);

        if (strstr(message_string(entry, "message", ""), query->search ?: ""))
            json_object_array_add(found, g_steal_pointer(&entry));
    }
    for (size_t i = 0, count = json_object_array_length(found);
         i < MIN(count, (size_t)query->limit); i++)
        json_object_array_add(entries, json_object_get(json_object_array_get_idx(
                                           found, query->backward ? count - 1 - i : i)));
    return entries;
}

bool e2b_logs(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("start", INT, Query, from), .most = INT64_MAX - 1},
        {FIELD("limit", INT, Query, limit), .most = INT32_MAX},
        {0},
    };
    Query query = {.from = -1, .limit = MAX_ENTRIES};

    if (!context_read_query(context, fields, &query, error))
        return false;

    json_object *entries = read_entries(context, &query);
    json_object *reply = json_object_new_object();
    json_object *lines = message_add_array(reply, "logs");
    for (size_t i = 0; i < json_object_array_length(entries); i++)
        json_object_array_add(lines, as_line(json_object_array_get_idx(entries, i)));
    json_object_object_add(reply, "logEntries", entries);
    return context_reply(context, 200, reply);
}

bool e2b_logs_v2(Context *context, GError **error)
{
    static const char *const directions[] = {"forward", "backward", NULL};
    static const Field fields[] = {
        {FIELD("cursor", INT, Query, from), .most = INT64_MAX - 1},
        {FIELD("limit", INT, Query, limit), .most = INT32_MAX},
        {FIELD("direction", CHOICE, Query, backward), .choices = directions},
        {FIELD("level", CHOICE, Query, level), .choices = levels},
        {FIELD("search", TEXT, Query, search), .may_be_empty = true},
        {0},
    };
    Query query = {.from = -1, .limit = MAX_ENTRIES};

    if (!context_read_query(context, fields, &query, error))
        return false;

    return context_reply(context, 200, connect_wrap("logs", read_entries(context, &query)));
}
