#include "daemon/service/template/template.h"

#include "common/fields.h"

enum {
    MAX_DESCRIPTION_BYTES = 256 * 1024,
    MAX_DESCRIPTION_WEIGHT = 4000,
    MAX_WARM_COMMANDS = 16,
};

typedef struct {
    Resources resources;
    int64_t pool_size, ready_timeout_ms;
    int start_at;
    const char *cwd, *text;
    json_object *value, *start, *warm;
} Members;

static const char *const start_times[] = {"snapshot", "create", NULL};

static const Field fields[] = {
    {FIELD("description", TEXT, Members, text), .may_be_empty = true},
    {FIELD("user", TEXT, Members, text)},
    {FIELD("cwd", TEXT, Members, cwd), .may_be_empty = true},
    {FIELD("env", VARIABLES, Members, value)},
    {FIELD("start", TEXTS, Members, start)},
    {FIELD("ready", TEXTS, Members, value)},
    {FIELD("ready_timeout_ms", INT, Members, ready_timeout_ms), .least = 1,
     .most = MAX_READY_TIMEOUT_MS},
    {FIELD("start_at", CHOICE, Members, start_at), .choices = start_times},
    {FIELD("warm", ANY, Members, warm)},
    {FIELD("cpus", INT, Members, resources.cpus), .least = 1, .most = MAX_CPUS},
    {FIELD("memory_mb", INT, Members, resources.memory_mb), .least = MIN_MEMORY_MB,
     .most = MAX_MEMORY_MB},
    {FIELD("disk_mb", INT, Members, resources.disk_mb), .least = MIN_DISK_MB, .most = MAX_DISK_MB},
    {FIELD("pool_size", INT, Members, pool_size), .most = MAX_POOL_SIZE},
    {0},
};

/* MEMBERS borrows from DESCRIPTION. */
static bool read_members(json_object *description, Members *members, GError **error)
{
    auto_json json_object *known = json_object_new_object();

    for (const Field *field = fields; field->name; field++)
        json_object_object_add(known, field->name,
                               json_object_get(json_object_object_get(description, field->name)));
    *members = (Members){{DEFAULT_CPUS, DEFAULT_MEMORY_MB, DEFAULT_DISK_MB}, .pool_size = -1};
    return fields_read(known, fields, members, error);
}

static bool check_warm(json_object *warm, GError **error)
{
    if (warm && (!json_object_is_type(warm, json_type_array) ||
                 json_object_array_length(warm) > MAX_WARM_COMMANDS))
        return fail(error, ERROR_INVALID, "'warm' must be an array of up to %d commands",
                    MAX_WARM_COMMANDS);
    return true;
}

bool template_check_size(json_object *object, const char *what, GError **error)
{
    size_t length;
    const char *text = message_text(object, &length);

    if (length > MAX_DESCRIPTION_BYTES)
        return fail(error, ERROR_TOO_LARGE, "%s is larger than %d KiB", what,
                    MAX_DESCRIPTION_BYTES / 1024);
    return message_parse_cost(text, length) <= MAX_DESCRIPTION_WEIGHT ||
           fail(error, ERROR_TOO_LARGE, "%s has too many values: the limit is about %d", what,
                MAX_DESCRIPTION_WEIGHT);
}

bool template_check_description(json_object *description, GError **error)
{
    Members members;

    if (!template_check_size(description, "the template's description", error))
        return false;
    return (read_members(description, &members, error) && check_warm(members.warm, error)) ||
           fail_within(error, "in the template's description");
}

Template *template_new(const Template *source)
{
    auto_json json_object *description = template_describe(source);
    Members members;

    read_members(description, &members, NULL);

    Template template = {
        .version = g_strdup(source->version),
        .tenant = g_strdup(source->tenant),
        .name = g_strdup(source->name),
        .image = g_strdup(source->image),
        .description = g_strdup(source->description),
        .created_at = source->created_at,
        .is_shared = source->is_shared,
        .runtime = source->tenant ? NULL : g_strdup(message_string(description, "runtime", NULL)),
        .resources = members.resources,
        .pool_size = members.pool_size,
        .cwd = g_strdup(members.cwd),
        .has_start = members.start != NULL,
        .starts_at_create = members.start_at != 0,
        .internal = !source->tenant && message_bool(description, "internal", false),
        .references = 1,
    };
    if (template.runtime)
        template.resources.disk_mb = 0;
    return g_memdup2(&template, sizeof template);
}

Template *template_ref(Template *template)
{
    g_atomic_int_inc(&template->references);
    return template;
}

void template_unref(Template *template)
{
    if (!g_atomic_int_dec_and_test(&template->references))
        return;
    g_free(template->version);
    g_free(template->tenant);
    g_free(template->name);
    g_free(template->image);
    g_free(template->description);
    g_free(template->runtime);
    g_free(template->folder);
    g_free(template->cwd);
    g_free(template);
}

json_object *template_describe(const Template *template)
{
    return message_parse(template->description, strlen(template->description), NULL);
}

bool template_check_has_image(const Template *template, GError **error)
{
    return !template->runtime ||
           fail(error, ERROR_INVALID,
                "the template '%s' runs no machine, and so has no image: use one that has, such as "
                "'base'",
                template->name);
}

bool template_has_resources(const Template *template, const Resources *resources)
{
    return memcmp(&template->resources, resources, sizeof *resources) == 0;
}
