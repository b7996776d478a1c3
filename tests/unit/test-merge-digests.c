/* The digests, against files that SQLite and libgit2 have written. */
#include "common/files.h"
#include "daemon/service/workspace/merge-digests.h"
#include "tests/unit/suite.h"

#include <git2.h>
#include <sqlite3.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(git_index, git_index_free)

static const char *const endings[] = {"", "-wal", "-journal"};

static char *directory;

static void set_up(void)
{
    directory = g_dir_make_tmp("hutch-XXXXXX", NULL);
    git_libgit2_init();
}

static void tear_down(void)
{
    files_remove(directory);
    g_free(directory);
}

static GBytes *contents_of(const char *name, const char *ending)
{
    g_autofree char *path = files_path(directory, "%s%s", name, ending);
    char *data = NULL;
    size_t size = 0;

    g_file_get_contents(path, &data, &size, NULL);
    return g_bytes_new_take(data, size);
}

static char *digest_of(const char *name)
{
    g_autoptr(GBytes) database = contents_of(name, endings[0]);
    g_autoptr(GBytes) wal = contents_of(name, endings[1]);
    g_autoptr(GBytes) journal = contents_of(name, endings[2]);

    return digest_sqlite(database, wal, journal);
}

static sqlite3 *open_database(const char *name)
{
    g_autofree char *path = files_path(directory, "%s", name);
    sqlite3 *database;

    ck_assert_int_eq(sqlite3_open(path, &database), SQLITE_OK);
    return database;
}

static void run(sqlite3 *database, const char *sql)
{
    ck_assert_msg(sqlite3_exec(database, sql, NULL, NULL, NULL) == SQLITE_OK, "%s: %s", sql,
                  sqlite3_errmsg(database));
}

static void read_a_copy(const char *name, const char *copy)
{
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        g_autoptr(GBytes) file = contents_of(name, endings[i]);
        g_autofree char *path = files_path(directory, "%s%s", copy, endings[i]);

        g_file_set_contents_full(path, g_bytes_get_data(file, NULL) ?: "", g_bytes_get_size(file),
                                 G_FILE_SET_CONTENTS_NONE, 0600, NULL);
    }

    g_autoptr(sqlite3) reader = open_database(copy);
    run(reader, "SELECT count(*) FROM t");
}

static void add_rows(sqlite3 *database, GRand *random)
{
    for (int count = g_rand_int_range(random, 1, 40); count > 0; count--) {
        g_autofree char *sql =
            g_strdup_printf("INSERT INTO t VALUES (%u, zeroblob(%d))", g_rand_int(random),
                            g_rand_int_range(random, 1, 9000));

        run(database, sql);
    }
}

/* With so small a cache, an open transaction spills into the log, or makes the journal hot. */
START_TEST(a_databases_digest_changes_with_each_commit_and_with_no_reader)
{
    g_autoptr(GRand) random = test_random();
    g_autoptr(sqlite3) writer = open_database("a");
    g_autofree char *committed = NULL;

    run(writer, _i ? "PRAGMA journal_mode=WAL; PRAGMA wal_autocheckpoint=90; PRAGMA synchronous=0"
                   : "PRAGMA page_size=1024");
    run(writer, "PRAGMA cache_size=5; CREATE TABLE t (n PRIMARY KEY, b)");
    committed = digest_of("a");
    for (int round = 0; round < 12; round++) {
        run(writer, "BEGIN");
        add_rows(writer, random);
        read_a_copy("a", "b");

        g_autofree char *open = digest_of("a"), *read = digest_of("b");
        ck_assert_str_eq(open, committed);
        ck_assert_str_eq(read, committed);

        run(writer, "COMMIT");
        g_free(committed);
        committed = digest_of("a");
        ck_assert_str_ne(committed, open);
    }
}
END_TEST

static char *digest_staged(int version, const char *last_id, uint32_t time)
{
    g_autofree char *path = files_path(directory, "index");
    g_autoptr(git_index) index = NULL;

    files_remove(path);
    ck_assert(git_index_open(&index, path) == 0 && git_index_set_version(index, version) == 0);
    for (int i = 0; i < 20; i++) {
        g_autofree char *name = g_strdup_printf("folder/%.*sx", i, "abcdefghijklmnopqrst");
        git_index_entry entry = {
            .mtime.seconds = time,
            .ino = time,
            .mode = GIT_FILEMODE_BLOB,
            .flags_extended = version == 3 && i % 2 ? GIT_INDEX_ENTRY_SKIP_WORKTREE : 0,
            .path = name,
        };

        git_oid_fromstrp(&entry.id, i ? "11" : last_id);
        ck_assert_int_eq(git_index_add(index, &entry), 0);
    }
    ck_assert_int_eq(git_index_write(index), 0);

    g_autoptr(GBytes) file = contents_of("index", "");
    return digest_git_index(file);
}

START_TEST(an_indexs_digest_changes_with_what_is_staged_and_not_with_times)
{
    g_autofree char *first = digest_staged(_i, "22", 1), *refreshed = digest_staged(_i, "22", 2);
    g_autofree char *staged = digest_staged(_i, "33", 1);

    ck_assert_str_eq(first, refreshed);
    ck_assert_str_ne(first, staged);
}
END_TEST

START_TEST(a_damaged_log_never_passes_for_the_whole_one)
{
    g_autoptr(GRand) random = test_random();
    g_autoptr(sqlite3) writer = open_database("a");

    run(writer, "PRAGMA journal_mode=WAL; PRAGMA synchronous=0; CREATE TABLE t (n, b)");
    add_rows(writer, random);

    g_autofree char *whole = digest_of("a");
    g_autoptr(GBytes) database = contents_of("a", ""), wal = contents_of("a", "-wal");
    g_autoptr(GBytes) none = g_bytes_new(NULL, 0);
    for (int round = 0; round < 200; round++) {
        size_t size = g_bytes_get_size(wal);
        uint8_t *data = g_memdup2(g_bytes_get_data(wal, NULL), size);
        size_t at = g_rand_int_range(random, 0, round % 3 ? (int)size : 60);

        data[at] ^= g_rand_int_range(random, 1, 256);

        g_autoptr(GBytes) damaged = g_bytes_new_take(data, round % 2 ? at : size);
        g_autofree char *digest = digest_sqlite(database, damaged, none);
        ck_assert_pstr_ne(digest, whole);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("merge-digests");
    TCase *tests = tcase_create("merge-digests");

    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, a_databases_digest_changes_with_each_commit_and_with_no_reader, 0,
                        2);
    tcase_add_loop_test(tests, an_indexs_digest_changes_with_what_is_staged_and_not_with_times, 2,
                        5);
    tcase_add_test(tests, a_damaged_log_never_passes_for_the_whole_one);
    suite_add_tcase(suite, tests);
    return suite;
}
