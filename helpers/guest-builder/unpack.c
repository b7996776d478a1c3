#include "helpers/guest-builder/unpack.h"

#include "helpers/guest-builder/layers.h"
#include "helpers/guest-builder/paths.h"

#include <fcntl.h>
#include <stdio.h>
#include <time.h>

struct archive *unpack_open(int fd)
{
    struct archive *reader = archive_read_new();

    if (!reader)
        abort();
    archive_read_support_filter_gzip(reader);
    archive_read_support_filter_zstd(reader);
    archive_read_support_filter_bzip2(reader);
    archive_read_support_filter_xz(reader);
    archive_read_support_format_tar(reader);
    archive_read_support_format_empty(reader);
    archive_read_open_fd(reader, fd, BLOCK_BYTES);
    return reader;
}

int unpack_fail(Job *job, struct archive *reader)
{
    return fail(job->failure, "invalid", "not a valid tar archive: %s",
                archive_error_string(reader) ?: "it is damaged");
}

/* A warning means a name that is not ASCII, which is then kept as raw bytes. */
int unpack_next(Job *job, struct archive *reader, struct archive_entry **entry)
{
    if (archive_errno(reader) && archive_file_count(reader) == 0)
        return unpack_fail(job, reader);

    int status = archive_read_next_header(reader, entry);
    if (status == ARCHIVE_EOF)
        return 0;
    if ((status != ARCHIVE_OK && status != ARCHIVE_WARN) || !archive_entry_pathname(*entry))
        return unpack_fail(job, reader);
    return job_spend(job, archive_entry_size(*entry)) ?: 1;
}

static int rebase(const char *directory, const char *name, char path[PATH_MAX])
{
    char clean[PATH_MAX];

    return paths_join("/", name, clean) ?: paths_join(directory, clean, path);
}

int unpack_rebase(Job *job, struct archive_entry *entry, const char *directory)
{
    const char *name = archive_entry_pathname(entry), *linked = archive_entry_hardlink(entry);
    char path[PATH_MAX], linked_path[PATH_MAX];
    int result =
        rebase(directory, name, path) ?: (linked ? rebase(directory, linked, linked_path) : 0);

    if (result < 0)
        return fail_with(job->failure, result, "cannot unpack %.300s", name);
    archive_entry_copy_pathname(entry, path);
    if (linked)
        archive_entry_copy_hardlink(entry, linked_path);
    return 0;
}

static int fail_to_write(Job *job, struct archive *writer, struct archive_entry *entry)
{
    return fail_with(job->failure, archive_errno(writer) > 0 ? -archive_errno(writer) : -EINVAL,
                     "cannot write %.300s", archive_entry_pathname(entry));
}

static int write_entry(Job *job, struct archive *reader, struct archive *writer,
                       struct archive_entry *entry)
{
    const void *data;
    size_t length;
    la_int64_t offset;
    int status = ARCHIVE_EOF;

    if (archive_write_header(writer, entry) < ARCHIVE_WARN)
        return fail_to_write(job, writer, entry);
    while (archive_entry_size(entry) > 0 &&
           (status = archive_read_data_block(reader, &data, &length, &offset)) == ARCHIVE_OK)
        if (archive_write_data_block(writer, data, length, offset) < ARCHIVE_OK)
            return fail_to_write(job, writer, entry);
    if (status != ARCHIVE_EOF)
        return unpack_fail(job, reader);
    /* A warning is about an attribute that Linux does not have, such as those of macOS. */
    return archive_write_finish_entry(writer) < ARCHIVE_WARN ? fail_to_write(job, writer, entry)
                                                             : 0;
}

int unpack(Job *job, int fd, Admit admit, void *context)
{
    auto_archive struct archive *reader = unpack_open(fd);
    auto_archive struct archive *writer = archive_write_disk_new();
    struct archive_entry *entry = NULL;
    int result;

    archive_write_disk_set_options(writer, ARCHIVE_EXTRACT_OWNER | ARCHIVE_EXTRACT_PERM |
                                               ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_XATTR |
                                               ARCHIVE_EXTRACT_ACL);
    while ((result = unpack_next(job, reader, &entry)) > 0) {
        if ((result = admit(job, entry, context)) > 0)
            result = write_entry(job, reader, writer, entry);
        if (result < 0)
            break;
    }
    return result;
}

/* A context's timestamps are not part of a step's cache key. Files get the current time, so that
 * make sees them as new. */
static int admit_as_root(Job *job, struct archive_entry *entry, void *now)
{
    archive_entry_set_uid(entry, 0);
    archive_entry_set_gid(entry, 0);
    archive_entry_set_mtime(entry, *(time_t *)now, 0);
    return unpack_rebase(job, entry, "/") ?: 1;
}

int op_extract(Job *job)
{
    const char *name = job_text(job, "archive");
    time_t now = time(NULL);
    char path[PATH_MAX];

    snprintf(path, sizeof path, BUILDER_ARCHIVES "/%s", name);

    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || unlink(path) < 0)
        return job_fail(job, "cannot open %s", path);
    return layers_enter_tree(job, name) ?: unpack(job, fd, admit_as_root, &now);
}
