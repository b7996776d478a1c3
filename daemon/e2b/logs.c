/* Routes for a sandbox's journal, which E2B calls its logs. */
#include "daemon/e2b/routes.h"
#include "daemon/http/timestamp.h"
#include "daemon/sandbox/journal.h"

enum {
    DEFAULT_LIMIT = 1000
};

static const char *const levels[] = {"debug", "info", "warn", "error", NULL};

/* The journal makes no difference between its entries. */
enum {
    JOURNAL_LEVEL = 1
};

typedef struct {
    int64_t from, limit; /* FROM is -1 for the end at which the reading starts */
    int backward, level;
    const char *search;
} Query;

static json_object *describe(const JournalEntry *entry)
{
    json_object *reply = json_object_new_object();

    timestamp_set(reply, "timestamp", entry->time);
    message_set_string(reply, "level", levels[JOURNAL_LEVEL]);
    message_set_string(reply, "message", entry->text);
    message_set_string(message_add_object(reply, "fields"), "logger", entry->topic);
    return reply;
}

/* The older form, whose line is itself JSON. */
static json_object *describe_as_line(const JournalEntry *entry)
{
    auto_json json_object *line = json_object_new_object();
    json_object *reply = json_object_new_object();

    message_set_string(line, "level", levels[JOURNAL_LEVEL]);
    message_set_string(line, "logger", entry->topic);
    message_set_string(line, "message", entry->text);
    timestamp_set(reply, "timestamp", entry->time);
    message_set_string(reply, "line", message_text(line, NULL));
    return reply;
}

static bool is_wanted(const JournalEntry *entry, const Query *query)
{
    return (query->from < 0 ||
            (query->backward ? entry->time <= query->from : entry->time >= query->from)) &&
           query->level <= JOURNAL_LEVEL && strstr(entry->text, query->search ?: "");
}

static void add_entries(json_object *list, const GArray *journal, const Query *query,
                        json_object *(*describe_entry)(const JournalEntry *entry))
{
    for (guint i = 0; i < journal->len && (int64_t)json_object_array_length(list) < query->limit;
         i++) {
        const JournalEntry *entry =
            &g_array_index(journal, JournalEntry, query->backward ? journal->len - 1 - i : i);

        if (is_wanted(entry, query))
            json_object_array_add(list, describe_entry(entry));
    }
}

bool e2b_logs(E2bContext *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("start", INT, Query, from), .most = INT64_MAX},
        {FIELD("limit", INT, Query, limit), .most = INT32_MAX},
        {0},
    };
    Query query = {.from = -1, .limit = DEFAULT_LIMIT};

    if (!e2b_read_query(context, fields, &query, error))
        return false;

    g_autoptr(GArray) journal = journal_read(context->sandbox);
    json_object *reply = json_object_new_object();
    add_entries(message_add_array(reply, "logs"), journal, &query, describe_as_line);
    add_entries(message_add_array(reply, "logEntries"), journal, &query, describe);
    return request_reply_json(context->request, 200, reply);
}

bool e2b_logs_v2(E2bContext *context, GError **error)
{
    static const char *const directions[] = {"forward", "backward", NULL};
    static const Field fields[] = {
        {FIELD("cursor", INT, Query, from), .most = INT64_MAX},
        {FIELD("limit", INT, Query, limit), .most = INT32_MAX},
        {FIELD("direction", CHOICE, Query, backward), .choices = directions},
        {FIELD("level", CHOICE, Query, level), .choices = levels},
        {FIELD("search", TEXT, Query, search), .may_be_empty = true},
        {0},
    };
    Query query = {.from = -1, .limit = DEFAULT_LIMIT};

    if (!e2b_read_query(context, fields, &query, error))
        return false;

    g_autoptr(GArray) journal = journal_read(context->sandbox);
    json_object *reply = json_object_new_object();
    add_entries(message_add_array(reply, "logs"), journal, &query, describe);
    return request_reply_json(context->request, 200, reply);
}
