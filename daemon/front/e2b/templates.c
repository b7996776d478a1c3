/* Routes for finding, tagging and deleting templates. */
#include "daemon/front/e2b/templates.h"

#include "common/timestamp.h"
#include "daemon/service/template/reference.h"

void e2b_set_build_id(json_object *object, const char *id)
{
    g_autofree char *uuid =
        g_strdup_printf("%.8s-%.4s-%.4s-%.4s-%s", id, id + 8, id + 12, id + 16, id + 20);

    message_set_string(object, "buildID", uuid);
}

void e2b_set_texts(json_object *object, const char *key, const char *const *texts)
{
    json_object *array = message_add_array(object, key);

    for (; *texts; texts++)
        json_object_array_add(array, json_object_new_string(*texts));
}

void e2b_set_template_names(json_object *object, const char *name, bool is_public)
{
    message_set_string(object, "templateID", name);
    message_set_bool(object, "public", is_public);
    e2b_set_texts(object, "names", (const char *[]){name, NULL});
    e2b_set_texts(object, "aliases", (const char *[]){name, NULL});
}

static const char *build_of(const TagRow *tag)
{
    return tag->build ?: tag->version;
}

static void set_build_of(const Context *context, json_object *object, const Template *template)
{
    g_autoptr(GPtrArray) tags = templates_tags_of(context->api->templates, template);
    g_autofree char *of_programs =
        template->folder ? g_compute_checksum_for_string(G_CHECKSUM_MD5, template->folder, -1)
                         : NULL;

    e2b_set_build_id(object, tags->len > 0 ? build_of(tags->pdata[tags->len - 1])
                                           : template->version ?: template->image ?: of_programs);
}

static void add_build(const Context *context, json_object *object, const Template *template)
{
    set_build_of(context, object, template);
    message_set_string(object, "envdVersion", ENVD_VERSION);
    message_set_int(object, "cpuCount", template->resources.cpus);
    message_set_int(object, "memoryMB", template->resources.memory_mb);
    message_set_int(object, "diskSizeMB", template->resources.disk_mb);
    timestamp_set(object, "createdAt", MAX(template->created_at, 1));
    timestamp_set(object, "updatedAt", MAX(template->created_at, 1));
}

/* The first release of the API has the build's members in the template, and the second beneath. */
static json_object *describe(const Context *context, const Template *template)
{
    json_object *reply = json_object_new_object();
    json_object *build = message_add_object(reply, "defaultBuild");

    e2b_set_template_names(reply, template->name, !template->tenant || template->is_shared);
    message_set_bool(reply, "isDefault", !template->tenant);
    add_build(context, reply, template);
    message_set_string(reply, "buildStatus", "ready");
    add_build(context, build, template);
    message_set_string(build, "status", "ready");
    /* The clients insist on these, of which hutch keeps no record. */
    json_object_object_add(reply, "createdBy", NULL);
    json_object_object_add(reply, "lastSpawnedAt", NULL);
    message_set_int(reply, "spawnCount", 0);
    message_set_int(reply, "buildCount", 1);
    return reply;
}

/* The tenant's own and the shared versions that have a tag, and NAME unless that is NULL: by name,
 * oldest first. */
static GPtrArray *list_tagged(const Context *context, const char *name)
{
    GPtrArray *list = templates_list_usable(context->api->templates, context->scope);

    for (guint i = list->len; i-- > 0;) {
        const Template *template = list->pdata[i];
        g_autoptr(GPtrArray) tags = templates_tags_of(context->api->templates, template);

        if (tags->len == 0 || (name && !g_str_equal(template->name, name)))
            g_ptr_array_remove_index(list, i);
    }
    return list;
}

/* A name without the default tag stands for its newest version. */
static Template *find_or_newest(const Context *context, const char *reference, GError **error)
{
    g_autoptr(GPtrArray) versions = list_tagged(context, reference);
    Template *template = templates_find(context->api->templates, context->scope, reference,
                                        versions->len > 0 ? NULL : error);

    return template || versions->len == 0 ? template
                                          : template_ref(versions->pdata[versions->len - 1]);
}

bool e2b_list_templates(Context *context, GError **error G_GNUC_UNUSED)
{
    g_autoptr(GPtrArray) versions = list_tagged(context, NULL);
    json_object *reply = json_object_new_array();

    for (guint i = 0; i < versions->len; i++) {
        const Template *newest = versions->pdata[i];

        if (i + 1 < versions->len &&
            g_str_equal(newest->name, ((Template *)versions->pdata[i + 1])->name))
            continue;

        g_autoptr(Template) tagged_default =
            templates_find(context->api->templates, context->scope, newest->name, NULL);
        json_object_array_add(reply, describe(context, tagged_default ?: newest));
    }
    return context_reply(context, 200, reply);
}

bool e2b_template_info(Context *context, GError **error)
{
    g_autoptr(Template) template = find_or_newest(context, context->segments[0], error);

    return template && context_reply(context, 200, describe(context, template));
}

bool e2b_delete_template(Context *context, GError **error)
{
    const char *reference = context->segments[0];
    g_autoptr(Template) template = find_or_newest(context, reference, NULL);
    g_autoptr(SnapshotRow) snapshot =
        e2b_snapshot_for(context, template && template->tenant ? template : NULL, reference);

    return (snapshot ? snapshots_remove(context->api->sandboxes, &context->actor, snapshot, error)
                     : templates_remove(context->api->templates, &context->actor, context->scope,
                                        reference, error)) &&
           context_reply_empty(context);
}

static void add_tag(json_object *list, const TagRow *row, const char *spelling)
{
    json_object *item = json_object_new_object();

    message_set_string(item, "tag", spelling);
    e2b_set_build_id(item, build_of(row));
    timestamp_set(item, "createdAt", row->created_at);
    json_object_array_add(list, item);
}

bool e2b_list_tags(Context *context, GError **error)
{
    g_autoptr(Template) template = find_or_newest(context, context->segments[0], error);
    if (!template)
        return false;

    g_autoptr(GPtrArray) versions = list_tagged(context, template->name);
    json_object *reply = json_object_new_array();
    for (guint i = 0; i < versions->len; i++) {
        g_autoptr(GPtrArray) tags = templates_tags_of(context->api->templates, versions->pdata[i]);

        for (guint j = 0; j < tags->len; j++) {
            const TagRow *row = tags->pdata[j];

            if (g_str_equal(row->tag, DEFAULT_TAG))
                add_tag(reply, row, E2B_DEFAULT_TAG);
            add_tag(reply, row, row->tag);
        }
    }
    return context_reply(context, 200, reply);
}

typedef struct {
    const char *template;
    json_object *tags;
} Tagging;

bool e2b_assign_tags(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("target", TEXT, Tagging, template), .required = true},
        {FIELD("tags", TEXTS, Tagging, tags), .required = true},
        {0},
    };
    Templates *templates = context->api->templates;
    Tagging asked;

    if (!context_read_body(context, fields, &asked, error))
        return false;

    g_autofree const char **tags = fields_texts(asked.tags);
    g_autoptr(Template) template = templates_find(templates, context->scope, asked.template, error);
    if (!template ||
        !templates_tag(templates, &context->actor, context->scope, template, tags, NULL, error))
        return false;

    json_object *reply = json_object_new_object();
    e2b_set_texts(reply, "tags", tags);
    set_build_of(context, reply, template);
    return context_reply(context, 201, reply);
}

/* A tag that is gone already is no error. */
static bool remove_tag(Context *context, const char *name, const char *tag, GError **error)
{
    g_autofree char *reference = g_strconcat(name, ":", tag, NULL);
    g_autoptr(GError) cause = NULL;

    if (templates_remove(context->api->templates, &context->actor, context->scope, reference,
                         &cause) ||
        error_is(cause, ERROR_NOT_FOUND))
        return true;
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

bool e2b_remove_tags(Context *context, GError **error)
{
    static const Field fields[] = {
        {FIELD("name", TEXT, Tagging, template), .required = true},
        {FIELD("tags", TEXTS, Tagging, tags), .required = true},
        {0},
    };
    Tagging asked;

    if (!context_read_body(context, fields, &asked, error))
        return false;

    g_autofree const char **tags = fields_texts(asked.tags);
    g_autoptr(Template) template = find_or_newest(context, asked.template, error);
    for (const char **tag = tags; template && *tag; tag++)
        if (!remove_tag(context, template->name, *tag, error))
            return false;
    return template && context_reply_empty(context);
}
