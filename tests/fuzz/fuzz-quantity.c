#include "common/quantity.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size) ?: g_strdup("");
    int64_t value, again;

    if (quantity_parse_size(text, &value, NULL))
        g_assert(value >= 0);
    if (quantity_parse_duration(text, &value, NULL)) {
        g_autofree char *printed = quantity_format_duration(value);
        bool readable = quantity_parse_duration(printed, &again, NULL);

        g_assert(readable && again == value);
    }
    return 0;
}
