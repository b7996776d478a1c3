#include "common/calendar.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size) ?: g_strdup("");
    int64_t moment;

    if (calendar_parse(text, INT64_C(20000) * DAY_MS, &moment, NULL))
        g_assert(moment > 0 && calendar_month_start(moment) <= moment);
    return 0;
}
