/* Routes for guests' own readings of their CPU, memory and disk use. */
#include "daemon/service/monitor/samples.h"
#include "common/timestamp.h"
#include "daemon/front/api/routes.h"

enum {
    /* Of each sandbox, when all are asked for. */
    MAX_LISTED_SAMPLES = 60
};

static json_object *describe(const Sample *sample)
{
    json_object *reply = json_object_new_object();

    timestamp_set(reply, "time", sample->time);
    json_object_object_add(reply, "cpu_percent", json_object_new_double(sample->cpu_percent));
    message_set_int(reply, "memory_used_bytes", sample->usage.memory_used);
    message_set_int(reply, "memory_cached_bytes", sample->usage.memory_cached);
    message_set_int(reply, "memory_total_bytes", sample->usage.memory_total);
    message_set_int(reply, "disk_used_bytes", sample->usage.disk_used);
    message_set_int(reply, "disk_total_bytes", sample->usage.disk_total);
    return reply;
}

static json_object *describe_last(Sandbox *sandbox, guint count)
{
    g_autoptr(GArray) samples = samples_watch(sandbox);
    json_object *list = json_object_new_array();

    for (guint i = samples->len - MIN(count, samples->len); i < samples->len; i++)
        json_object_array_add(list, describe(&g_array_index(samples, Sample, i)));
    return list;
}

bool get_samples(Context *context, GError **error)
{
    static const Field fields[] = {
        {"last", .type = FIELD_INT, .least = 1, .most = MAX_SAMPLES},
        {0},
    };
    int64_t last = MAX_SAMPLES;

    return context_read_query(context, fields, &last, error) &&
           context_reply(context, 200, describe_last(context->sandbox, last));
}

bool get_all_samples(Context *context, GError **error)
{
    static const Field fields[] = {
        {"last", .type = FIELD_INT, .least = 1, .most = MAX_LISTED_SAMPLES},
        {0},
    };
    int64_t last = 1;

    if (!context_read_query(context, fields, &last, error))
        return false;

    g_autoptr(GPtrArray) sandboxes =
        sandboxes_list(context->api->sandboxes, context->scope, false, error);
    if (!sandboxes)
        return false;

    json_object *reply = json_object_new_object();
    for (guint i = 0; i < sandboxes->len; i++) {
        g_autoptr(SandboxRow) row = sandbox_copy_row(sandboxes->pdata[i]);

        if (sandbox_row_is(row, STATE_RUNNING))
            json_object_object_add(reply, row->id, describe_last(sandboxes->pdata[i], last));
    }
    return context_reply(context, 200, reply);
}
