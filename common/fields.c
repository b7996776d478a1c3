#include "common/fields.h"

static bool read_int(const Field *field, json_object *value, int64_t *target, GError **error)
{
    *target = json_object_get_int64(value);
    if (json_object_is_type(value, json_type_int) && *target >= field->least &&
        *target <= field->most)
        return true;
    return fail(error, ERROR_INVALID, "'%s' must be a whole number from %ld to %ld", field->name,
                field->least, field->most);
}

static bool read_bool(const Field *field, json_object *value, bool *target, GError **error)
{
    *target = json_object_get_boolean(value);
    return json_object_is_type(value, json_type_boolean) ||
           fail(error, ERROR_INVALID, "'%s' must be true or false", field->name);
}

/* A zero byte would cut the string short in C. */
static bool is_text(json_object *value)
{
    return json_object_is_type(value, json_type_string) &&
           strlen(json_object_get_string(value)) == (size_t)json_object_get_string_len(value);
}

static bool read_text(const Field *field, json_object *value, const char **target, GError **error)
{
    *target = json_object_get_string(value);
    return (is_text(value) && **target) ||
           fail(error, ERROR_INVALID, "'%s' must be a string, not empty and without a zero byte",
                field->name);
}

static bool read_choice(const Field *field, json_object *value, int *target, GError **error)
{
    for (*target = 0; field->choices[*target]; ++*target)
        if (is_text(value) && g_str_equal(field->choices[*target], json_object_get_string(value)))
            return true;

    g_autofree char *choices = g_strjoinv(", ", (char **)field->choices);
    return fail(error, ERROR_INVALID, "'%s' must be one of: %s", field->name, choices);
}

static bool read_texts(const Field *field, json_object *value, json_object **target, GError **error)
{
    bool ok = json_object_is_type(value, json_type_array) && json_object_array_length(value) > 0;

    for (size_t i = 0; ok && i < json_object_array_length(value); i++)
        ok = is_text(json_object_array_get_idx(value, i));
    *target = value;
    return ok ||
           fail(error, ERROR_INVALID,
                "'%s' must be an array of one or more strings without zero bytes", field->name);
}

static bool read_map(const Field *field, json_object *value, json_object **target, GError **error)
{
    if (!json_object_is_type(value, json_type_object))
        return fail(error, ERROR_INVALID, "'%s' must be an object of strings", field->name);

    json_object_object_foreach (value, name, member) {
        if (!is_text(member))
            return fail(error, ERROR_INVALID,
                        "'%.80s' in '%s' must be a string without a zero byte", name, field->name);
        if (field->type == FIELD_VARIABLES && (!*name || strchr(name, '=')))
            return fail(error, ERROR_INVALID, "'%.80s' in '%s' is not a valid variable name", name,
                        field->name);
    }
    *target = value;
    return true;
}

static bool read_value(const Field *field, json_object *value, void *target, GError **error)
{
    switch (field->type) {
    case FIELD_INT:
        return read_int(field, value, target, error);
    case FIELD_BOOL:
        return read_bool(field, value, target, error);
    case FIELD_TEXT:
        return read_text(field, value, target, error);
    case FIELD_CHOICE:
        return read_choice(field, value, target, error);
    case FIELD_TEXTS:
        return read_texts(field, value, target, error);
    case FIELD_OBJECT:
        if (!json_object_is_type(value, json_type_object))
            return fail(error, ERROR_INVALID, "'%s' must be an object", field->name);
        return fields_read(value, field->members, target, error) ||
               fail_within(error, "in '%s'", field->name);
    case FIELD_ANY:
        *(json_object **)target = value;
        return true;
    default:
        return read_map(field, value, target, error);
    }
}

static const Field *find(const Field *fields, const char *name)
{
    while (fields->name && !g_str_equal(fields->name, name))
        fields++;
    return fields->name ? fields : NULL;
}

static bool fail_unknown(const Field *fields, const char *name, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);

    for (const Field *field = fields; field->name; field++)
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", field->name);
    return fail(error, ERROR_INVALID, "'%.80s' is unknown here; this request takes %s", name,
                known->len ? known->str : "nothing");
}

static bool is_absent(const Field *field, json_object *value)
{
    bool is_empty =
        json_object_is_type(value, json_type_array)
            ? json_object_array_length(value) == 0
            : json_object_is_type(value, json_type_string) && !json_object_get_string_len(value);

    return !value || (field->may_be_empty && is_empty);
}

bool fields_read(json_object *body, const Field *fields, void *target, GError **error)
{
    json_object_object_foreach (body, name, value) {
        const Field *field = find(fields, name);

        if (!field)
            return fail_unknown(fields, name, error);
        if (!is_absent(field, value) &&
            !read_value(field, value, (char *)target + field->offset, error))
            return false;
    }
    for (const Field *field = fields; field->name; field++)
        if (field->required && !json_object_object_get(body, field->name))
            return fail(error, ERROR_INVALID, "'%s' is missing", field->name);
    return true;
}

/* Returns the number or boolean that TEXT spells, or NULL. */
static json_object *typed_value(FieldType type, const char *text)
{
    gint64 number;

    if (type == FIELD_INT &&
        g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, &number, NULL))
        return json_object_new_int64(number);
    if (type == FIELD_BOOL && (g_str_equal(text, "true") || g_str_equal(text, "false")))
        return json_object_new_boolean(g_str_equal(text, "true"));
    return NULL;
}

bool fields_read_query(json_object *query, const Field *fields, void *target, GError **error)
{
    for (const Field *field = fields; field->name; field++) {
        json_object *typed = typed_value(field->type, message_string(query, field->name, ""));

        if (typed)
            json_object_object_add(query, field->name, typed);
    }
    return fields_read(query, fields, target, error) || fail_within(error, "in the query");
}

const char **fields_texts(json_object *texts)
{
    size_t count = texts ? json_object_array_length(texts) : 0;
    const char **array = g_new0(const char *, count + 1);

    for (size_t i = 0; i < count; i++)
        array[i] = json_object_get_string(json_object_array_get_idx(texts, i));
    return array;
}
