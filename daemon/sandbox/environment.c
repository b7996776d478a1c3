#include "daemon/sandbox/environment.h"

#include <string.h>

json_object *environment_merge(const char *base, json_object *over)
{
    json_object *merged = message_parse(base, strlen(base), NULL) ?: json_object_new_object();

    if (over) {
        json_object_object_foreach (over, name, value)
            json_object_object_add(merged, name, json_object_get(value));
    }
    return merged;
}
