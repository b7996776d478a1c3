#include "common/message.h"

#include <limits.h>

enum {
    OBJECT_WEIGHT = 8
};

json_object *message_parse(const char *text, size_t length, const char **why)
{
    const char *unused;

    why = why ?: &unused;
    json_tokener *tokener = length < INT_MAX ? json_tokener_new_ex(MESSAGE_MAX_DEPTH) : NULL;
    if (!tokener) {
        *why = "too large";
        return NULL;
    }

    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    json_object *message = json_tokener_parse_ex(tokener, text, length);
    enum json_tokener_error status = json_tokener_get_error(tokener);
    size_t parsed = json_tokener_get_parse_end(tokener);
    json_tokener_free(tokener);

    if (status == json_tokener_continue)
        *why = "unexpected end of data";
    else if (status != json_tokener_success)
        *why = json_tokener_error_desc(status);
    else if (parsed != length)
        *why = "data after the end";
    else if (!json_object_is_type(message, json_type_object))
        *why = "not an object";
    else
        return message;
    json_object_put(message);
    return NULL;
}

/* json-c also accepts single quotes, which would hide values from this count, so they are
 * rejected. */
size_t message_parse_cost(const char *text, size_t length)
{
    size_t weight = 0;
    bool quoted = false;

    for (size_t i = 0; i < length; i++) {
        if (text[i] == '"')
            quoted = !quoted;
        else if (quoted)
            i += text[i] == '\\';
        else if (text[i] == '\'')
            return SIZE_MAX;
        else
            weight += text[i] == '{' ? OBJECT_WEIGHT : text[i] == '[' || text[i] == ',';
    }
    return weight;
}

const char *message_text(json_object *message, size_t *length)
{
    return json_object_to_json_string_length(
        message, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE, length);
}

json_object *message_member(json_object *message, const char *key, json_type type)
{
    json_object *member = json_object_object_get(message, key);

    return json_object_is_type(member, type) ? member : NULL;
}

const char *message_string(json_object *message, const char *key, const char *fallback)
{
    json_object *member = message_member(message, key, json_type_string);

    return member ? json_object_get_string(member) : fallback;
}

int64_t message_int(json_object *message, const char *key, int64_t fallback)
{
    json_object *member = message_member(message, key, json_type_int);

    return member ? json_object_get_int64(member) : fallback;
}

bool message_bool(json_object *message, const char *key, bool fallback)
{
    json_object *member = message_member(message, key, json_type_boolean);

    return member ? json_object_get_boolean(member) : fallback;
}

void message_set_string(json_object *message, const char *key, const char *value)
{
    if (value)
        json_object_object_add(message, key, json_object_new_string(value));
}

void message_set_int(json_object *message, const char *key, int64_t value)
{
    json_object_object_add(message, key, json_object_new_int64(value));
}

void message_set_bool(json_object *message, const char *key, bool value)
{
    json_object_object_add(message, key, json_object_new_boolean(value));
}

json_object *message_add_object(json_object *message, const char *key)
{
    json_object *object = json_object_new_object();

    json_object_object_add(message, key, object);
    return object;
}

json_object *message_add_array(json_object *message, const char *key)
{
    json_object *array = json_object_new_array();

    json_object_object_add(message, key, array);
    return array;
}
