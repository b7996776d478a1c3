/* No text parses to more values than its weight allows. */
#include "common/message.h"
#include "tests/fuzz/fuzz.h"

#include <json-c/json_visit.h>
#include <stdlib.h>

static int count_value(json_object *value, int flags, json_object *parent, const char *key,
                       size_t *index, void *count)
{
    (void)value, (void)key, (void)index;
    *(size_t *)count += parent && !(flags & JSON_C_VISIT_SECOND);
    return JSON_C_VISIT_RETURN_CONTINUE;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    auto_json json_object *message = message_parse((const char *)data, size, NULL);
    size_t count = 0;

    json_c_visit(message, 0, count_value, &count);
    if (count > message_parse_cost((const char *)data, size))
        abort();
    return 0;
}
