/* Routes for requesting, starting and watching a build. */
#include "common/timestamp.h"
#include "daemon/front/e2b/template-steps.h"
#include "daemon/front/e2b/templates.h"
#include "daemon/service/template/reference.h"

enum {
    MAX_LOG_ENTRIES = 100,
    MAX_TAGS = 64,
};

typedef struct {
    const char *name;
    json_object *tags, *ignored;
    Resources resources;
} BuildRequest;

static GStrv list_tags(const char *first, json_object *further, GError **error)
{
    g_autofree const char **rest = fields_texts(further);
    g_autoptr(GStrvBuilder) tags = g_strv_builder_new();

    if (further && json_object_array_length(further) > MAX_TAGS) {
        fail(error, ERROR_TOO_LARGE, "a build may set %d tags", MAX_TAGS);
        return NULL;
    }
    if (first || !*rest)
        g_strv_builder_add(tags, first ? first + 1 : E2B_DEFAULT_TAG);
    for (const char **tag = rest; *tag; tag++) {
        if (!template_check_tag(*tag, error))
            return NULL;
        g_strv_builder_add(tags, *tag);
    }
    return g_strv_builder_end(tags);
}

bool e2b_request_build(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("name", TEXT, BuildRequest, name)},
        {FIELD("alias", TEXT, BuildRequest, name)},
        {FIELD("tags", TEXTS, BuildRequest, tags), .may_be_empty = true},
        {FIELD("cpuCount", INT, BuildRequest, resources.cpus), .least = 1, .most = MAX_CPUS},
        {FIELD("memoryMB", INT, BuildRequest, resources.memory_mb), .least = MIN_MEMORY_MB,
         .most = MAX_MEMORY_MB},
        {FIELD("minFreeDiskMb", INT, BuildRequest, resources.disk_mb), .most = MAX_DISK_MB},
        {FIELD("teamID", ANY, BuildRequest, ignored)},
        {0},
    };
    const Api *api = context->api;
    BuildRequest asked = {.name = ""};
    g_auto(GStrv) tags = NULL;

    if (!context_read_body(context, fields, &asked, error) ||
        !templates_check_name(api->templates, context->scope, asked.name, error) ||
        !(tags = list_tags(strchr(asked.name, ':'), asked.tags, error)))
        return false;

    g_autofree char *name = g_strndup(asked.name, strcspn(asked.name, ":"));
    g_autoptr(PendingBuild) pending = pending_builds_add(
        api->pending_builds, context->scope, name, (const char *const *)tags, &asked.resources);
    json_object *reply = json_object_new_object();
    e2b_set_template_names(reply, name, false);
    e2b_set_build_id(reply, pending->id);
    e2b_set_texts(reply, "tags", (const char *const *)tags);
    return context_reply(context, 202, reply);
}

/* The id of the build that the path names. The caller frees it. */
static char *id_in_path(const Context *context)
{
    GString *id = g_string_new(context->segments[1]);

    g_string_replace(id, "-", "", 0);
    return g_string_free(id, FALSE);
}

static PendingBuild *find_pending(const Context *context, const char *id, GError **error)
{
    g_autoptr(PendingBuild) pending = pending_builds_with_id(context->api->pending_builds, id);

    if (pending && g_str_equal(pending->tenant, context->scope))
        return g_steal_pointer(&pending);
    fail(error, ERROR_NOT_FOUND, "there is no such build: builds do not outlast a restart");
    return NULL;
}

typedef struct {
    TemplateDefinition definition;
    const char *template;
    json_object *registry;
    bool force;
} StartRequest;

static bool is_base_image(const char *image)
{
    return g_str_equal(image, "e2bdev/base") || g_str_equal(image, "e2bdev/base:latest");
}

static bool read_start(Context *context, StartRequest *asked, GError **error)
{
    static const Field fields[] = {
        {FIELD("fromImage", TEXT, StartRequest, definition.image), .may_be_empty = true},
        {FIELD("fromTemplate", TEXT, StartRequest, template), .may_be_empty = true},
        {FIELD("fromImageRegistry", TEXT_MAP, StartRequest, registry)},
        {FIELD("force", BOOL, StartRequest, force)},
        {FIELD("steps", ANY, StartRequest, definition.steps)},
        {FIELD("startCmd", TEXT, StartRequest, definition.start), .may_be_empty = true},
        {FIELD("readyCmd", TEXT, StartRequest, definition.ready), .may_be_empty = true},
        {0},
    };

    if (!context_read_body(context, fields, asked, error))
        return false;
    if (!asked->template == !asked->definition.image)
        return fail(error, ERROR_INVALID, "name one of 'fromImage' and 'fromTemplate'");
    if (!g_str_equal(message_string(asked->registry, "type", "registry"), "registry"))
        return fail(error, ERROR_UNSUPPORTED,
                    "hutch does not log in to AWS or Google: give fromImage() a user name and a "
                    "password for the registry");
    if (asked->definition.image && is_base_image(asked->definition.image))
        asked->template = DEFAULT_TEMPLATE;
    return true;
}

/* The image takes none of a sandbox's disk, so all of that is free. */
static json_object *describe_resources(const Resources *resources)
{
    json_object *description = json_object_new_object();

    if (resources->cpus)
        message_set_int(description, "cpus", resources->cpus);
    if (resources->memory_mb)
        message_set_int(description, "memory_mb", resources->memory_mb);
    if (resources->disk_mb > DEFAULT_DISK_MB)
        message_set_int(description, "disk_mb", resources->disk_mb);
    return description;
}

static Build *start(Context *context, const PendingBuild *pending, const StartRequest *asked,
                    GError **error)
{
    g_autofree char *reference = g_strconcat(pending->name, ":", pending->tags[0], NULL);
    auto_json json_object *description = describe_resources(&pending->resources);
    auto_json json_object *allow = json_object_new_array();
    BuildSpec spec = {
        .id = pending->id,
        .tenant = pending->tenant,
        .actor = context->actor,
        .template = reference,
        .tags = (const char *const *)pending->tags + 1,
        .description = description,
        .plan = template_steps_translate(&asked->definition, description, error),
        .allow = allow,
        .no_cache = asked->force,
        .pull = asked->force,
        .username = message_string(asked->registry, "username", NULL),
        .password = message_string(asked->registry, "password", NULL),
    };

    egress_list_internet_grant(context->api->egress, pending->tenant, allow);
    return spec.plan ? builds_start(context->api->builds, &spec, error) : NULL;
}

bool e2b_start_build(Context *context, GError **error)
{
    g_autofree char *id = id_in_path(context);
    g_autoptr(PendingBuild) pending = find_pending(context, id, error);
    g_autoptr(Template) base = NULL;
    StartRequest asked = {0};

    if (!pending || !read_start(context, &asked, error) ||
        (asked.template &&
         !(base = templates_find(context->api->templates, pending->tenant, asked.template, error))))
        return false;
    asked.definition.template = base;
    if (!g_atomic_int_compare_and_exchange(&pending->started, FALSE, TRUE))
        return fail(error, ERROR_CONFLICT, "the build has been started already");

    g_autoptr(Build) build = start(context, pending, &asked, error);
    g_atomic_int_set(&pending->started, build != NULL);
    return build && request_reply_empty(context->request, 202);
}

typedef struct {
    int64_t offset, limit;
    const char *level;
} LogParameters;

/* The clients count entries to find their next offset, so none is left out. */
static void add_entries(json_object *entries, Build *build, const LogParameters *asked)
{
    auto_json json_object *log = build_read_log(build, asked->offset, asked->limit, 0);

    for (size_t i = 0; i < json_object_array_length(log); i++) {
        json_object *logged = json_object_array_get_idx(log, i);
        json_object *entry = json_object_new_object();
        bool is_progress = g_str_equal(message_string(logged, "type", ""), "progress");

        timestamp_set(entry, "timestamp", message_int(logged, "time_ms", 1));
        message_set_string(entry, "level", is_progress ? "debug" : "info");
        message_set_string(entry, "message", message_string(logged, "text", ""));
        json_object_array_add(entries, entry);
    }
}

/* By the step, the clients find the line of the user's program that is at fault. */
static void add_reason(json_object *reply, const BuildStatus *status)
{
    static const char base[] = "step 0: ";
    json_object *reason = message_add_object(reply, "reason");
    const char *message = status->error->message;
    g_autofree char *number = g_strdup_printf("%u", status->line);
    bool in_base = g_str_has_prefix(message, base);

    message_set_string(reason, "message", in_base ? message + strlen(base) : message);
    message_set_string(reason, "step", in_base ? "base" : status->line ? number : "finalize");
}

bool e2b_build_status(Context *context, GError **error)
{
    static const char *const states[] = {
        [BUILD_RUNNING] = "building", [BUILD_SUCCEEDED] = "ready", [BUILD_FAILED] = "error"};
    static const Field fields[] = {
        {FIELD("logsOffset", INT, LogParameters, offset), .most = INT32_MAX},
        {FIELD("limit", INT, LogParameters, limit), .most = MAX_LOG_ENTRIES},
        {FIELD("level", TEXT, LogParameters, level)},
        {0},
    };
    g_autofree char *id = id_in_path(context);
    g_autoptr(Build) build = builds_find(context->api->builds, context->scope, id, NULL);
    g_autoptr(PendingBuild) pending = build ? NULL : find_pending(context, id, error);
    LogParameters asked = {.limit = MAX_LOG_ENTRIES};

    if (!(build || pending) || !context_read_query(context, fields, &asked, error))
        return false;

    BuildStatus status = build ? build_status(build) : (BuildStatus){.id = pending->id};
    json_object *reply = json_object_new_object();
    json_object *entries = message_add_array(reply, "logEntries");
    message_add_array(reply, "logs");
    message_set_string(reply, "templateID", context->segments[0]);
    e2b_set_build_id(reply, status.id);
    message_set_string(reply, "status", build ? states[status.state] : "waiting");
    if (build)
        add_entries(entries, build, &asked);
    if (status.error)
        add_reason(reply, &status);
    return context_reply(context, 200, reply);
}
