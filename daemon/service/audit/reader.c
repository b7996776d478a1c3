#include "daemon/service/audit/reader.h"

#include "daemon/service/audit/private.h"

#include <stdio.h>

/* A position in one trail. */
typedef struct {
    const Trail *trail;
    int64_t segment; /* its first record */
    off_t offset;
    FILE *file;           /* until its end is reached */
    int64_t stop;         /* the last record to read */
    int64_t caught_up_at; /* the trail's last record when there was no more to read */
    json_object *next;
    int64_t next_time;
} Cursor;

struct AuditReader {
    Audit *audit;
    AuditQuery query;
    guint trails_seen;
    GArray *cursors;
};

static bool has_type(const char *type, const char *types)
{
    g_auto(GStrv) wanted = g_strsplit_set(types, ", ", -1);

    for (char **name = wanted; *name; name++) {
        size_t length = strlen(*name);

        if (g_ascii_strncasecmp(type, *name, length) == 0 && (!type[length] || type[length] == '.'))
            return true;
    }
    return false;
}

static bool concerns(json_object *record, const char *tenant)
{
    const char *administered =
        message_string(json_object_object_get(record, "details"), "tenant", "");

    return !*tenant || g_str_equal(message_string(record, "tenant", administered), tenant);
}

static bool is_wanted(const AuditQuery *query, json_object *record)
{
    int64_t time = record_time(record);

    return time >= query->since && (!query->until || time < query->until) &&
           (!query->sandbox ||
            g_str_has_prefix(message_string(record, "sandbox", ""), query->sandbox)) &&
           (!query->tenant || concerns(record, query->tenant)) &&
           (!query->key || g_str_equal(message_string(record, "key", ""), query->key)) &&
           (!query->task || g_str_equal(message_string(record, "task", ""), query->task)) &&
           (!query->types || has_type(message_string(record, "type", ""), query->types));
}

/* The line is searched before it is parsed, which is much cheaper. */
static json_object *parse_wanted(const AuditQuery *query, const Cursor *cursor, const char *line,
                                 size_t length)
{
    if (query->sandbox && !memmem(line, length, query->sandbox, strlen(query->sandbox)))
        return NULL;

    auto_json json_object *record = message_parse(line, length, NULL);
    return record && message_int(record, "seq", 0) <= cursor->stop && is_wanted(query, record)
               ? g_steal_pointer(&record)
               : NULL;
}

static bool read_in_segment(const AuditQuery *query, Cursor *cursor)
{
    g_autofree char *path = trail_segment_path(cursor->trail, cursor->segment);
    auto_free char *line = NULL;
    size_t room = 0;

    if (!cursor->file && (cursor->file = fopen(path, "re")))
        fseeko(cursor->file, cursor->offset, SEEK_SET);
    if (!cursor->file)
        return false;
    for (ssize_t length;
         (length = getline(&line, &room, cursor->file)) > 0 && line[length - 1] == '\n';) {
        cursor->offset += length;
        if ((cursor->next = parse_wanted(query, cursor, line, length - 1))) {
            cursor->next_time = record_time(cursor->next);
            return true;
        }
    }
    g_clear_pointer(&cursor->file, fclose);
    return false;
}

/* The first record of the next segment that is worth reading, or 0. */
static int64_t segment_after(const AuditReader *reader, const Cursor *cursor)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&reader->audit->lock);
    for (guint i = 0; i < cursor->trail->segments->len; i++) {
        const Segment *segment = &g_array_index(cursor->trail->segments, Segment, i);

        if (segment->first > cursor->segment && segment->written_at >= reader->query.since)
            return segment->first <= cursor->stop ? segment->first : 0;
    }
    return 0;
}

/* A segment is known to be complete only if its successor existed before the reader reached its
 * end. */
static void advance(const AuditReader *reader, Cursor *cursor)
{
    int64_t last = trail_last(reader->audit, cursor->trail);

    while (last != cursor->caught_up_at) {
        int64_t later = segment_after(reader, cursor);

        if (read_in_segment(&reader->query, cursor))
            return;
        if (later) {
            cursor->segment = later;
            cursor->offset = 0;
        } else {
            cursor->caught_up_at = last;
        }
    }
}

/* Moves the cursor back over at most MOST wanted records of a segment. Returns their count. */
static int64_t rewind_in_segment(const AuditQuery *query, Cursor *cursor, const Segment *segment,
                                 int64_t most)
{
    g_autofree char *path = trail_segment_path(cursor->trail, segment->first);
    g_autofree char *text = NULL;
    size_t length;
    int64_t count = 0;

    if (segment->written_at < query->since || !g_file_get_contents(path, &text, &length, NULL))
        return 0;
    cursor->segment = segment->first;
    for (const char *end = memrchr(text, '\n', length), *before; end && count < most;
         end = before) {
        before = memrchr(text, '\n', end - text);

        const char *line = before ? before + 1 : text;
        auto_json json_object *record = parse_wanted(query, cursor, line, end - line);
        count += record != NULL;
        cursor->offset = line - text;
    }
    return count;
}

static int64_t rewind_cursor(const AuditReader *reader, Cursor *cursor)
{
    g_autoptr(GArray) segments = trail_copy_segments(reader->audit, cursor->trail);
    int64_t count = 0;

    for (guint i = segments->len; i-- > 0 && count < reader->query.last;)
        count += rewind_in_segment(&reader->query, cursor, &g_array_index(segments, Segment, i),
                                   reader->query.last - count);
    return count;
}

static void clear_cursor(void *item)
{
    Cursor *cursor = item;

    g_clear_pointer(&cursor->file, fclose);
    json_object_put(cursor->next);
}

static bool wants_traffic(const AuditQuery *query)
{
    for (const char *const *type = traffic_types; *type; type++)
        if (!query->types || has_type(*type, query->types))
            return true;
    return false;
}

static bool may_hold_wanted(const Trail *trail, const AuditQuery *query)
{
    if (g_str_has_suffix(trail->name, TRAFFIC) && !wants_traffic(query))
        return false;
    return !query->tenant || g_str_equal(trail->tenant, query->tenant) ||
           (query->with_administration && g_str_equal(trail->name, OPERATORS_DIRECTORY ACTIONS));
}

static void add_new_trails(AuditReader *reader)
{
    const AuditQuery *query = &reader->query;

    for (const Trail *trail; (trail = audit_trail_at(reader->audit, reader->trails_seen));
         reader->trails_seen++) {
        Cursor cursor = {.trail = trail,
                         .stop = query->follow ? INT64_MAX : trail_last(reader->audit, trail)};

        if (may_hold_wanted(trail, query))
            g_array_append_val(reader->cursors, cursor);
    }
}

AuditReader *audit_reader_new(Audit *audit, const AuditQuery *query)
{
    AuditReader *reader = g_new(AuditReader, 1);
    int64_t found = 0;

    *reader = (AuditReader){audit, *query, 0, g_array_new(FALSE, FALSE, sizeof(Cursor))};
    g_array_set_clear_func(reader->cursors, clear_cursor);
    add_new_trails(reader);
    for (guint i = 0; i < reader->cursors->len; i++)
        found += rewind_cursor(reader, &g_array_index(reader->cursors, Cursor, i));
    for (; found > query->last; found--)
        json_object_put(audit_reader_next(reader));
    return reader;
}

void audit_reader_free(AuditReader *reader)
{
    g_array_unref(reader->cursors);
    g_free(reader);
}

json_object *audit_reader_next(AuditReader *reader)
{
    Cursor *earliest = NULL;

    if (reader->query.follow)
        add_new_trails(reader);
    for (guint i = 0; i < reader->cursors->len; i++) {
        Cursor *cursor = &g_array_index(reader->cursors, Cursor, i);

        if (!cursor->next)
            advance(reader, cursor);
        if (cursor->next && (!earliest || cursor->next_time < earliest->next_time))
            earliest = cursor;
    }
    return earliest ? g_steal_pointer(&earliest->next) : NULL;
}
