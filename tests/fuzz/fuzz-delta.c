#include "proto/delta.h"
#include "tests/fuzz/fuzz.h"

#include <assert.h>
#include <string.h>

typedef struct {
    const uint8_t *data;
    size_t size;
} Input;

static ssize_t next_piece(const void **data, void *context)
{
    Input *input = context;
    size_t count = input->size < 7 ? input->size : 7;

    *data = input->data;
    input->data += count;
    input->size -= count;
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    DeltaReader reader = {.source = next_piece, .context = &(Input){data, size}};
    Delta delta;

    while (delta_read(&reader, &delta) == 0) {
        assert(delta.size >= 0);
        assert(!delta.path || (*delta.path != '/' && strncmp(delta.path, "../", 3) != 0 &&
                               !strstr(delta.path, "/../")));
    }
    return 0;
}
