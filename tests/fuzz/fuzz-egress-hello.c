#include "helpers/egress/hello.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/pieces.h"

static FirstBytes examine(const uint8_t *data, size_t size, size_t step)
{
    Pieces pieces = {data, size, step};
    g_autoptr(GByteArray) seen = g_byte_array_new();
    FirstBytes first_bytes = hello_examine(pieces_next, &pieces, "1.2", seen, NULL);

    g_assert(seen->len == size - pieces.left);
    g_assert(seen->len == 0 || memcmp(seen->data, data, seen->len) == 0);
    return first_bytes;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FirstBytes whole = examine(data, size, size), piecewise = examine(data, size, 3);

    g_assert(whole == piecewise);
    return 0;
}
