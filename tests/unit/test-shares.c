#include "daemon/runtime/vm/shares.h"
#include "tests/unit/suite.h"

static void divide(Share *shares, size_t count, unsigned total, unsigned each)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new();

    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(all, &shares[i]);
    shares_divide(all, total, each);
}

START_TEST(a_tenant_that_asks_for_much_displaces_its_own_oldest_wishes)
{
    Share shares[] = {{"modest", 1, 2, 0}, {"hog", 2, 2, 0}, {"hog", 3, 2, 0}, {"hog", 4, 2, 0}};

    divide(shares, G_N_ELEMENTS(shares), 5, 100);
    ck_assert_uint_eq(shares[0].granted, 2);
    ck_assert_uint_eq(shares[1].granted, 0);
    ck_assert_uint_eq(shares[2].granted, 1);
    ck_assert_uint_eq(shares[3].granted, 2);
}
END_TEST

START_TEST(only_the_operator_goes_past_the_limit_for_each)
{
    Share shares[] = {{"tenant", 2, 9, 0}, {"", 1, 9, 0}};

    divide(shares, G_N_ELEMENTS(shares), 100, 4);
    ck_assert_uint_eq(shares[0].granted, 4);
    ck_assert_uint_eq(shares[1].granted, 9);
}
END_TEST

START_TEST(nobody_goes_short_while_room_is_left_or_another_has_two_more)
{
    static char *const tenants[] = {"a", "b", "c"};
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 2000; round++) {
        unsigned total = g_rand_int_range(random, 0, 30), wanted[3] = {0}, granted[3] = {0};
        Share shares[8];

        for (size_t i = 0; i < G_N_ELEMENTS(shares); i++)
            shares[i] = (Share){tenants[g_rand_int_range(random, 0, 3)], g_rand_int(random),
                                g_rand_int_range(random, 0, 6), 99};
        divide(shares, G_N_ELEMENTS(shares), total, total);
        for (size_t i = 0; i < G_N_ELEMENTS(shares); i++) {
            ck_assert(shares[i].granted <= shares[i].wanted);
            wanted[*shares[i].tenant - 'a'] += shares[i].wanted;
            granted[*shares[i].tenant - 'a'] += shares[i].granted;
        }
        ck_assert_uint_eq(granted[0] + granted[1] + granted[2],
                          MIN(total, wanted[0] + wanted[1] + wanted[2]));
        for (size_t i = 0; i < 9; i++)
            ck_assert(granted[i / 3] == wanted[i / 3] || granted[i % 3] <= granted[i / 3] + 1);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("shares");
    TCase *tests = tcase_create("shares");

    tcase_set_timeout(tests, 60);
    tcase_add_test(tests, a_tenant_that_asks_for_much_displaces_its_own_oldest_wishes);
    tcase_add_test(tests, only_the_operator_goes_past_the_limit_for_each);
    tcase_add_test(tests, nobody_goes_short_while_room_is_left_or_another_has_two_more);
    suite_add_tcase(suite, tests);
    return suite;
}
