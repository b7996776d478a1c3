/* An engine's output gives only objects, and no more of them than it has lines. */
#include "common/scope.h"
#include "daemon/service/script/event-reader.h"
#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    auto_fd int fd = memfd_create("output", 0);
    g_autoptr(EventReader) reader = event_reader_new(fd);
    size_t lines = 0;

    if (pwrite(fd, data, size, 0) != (ssize_t)size)
        abort();
    for (size_t i = 0; i < size; i++)
        lines += data[i] == '\n';
    while (event_reader_fill(reader))
        for (json_object *event; (event = event_reader_next(reader)); json_object_put(event))
            if (lines-- == 0 || !json_object_is_type(event, json_type_object))
                abort();
    return 0;
}
