#include "daemon/front/e2b/transforms.h"

#include "common/fields.h"

static const Field transform_fields[] = {{"headers", .type = FIELD_TEXT_MAP}, {0}};

static const Field rule_fields[] = {
    {.name = "transform", .type = FIELD_OBJECT, .members = transform_fields},
    {0},
};

static bool fail_malformed(GError **error)
{
    return fail(error, ERROR_INVALID, "'rules' must give each host an array of objects");
}

static bool add_rule(json_object *rules, const char *host, json_object *rule, GError **error)
{
    json_object *headers = NULL;

    if (!json_object_is_type(rule, json_type_object))
        return fail_malformed(error);
    if (!fields_read(rule, rule_fields, &headers, error))
        return false;
    if (headers) {
        json_object_object_foreach (headers, name, text)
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
        return !given || fail_malformed(error);
    json_object_object_foreach (given, host, list) {
        if (!json_object_is_type(list, json_type_array))
            return fail_malformed(error);
        for (size_t i = 0; i < json_object_array_length(list); i++)
            if (!add_rule(read, host, json_object_array_get_idx(list, i), error))
                return false;
    }
    if (json_object_object_length(read))
        *rules = g_steal_pointer(&read);
    return true;
}
