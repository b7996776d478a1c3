#include "cli/measure/scenarios.h"

#include "cli/lines.h"
#include "cli/table.h"
#include "common/errors.h"

#define FILE_PATH "/tmp/hutch-bench"

enum {
    FILE_BYTES = 16 * 1024 * 1024,
    PIECE_BYTES = 256 * 1024,
};

static int64_t since(int64_t began)
{
    return g_get_monotonic_time() - began;
}

static json_object *time_request(Benchmark *benchmark, const char *name, const Request *request,
                                 GError **error)
{
    int64_t began = g_get_monotonic_time();
    json_object *answer = client_ask(benchmark->client, request, error);

    benchmark_record(benchmark, (Path){.name = name}, since(began));
    return answer;
}

static json_object *time_action(Benchmark *benchmark, const char *sandbox, const char *action,
                                GError **error)
{
    Request request = {.method = "POST", .route = {"sandboxes", sandbox, action}};

    return time_request(benchmark, action, &request, error);
}

static bool run_true(Benchmark *benchmark, const char *sandbox, GError **error)
{
    auto_json json_object *body = json_tokener_parse("{\"argv\": [\"true\"]}");
    Request request = {.method = "POST", .route = {"sandboxes", sandbox, "exec"}, .json = body};
    auto_json json_object *result = client_ask(benchmark->client, &request, error);

    return result && (message_int(json_object_object_get(result, "exit"), "code", -1) == 0 ||
                      fail(error, ERROR_GUEST_FAILED, "`true` failed in the sandbox"));
}

static bool try_ping(Benchmark *benchmark, const char *sandbox G_GNUC_UNUSED, GError **error)
{
    auto_json json_object *answer =
        time_request(benchmark, "ping", &(Request){.route = {"ping"}}, error);

    return answer != NULL;
}

static bool try_create(Benchmark *benchmark, const char *sandbox G_GNUC_UNUSED, GError **error)
{
    Path path = {.name = "create"};
    int64_t began = g_get_monotonic_time();
    g_autofree char *made = benchmark_create(benchmark, error);
    int64_t took = since(began);

    return made && benchmark_find_source(benchmark, made, &path, error) &&
           benchmark_record(benchmark, path, took) && benchmark_remove(benchmark, made, error) &&
           benchmark_await_pool(benchmark, error);
}

static bool try_cycle(Benchmark *benchmark, const char *sandbox G_GNUC_UNUSED, GError **error)
{
    Path path = {.name = "create, exec, remove"};
    int64_t began = g_get_monotonic_time();
    g_autofree char *made = benchmark_create(benchmark, error);

    if (!made || !run_true(benchmark, made, error) || !benchmark_remove(benchmark, made, error))
        return false;

    int64_t took = since(began);
    return benchmark_find_source(benchmark, made, &path, error) &&
           benchmark_record(benchmark, path, took) && benchmark_await_pool(benchmark, error);
}

static bool try_exec(Benchmark *benchmark, const char *sandbox, GError **error)
{
    int64_t began = g_get_monotonic_time();

    return run_true(benchmark, sandbox, error) &&
           benchmark_record(benchmark, (Path){.name = "exec"}, since(began));
}

static bool look_for_two(json_object *event, void *found, GError **error G_GNUC_UNUSED)
{
    *(bool *)found |= g_str_equal(message_string(event, "text", ""), "2");
    return true;
}

static bool try_cell(Benchmark *benchmark, const char *sandbox, GError **error)
{
    auto_json json_object *body = json_tokener_parse("{\"code\": \"1+1\"}");
    Request request = {.method = "POST", .route = {"sandboxes", sandbox, "code"}, .json = body};
    int64_t began = g_get_monotonic_time();
    bool found = false;

    return lines_receive(benchmark->client, &request, look_for_two, &found, error) &&
           benchmark_record(benchmark, (Path){.name = "Python cell"}, since(began)) &&
           (found || fail(error, ERROR_GUEST_FAILED, "the cell `1+1` did not give 2"));
}

static bool try_pause(Benchmark *benchmark, const char *sandbox, GError **error)
{
    auto_json json_object *paused = time_action(benchmark, sandbox, "pause", error);
    auto_json json_object *resumed =
        paused ? time_action(benchmark, sandbox, "resume", error) : NULL;

    return resumed && run_true(benchmark, sandbox, error);
}

static bool try_fork(Benchmark *benchmark, const char *sandbox, GError **error)
{
    auto_json json_object *forks = time_action(benchmark, sandbox, "fork", error);

    for (size_t i = 0; i < list_length(forks); i++)
        if (!benchmark_remove(benchmark,
                              message_string(json_object_array_get_idx(forks, i), "id", ""), error))
            return false;
    return forks != NULL;
}

static Request file_request(const char *method, const char *sandbox)
{
    return (Request){
        .method = method, .route = {"sandboxes", sandbox, "file"}, .query = {{"path", FILE_PATH}}};
}

static bool upload(Benchmark *benchmark, const char *sandbox, GError **error)
{
    Request request = file_request("PUT", sandbox);
    g_autofree char *piece = g_strnfill(PIECE_BYTES, 'x');
    int64_t began = g_get_monotonic_time();

    request.streamed = true;

    g_autoptr(Call) call = call_new(benchmark->client, &request);
    for (int sent = 0; sent < FILE_BYTES; sent += PIECE_BYTES)
        if (!call_send(call, piece, PIECE_BYTES, error))
            return false;

    auto_json json_object *entry = call_answer(call, error);
    return entry &&
           benchmark_record(benchmark, (Path){.name = "upload", .bytes = FILE_BYTES}, since(began));
}

static bool download(Benchmark *benchmark, const char *sandbox, GError **error)
{
    Request request = file_request("GET", sandbox);
    int64_t began = g_get_monotonic_time(), received = 0;
    g_autoptr(Call) call = call_new(benchmark->client, &request);
    const void *data;
    ssize_t count;

    while ((count = call_receive(call, &data, error)) > 0)
        received += count;
    return count == 0 &&
           benchmark_record(benchmark, (Path){.name = "download", .bytes = FILE_BYTES},
                            since(began)) &&
           (received == FILE_BYTES ||
            fail(error, ERROR_GUEST_FAILED, "the file came back with another size"));
}

static bool try_files(Benchmark *benchmark, const char *sandbox, GError **error)
{
    return upload(benchmark, sandbox, error) && download(benchmark, sandbox, error);
}

const Scenario scenarios[] = {
    {"ping", false, try_ping},
    {"create", false, try_create},
    {"exec", true, try_exec},
    {"a Python cell", true, try_cell},
    {"create, exec and remove", false, try_cycle},
    {"pause and resume", true, try_pause},
    {"fork", true, try_fork},
    {"upload and download", true, try_files},
    {0},
};
