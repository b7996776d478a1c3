/* What a hutchd that has been taken over might send to its helper. The first byte counts the
 * descriptors. */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/privileged-request.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    PrivilegedRequest request = {0};

    if (size == 0)
        return 0;

    size_t fd_count = data[0], length = size - 1;
    memcpy(&request, data + 1, length < sizeof request ? length : sizeof request);

    bool is_safe = length == sizeof request && is_safe_to_serve(&request, fd_count);
    if (is_safe != !request_check(&request, length, fd_count))
        abort();
    return 0;
}
