/* A workspace's history, for people and programs to read. */
#include "common/timestamp.h"
#include "daemon/service/workspace/private.h"

enum {
    MAX_CHANGES_SHOWN = 20
};

static bool agrees(json_object *record, const char *member, const char *wanted)
{
    return !wanted || g_str_equal(message_string(record, member, ""), wanted);
}

static bool has_labels(json_object *work, const LogQuery *query)
{
    return agrees(work, "task", query->task) && agrees(work, "step", query->step);
}

static bool is_by(json_object *record, const LogQuery *query)
{
    bool is_labelled = has_labels(record, query);

    for (size_t i = 0; !is_labelled && record_candidate(record, i); i++)
        is_labelled = has_labels(record_candidate(record, i), query);
    return is_labelled &&
           g_str_has_prefix(message_string(record, "sandbox", ""), query->sandbox ?: "");
}

static json_object *describe(const Version *version, const GPtrArray *differences, int64_t count)
{
    json_object *entry = event_with(NULL, "version", version->number);

    timestamp_set(entry, "time", version->time_ms);
    json_object_object_foreach (version->record, key, value)
        if (!g_str_equal(key, "time_ms") && !g_str_equal(key, "undone_to"))
            json_object_object_add(entry, key, json_object_get(value));
    message_set_int(entry, "changed", count);

    json_object *changes = message_add_array(entry, "changes");
    for (guint i = 0; i < differences->len; i++) {
        const Difference *difference = differences->pdata[i];

        json_object_array_add(changes, event_details("change", difference_verb(difference), "path",
                                                     difference->name, NULL));
    }
    return entry;
}

static bool consider(View *view, const LogQuery *query, int64_t number, json_object *log,
                     GError **error)
{
    g_autoptr(Version) version = view_version(view, number, error);

    if (!version || !is_by(version->record, query))
        return version != NULL;

    g_autoptr(Version) before = view_version_before(view, version, error);
    if (before && *(query->path ?: "") &&
        !folder_may_differ_at(view->objects, &before->root, &version->root, query->path))
        return objects_check(view->objects, error);

    int64_t count = 0;
    g_autoptr(GPtrArray) differences = before
                                           ? view_sample(view, before, version, query->path ?: "",
                                                         MAX_CHANGES_SHOWN, &count, error)
                                           : NULL;
    if (differences && (differences->len > 0 ||
                        (!*(query->path ?: "") && rights_least(view->rights) != RIGHT_NONE)))
        json_object_array_add(log, describe(version, differences, count));
    return differences != NULL;
}

json_object *view_log(View *view, const LogQuery *query, GError **error)
{
    auto_json json_object *log = json_object_new_array();
    int64_t number = query->before ? MIN(query->before - 1, view->newest) : view->newest;

    for (; number >= MAX(view->oldest, view_start(view) + 1) &&
           json_object_array_length(log) < ((size_t)query->limit ?: SIZE_MAX);
         number--)
        if (!consider(view, query, number, log, error))
            return NULL;
    return g_steal_pointer(&log);
}
