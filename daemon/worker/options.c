#include "daemon/worker/options.h"

enum {
    DEFAULT_IDLE_TIMEOUT_MS = 30 * 1000,
    DEFAULT_MAX_ISOLATES = 32,
};

typedef struct {
    WorkerOptions options;
} Stored;

static const Field fields[] = {WORKER_OPTION_FIELDS(Stored), {0}};

static bool says_nothing(json_object *value)
{
    static const char *const blanks[] = {"null", "false", "[]", "{}", NULL};

    return g_strv_contains(blanks, message_text(value, NULL));
}

char *worker_options_text(json_object *body)
{
    auto_json json_object *given = json_object_new_object();

    for (const Field *field = fields; field->name; field++) {
        json_object *value = json_object_object_get(body, field->name);

        if (!says_nothing(value))
            json_object_object_add(given, field->name, json_object_get(value));
    }
    return g_strdup(message_text(given, NULL));
}

WorkerOptions worker_options_parse(const char *text)
{
    Stored stored = {{json_tokener_parse(text) ?: json_object_new_object(),
                      .idle_timeout_ms = DEFAULT_IDLE_TIMEOUT_MS,
                      .max_isolates = DEFAULT_MAX_ISOLATES}};

    fields_read(stored.options.object, fields, &stored, NULL);
    return stored.options;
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
