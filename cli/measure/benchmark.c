#include "cli/measure/benchmark.h"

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

char *benchmark_create(Benchmark *benchmark, GError **error)
{
    auto_json json_object *body = json_object_new_object();
    Request request = {.method = "POST", .route = {"sandboxes"}, .json = body};

    message_set_string(body, "template", benchmark->template);
    message_set_int(body, "timeout_ms", LIFETIME_MS);
    message_set_string(message_add_object(body, "metadata"), MARK, benchmark->mark);

    auto_json json_object *sandbox = client_ask(benchmark->client, &request, error);
    if (!sandbox)
        return NULL;
    if (!benchmark->template_name)
        benchmark->template_name = g_strdup(message_string(sandbox, "template", ""));
    return g_strdup(message_string(sandbox, "id", ""));
}

bool benchmark_remove(Benchmark *benchmark, const char *sandbox, GError **error)
{
    return client_tell(benchmark->client,
                       &(Request){.method = "DELETE", .route = {"sandboxes", sandbox}}, error);
}

bool benchmark_sweep(Benchmark *benchmark, GError **error)
{
    auto_json json_object *all =
        client_ask(benchmark->client, &(Request){.route = {"sandboxes"}}, error);
    bool whole = all != NULL;

    for (size_t i = 0; i < list_length(all); i++) {
        json_object *sandbox = json_object_array_get_idx(all, i);
        json_object *metadata = json_object_object_get(sandbox, "metadata");

        if (g_str_equal(message_string(metadata, MARK, ""), benchmark->mark))
            whole &= benchmark_remove(benchmark, message_string(sandbox, "id", ""),
                                      whole ? error : NULL);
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

bool benchmark_await_pool(Benchmark *benchmark, GError **error)
{
    for (Deadline give_up = deadline_after(SETTLE_TIMEOUT_MS); !benchmark->pool_is_stuck;) {
        auto_json json_object *status =
            client_ask(benchmark->client, &(Request){.route = {"status"}}, error);
        json_object *pools = json_object_object_get(status, "pools");

        if (!status)
            return false;
        g_usleep(pools ? SETTLE_CHECK_US : BLIND_SETTLE_US);
        if (!is_filling(pools, benchmark->template_name))
            break;
        benchmark->pool_is_stuck = deadline_remaining(give_up) == 0;
    }
    return true;
}

static bool read_source(json_object *event, void *path, GError **error G_GNUC_UNUSED)
{
    const char *source = message_string(json_object_object_get(event, "details"), "source", "");

    ((Path *)path)->pool = g_str_equal(source, "pool") ? POOL_HIT : POOL_MISS;
    return true;
}

bool benchmark_find_source(Benchmark *benchmark, const char *sandbox, Path *path, GError **error)
{
    Request request = {
        .route = {"events"},
        .query = {{"sandbox", sandbox}, {"type", "sandbox.created"}, {"last", "1"}},
    };

    return lines_receive(benchmark->client, &request, read_source, path, error);
}

bool benchmark_record(Benchmark *benchmark, Path path, int64_t microseconds)
{
    if (benchmark->timings)
        timings_add(benchmark->timings, path, microseconds);
    return true;
}
