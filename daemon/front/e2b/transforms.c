#include "daemon/front/e2b/transforms.h"

#include "common/fields.h"

typedef struct {
    json_object *headers;
} Transform;

static const Field transform_fields[] = {{FIELD("headers", TEXT_MAP, Transform, headers)}, {0}};

static const Field rule_fields[] = {
    {.name = "transform", .type = FIELD_OBJECT, .members = transform_fields},
    {0},
};

static bool fail_shape(GError **error)
{
    return fail(error, ERROR_INVALID, "'rules' must give each host an array of objects");
}

static bool add_rule(json_object *rules, const char *host, json_object *rule, GError **error)
{
    Transform transform = {0};

    if (!json_object_is_type(rule, json_type_object))
        return fail_shape(error);
    if (!fields_read(rule, rule_fields, &transform, error))
        return false;
    if (transform.headers) {
        json_object_object_foreach (transform.headers, name, text)
            json_object_object_add(json_object_object_get(rules, host)
                                       ?: message_add_object(rules, host),
                                   name, json_object_get(text));
    }
    return true;
}

bool transforms_read(json_object *network, json_object **rules, GError **error)
{
    json_object *given = json_object_object_get(network, "rules");
    auto_json json_object *read = json_object_new_object();

    *rules = NULL;
    if (!json_object_is_type(given, json_type_object))
        return !given || fail_shape(error);
    json_object_object_foreach (given, host, list) {
        if (!json_object_is_type(list, json_type_array))
            return fail_shape(error);
        for (size_t i = 0; i < json_object_array_length(list); i++)
            if (!add_rule(read, host, json_object_array_get_idx(list, i), error))
                return false;
    }
    if (json_object_object_length(read))
        *rules = g_steal_pointer(&read);
    return true;
}
