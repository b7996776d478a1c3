/* Verifies the files against their hash chains, and against the chain ends that the daemon
 * knows. */
#include "daemon/service/audit/private.h"

enum {
    MAX_PROBLEMS = 20
};

/* The events that one trail has lost. They may have been reported in another trail. */
typedef struct {
    int64_t events;
    int64_t last; /* the trail's last record, at the moment when the unreported ones were counted */
} LossCount;

typedef struct {
    GHashTable *losses; /* by the names of the trails */
    const char *name;
    ChainLink end;     /* as it was when the check began */
    ChainLink reached; /* the hash is empty if it is unknown */
    json_object *problems;
} Check;

G_GNUC_PRINTF(2, 3)
static void add_problem(Check *check, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (json_object_array_length(check->problems) < MAX_PROBLEMS)
        json_object_array_add(check->problems, json_object_new_string(text));
}

/* Reports the missing records between the last one reached and LAST. */
static void add_gap_problem(Check *check, int64_t last, const char *how)
{
    if (last == check->reached.seq + 1)
        add_problem(check, "record %ld was %s", last, how);
    else if (last > check->reached.seq)
        add_problem(check, "records %ld to %ld were %s", check->reached.seq + 1, last, how);
}

static void count_reported(Check *check, const char *line, size_t length, int64_t seq)
{
    const LossCount *own = g_hash_table_lookup(check->losses, check->name);

    if (seq > own->last || !g_strstr_len(line, length, "\"audit.lost\""))
        return;

    auto_json json_object *record = message_parse(line, length, NULL);
    json_object *details = message_member(record, "details", json_type_object);
    LossCount *loss = g_hash_table_lookup(check->losses, message_string(details, "trail", ""));

    if (g_str_equal(message_string(record, "type", ""), "audit.lost") && loss)
        loss->events += message_int(details, "events", 0);
}

static void check_line(Check *check, const char *line, size_t length)
{
    ChainLink own, previous;

    if (!record_check(line, length, &own, &previous)) {
        check->reached = (ChainLink){.seq = check->reached.seq + 1};
        add_problem(check, "record %ld was altered", check->reached.seq);
        return;
    }
    if (own.seq <= check->reached.seq) {
        add_problem(check, "record %ld is out of place", own.seq);
        return;
    }
    add_gap_problem(check, previous.seq, "removed");
    if (*check->reached.hash && previous.seq == check->reached.seq &&
        !chain_link_equal(&previous, &check->reached))
        add_problem(check, "record %ld was rewritten", previous.seq);
    if (own.seq == check->end.seq && !chain_link_equal(&own, &check->end))
        add_problem(check, "record %ld, and perhaps those before it, was rewritten", own.seq);
    check->reached = own;
    count_reported(check, line, length, own.seq);
}

/* Retention keeps running during a check. */
static void skip_trimmed(Check *check, Audit *audit, const Trail *trail)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&audit->lock);
    if (trail->first > check->reached.seq + 1)
        check->reached = (ChainLink){.seq = trail->first - 1};
}

/* A line without a newline is either still being written, or is reported as a gap. */
static void check_segment(Check *check, Audit *audit, const Trail *trail, const Segment *segment)
{
    g_autofree char *path = trail_segment_path(trail, segment->first);
    g_autofree char *text = NULL;
    size_t length;

    if (!g_file_get_contents(path, &text, &length, NULL)) {
        skip_trimmed(check, audit, trail);
        return;
    }
    for (const char *line = text, *end; (end = memchr(line, '\n', text + length - line));
         line = end + 1)
        check_line(check, line, end - line);
}

static json_object *verify(Audit *audit, const Trail *trail, GHashTable *losses)
{
    json_object *report = event_details("trail", trail->name, NULL);

    g_mutex_lock(&audit->lock);
    g_autoptr(GArray) segments = g_array_copy(trail->segments);
    Check check = {losses, trail->name, .end = trail->last, .reached.seq = trail->first - 1};
    g_mutex_unlock(&audit->lock);

    message_set_int(report, "first", check.reached.seq + 1);
    message_set_int(report, "last", check.end.seq);
    message_set_string(report, "hash", check.end.hash);
    check.problems = message_add_array(report, "problems");
    for (guint i = 0; i < segments->len; i++)
        check_segment(&check, audit, trail, &g_array_index(segments, Segment, i));
    add_gap_problem(&check, check.end.seq, "cut off");
    if (check.reached.seq > trail_last(audit, trail))
        add_problem(&check, "record %ld was added by someone else", check.reached.seq);
    return report;
}

/* All trails are read under one lock, so that no loss is counted both as unreported and through its
 * report. */
static GHashTable *count_unreported(Audit *audit)
{
    GHashTable *losses = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&audit->lock);
    for (guint i = 0; i < audit->trails->len; i++) {
        const Trail *trail = audit->trails->pdata[i];

        g_hash_table_insert(
            losses, trail->name,
            g_memdup2(&(LossCount){trail->lost, trail->last.seq}, sizeof(LossCount)));
    }
    return losses;
}

json_object *audit_verify(Audit *audit, const char *scope)
{
    g_autoptr(GHashTable) losses = count_unreported(audit);
    json_object *reports = json_object_new_array();

    for (guint i = 0; i < g_hash_table_size(losses); i++) {
        const Trail *trail = audit_trail_at(audit, i);

        if (!scope || g_str_equal(trail->tenant, scope))
            json_object_array_add(reports, verify(audit, trail, losses));
    }
    for (size_t i = 0; i < json_object_array_length(reports); i++) {
        json_object *report = json_object_array_get_idx(reports, i);
        const LossCount *loss = g_hash_table_lookup(losses, message_string(report, "trail", ""));

        message_set_int(report, "lost", loss->events);
    }
    return reports;
}
