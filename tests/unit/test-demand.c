#include "daemon/runtime/demand.h"
#include "tests/unit/suite.h"

static void claim(Demand *demand, unsigned count, int64_t from, int64_t every_ms)
{
    for (unsigned i = 0; i < count; i++)
        demand_note_claim(demand, from + i * every_ms);
}

START_TEST(claims_that_are_far_apart_ask_for_one_guest)
{
    Demand demand = {0};

    claim(&demand, 50, 0, DEMAND_WINDOW_MS);
    ck_assert_uint_eq(demand_level(&demand, 50 * DEMAND_WINDOW_MS), 1);
}
END_TEST

START_TEST(a_steady_stream_asks_for_one_windows_worth_for_as_long_as_it_lasts)
{
    Demand demand = {0};

    claim(&demand, 5000, 0, DEMAND_WINDOW_MS / 5);
    ck_assert_uint_eq(demand_level(&demand, 1000 * DEMAND_WINDOW_MS), 5);
}
END_TEST

START_TEST(a_burst_is_forgotten_by_halves)
{
    Demand demand = {0};

    claim(&demand, 8, 0, 0);
    ck_assert_uint_eq(demand_level(&demand, DEMAND_HALF_LIFE_MS - 1), 8);
    ck_assert_uint_eq(demand_level(&demand, DEMAND_HALF_LIFE_MS), 4);
    ck_assert_uint_eq(demand_level(&demand, 3 * DEMAND_HALF_LIFE_MS), 1);
    for (int64_t halvings = 4; halvings < 200; halvings++)
        ck_assert_uint_eq(demand_level(&demand, halvings * DEMAND_HALF_LIFE_MS), 0);
}
END_TEST

START_TEST(a_trickle_neither_erases_a_burst_nor_keeps_it_alive)
{
    Demand demand = {0};

    claim(&demand, 8, 0, 0);
    claim(&demand, 2, DEMAND_HALF_LIFE_MS / 2, DEMAND_HALF_LIFE_MS / 2);
    ck_assert_uint_eq(demand_level(&demand, DEMAND_HALF_LIFE_MS), 4);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("demand");
    TCase *tests = tcase_create("demand");

    tcase_set_timeout(tests, 60);
    tcase_add_test(tests, claims_that_are_far_apart_ask_for_one_guest);
    tcase_add_test(tests, a_steady_stream_asks_for_one_windows_worth_for_as_long_as_it_lasts);
    tcase_add_test(tests, a_burst_is_forgotten_by_halves);
    tcase_add_test(tests, a_trickle_neither_erases_a_burst_nor_keeps_it_alive);
    suite_add_tcase(suite, tests);
    return suite;
}
