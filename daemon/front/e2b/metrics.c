/* Routes for what sandboxes use of their processors, memory and disk. */
#include "common/timestamp.h"
#include "daemon/front/e2b/routes.h"
#include "daemon/service/monitor/samples.h"

enum {
    MAX_SANDBOXES_AT_ONCE = 100
};

typedef struct {
    int64_t start, end; /* seconds since 1970 */
    const char *ids;
} Parameters;

static json_object *describe(const Sample *sample, const SandboxRow *row)
{
    json_object *reply = json_object_new_object();

    timestamp_set(reply, "timestamp", sample->time);
    message_set_int(reply, "timestampUnix", sample->time / 1000);
    message_set_int(reply, "cpuCount", row->cpus);
    json_object_object_add(reply, "cpuUsedPct", json_object_new_double(sample->cpu_percent));
    message_set_int(reply, "memUsed", sample->usage.memory_used);
    message_set_int(reply, "memCache", sample->usage.memory_cached);
    message_set_int(reply, "memTotal", sample->usage.memory_total);
    message_set_int(reply, "diskUsed", sample->usage.disk_used);
    message_set_int(reply, "diskTotal", sample->usage.disk_total);
    return reply;
}

bool e2b_metrics(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("start", INT, Parameters, start), .most = INT64_MAX},
        {FIELD("end", INT, Parameters, end), .most = INT64_MAX},
        {0},
    };
    Parameters asked = {.end = INT64_MAX};

    if (!context_read_query(context, fields, &asked, error))
        return false;

    g_autoptr(GArray) samples = samples_list(context->sandbox);
    json_object *list = json_object_new_array();
    for (guint i = 0; i < samples->len; i++) {
        const Sample *sample = &g_array_index(samples, Sample, i);

        if (sample->time / 1000 >= asked.start && sample->time / 1000 <= asked.end)
            json_object_array_add(list, describe(sample, context->e2b->row));
    }
    return context_reply(context, 200, list);
}

static void add_latest(json_object *by_id, Sandbox *sandbox, const char *const *ids)
{
    g_autoptr(SandboxRow) row = sandbox_copy_row(sandbox);
    g_autoptr(GArray) samples = g_strv_contains(ids, row->id) ? samples_list(sandbox) : NULL;

    if (samples && samples->len > 0)
        json_object_object_add(by_id, row->id,
                               describe(&g_array_index(samples, Sample, samples->len - 1), row));
}

bool e2b_latest_metrics(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("sandbox_ids", TEXT, Parameters, ids), .required = true},
        {0},
    };
    Parameters asked = {0};

    if (!context_read_query(context, fields, &asked, error))
        return false;

    g_auto(GStrv) ids = g_strsplit(asked.ids, ",", MAX_SANDBOXES_AT_ONCE + 1);
    if (g_strv_length(ids) > MAX_SANDBOXES_AT_ONCE)
        return fail(error, ERROR_INVALID, "'sandbox_ids' has more than %d", MAX_SANDBOXES_AT_ONCE);

    g_autoptr(GPtrArray) all =
        sandboxes_list(context->api->sandboxes, context->scope, false, error);
    if (!all)
        return false;

    json_object *reply = json_object_new_object();
    json_object *by_id = message_add_object(reply, "sandboxes");
    for (guint i = 0; i < all->len; i++)
        add_latest(by_id, all->pdata[i], (const char *const *)ids);
    return context_reply(context, 200, reply);
}
