#include "common/files.h"
#include "common/scope.h"
#include "daemon/service/bundle/sources.h"
#include "tests/fuzz/fuzz.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    auto_fd int archive = memfd_create("archive", 0), zip = memfd_create("zip", 0);
    g_autoptr(Sources) sources = sources_new();
    g_autoptr(GError) error = NULL;

    files_write_at(archive, data, size, 0, NULL);
    if (sources_add_archive(sources, archive, &error))
        g_assert(sources_write_zip(sources, zip, NULL));
    else
        g_assert(error_is(error, ERROR_INVALID) || error_is(error, ERROR_TOO_LARGE));
    return 0;
}
