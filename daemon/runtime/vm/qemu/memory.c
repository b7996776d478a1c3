#include "daemon/runtime/vm/qemu/memory.h"

#include "common/files.h"
#include "common/scope.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    PAGE = 4096,
    BATCH = 256,     /* pages copied at once */
    SCAN = 8 * 1024, /* pagemap entries read at once */
};

/* From the kernel's Documentation/admin-guide/mm/pagemap.rst. */
#define PAGEMAP_PRESENT (1ULL << 63)
#define PAGEMAP_SWAPPED (1ULL << 62)
#define PAGEMAP_FILE (1ULL << 61)

typedef struct {
    uint8_t *bits;
    size_t count;
} PageSet;

static void page_set_clear(PageSet *pages)
{
    g_free(pages->bits);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PageSet, page_set_clear)

static bool has_page(const PageSet *pages, size_t page)
{
    return pages->bits[page / 8] >> page % 8 & 1;
}

/* Finds the next run, from *START and of at most LIMIT pages, that is in the set or is not. */
static bool next_run(const PageSet *pages, bool member, size_t limit, size_t *start, size_t *end)
{
    while (*start < pages->count && has_page(pages, *start) != member)
        ++*start;
    for (*end = *start; *end < pages->count && *end - *start < limit; ++*end)
        if (has_page(pages, *end) != member)
            break;
    return *start < *end;
}

static bool read_page_set(const char *directory, PageSet *pages, GError **error)
{
    g_autofree char *path = files_path(directory, FILE_MEMORY_PAGES);
    size_t length = 0;
    bool ok = g_file_get_contents(path, (char **)&pages->bits, &length, error);

    pages->count = length * 8;
    return ok;
}

static bool find_mapping(const QemuMemory *qemu, uintptr_t *address, GError **error)
{
    g_autoptr(GString) maps = g_string_new(NULL);
    char bytes[16 * 1024];

    for (ssize_t count; (count = pread(qemu->maps, bytes, sizeof bytes, maps->len)) > 0;)
        g_string_append_len(maps, bytes, count);
    for (char *rest = maps->str, *line; (line = strsep(&rest, "\n"));) {
        if (g_str_has_suffix(line, "/" FILE_MEMORY) && strstr(line, " rw-p 00000000 ")) {
            *address = g_ascii_strtoull(line, NULL, 16);
            return true;
        }
    }
    return fail(error, ERROR_FAILED, "QEMU does not have the guest's memory mapped");
}

/* Reads FD, which is QEMU's `pagemap` or `mem`. */
static bool read_from_qemu(int fd, void *buffer, size_t length, uintptr_t offset, GError **error)
{
    return pread(fd, buffer, length, offset) == (ssize_t)length ||
           fail(error, ERROR_FAILED, "QEMU went away while its memory was read");
}

static bool find_written_pages(int pagemap, uintptr_t address, PageSet *pages, GError **error)
{
    g_autofree uint64_t *entries = g_new(uint64_t, SCAN);

    for (size_t first = 0, count; first < pages->count; first += count) {
        count = MIN(SCAN, pages->count - first);
        if (!read_from_qemu(pagemap, entries, count * sizeof *entries,
                            (address / PAGE + first) * sizeof *entries, error))
            return false;
        for (size_t i = 0; i < count; i++)
            if (entries[i] & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED) && !(entries[i] & PAGEMAP_FILE))
                pages->bits[(first + i) / 8] |= 1 << (first + i) % 8;
    }
    return true;
}

static bool is_zero(const char *page)
{
    return page[0] == 0 && memcmp(page, page + 1, PAGE - 1) == 0;
}

/* Pages of zeros stay holes. */
static bool write_pages(int fd, const char *buffer, size_t count, off_t offset, GError **error)
{
    for (size_t start = 0, end; start < count; start = end + 1) {
        for (end = start; end < count && !is_zero(buffer + end * PAGE);)
            end++;
        if (!files_write_at(fd, buffer + start * PAGE, (end - start) * PAGE, offset + start * PAGE,
                            error))
            return false;
    }
    return true;
}

static int create_sparse(const char *directory, const char *name, int64_t size, GError **error)
{
    g_autofree char *path = files_path(directory, "%s", name);
    auto_fd int fd = files_create(path, error);

    if (fd >= 0 && ftruncate(fd, size) < 0) {
        fail_errno(error, "cannot size %s", path);
        return -1;
    }
    return steal_fd(&fd);
}

bool memory_create(const char *directory, int64_t size, GError **error)
{
    auto_fd int fd = create_sparse(directory, FILE_MEMORY, size, error);

    return fd >= 0;
}

bool memory_save_difference(const QemuMemory *qemu, int64_t size, const char *directory,
                            GError **error)
{
    g_auto(PageSet) pages = {g_malloc0(size / PAGE / 8), size / PAGE};
    g_autofree char *buffer = g_malloc(BATCH * PAGE);
    g_autofree char *pages_path = files_path(directory, FILE_MEMORY_PAGES);
    auto_fd int fd = create_sparse(directory, FILE_MEMORY_DIFF, size, error);
    uintptr_t address = 0;

    if (fd < 0 || !find_mapping(qemu, &address, error) ||
        !find_written_pages(qemu->pagemap, address, &pages, error))
        return false;
    for (size_t start = 0, end; next_run(&pages, true, BATCH, &start, &end); start = end)
        if (!read_from_qemu(qemu->mem, buffer, (end - start) * PAGE, address + start * PAGE,
                            error) ||
            !write_pages(fd, buffer, end - start, start * PAGE, error))
            return false;
    return files_write(pages_path, pages.bits, pages.count / 8, error);
}

int64_t memory_difference_size(const char *directory)
{
    g_auto(PageSet) pages = {0};
    int64_t count = 0;

    if (read_page_set(directory, &pages, NULL))
        for (size_t i = 0; i < pages.count / 8; i++)
            count += __builtin_popcount(pages.bits[i]);
    return count * PAGE;
}

static int open_difference(const char *directory, int64_t size, int flags, PageSet *pages,
                           GError **error)
{
    g_autofree char *path = files_path(directory, FILE_MEMORY_DIFF);

    if (!read_page_set(directory, pages, error))
        return -1;
    if (pages->count != (size_t)size / PAGE) {
        fail(error, ERROR_DAMAGED, "%s/" FILE_MEMORY_PAGES " does not fit the memory", directory);
        return -1;
    }
    return files_open(path, flags, error);
}

bool memory_load_difference(const QemuMemory *qemu, int64_t size, const char *directory,
                            GError **error)
{
    g_auto(PageSet) pages = {0};
    g_autofree char *buffer = g_malloc(BATCH * PAGE);
    auto_fd int fd = open_difference(directory, size, O_RDONLY, &pages, error);
    uintptr_t address = 0;

    if (fd < 0 || !find_mapping(qemu, &address, error))
        return false;
    for (size_t start = 0, end; next_run(&pages, true, BATCH, &start, &end); start = end) {
        ssize_t length = (end - start) * PAGE;

        if (pread(fd, buffer, length, start * PAGE) != length)
            return fail_errno(error, "cannot read %s/" FILE_MEMORY_DIFF, directory);
        if (pwrite(qemu->mem, buffer, length, address + start * PAGE) != length)
            return fail(error, ERROR_FAILED, "cannot write the guest's memory into QEMU");
    }
    return true;
}

static bool fill_gaps(int memory, int diff, const PageSet *pages, GError **error)
{
    for (off_t data = 0, hole; files_next_data(memory, &data, &hole, pages->count * PAGE);
         data = hole) {
        PageSet extent = {pages->bits, (hole + PAGE - 1) / PAGE};

        for (size_t start = data / PAGE, end; next_run(&extent, false, SIZE_MAX, &start, &end);
             start = end)
            if (!files_copy_range(memory, diff, start * PAGE, end * PAGE, error))
                return false;
    }
    return true;
}

static bool is_same_file(int a, int b)
{
    struct stat first, second;

    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_ino == second.st_ino;
}

bool memory_merge(const char *directory, int64_t size, bool durable, GError **error)
{
    g_autofree char *memory_path = files_path(directory, FILE_MEMORY);
    g_autofree char *diff_path = files_path(directory, FILE_MEMORY_DIFF);
    g_autofree char *new_path = files_path(directory, FILE_MEMORY ".new");
    g_auto(PageSet) pages = {0};
    auto_fd int diff = open_difference(directory, size, O_WRONLY, &pages, error);
    auto_fd int memory = diff < 0 ? -1 : files_open(memory_path, O_RDONLY, error);

    if (memory < 0)
        return false;
    if (is_same_file(memory, diff))
        return !durable || files_sync(directory, error);
    if (!fill_gaps(memory, diff, &pages, error))
        return false;
    unlink(new_path);
    if ((durable && fsync(diff) < 0) || link(diff_path, new_path) < 0 ||
        rename(new_path, memory_path) < 0)
        return fail_errno(error, "cannot merge %s", diff_path);
    return !durable || files_sync(directory, error);
}
