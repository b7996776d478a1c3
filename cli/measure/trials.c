#include "cli/measure/trials.h"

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

static json_object *time_request(Rig *rig, const char *name, const Request *request, GError **error)
{
    int64_t began = g_get_monotonic_time();
    json_object *answer = client_ask(rig->client, request, error);

    rig_note(rig, (Path){.name = name}, since(began));
    return answer;
}

static json_object *time_action(Rig *rig, const char *sandbox, const char *action, GError **error)
{
    Request request = {.method = "POST", .route = {"sandboxes", sandbox, action}};

    return time_request(rig, action, &request, error);
}

static bool run_true(Rig *rig, const char *sandbox, GError **error)
{
    auto_json json_object *body = json_tokener_parse("{\"argv\": [\"true\"]}");
    Request request = {.method = "POST", .route = {"sandboxes", sandbox, "exec"}, .json = body};
    auto_json json_object *result = client_ask(rig->client, &request, error);

    return result && (message_int(json_object_object_get(result, "exit"), "code", -1) == 0 ||
                      fail(error, ERROR_GUEST_FAILED, "`true` failed in the sandbox"));
}

static bool try_ping(Rig *rig, const char *sandbox G_GNUC_UNUSED, GError **error)
{
    auto_json json_object *answer = time_request(rig, "ping", &(Request){.route = {"ping"}}, error);

    return answer != NULL;
}

static bool try_create(Rig *rig, const char *sandbox G_GNUC_UNUSED, GError **error)
{
    Path path = {.name = "create"};
    int64_t began = g_get_monotonic_time();
    g_autofree char *made = rig_create(rig, error);
    int64_t took = since(began);

    return made && rig_find_source(rig, made, &path, error) && rig_note(rig, path, took) &&
           rig_remove(rig, made, error) && rig_settle(rig, error);
}

static bool try_cycle(Rig *rig, const char *sandbox G_GNUC_UNUSED, GError **error)
{
    Path path = {.name = "create, exec, remove"};
    int64_t began = g_get_monotonic_time();
    g_autofree char *made = rig_create(rig, error);

    if (!made || !run_true(rig, made, error) || !rig_remove(rig, made, error))
        return false;

    int64_t took = since(began);
    return rig_find_source(rig, made, &path, error) && rig_note(rig, path, took) &&
           rig_settle(rig, error);
}

static bool try_exec(Rig *rig, const char *sandbox, GError **error)
{
    int64_t began = g_get_monotonic_time();

    return run_true(rig, sandbox, error) && rig_note(rig, (Path){.name = "exec"}, since(began));
}

static bool look_for_two(json_object *event, void *found, GError **error G_GNUC_UNUSED)
{
    *(bool *)found |= g_str_equal(message_string(event, "text", ""), "2");
    return true;
}

static bool try_cell(Rig *rig, const char *sandbox, GError **error)
{
    auto_json json_object *body = json_tokener_parse("{\"code\": \"1+1\"}");
    Request request = {.method = "POST", .route = {"sandboxes", sandbox, "code"}, .json = body};
    int64_t began = g_get_monotonic_time();
    bool found = false;

    return lines_receive(rig->client, &request, look_for_two, &found, error) &&
           rig_note(rig, (Path){.name = "Python cell"}, since(began)) &&
           (found || fail(error, ERROR_GUEST_FAILED, "the cell `1+1` did not give 2"));
}

static bool try_pause(Rig *rig, const char *sandbox, GError **error)
{
    auto_json json_object *paused = time_action(rig, sandbox, "pause", error);
    auto_json json_object *resumed = paused ? time_action(rig, sandbox, "resume", error) : NULL;

    return resumed && run_true(rig, sandbox, error);
}

static bool try_fork(Rig *rig, const char *sandbox, GError **error)
{
    auto_json json_object *forks = time_action(rig, sandbox, "fork", error);

    for (size_t i = 0; i < list_length(forks); i++)
        if (!rig_remove(rig, message_string(json_object_array_get_idx(forks, i), "id", ""), error))
            return false;
    return forks != NULL;
}

static Request file_request(const char *method, const char *sandbox)
{
    return (Request){
        .method = method, .route = {"sandboxes", sandbox, "file"}, .query = {{"path", FILE_PATH}}};
}

static bool upload(Rig *rig, const char *sandbox, GError **error)
{
    Request request = file_request("PUT", sandbox);
    g_autofree char *piece = g_strnfill(PIECE_BYTES, 'x');
    int64_t began = g_get_monotonic_time();

    request.streamed = true;

    g_autoptr(Call) call = call_new(rig->client, &request);
    for (int sent = 0; sent < FILE_BYTES; sent += PIECE_BYTES)
        if (!call_send(call, piece, PIECE_BYTES, error))
            return false;

    auto_json json_object *entry = call_answer(call, error);
    return entry && rig_note(rig, (Path){.name = "upload", .bytes = FILE_BYTES}, since(began));
}

static bool download(Rig *rig, const char *sandbox, GError **error)
{
    Request request = file_request("GET", sandbox);
    int64_t began = g_get_monotonic_time(), received = 0;
    g_autoptr(Call) call = call_new(rig->client, &request);
    const void *data;
    ssize_t count;

    while ((count = call_receive(call, &data, error)) > 0)
        received += count;
    return count == 0 &&
           rig_note(rig, (Path){.name = "download", .bytes = FILE_BYTES}, since(began)) &&
           (received == FILE_BYTES ||
            fail(error, ERROR_GUEST_FAILED, "the file came back with another size"));
}

static bool try_files(Rig *rig, const char *sandbox, GError **error)
{
    return upload(rig, sandbox, error) && download(rig, sandbox, error);
}

const Trial trials[] = {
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
