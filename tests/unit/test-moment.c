#include "common/calendar.h"
#include "common/timestamp.h"
#include "tests/unit/suite.h"

/* 2024-02-29T13:30:00Z */
#define NOW INT64_C(1709213400000)

static char *format(int64_t moment)
{
    auto_json json_object *object = json_object_new_object();

    timestamp_set(object, "time", moment);
    return g_strdup(message_string(object, "time", ""));
}

static const char *const forms[][2] = {
    {"2024-03-01T12:00:01.250Z", "2024-03-01T12:00:01.250Z"},
    {"2024-03-01t12:00:00+02:00", "2024-03-01T10:00:00.000Z"},
    {" 2024-03-01 12:05 ", "2024-03-01T12:05:00.000Z"},
    {"2024-03-01T12:00Z", "2024-03-01T12:00:00.000Z"},
    {"2024-03-09", "2024-03-09T00:00:00.000Z"},
    {"2024-03", "2024-03-01T00:00:00.000Z"},
    {"Today", "2024-02-29T00:00:00.000Z"},
    {"yesterday", "2024-02-28T00:00:00.000Z"},
    {"1h30m", "2024-02-29T12:00:00.000Z"},
    {"2 days", "2024-02-27T13:30:00.000Z"},
};

START_TEST(each_form_names_its_moment)
{
    int64_t moment;

    ck_assert(calendar_parse(forms[_i][0], NOW, &moment, NULL));

    g_autofree char *text = format(moment);
    ck_assert_str_eq(text, forms[_i][1]);
}

static const char *const nonsense[] = {
    "", "2024", "1709213400", "2023-02-29", "2024-13", "03/01/2024", "2024-03-1", "-1h", "soon"};

START_TEST(what_is_ambiguous_or_impossible_is_refused)
{
    g_autoptr(GError) error = NULL;

    ck_assert(!calendar_parse(nonsense[_i], NOW, &(int64_t){0}, &error));
    ck_assert_ptr_nonnull(strstr(error->message, "is not a time"));
}

START_TEST(any_printed_time_is_read_back_and_lies_in_its_month)
{
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 2000; round++) {
        int64_t moment = g_rand_double_range(random, 40.0 * DAY_MS, 4e12), read, month;
        g_autofree char *text = format(moment);

        ck_assert(calendar_parse(text, NOW, &read, NULL));
        ck_assert_int_eq(read, moment);
        text[strlen("2024-03")] = '\0';
        ck_assert(calendar_parse(text, NOW, &month, NULL));
        ck_assert_int_eq(calendar_month_start(moment), month);
    }
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("moment");
    TCase *tests = tcase_create("moment");

    tcase_add_loop_test(tests, each_form_names_its_moment, 0, G_N_ELEMENTS(forms));
    tcase_add_loop_test(tests, what_is_ambiguous_or_impossible_is_refused, 0,
                        G_N_ELEMENTS(nonsense));
    tcase_add_test(tests, any_printed_time_is_read_back_and_lies_in_its_month);
    suite_add_tcase(suite, tests);
    return suite;
}
