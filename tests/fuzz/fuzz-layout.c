/* Reads any text as an image's list of contents, by its first byte Docker's or OCI's. */
#include "helpers/guest-builder/layout.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>

static void read_layout(int tree, bool by_name)
{
    auto_json json_object *request = json_object_new_object();
    auto_layout Layout layout = {.tree = dup(tree)};
    Failure failure = {0};
    Job job = {.request = request, .failure = &failure};

    message_set_string(request, "name", by_name ? "app" : NULL);
    if ((layout_read(&job, &layout) < 0) != (failure.code != NULL))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char scratch[] = "/tmp/hutch-fuzz-XXXXXX";

    if (size == 0 || !mkdtemp(scratch))
        return 0;

    const char *name = data[0] & 1 ? "manifest.json" : "index.json";
    auto_fd int tree = open(scratch, O_PATH | O_CLOEXEC);
    auto_fd int list = openat(tree, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (write(list, data + 1, size - 1) < 0)
        abort();
    read_layout(tree, data[0] & 2);
    unlinkat(tree, name, 0);
    rmdir(scratch);
    return 0;
}
