#include "daemon/service/audit/record.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size) ?: g_strdup("");
    auto_json json_object *details = event_details("command", text, NULL);
    ChainLink link = {0}, own, previous;
    g_autofree char *line = record_make("a/b", &(Event){"a.b", "", .details = details}, 1, &link);
    bool intact = record_check(line, strcspn(line, "\n"), &own, &previous);

    g_assert(intact && chain_link_equal(&own, &link));
    record_check(text, strlen(text), &own, &previous);
    return 0;
}
