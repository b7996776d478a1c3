/* The input is a grant's pattern, a zero byte, and a path. */
#include "daemon/service/workspace/names.h"
#include "daemon/service/workspace/rights.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *pattern = g_strndup((const char *)data, size);
    size_t start = MIN(strlen(pattern) + 1, size);
    g_autofree char *name = g_strndup((const char *)data + start, size - start);
    g_autofree char *path = names_clean_path(name, NULL);
    g_autoptr(Rights) rights = rights_new(RIGHT_NONE);

    if (rights_add(rights, RIGHT_READ, pattern, NULL) && path)
        g_assert(rights_at(rights, path) == RIGHT_NONE || rights_reach_beneath(rights, path));

    g_autofree char *spelled = names_for_git(name, size % 2), *back = names_from_git(spelled);
    g_assert(strchr(name, '/') || g_str_equal(back, name));
    return 0;
}
