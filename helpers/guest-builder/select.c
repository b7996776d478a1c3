/* Makes a selection, and computes a checksum of everything in it except the timestamps. */
#include "helpers/guest-builder/digest.h"
#include "helpers/guest-builder/layers.h"
#include "helpers/guest-builder/paths.h"
#include "helpers/guest-builder/selection.h"
#include "helpers/guest-builder/unpack.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define WILDCARDS "*?[\\"

typedef struct {
    Job *job;
    struct archive *disk, *writer;
    struct archive_entry_linkresolver *hard_links; /* within one source */
    struct sha256_ctx sum;
    size_t matches;
    char block[BLOCK_BYTES];
} Selector;

static void sum_text(Selector *selector, const char *text)
{
    sha256_update(&selector->sum, text ? strlen(text) + 1 : 1, (const uint8_t *)(text ?: ""));
}

static void sum_header(Selector *selector, struct archive_entry *entry)
{
    int64_t numbers[] = {archive_entry_mode(entry),          archive_entry_uid(entry),
                         archive_entry_gid(entry),           archive_entry_size(entry),
                         (int64_t)archive_entry_rdev(entry), archive_entry_xattr_reset(entry)};
    const char *name;
    const void *value;
    size_t length;

    sha256_update(&selector->sum, sizeof numbers, (const uint8_t *)numbers);
    sum_text(selector, archive_entry_pathname(entry));
    sum_text(selector, archive_entry_symlink(entry));
    sum_text(selector, archive_entry_hardlink(entry));
    while (archive_entry_xattr_next(entry, &name, &value, &length) == ARCHIVE_OK) {
        sum_text(selector, name);
        sha256_update(&selector->sum, sizeof length, (const uint8_t *)&length);
        sha256_update(&selector->sum, length, value);
    }
}

static int fail_to_add(Selector *selector)
{
    return fail(selector->job->failure, failure_code(-archive_errno(selector->writer)),
                "cannot collect the files: %s", archive_error_string(selector->writer));
}

static int add_header(Selector *selector, struct archive_entry *entry)
{
    sum_header(selector, entry);
    return archive_write_header(selector->writer, entry) < ARCHIVE_WARN ? fail_to_add(selector) : 0;
}

static int add_block(Selector *selector, size_t length)
{
    sha256_update(&selector->sum, length, (const uint8_t *)selector->block);
    return archive_write_data(selector->writer, selector->block, length) < 0 ? fail_to_add(selector)
                                                                             : 0;
}

static int add_contents(Selector *selector, const char *path)
{
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t count = -1;

    while (fd >= 0 && (count = read(fd, selector->block, sizeof selector->block)) > 0)
        if (add_block(selector, count) < 0)
            return -EINVAL;
    return count < 0 ? job_fail(selector->job, "cannot read %s", path) : 0;
}

static void entry_free_at(struct archive_entry **entry)
{
    archive_entry_free(*entry);
}

static int add_node(Selector *selector, const char *path, const struct stat *status,
                    const char *name)
{
    __attribute__((cleanup(entry_free_at))) struct archive_entry *entry = archive_entry_new();
    struct archive_entry *unused = NULL;

    archive_entry_copy_sourcepath(entry, path);
    archive_entry_copy_pathname(entry, name);
    if (archive_read_disk_entry_from_file(selector->disk, entry, -1, status) < ARCHIVE_WARN)
        return fail(selector->job->failure, "invalid", "cannot read %.300s: %s", path,
                    archive_error_string(selector->disk));
    archive_entry_linkify(selector->hard_links, &entry, &unused);
    if (!S_ISREG(status->st_mode) || archive_entry_hardlink(entry))
        archive_entry_set_size(entry, 0);
    return job_spend(selector->job, archive_entry_size(entry))
               ?: add_header(selector, entry)
               ?: (archive_entry_size(entry) > 0 ? add_contents(selector, path) : 0);
}

/* Calls VISIT for each child of DIRECTORY whose name matches PATTERN, in order. */
typedef int (*Visitor)(Selector *selector, const char *path, const char *context);

static int visit_children(Selector *selector, const char *directory, const char *pattern,
                          Visitor visit, const char *context)
{
    auto_free struct dirent **children = NULL;
    int count = scandir(directory, &children, NULL, alphasort), result = 0;

    for (int i = 0; i < count; i++) {
        auto_free struct dirent *child = children[i];
        auto_free char *path = NULL;
        const char *name = child->d_name;

        if (result < 0 || !strcmp(name, ".") || !strcmp(name, "..") || fnmatch(pattern, name, 0))
            continue;
        if (asprintf(&path, "%s/%s", directory[1] ? directory : "", name) < 0)
            abort();
        result = visit(selector, path, context);
    }
    return result;
}

/* PATH lies beneath the source TOP. */
static int add_tree(Selector *selector, const char *path, const char *top)
{
    auto_free char *name = NULL;
    struct stat status;

    if (lstat(path, &status) < 0 ||
        asprintf(&name, SELECTED_CONTENTS "%s", path + (top[1] ? strlen(top) : 0)) < 0)
        return job_fail(selector->job, "cannot read %s", path);
    if (S_ISSOCK(status.st_mode))
        return 0;
    return add_node(selector, path, &status, name)
               ?: (S_ISDIR(status.st_mode) ? visit_children(selector, path, "*", add_tree, top)
                                           : 0);
}

static int add_member(Selector *selector, struct archive *reader, struct archive_entry *entry)
{
    la_ssize_t count;

    archive_entry_sparse_clear(entry);
    if (unpack_rebase(selector->job, entry, SELECTED_CONTENTS) < 0 ||
        add_header(selector, entry) < 0)
        return -EINVAL;
    while ((count = archive_read_data(reader, selector->block, sizeof selector->block)) > 0)
        if (add_block(selector, count) < 0)
            return -EINVAL;
    return count < 0 ? unpack_fail(selector->job, reader) : 0;
}

static int add_archive(Selector *selector, const char *path)
{
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    auto_archive struct archive *reader = unpack_open(fd);
    struct archive_entry *entry;
    int result;

    while ((result = unpack_next(selector->job, reader, &entry)) > 0)
        if (add_member(selector, reader, entry) < 0)
            return -EINVAL;
    return result;
}

static bool is_archive(const char *path)
{
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    auto_archive struct archive *reader = unpack_open(fd);
    struct archive_entry *entry;
    int status = archive_read_next_header(reader, &entry);

    return status == ARCHIVE_OK || status == ARCHIVE_WARN;
}

/* A source that is a symlink is followed, unless it dangles. No symlink beneath it is. */
static int add_source(Selector *selector, const char *path)
{
    char name[sizeof SELECTED_FILE + NAME_MAX + 1];
    struct stat status;

    if (stat(path, &status) < 0 && lstat(path, &status) < 0)
        return 0;
    selector->matches++;
    archive_entry_linkresolver_free(selector->hard_links);
    selector->hard_links = archive_entry_linkresolver_new();
    archive_entry_linkresolver_set_strategy(selector->hard_links, ARCHIVE_FORMAT_TAR);

    if (S_ISDIR(status.st_mode))
        return visit_children(selector, path, "*", add_tree, path);
    if (S_ISREG(status.st_mode) && message_bool(selector->job->request, "unpack", false) &&
        is_archive(path))
        return add_archive(selector, path);
    snprintf(name, sizeof name, SELECTED_FILE "/%s", paths_leaf(path));
    message_set_int(selector->job->answer, "files",
                    message_int(selector->job->answer, "files", 0) + 1);
    return add_node(selector, path, &status, name);
}

/* Adds what REST matches beneath PATH. REST is empty, or begins with a slash. */
static int add_matches(Selector *selector, const char *path, const char *rest)
{
    if (!*rest || !rest[1])
        return add_source(selector, path);

    const char *end = strchrnul(rest + 1, '/');
    auto_free char *pattern = strndup(rest + 1, end - rest - 1);
    return visit_children(selector, path, pattern, add_matches, end);
}

/* A name with a bracket, such as "[id].js", is taken literally if it matches nothing as a
 * pattern. */
static int add_pattern(Selector *selector, const char *source)
{
    char pattern[PATH_MAX];
    size_t before = selector->matches;
    bool is_wild = strpbrk(source, WILDCARDS);
    int result = paths_join("/", source, pattern);

    if (result < 0)
        return fail_with(selector->job->failure, result, "cannot look for %.300s", source);
    if (is_wild)
        result = add_matches(selector, "/", pattern);
    if (selector->matches == before)
        result = add_source(selector, pattern);
    if (selector->matches == before && !is_wild)
        return fail(selector->job->failure, "not_found", "there is no %.300s in %s", source,
                    job_text(selector->job, "origin"));
    return result;
}

static int select_into(Job *job, int fd)
{
    auto_archive struct archive *disk = archive_read_disk_new();
    auto_archive struct archive *writer = archive_write_new();
    Selector selector = {.job = job, .disk = disk, .writer = writer};
    const char *source;
    char sum[OCI_HEX_LENGTH + 1];
    int result = 0;

    sha256_init(&selector.sum);
    archive_read_disk_set_behavior(disk, ARCHIVE_READDISK_NO_FFLAGS | ARCHIVE_READDISK_NO_SPARSE);
    archive_write_set_format_pax(writer);
    archive_write_set_options(writer, "hdrcharset=BINARY");
    archive_write_set_bytes_per_block(writer, BLOCK_BYTES);
    if (archive_write_open_fd(writer, fd) != ARCHIVE_OK)
        return fail_to_add(&selector);

    for (size_t i = 0; result == 0 && (source = job_element(job, "sources", i)); i++)
        result = add_pattern(&selector, source);
    archive_entry_linkresolver_free(selector.hard_links);
    if (result < 0)
        return result;
    digest_finish(&selector.sum, sum);
    message_set_string(job->answer, "sum", sum);
    message_set_int(job->answer, "matches", selector.matches);
    return archive_write_close(writer) != ARCHIVE_OK ? fail_to_add(&selector) : 0;
}

int op_select(Job *job)
{
    const char *tree = job_text(job, "tree");
    char path[PATH_MAX];

    snprintf(path, sizeof path, BUILDER_SELECTIONS "/%s", job_text(job, "selection"));

    auto_fd int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return job_fail(job, "cannot make %s", path);
    return (*tree ? layers_enter_tree(job, tree) : layers_enter(job)) ?: select_into(job, fd);
}
