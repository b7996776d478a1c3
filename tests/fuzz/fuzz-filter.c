#include "daemon/front/e2b/filter.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_autoptr(GError) error = NULL;
    auto_json json_object *filter = filter_parse(text ?: "", &error);
    bool consistent = filter ? filter_matches(filter, filter) : error_is(error, ERROR_INVALID);

    g_assert(consistent);
    return 0;
}
