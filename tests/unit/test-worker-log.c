#include "common/files.h"
#include "daemon/worker/log.h"
#include "tests/unit/suite.h"

#include <unistd.h>

enum {
    PADDING = 10 * 1000,
    ENTRIES_PER_FILE = WORKER_LOG_FILE_BYTES / PADDING,
};

static char *directory;
static WorkerLog *worker_log;

static void set_up(void)
{
    directory = g_dir_make_tmp(NULL, NULL);
    worker_log = worker_log_new(directory, "id");
}

static void tear_down(void)
{
    worker_log_free(worker_log);
    files_remove(directory);
    g_free(directory);
}

/* Entries are told apart by their versions. */
static void add(int64_t first, int64_t last)
{
    g_autofree char *text = g_strnfill(PADDING, 'x');

    for (int64_t version = first; version <= last; version++)
        worker_log_add(worker_log,
                       &(WorkerLogEntry){version, NULL, "log", text, .is_from_hutch = true});
}

/* Returns 0 if there is none. */
static int64_t next(WorkerLogReader *reader)
{
    auto_json json_object *entry = worker_log_reader_next(reader);

    return message_int(entry, "version", 0);
}

static void expect(WorkerLogReader *reader, int64_t first, int64_t last)
{
    for (int64_t version = first; version <= last; version++)
        ck_assert_int_eq(next(reader), version);
    ck_assert_int_eq(next(reader), 0);
}

START_TEST(a_follower_gets_each_entry_once_through_rotations)
{
    g_autoptr(WorkerLogReader) reader = worker_log_reader_new(worker_log, -1);
    int64_t step = ENTRIES_PER_FILE / 3;

    for (int64_t first = 1; first < 4L * ENTRIES_PER_FILE; first += step) {
        add(first, first + step - 1);
        worker_log_reader_catch_up(reader);
        expect(reader, first, first + step - 1);
    }
}
END_TEST

START_TEST(a_follower_that_falls_behind_goes_on_with_what_is_kept)
{
    int64_t last = 5L * ENTRIES_PER_FILE;

    add(1, 3);

    g_autoptr(WorkerLogReader) reader = worker_log_reader_new(worker_log, 2);
    expect(reader, 2, 3);
    add(4, last);
    worker_log_reader_catch_up(reader);

    int64_t oldest = next(reader);
    ck_assert_int_gt(oldest, last - 2L * ENTRIES_PER_FILE - 2);
    ck_assert_int_le(oldest, last - ENTRIES_PER_FILE + 2);
    expect(reader, oldest + 1, last);
}
END_TEST

START_TEST(a_line_that_a_crash_cut_short_spoils_no_other)
{
    g_autofree char *path = files_path(directory, "id");

    add(1, 3);
    ck_assert_int_eq(truncate(path, PADDING * 5 / 2), 0);
    worker_log_free(worker_log);
    worker_log = worker_log_new(directory, "id");
    add(3, 4);

    g_autoptr(WorkerLogReader) reader = worker_log_reader_new(worker_log, -1);
    expect(reader, 1, 4);
}
END_TEST

START_TEST(a_removed_log_leaves_no_file_though_entries_still_come)
{
    add(1, ENTRIES_PER_FILE + 9);
    worker_log_remove(worker_log);
    add(1, 1);

    g_auto(GStrv) names = files_list(directory);
    ck_assert_ptr_null(*names);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("worker-log");
    TCase *tests = tcase_create("worker-log");

    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_follower_gets_each_entry_once_through_rotations);
    tcase_add_test(tests, a_follower_that_falls_behind_goes_on_with_what_is_kept);
    tcase_add_test(tests, a_line_that_a_crash_cut_short_spoils_no_other);
    tcase_add_test(tests, a_removed_log_leaves_no_file_though_entries_still_come);
    suite_add_tcase(suite, tests);
    return suite;
}
