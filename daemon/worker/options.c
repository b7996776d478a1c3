#include "daemon/worker/options.h"

#include "common/fields.h"
#include "daemon/service/template/template.h"

enum {
    DEFAULT_IDLE_TIMEOUT_MS = 30 * 1000,
    MAX_IDLE_TIMEOUT_MS = 60 * 60 * 1000,
    DEFAULT_MAX_ISOLATES = 32,
    MOST_ISOLATES = 1000,
};

/* The rest is checked as for any sandbox, when an isolate is created. */
static const Field fields[] = {
    {FIELD("env", VARIABLES, WorkerOptions, env)},
    {FIELD("secrets", TEXTS, WorkerOptions, secrets), .may_be_empty = true},
    {FIELD("network", ANY, WorkerOptions, network)},
    {FIELD("workspaces", ANY, WorkerOptions, workspaces)},
    {FIELD("outbound", TEXT_MAP, WorkerOptions, outbound)},
    {FIELD("memory_mb", INT, WorkerOptions, memory_mb), .least = MIN_MEMORY_MB,
     .most = MAX_MEMORY_MB},
    {FIELD("cpu_time_ms", INT, WorkerOptions, cpu_time_ms), .least = 1, .most = INT32_MAX},
    {FIELD("idle_timeout_ms", INT, WorkerOptions, idle_timeout_ms), .least = 1,
     .most = MAX_IDLE_TIMEOUT_MS},
    {FIELD("max_isolates", INT, WorkerOptions, max_isolates), .least = 1, .most = MOST_ISOLATES},
    {FIELD("fresh", BOOL, WorkerOptions, is_fresh)},
    {FIELD("public", BOOL, WorkerOptions, is_public)},
    {0},
};

static bool says_nothing(json_object *value)
{
    static const char *const blanks[] = {"null", "false", "[]", "{}", NULL};

    return g_strv_contains(blanks, message_text(value, NULL));
}

char *worker_options_take(json_object *body, GError **error)
{
    g_auto(WorkerOptions) taken = {.object = json_object_new_object()};

    for (const Field *field = fields; field->name; field++) {
        json_object *value = json_object_object_get(body, field->name);

        if (!says_nothing(value))
            json_object_object_add(taken.object, field->name, json_object_get(value));
        json_object_object_del(body, field->name);
    }
    return fields_read(taken.object, fields, &taken, error)
               ? g_strdup(message_text(taken.object, NULL))
               : NULL;
}

WorkerOptions worker_options_parse(const char *text)
{
    WorkerOptions options = {json_tokener_parse(text) ?: json_object_new_object(),
                             .idle_timeout_ms = DEFAULT_IDLE_TIMEOUT_MS,
                             .max_isolates = DEFAULT_MAX_ISOLATES};

    fields_read(options.object, fields, &options, NULL);
    return options;
}

void worker_options_clear(WorkerOptions *options)
{
    g_clear_pointer(&options->object, json_object_put);
}

json_object *worker_options_describe(const char *text)
{
    g_auto(WorkerOptions) options = worker_options_parse(text);

    if (options.env) {
        json_object *names = message_add_array(options.object, "variables");

        json_object_object_foreach (options.env, name, value) {
            (void)value;
            json_object_array_add(names, json_object_new_string(name));
        }
        json_object_object_del(options.object, "env");
    }
    return json_object_get(options.object);
}
