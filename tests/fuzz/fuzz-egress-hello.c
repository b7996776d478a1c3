#include "helpers/egress/hello.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/pieces.h"

static FirstBytes examine(const uint8_t *data, size_t size, size_t step, HttpVersions *offered)
{
    return hello_examine(pieces_next, &(Pieces){data, size, step}, "1.2", offered, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    HttpVersions offered[2];
    FirstBytes whole = examine(data, size, size, offered),
               piecewise = examine(data, size, 3, offered + 1);

    g_assert(whole == piecewise && offered[0] == offered[1]);
    return 0;
}
