/* Commits in groups. Each test holds one commit open, so that other changes queue behind it. */
#include "common/files.h"
#include "daemon/store/access.h"
#include "daemon/store/trail-rows.h"
#include "tests/unit/store-backlog.h"
#include "tests/unit/suite.h"

#include <semaphore.h>

enum {
    WRITERS = 8
};

typedef struct {
    char *directory;
    Store *store;
    GThread *holder;
    sem_t held, released;
    unsigned commits;
} Rig;

typedef struct {
    Rig *rig;
    bool is_faulty; /* its second row breaks a constraint */
    unsigned number;
    GThread *thread;
} Writer;

static int count_commit(void *rig)
{
    ((Rig *)rig)->commits++;
    return 0;
}

static bool hold(Database *database, void *context, GError **error)
{
    Rig *rig = context;
    bool ok = database_run(database, "INSERT INTO trails VALUES ('held', 1, 1, '')", error);

    sqlite3_commit_hook(database->handle, count_commit, rig);
    sem_post(&rig->held);
    sem_wait(&rig->released);
    return ok;
}

static void *write_and_hold(void *rig)
{
    ck_assert(store_write(((Rig *)rig)->store, hold, rig, NULL));
    return NULL;
}

static void rig_start(Rig *rig)
{
    *rig = (Rig){.directory = g_dir_make_tmp(NULL, NULL)};
    rig->store = store_open(rig->directory, NULL);
    sem_init(&rig->held, 0, 0);
    sem_init(&rig->released, 0, 0);
    rig->holder = g_thread_new("holder", write_and_hold, rig);
    sem_wait(&rig->held);
}

static void rig_release(Rig *rig)
{
    sem_post(&rig->released);
    g_thread_join(rig->holder);
}

static void rig_clear(Rig *rig)
{
    store_close(rig->store);
    files_remove(rig->directory);
    g_free(rig->directory);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rig, rig_clear)

static guint count_rows(const Rig *rig)
{
    g_autoptr(GPtrArray) rows = store_trails(rig->store, NULL);

    return rows->len;
}

/* Returns the error, if any. */
static void *write_two_rows(void *argument)
{
    const Writer *writer = argument;
    g_autofree char *first = g_strdup_printf("%u/first", writer->number);
    g_autofree char *second = g_strdup_printf("%u/second", writer->number);
    TrailRow pair[] = {{first, 1, 1, ""}, {second, 1, 1, writer->is_faulty ? NULL : ""}};
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    GError *error = NULL;

    g_ptr_array_add(rows, &pair[0]);
    g_ptr_array_add(rows, &pair[1]);
    store_put_trails(writer->rig->store, rows, &error);
    return error;
}

/* FAULTY is the number of a writer, or WRITERS for none. */
static void write_together(Rig *rig, unsigned faulty)
{
    Writer writers[WRITERS];

    for (unsigned i = 0; i < WRITERS; i++) {
        writers[i] = (Writer){rig, i == faulty, i, NULL};
        writers[i].thread = g_thread_new("writer", write_two_rows, &writers[i]);
        while (store_backlog(rig->store) <= i)
            g_usleep(100);
    }
    rig_release(rig);
    for (unsigned i = 0; i < WRITERS; i++) {
        g_autoptr(GError) error = g_thread_join(writers[i].thread);

        ck_assert_int_eq(error != NULL, i == faulty);
    }
}

START_TEST(changes_that_arrive_during_a_commit_share_the_next)
{
    g_auto(Rig) rig = {0};

    rig_start(&rig);
    write_together(&rig, WRITERS);
    ck_assert_uint_eq(rig.commits, 2);
    ck_assert_uint_eq(count_rows(&rig), 1 + 2 * WRITERS);
}
END_TEST

START_TEST(a_change_that_fails_leaves_nothing_and_spoils_no_other)
{
    g_auto(Rig) rig = {0};

    rig_start(&rig);
    write_together(&rig, _i);
    ck_assert_uint_eq(count_rows(&rig), 1 + 2 * (WRITERS - 1));
}
END_TEST

START_TEST(a_reader_does_not_wait_for_a_commit_and_sees_it_only_afterwards)
{
    g_auto(Rig) rig = {0};

    rig_start(&rig);
    ck_assert_uint_eq(count_rows(&rig), 0);
    rig_release(&rig);
    ck_assert_uint_eq(count_rows(&rig), 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("store");
    TCase *tests = tcase_create("store");

    tcase_set_timeout(tests, 60);
    tcase_add_test(tests, changes_that_arrive_during_a_commit_share_the_next);
    tcase_add_loop_test(tests, a_change_that_fails_leaves_nothing_and_spoils_no_other, 0, WRITERS);
    tcase_add_test(tests, a_reader_does_not_wait_for_a_commit_and_sees_it_only_afterwards);
    suite_add_tcase(suite, tests);
    return suite;
}
