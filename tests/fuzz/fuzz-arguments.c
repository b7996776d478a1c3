#include "cli/arguments.h"
#include "cli/display.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *line = g_strndup((const char *)data, size) ?: g_strdup("");
    g_auto(GStrv) words = g_strsplit(line, " ", -1);
    g_auto(Invocation) invocation = {0};
    g_autoptr(GError) error = NULL;

    /* That option would open whatever file the fuzzer names. */
    if (strstr(line, "--env-file") || arguments_parse(words, &invocation, &error))
        return 0;

    g_autofree char *shown = display_escape(error->message);
    g_assert(g_utf8_validate(shown, -1, NULL) && !strpbrk(shown, "\033\r\n"));
    return 0;
}
