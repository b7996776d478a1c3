/* Unpacks any bytes into SCRATCH/out, and checks that SCRATCH itself is untouched. */
#include "common/scope.h"
#include "proto/tree.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>

static ssize_t supply(const void **data, void *context)
{
    struct iovec *input = context;
    size_t length = input->iov_len;

    *data = input->iov_base;
    input->iov_len = 0;
    return length;
}

static void remove_tree(char *path)
{
    FTS *walk = fts_open((char *[]){path, NULL}, FTS_PHYSICAL, NULL);

    for (const FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_D)
            chmod(entry->fts_accpath, S_IRWXU);
        else
            remove(entry->fts_accpath);
    }
    fts_close(walk);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char scratch[] = "/tmp/hutch-fuzz-XXXXXX";
    char out[sizeof scratch + 4];
    struct stat status;
    TreeError error;

    if (!mkdtemp(scratch))
        abort();
    snprintf(out, sizeof out, "%s/out", scratch);
    mkdir(out, S_IRWXU);

    auto_fd int directory = open(out, O_PATH | O_CLOEXEC);
    tree_unpack(directory, NULL, supply, &(struct iovec){(void *)data, size}, &error);
    remove_tree(out);
    if (stat(scratch, &status) < 0 || (status.st_mode & ALLPERMS) != S_IRWXU || rmdir(scratch) < 0)
        abort();
    return 0;
}
