/* The input is three files, which a merge reads as a database, as git's index and as texts. */
#include "daemon/service/workspace/merge-digests.h"
#include "daemon/service/workspace/merge-text.h"
#include "tests/fuzz/fuzz.h"

#include <git2.h>
#include <string.h>

#define SEPARATOR "<>"

/* A copy, so that a read past its end is caught. */
static GBytes *take_file(const uint8_t **data, const uint8_t *end)
{
    const uint8_t *stop = memmem(*data, end - *data, SEPARATOR, strlen(SEPARATOR));
    GBytes *file = g_bytes_new(*data, (stop ?: end) - *data);

    *data = stop ? stop + strlen(SEPARATOR) : end;
    return file;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *end = data + size;
    g_autoptr(GBytes) first = take_file(&data, end);
    g_autoptr(GBytes) second = take_file(&data, end);
    g_autoptr(GBytes) third = take_file(&data, end);

    g_free(digest_sqlite(first, second, third));
    g_free(digest_git_index(first));

    git_libgit2_init();
    g_autoptr(GPtrArray) merged =
        text_merge(&(TextMerge){first, second, third, size % (WRITTEN_AS_LOG + 1), size % 2});
    g_assert(merged || !g_bytes_equal(first, second));
    return 0;
}
