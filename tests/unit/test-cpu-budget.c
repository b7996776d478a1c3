#include "daemon/engine/cpu-budget.h"
#include "tests/unit/suite.h"

static CpuBudget budget;
static CpuReading now;

static void set_up(void)
{
    cpu_budget_reset(&budget, now = (CpuReading){1000, 0});
}

static int64_t spend(int64_t time)
{
    now.cpu += time;
    return cpu_budget_spent(&budget, now);
}

/* Returns what was spent just before its answer. */
static int64_t serve(int64_t time)
{
    CpuAccount request;

    cpu_account_open(&budget, &request, now);

    int64_t spent = spend(time);
    cpu_account_answer(&budget, &request, now);
    cpu_account_close(&budget, &request);
    return spent;
}

START_TEST(each_request_starts_afresh_whatever_was_computed_before_it)
{
    for (int i = 0; i < 10; i++) {
        ck_assert_int_eq(serve(90), 90);
        ck_assert_int_eq(spend(70), 70);
    }
}
END_TEST

START_TEST(a_request_that_waits_does_not_pay_for_those_that_are_answered_meanwhile)
{
    CpuAccount waiting;

    cpu_account_open(&budget, &waiting, now);
    spend(5);
    for (int i = 0; i < 1000; i++)
        serve(50);
    ck_assert_int_eq(spend(0), 5);
}
END_TEST

START_TEST(a_websocket_pays_for_each_message_alone)
{
    CpuAccount socket;

    cpu_account_open(&budget, &socket, now);
    cpu_account_answer(&budget, &socket, now);
    for (int i = 0; i < 1000; i++) {
        serve(50);
        cpu_account_ask(&budget, &socket, now);
        ck_assert_int_eq(spend(30), 30);
        cpu_account_answer(&budget, &socket, now);
        spend(1);
    }
}
END_TEST

START_TEST(requests_that_queue_behind_each_other_pay_only_for_their_own_turns)
{
    CpuAccount requests[10];

    for (size_t i = 0; i < G_N_ELEMENTS(requests); i++)
        cpu_account_open(&budget, &requests[i], now);
    for (size_t i = 0; i < G_N_ELEMENTS(requests); i++) {
        ck_assert_int_eq(spend(90), 90);
        cpu_account_answer(&budget, &requests[i], now);
    }
}
END_TEST

START_TEST(a_loop_gains_nothing_from_requests_that_come_and_go_unanswered)
{
    CpuAccount request;

    for (int i = 1; i <= 100; i++) {
        cpu_account_open(&budget, &request, now);
        ck_assert_int_eq(spend(10), 10L * i);
        cpu_account_close(&budget, &request);
    }
}
END_TEST

START_TEST(a_loop_that_lets_other_requests_through_still_pays_for_its_own_time)
{
    CpuAccount looping;

    cpu_account_open(&budget, &looping, now);
    for (int i = 1; i <= 100; i++) {
        ck_assert_int_eq(spend(10), 10L * i);
        serve(3);
    }
}
END_TEST

START_TEST(what_an_idle_process_uses_in_a_day_is_not_charged)
{
    for (int minute = 0; minute < 24 * 60; minute++) {
        now.wall += 60L * 1000;
        ck_assert_int_eq(spend(4), 0);
    }
    now.wall += 100;
    ck_assert_int_eq(spend(100), 100);
}
END_TEST

START_TEST(a_request_that_the_engine_has_read_does_not_pay_for_one_that_was_given_up)
{
    CpuAccount request;

    cpu_account_open(&budget, &request, now);
    spend(80);
    cpu_account_close(&budget, &request);
    cpu_account_open(&budget, &request, now);
    ck_assert_int_eq(spend(30), 110);
    cpu_account_confirm(&budget, &request);
    ck_assert_int_eq(spend(0), 30);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cpu-budget");
    TCase *tests = tcase_create("cpu-budget");

    tcase_add_checked_fixture(tests, set_up, NULL);
    tcase_add_test(tests, each_request_starts_afresh_whatever_was_computed_before_it);
    tcase_add_test(tests, a_request_that_waits_does_not_pay_for_those_that_are_answered_meanwhile);
    tcase_add_test(tests, a_websocket_pays_for_each_message_alone);
    tcase_add_test(tests, requests_that_queue_behind_each_other_pay_only_for_their_own_turns);
    tcase_add_test(tests, a_loop_gains_nothing_from_requests_that_come_and_go_unanswered);
    tcase_add_test(tests, a_loop_that_lets_other_requests_through_still_pays_for_its_own_time);
    tcase_add_test(tests, what_an_idle_process_uses_in_a_day_is_not_charged);
    tcase_add_test(tests,
                   a_request_that_the_engine_has_read_does_not_pay_for_one_that_was_given_up);
    suite_add_tcase(suite, tests);
    return suite;
}
