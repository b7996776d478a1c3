#include "cli/measure/rig.h"

#include "cli/lines.h"
#include "cli/table.h"
#include "common/deadline.h"

#define MARK "hutch-bench"

enum {
    LIFETIME_MS = 60 * 60 * 1000,
    SETTLE_TIMEOUT_MS = 20 * 1000,
    SETTLE_CHECK_US = 20 * 1000,
    /* A tenant cannot see the pool. */
    BLIND_SETTLE_US = 1000 * 1000,
};

char *rig_create(Rig *rig, GError **error)
{
    auto_json json_object *body = json_object_new_object();
    Request request = {.method = "POST", .route = {"sandboxes"}, .json = body};

    message_set_string(body, "template", rig->template);
    message_set_int(body, "timeout_ms", LIFETIME_MS);
    message_set_string(message_add_object(body, "metadata"), MARK, rig->mark);

    auto_json json_object *sandbox = client_ask(rig->client, &request, error);
    if (!sandbox)
        return NULL;
    if (!rig->template_name)
        rig->template_name = g_strdup(message_string(sandbox, "template", ""));
    return g_strdup(message_string(sandbox, "id", ""));
}

bool rig_remove(Rig *rig, const char *sandbox, GError **error)
{
    return client_tell(rig->client, &(Request){.method = "DELETE", .route = {"sandboxes", sandbox}},
                       error);
}

bool rig_sweep(Rig *rig, GError **error)
{
    auto_json json_object *all = client_ask(rig->client, &(Request){.route = {"sandboxes"}}, error);
    bool whole = all != NULL;

    for (size_t i = 0; i < list_length(all); i++) {
        json_object *sandbox = json_object_array_get_idx(all, i);
        json_object *metadata = json_object_object_get(sandbox, "metadata");

        if (g_str_equal(message_string(metadata, MARK, ""), rig->mark))
            whole &= rig_remove(rig, message_string(sandbox, "id", ""), whole ? error : NULL);
    }
    return whole;
}

static bool is_filling(json_object *pools, const char *template)
{
    for (size_t i = 0; i < list_length(pools); i++) {
        json_object *pool = json_object_array_get_idx(pools, i);

        if (g_strcmp0(message_string(pool, "template", ""), template) == 0 &&
            message_int(pool, "ready", 0) < message_int(pool, "size", 0))
            return true;
    }
    return false;
}

bool rig_settle(Rig *rig, GError **error)
{
    for (Deadline give_up = deadline_after(SETTLE_TIMEOUT_MS); !rig->pool_is_stuck;) {
        auto_json json_object *status =
            client_ask(rig->client, &(Request){.route = {"status"}}, error);
        json_object *pools = json_object_object_get(status, "pools");

        if (!status)
            return false;
        g_usleep(pools ? SETTLE_CHECK_US : BLIND_SETTLE_US);
        if (!is_filling(pools, rig->template_name))
            break;
        rig->pool_is_stuck = deadline_remaining(give_up) == 0;
    }
    return true;
}

static bool read_source(json_object *event, void *path, GError **error G_GNUC_UNUSED)
{
    const char *source = message_string(json_object_object_get(event, "details"), "source", "");

    ((Path *)path)->pool = g_str_equal(source, "pool") ? POOL_HIT : POOL_MISS;
    return true;
}

bool rig_find_source(Rig *rig, const char *sandbox, Path *path, GError **error)
{
    Request request = {
        .route = {"events"},
        .query = {{"sandbox", sandbox}, {"type", "sandbox.created"}, {"last", "1"}},
    };

    return lines_receive(rig->client, &request, read_source, path, error);
}

bool rig_note(Rig *rig, Path path, int64_t microseconds)
{
    if (rig->figures)
        figures_add(rig->figures, path, microseconds);
    return true;
}
