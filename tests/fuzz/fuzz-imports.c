#include "cli/gather/imports.h"
#include "tests/fuzz/fuzz.h"

#include <stdbool.h>
#include <string.h>

static void note(const char *specifier, ImportKind kind, void *found)
{
    g_assert(*specifier && (kind != IMPORT_PATTERN || strchr(specifier, '*')));
    *(bool *)found |= g_str_equal(specifier, "./last.js");
}

/* No text hides an import that follows it. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    GString *text = g_string_append(g_string_new_len((const char *)data, (gssize)size),
                                    "\n;import './last.js'");
    g_autoptr(GBytes) code = g_string_free_to_bytes(text);
    bool found = false;

    imports_scan(code, note, &found);
    g_assert(found);
    return 0;
}
