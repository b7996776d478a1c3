/* Each test runs in a scratch directory that holds `in`, `out` and `outside/secret`. */
#include "common/scope.h"
#include "proto/tree.h"
#include "tests/unit/suite.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

enum {
    NOBODY = 65534,
    TAR_BLOCK = 512,
};

static char *scratch;
static GByteArray *archive;
static TreeError error;

/* Runs a fixed script, which must succeed. */
static void shell(const char *script)
{
    const char *argv[] = {"/bin/sh", "-ec", script, NULL};
    int status = -1;

    g_spawn_sync(NULL, (char **)argv, NULL, 0, NULL, NULL, NULL, NULL, &status, NULL);
    ck_assert_msg(status == 0, "failed: %s", script);
}

/* Root would pass over the very permissions that are under test. */
static void set_up(void)
{
    if (getuid() == 0)
        ck_assert(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    scratch = g_strdup("/tmp/hutch-tree-XXXXXX");
    ck_assert(g_mkdtemp(scratch) && chdir(scratch) == 0);
    shell("mkdir -m 755 in out outside; echo secret >outside/secret; chmod 600 outside/secret");
    archive = g_byte_array_new();
}

static void tear_down(void)
{
    g_setenv("SCRATCH", scratch, TRUE);
    ck_assert_int_eq(chdir("/"), 0);
    shell("chmod -R u+rwX \"$SCRATCH\"; rm -r \"$SCRATCH\"");
    g_free(scratch);
    g_byte_array_unref(archive);
}

static int collect(const void *data, size_t length, void *context)
{
    g_byte_array_append(context, data, length);
    return 0;
}

static void pack(const char *path, const char *name)
{
    g_byte_array_set_size(archive, 0);
    ck_assert_msg(tree_pack(path, name, collect, archive, &error) == 0, "%s", error.message);
}

/* In pieces of a size that cuts across blocks. */
static ssize_t supply(const void **data, void *context)
{
    size_t *offset = context;
    size_t length = MIN(archive->len - *offset, 777);

    *data = archive->data + *offset;
    *offset += length;
    return length;
}

static int unpack(const char *only)
{
    auto_fd int directory = open("out", O_PATH | O_CLOEXEC);

    return tree_unpack(directory, only, supply, &(size_t){0}, &error);
}

static void assert_unpacks(const char *only)
{
    ck_assert_msg(unpack(only) == 0, "%s", error.message);
}

static void assert_same_trees(void)
{
    shell("list() { (cd $1; find . -mindepth 1 -printf '%p %y %m %n %l %Ts\\n' | sort;"
          "  find . -type f -exec cksum {} + | sort); };"
          "export LC_ALL=C; list in >in.list; list out >out.list; diff -a in.list out.list");
}

static void make_awkward_tree(void)
{
    shell("cd in; long=$(printf %0200d 7); mkdir -p empty shut/deep $long/$long;"
          "echo a >$long/$long/$long; echo b >\"$(printf 'bad\\377\\nname')\"; echo c >shut/deep/c;"
          "echo d >caf\xc3\xa9; echo e >cafe\xcc\x81; ln $long/$long/$long hard; chmod 751 hard;"
          "ln -s /nowhere/$long dangling; ln -s shut link; mkfifo fifo; : >nothing;"
          "echo f >sparse; truncate -s 1M sparse; chmod 555 shut shut/deep;"
          "find . -exec touch -h -d 2001-02-03 {} +");
}

START_TEST(a_tree_keeps_its_names_modes_times_and_links)
{
    make_awkward_tree();
    pack("in", ".");
    assert_unpacks(NULL);
    assert_same_trees();
}
END_TEST

START_TEST(a_tree_unpacks_over_a_read_only_copy_of_itself)
{
    make_awkward_tree();
    pack("in", ".");
    assert_unpacks(NULL);
    assert_unpacks(NULL);
    assert_same_trees();
}
END_TEST

static const char *const tar_commands[] = {
    "tar -cf made.tar -C in --sparse --format=gnu .",
    "LC_ALL=C.UTF-8 tar -cf made.tar -C in --sparse --format=pax .",
};

START_TEST(archives_made_by_tar_unpack)
{
    g_autofree char *bytes = NULL;
    size_t length;

    make_awkward_tree();
    shell(tar_commands[_i]);
    ck_assert(g_file_get_contents("made.tar", &bytes, &length, NULL));
    collect(bytes, length, archive);
    assert_unpacks(NULL);
    assert_same_trees();
}
END_TEST

START_TEST(a_file_is_packed_under_the_name_given_and_loses_set_id_bits)
{
    shell("echo text >in/file; chmod 6755 in/file; ln -s file in/link");
    pack("in/link", "other");
    assert_unpacks("other");
    shell("test \"$(stat -c %A out/other; cat out/other)\" = '-rwxr-xr-x\ntext'");
}
END_TEST

START_TEST(sockets_are_left_out)
{
    struct sockaddr_un address = {AF_UNIX, "in/socket"};
    auto_fd int fd = socket(AF_UNIX, SOCK_STREAM, 0);

    ck_assert_int_eq(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    pack("in", "in");
    assert_unpacks("in");
    shell("rmdir out/in");
}
END_TEST

START_TEST(an_unreadable_file_is_named_and_its_archive_never_passes_for_whole)
{
    shell("head -c 200000 /dev/zero >in/a; touch in/b; chmod 0 in/b");
    ck_assert_int_eq(tree_pack("in", "in", collect, archive, &error), -EACCES);
    ck_assert_str_eq(error.message, "cannot pack in/b: Permission denied");
    ck_assert_int_eq(unpack(NULL), -EINVAL);
}
END_TEST

static int collect_first_block(const void *data, size_t length, void *context)
{
    collect(data, length, context);
    return -EPIPE;
}

START_TEST(a_file_over_eight_gigabytes_keeps_its_size)
{
    struct archive *reader = archive_read_new();
    struct archive_entry *entry;

    shell("truncate -s 9G in/huge");
    ck_assert_int_eq(tree_pack("in/huge", "huge", collect_first_block, archive, &error), -EPIPE);
    archive_read_support_format_tar(reader);
    archive_read_open_memory(reader, archive->data, archive->len);
    ck_assert_int_eq(archive_read_next_header(reader, &entry), ARCHIVE_OK);
    ck_assert_int_eq(archive_entry_size(entry), 9LL << 30);
    archive_read_free(reader);
}
END_TEST

START_TEST(an_archive_cut_anywhere_before_its_end_is_refused)
{
    shell("seq 500 >in/a; : >in/b; mkdir in/$(printf %0150d 1)");
    pack("in", ".");
    for (int length = archive->len - 2 * TAR_BLOCK; length >= 0; length -= TAR_BLOCK / 4) {
        g_byte_array_set_size(archive, length);
        ck_assert_msg(unpack(NULL) == -EINVAL, "accepted when cut at %d", length);
    }
}
END_TEST

typedef struct {
    unsigned type; /* 0 for a hard link */
    const char *name, *target;
} Member;

static const struct {
    int result;
    const char *only;
    Member members[4];
} hostile[] = {
    {-EINVAL, NULL, {{AE_IFREG, "../outside/secret", NULL}}},
    {-EINVAL, NULL, {{AE_IFREG, "a/../../outside/new", NULL}}},
    {-EINVAL, NULL, {{AE_IFREG, "/proc/self/cwd/outside/new", NULL}}},
    {-EINVAL, NULL, {{AE_IFDIR, "..", NULL}}},
    {-EINVAL, NULL, {{AE_IFLNK, "a", "../outside"}, {AE_IFREG, "a/secret", NULL}}},
    {-EINVAL, NULL, {{AE_IFLNK, "a", "../outside"}, {AE_IFREG, "a/b/c", NULL}}},
    {-ENOTDIR, NULL, {{AE_IFLNK, "a", "../outside"}, {AE_IFDIR, "a", NULL}}},
    {-EISDIR, NULL, {{AE_IFDIR, "a", NULL}, {AE_IFLNK, "a", "../outside"}}},
    {-EISDIR, NULL, {{AE_IFLNK, ".", "../outside"}}},
    {-EINVAL, NULL, {{0, "a", "../outside/secret"}}},
    {-EINVAL, NULL, {{AE_IFLNK, "a", "../outside"}, {0, "b", "a/secret"}}},
    {0, NULL, {{AE_IFLNK, "a", "../outside/secret"}, {AE_IFREG, "a", NULL}}},
    {0, NULL, {{AE_IFLNK, "a", "../outside/secret"}, {0, "b", "a"}, {AE_IFREG, "b", NULL}}},
    {0, NULL, {{AE_IFDIR, ".", NULL}}},
    {-EINVAL, NULL, {{AE_IFCHR, "device", NULL}}},
    {-EINVAL, "a", {{AE_IFREG, "ab", NULL}}},
    {-EINVAL, "a", {{AE_IFDIR, ".", NULL}}},
    {-EINVAL, "a", {{0, "a", "neighbour"}}},
};

static void craft(const Member *members)
{
    struct archive *writer = archive_write_new();
    size_t used;

    g_byte_array_set_size(archive, 64 * TAR_BLOCK);
    archive_write_set_format_gnutar(writer);
    archive_write_open_memory(writer, archive->data, archive->len, &used);
    for (const Member *member = members; member->name; member++) {
        struct archive_entry *entry = archive_entry_new();

        archive_entry_set_pathname(entry, member->name);
        archive_entry_set_mode(entry, (member->type ?: AE_IFREG) | ACCESSPERMS);
        (member->type ? archive_entry_set_symlink : archive_entry_set_hardlink)(entry,
                                                                                member->target);
        ck_assert_int_eq(archive_write_header(writer, entry), ARCHIVE_OK);
        archive_entry_free(entry);
    }
    archive_write_free(writer);
    g_byte_array_set_size(archive, used);
}

START_TEST(a_hostile_archive_changes_nothing_outside_its_destination)
{
    shell("touch out/neighbour");
    craft(hostile[_i].members);
    ck_assert_int_eq(unpack(hostile[_i].only), hostile[_i].result);
    shell("test \"$(echo $(ls -A . outside; cat outside/secret))\" ="
          "  '.: in out outside outside: secret secret';"
          "test \"$(echo $(stat -c %a . out outside outside/secret))\" = '700 755 755 600';"
          "test \"$(echo $(stat -c %h outside/secret out/neighbour))\" = '1 1'");
}
END_TEST

static char *random_name(GRand *random)
{
    int length = g_rand_int_range(random, 3, g_rand_boolean(random) ? 12 : 256);
    char *name = g_malloc0(length + 1);

    for (int i = 0; i < length; i++)
        name[i] = g_rand_int_range(random, 1, 256);
    return g_strdelimit(name, "/", '_');
}

static void make_random_file(GRand *random, int directory, const char *name)
{
    int length = g_rand_int_range(random, 0, g_rand_boolean(random) ? 1100 : 140000);
    g_autofree char *contents = g_malloc(length + 1);
    auto_fd int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL, 0600);

    for (int i = 0; i < length; i++)
        contents[i] = g_rand_int(random);
    ck_assert_int_eq(write(fd, contents, length), length);
    fchmod(fd, g_rand_int_range(random, 0, 01000) | S_IRUSR);
}

static void make_random_tree(GRand *random, int parent, const char *leaf, int depth)
{
    mkdirat(parent, leaf, 0700);
    auto_fd int directory = openat(parent, leaf, O_RDONLY);

    for (int count = g_rand_int_range(random, 2, 7); count > 0; count--) {
        g_autofree char *name = random_name(random);
        g_autofree char *other = random_name(random);
        int kind = g_rand_int_range(random, 0, depth > 0 ? 6 : 3);

        if (kind >= 3)
            make_random_tree(random, directory, name, depth - 1);
        else if (kind == 2)
            ck_assert_int_eq(symlinkat(other, directory, name), 0);
        else
            make_random_file(random, directory, name);
        if (kind == 1)
            ck_assert_int_eq(linkat(directory, name, directory, other, 0), 0);
    }
    fchmod(directory, g_rand_int_range(random, 0, 02000) | S_IRUSR | S_IXUSR);
}

START_TEST(random_trees_come_back_the_same)
{
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 20; round++) {
        make_random_tree(random, AT_FDCWD, "in/top", 3);
        pack("in/top", "top");
        assert_unpacks("top");
        assert_same_trees();
        shell("chmod -R u+w in out; rm -r in/top out/top");
    }
}
END_TEST

START_TEST(a_file_is_packed_with_what_reading_gives_whatever_size_it_claims)
{
    pack("/proc/version", "empty");
    assert_unpacks(NULL);
    pack("/sys/devices/system/cpu/online", "page");
    assert_unpacks(NULL);
    shell(
        "cat /proc/version | cmp - out/empty; cat /sys/devices/system/cpu/online | cmp - out/page");
}
END_TEST

/* Runs SCRIPT once the first block of the archive is out. */
static int collect_and_meddle(const void *data, size_t length, void *script)
{
    if (archive->len == 0)
        shell(script);
    return collect(data, length, archive);
}

START_TEST(a_file_that_shrinks_while_it_is_packed_is_not_padded)
{
    g_autofree char *script = g_strdup_printf("truncate -s %d in/a", _i * 200000 + 7);

    shell("seq 200000 >in/a; ln in/a in/b");
    ck_assert_int_eq(tree_pack("in", ".", collect_and_meddle, script, &error), 0);
    assert_unpacks(NULL);
    shell("cmp in/a out/a; test out/a -ef out/b");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tree");
    TCase *tests = tcase_create("tree");

    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_tree_keeps_its_names_modes_times_and_links);
    tcase_add_test(tests, a_tree_unpacks_over_a_read_only_copy_of_itself);
    tcase_add_loop_test(tests, archives_made_by_tar_unpack, 0, G_N_ELEMENTS(tar_commands));
    tcase_add_test(tests, a_file_is_packed_under_the_name_given_and_loses_set_id_bits);
    tcase_add_test(tests, a_file_is_packed_with_what_reading_gives_whatever_size_it_claims);
    tcase_add_loop_test(tests, a_file_that_shrinks_while_it_is_packed_is_not_padded, 0, 2);
    tcase_add_test(tests, sockets_are_left_out);
    tcase_add_test(tests, an_unreadable_file_is_named_and_its_archive_never_passes_for_whole);
    tcase_add_test(tests, a_file_over_eight_gigabytes_keeps_its_size);
    tcase_add_test(tests, an_archive_cut_anywhere_before_its_end_is_refused);
    tcase_add_loop_test(tests, a_hostile_archive_changes_nothing_outside_its_destination, 0,
                        G_N_ELEMENTS(hostile));
    tcase_add_test(tests, random_trees_come_back_the_same);
    suite_add_tcase(suite, tests);
    return suite;
}
