/* Reseeding the generator makes two machines draw the same number. */
#include "common/files.h"
#include "daemon/runtime/vm/qemu/uids.h"
#include "tests/unit/suite.h"

static char *directory;

static void set_up(void)
{
    directory = g_dir_make_tmp("hutch-XXXXXX", NULL);
}

static void tear_down(void)
{
    files_remove(directory);
    g_free(directory);
}

static uid_t draw_for(const char *machine)
{
    g_random_set_seed(1);

    uid_t uid = uids_claim_any(directory, machine, NULL);
    ck_assert_uint_ne(uid, 0);
    return uid;
}

START_TEST(two_machines_never_share_a_uid)
{
    uid_t first = draw_for("first");

    ck_assert_uint_ne(draw_for("second"), first);
    ck_assert(!uids_claim(directory, first, "adopted"));
}

START_TEST(only_its_own_machine_frees_a_uid)
{
    uid_t first = draw_for("first");

    uids_release(directory, first, "another");
    ck_assert_uint_ne(draw_for("second"), first);
    uids_release(directory, first, "first");
    ck_assert_uint_eq(draw_for("third"), first);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("uids");
    TCase *tests = tcase_create("uids");

    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, two_machines_never_share_a_uid);
    tcase_add_test(tests, only_its_own_machine_frees_a_uid);
    suite_add_tcase(suite, tests);
    return suite;
}
