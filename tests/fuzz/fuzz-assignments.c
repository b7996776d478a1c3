#include "common/assignments.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) found = assignments_parse((const char *)data, size, &error);

    g_assert(!found != !error);
    for (unsigned i = 0; found && i < found->len; i++) {
        const Assignment *assignment = found->pdata[i];

        g_assert(*assignment->key && !strchr(assignment->key, '='));
        g_assert(g_utf8_validate(assignment->value, -1, NULL));
    }
    return 0;
}
