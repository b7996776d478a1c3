/* The test's own process stands in for QEMU: it maps a memory file privately, and writes to it. */
#include "common/files.h"
#include "common/scope.h"
#include "daemon/runtime/vm/qemu/memory.h"
#include "tests/unit/suite.h"

#include <fcntl.h>
#include <sys/mman.h>

enum {
    PAGE = 4096,
    PAGES = 1024,
    SIZE = PAGE * PAGES,
};

static QemuMemory open_own_memory(void)
{
    return (QemuMemory){open("/proc/self/maps", O_RDONLY), open("/proc/self/pagemap", O_RDONLY),
                        open("/proc/self/mem", O_RDWR)};
}

static char *map_memory(const char *directory)
{
    g_autofree char *path = files_path(directory, FILE_MEMORY);
    auto_fd int fd = files_open(path, O_RDONLY, NULL);
    char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);

    ck_assert_ptr_ne(memory, MAP_FAILED);
    return memory;
}

/* Zeros matter: they are stored as holes, and must still hide what the parent had there. */
static void scribble(GRand *random, char *memory, char *expected)
{
    for (int i = 0; i < 12; i++) {
        size_t start = g_rand_int_range(random, 0, SIZE);
        size_t length = g_rand_int_range(random, 0, MIN(SIZE - start, i ? 20 * PAGE : 400 * PAGE));
        int byte = g_rand_boolean(random) ? 0 : g_rand_int_range(random, 1, 256);

        memset(memory + start, byte, length);
        memset(expected + start, byte, length);
    }
}

static char *make_child(const char *top, int generation, const char *parent)
{
    char *child = files_path(top, "%d", generation);
    g_autofree char *from = files_path(parent, FILE_MEMORY);
    g_autofree char *to = files_path(child, FILE_MEMORY);

    ck_assert(files_make_directory(child, 0700, NULL) && files_link(from, to, NULL));
    return child;
}

START_TEST(generations_of_differences_and_merges_keep_every_byte)
{
    g_autoptr(GRand) random = test_random();
    g_auto(QemuMemory) self = open_own_memory();
    g_autofree char *top = g_dir_make_tmp("hutch-memory-XXXXXX", NULL);
    g_autofree char *parent = g_strdup(top);
    g_autofree char *expected = g_malloc0(SIZE);

    ck_assert(memory_create(top, SIZE, NULL));
    char *memory = map_memory(top);
    for (int generation = 0; generation < 20; generation++) {
        char *child = make_child(top, generation, parent);
        int merges = g_rand_int_range(random, 0, 3); /* a crash can make it two */
        bool loads = merges == 0 || g_rand_boolean(random);

        scribble(random, memory, expected);
        ck_assert(memory_save_difference(&self, SIZE, child, NULL));
        munmap(memory, SIZE);
        for (int i = 0; i < merges; i++)
            ck_assert(memory_merge(child, SIZE, true, NULL));

        memory = map_memory(child);
        ck_assert(!loads || memory_load_difference(&self, SIZE, child, NULL));
        ck_assert(memcmp(memory, expected, SIZE) == 0);
        g_free(parent);
        parent = child;
    }
    munmap(memory, SIZE);
    files_remove(top);
}
END_TEST

START_TEST(pages_that_were_only_read_are_not_saved)
{
    g_auto(QemuMemory) self = open_own_memory();
    g_autofree char *top = g_dir_make_tmp("hutch-memory-XXXXXX", NULL);
    g_autofree char *zeros = g_malloc0(SIZE);

    ck_assert(memory_create(top, SIZE, NULL));
    char *memory = map_memory(top);
    ck_assert(memcmp(memory, zeros, SIZE) == 0);
    memory[0] = memory[SIZE - 1] = 1;
    ck_assert(memory_save_difference(&self, SIZE, top, NULL));
    ck_assert_int_eq(memory_difference_size(top), 2 * PAGE);
    munmap(memory, SIZE);
    files_remove(top);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("memory");
    TCase *tests = tcase_create("memory");

    tcase_add_test(tests, generations_of_differences_and_merges_keep_every_byte);
    tcase_add_test(tests, pages_that_were_only_read_are_not_saved);
    suite_add_tcase(suite, tests);
    return suite;
}
