#include "cli/ignore.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Ignore) ignore = ignore_parse((const char *)data, size, &error);

    g_assert(!ignore != !error);
    if (ignore && ignore_match(ignore, "a/b") == TREE_SKIP)
        g_assert(ignore_match(ignore, "a/b/c.d") != TREE_TAKE);
    return 0;
}
