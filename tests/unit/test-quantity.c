#include "common/errors.h"
#include "common/quantity.h"
#include "tests/unit/suite.h"

typedef struct {
    const char *text;
    int64_t value;
} Reading;

typedef struct {
    const char *text;
    const char *cause;
} Refusal;

static const Reading sizes[] = {
    {"512M", 512 << 20}, {"2GiB", 2LL << 30}, {" 2 gb ", 2LL << 30},
    {"1.5G", 3LL << 29}, {".5k", 512},        {"0", 0},
    {"7 Bytes", 7},      {"0.1K", 102},
};

static const Reading durations[] = {
    {"500ms", 500},        {"90s", 90000},         {"1h30m", 5400000},
    {"2 minutes", 120000}, {"7d", 604800000},      {"45", 45000},
    {"0.25", 250},         {"1.1 Hours", 3960000}, {"1 h 30 min\r", 5400000},
};

static const Refusal bad_sizes[] = {
    {"512", "write 512M"},    {"", "not a size"},      {"-1G", "not a size"},
    {"1,5G", "comma"},        {"1e3M", "not a size"},  {"2G 1M", "not a size"},
    {"1.2.3M", "not a size"}, {"0x10M", "not a size"}, {"99999999T", "too large"},
};

static const Refusal bad_durations[] = {
    {"", "not a duration"},        {"1h30", "not a duration"}, {"1m30m", "not a duration"},
    {"-5s", "not a duration"},     {"inf", "not a duration"},  {"1,500", "comma"},
    {"1 month", "not a duration"}, {"0.0001s", "too small"},   {"999999999999d", "too large"},
};

START_TEST(sizes_are_read_as_people_type_them)
{
    int64_t bytes = -1;

    ck_assert(quantity_parse_size(sizes[_i].text, &bytes, NULL));
    ck_assert_int_eq(bytes, sizes[_i].value);
}
END_TEST

START_TEST(durations_are_read_as_people_type_them)
{
    int64_t milliseconds = -1;

    ck_assert(quantity_parse_duration(durations[_i].text, &milliseconds, NULL));
    ck_assert_int_eq(milliseconds, durations[_i].value);
}
END_TEST

START_TEST(a_bad_size_is_refused_with_its_cause)
{
    g_autoptr(GError) error = NULL;
    int64_t bytes;

    ck_assert(!quantity_parse_size(bad_sizes[_i].text, &bytes, &error));
    ck_assert_msg(strstr(error->message, bad_sizes[_i].cause), "%s", error->message);
}
END_TEST

START_TEST(a_bad_duration_is_refused_with_its_cause)
{
    g_autoptr(GError) error = NULL;
    int64_t milliseconds;

    ck_assert(!quantity_parse_duration(bad_durations[_i].text, &milliseconds, &error));
    ck_assert_msg(strstr(error->message, bad_durations[_i].cause), "%s", error->message);
}
END_TEST

START_TEST(quantities_are_printed_in_the_largest_unit_that_fits)
{
    g_autofree char *whole = quantity_format_size(512 << 20);
    g_autofree char *fraction = quantity_format_size(3LL << 29);
    g_autofree char *parts = quantity_format_duration(5400000);
    g_autofree char *past = quantity_format_duration(-5);

    ck_assert_str_eq(whole, "512 MB");
    ck_assert_str_eq(fraction, "1.5 GB");
    ck_assert_str_eq(parts, "1h30m");
    ck_assert_str_eq(past, "0s");
}
END_TEST

START_TEST(what_is_printed_can_be_read_back)
{
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 5000; round++) {
        int64_t value = g_rand_double(random) * (1LL << g_rand_int_range(random, 1, 53));
        g_autofree char *duration = quantity_format_duration(value);
        g_autofree char *size = quantity_format_size(value);
        int64_t again = -1;

        ck_assert(quantity_parse_duration(duration, &again, NULL));
        ck_assert_int_eq(again, value);
        ck_assert(quantity_parse_size(size, &again, NULL));
        ck_assert_int_le(ABS(again - value), value / 20 + 1);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("quantity");
    TCase *tests = tcase_create("quantity");

    tcase_add_loop_test(tests, sizes_are_read_as_people_type_them, 0, G_N_ELEMENTS(sizes));
    tcase_add_loop_test(tests, durations_are_read_as_people_type_them, 0, G_N_ELEMENTS(durations));
    tcase_add_loop_test(tests, a_bad_size_is_refused_with_its_cause, 0, G_N_ELEMENTS(bad_sizes));
    tcase_add_loop_test(tests, a_bad_duration_is_refused_with_its_cause, 0,
                        G_N_ELEMENTS(bad_durations));
    tcase_add_test(tests, quantities_are_printed_in_the_largest_unit_that_fits);
    tcase_add_test(tests, what_is_printed_can_be_read_back);
    suite_add_tcase(suite, tests);
    return suite;
}
