/* Databases as releases have left them, in stored/. Each must open whole. */
#include "common/files.h"
#include "daemon/store/sandbox-rows.h"
#include "daemon/store/schema.h"
#include "daemon/store/snapshot-rows.h"
#include "daemon/store/tenant-rows.h"
#include "daemon/store/worker-rows.h"
#include "tests/unit/suite.h"

#include <sqlite3.h>

/* Every table, index and trigger as SQL, without the spaces in which a dump may differ. */
#define SCHEMA_TEXT                                                                              \
    "SELECT replace(group_concat(sql, ';'), ' ', '') FROM (SELECT sql FROM sqlite_master WHERE " \
    "sql IS NOT NULL ORDER BY name)"

/* The versions that have been released. */
static const size_t released[] = {8, 9, 10, 11};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3, sqlite3_close)

static int keep_value(void *value, int count G_GNUC_UNUSED, char **values,
                      char **names G_GNUC_UNUSED)
{
    *(char **)value = g_strdup(values[0]);
    return 0;
}

/* Returns the one value that SQL gives, if any. */
static char *execute(const char *directory, const char *sql)
{
    g_autofree char *path = files_path(directory, "hutch.db");
    g_autoptr(sqlite3) db = NULL;
    char *value = NULL;

    ck_assert_int_eq(sqlite3_open(path, &db), SQLITE_OK);
    ck_assert_msg(sqlite3_exec(db, sql, keep_value, &value, NULL) == SQLITE_OK, "%s",
                  sqlite3_errmsg(db));
    return value;
}

static char *directory_of_version(size_t version)
{
    g_autofree char *path = files_path(g_getenv("HUTCH_STORED"), "database-%zu.sql", version);
    g_autofree char *dump = NULL;
    char *directory = g_dir_make_tmp(NULL, NULL);

    ck_assert(g_file_get_contents(path, &dump, NULL, NULL));
    g_free(execute(directory, dump));
    return directory;
}

START_TEST(a_released_database_keeps_its_rows)
{
    g_autofree char *directory = directory_of_version(released[_i]);
    g_autoptr(Store) store = store_open(directory, NULL);

    ck_assert_ptr_nonnull(store);

    g_autoptr(GPtrArray) live = store_live_sandboxes(store, NULL);
    g_autoptr(GPtrArray) ended = store_ended_sandboxes(store, NULL, NULL);
    g_autoptr(GPtrArray) keys = store_keys(store, NULL);
    ck_assert_uint_eq(live->len, 1);
    ck_assert_uint_eq(ended->len, 1);
    ck_assert_str_eq(((KeyRow *)keys->pdata[0])->tenant, "acme");

    const SandboxRow *paused = live->pdata[0];
    ck_assert_str_eq(paused->name, "kept");
    ck_assert_str_eq(paused->state, STATE_PAUSED);
    ck_assert_ptr_nonnull(strstr(paused->env, "\"COLOUR\":\"teal\""));
    files_remove(directory);
}
END_TEST

START_TEST(a_stored_worker_has_its_code_until_it_is_deleted)
{
    g_autofree char *directory = directory_of_version(11);
    g_autoptr(Store) store = store_open(directory, NULL);
    g_autoptr(GPtrArray) workers = store_workers(store, NULL);
    const WorkerRow *worker = workers->pdata[0];
    g_autoptr(GPtrArray) versions = store_worker_versions(store, worker->id, NULL);
    const WorkerVersionRow *version = versions->pdata[0];
    g_autoptr(GBytes) bundle = store_worker_bundle(store, version->id, NULL);

    ck_assert_str_eq(worker->name, "hello");
    ck_assert_int_eq(version->number, worker->version);
    ck_assert_int_eq(g_bytes_get_size(bundle) + strlen(version->options), version->size_bytes);
    ck_assert(store_delete_worker(store, worker->id, NULL));
    ck_assert_ptr_null(store_worker_bundle(store, version->id, NULL));
    files_remove(directory);
}
END_TEST

/* This fails if the base schema or a migration has been changed since its release. */
START_TEST(a_migrated_database_has_the_schema_of_a_new_one)
{
    g_autofree char *old = directory_of_version(released[_i]);
    g_autofree char *new = g_dir_make_tmp(NULL, NULL);

    store_close(store_open(old, NULL));
    store_close(store_open(new, NULL));

    g_autofree char *migrated = execute(old, SCHEMA_TEXT), *fresh = execute(new, SCHEMA_TEXT);
    ck_assert_msg(g_str_equal(migrated, fresh), "the schemas differ");
    files_remove(old);
    files_remove(new);
}
END_TEST

static const struct {
    int version;
    const char *message;
} unsupported[] = {
    {-1, "version -1, which is older than version 8"},
    {1, "version 1, which is older than version 8"},
    {SCHEMA_BASE_VERSION - 1, "version 7, which is older than version 8"},
    {SCHEMA_VERSION + 1, "upgrade hutch"},
};

START_TEST(a_database_of_an_unsupported_version_is_refused_and_left_unchanged)
{
    g_autofree char *directory = directory_of_version(SCHEMA_BASE_VERSION);
    g_autofree char *set_version =
        g_strdup_printf("PRAGMA user_version = %d", unsupported[_i].version);
    g_autofree char *before = execute(directory, SCHEMA_TEXT);
    g_autoptr(GError) error = NULL;

    g_free(execute(directory, set_version));
    ck_assert_ptr_null(store_open(directory, &error));
    ck_assert(error_is(error, ERROR_INCOMPATIBLE));
    ck_assert_msg(strstr(error->message, unsupported[_i].message), "%s", error->message);

    g_autofree char *after = execute(directory, SCHEMA_TEXT);
    ck_assert_msg(g_str_equal(before, after), "the schema has changed");
    files_remove(directory);
}
END_TEST

START_TEST(the_present_version_has_a_stored_database)
{
    ck_assert_uint_eq(released[G_N_ELEMENTS(released) - 1], SCHEMA_VERSION);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("schema");
    TCase *tests = tcase_create("schema");

    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, a_released_database_keeps_its_rows, 0, G_N_ELEMENTS(released));
    tcase_add_loop_test(tests, a_migrated_database_has_the_schema_of_a_new_one, 0,
                        G_N_ELEMENTS(released));
    tcase_add_loop_test(tests, a_database_of_an_unsupported_version_is_refused_and_left_unchanged,
                        0, G_N_ELEMENTS(unsupported));
    tcase_add_test(tests, a_stored_worker_has_its_code_until_it_is_deleted);
    tcase_add_test(tests, the_present_version_has_a_stored_database);
    suite_add_tcase(suite, tests);
    return suite;
}
