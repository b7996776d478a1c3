#include "daemon/service/script/event-reader.h"
#include "tests/unit/suite.h"

#include <fcntl.h>
#include <unistd.h>

/* Passes TEXT through a pipe in pieces of any size, and returns the events' members `n`. */
static char *numbers_in(const GString *text, GRand *random)
{
    GString *numbers = g_string_new(NULL);
    int ends[2];

    ck_assert_int_eq(pipe2(ends, O_NONBLOCK), 0);

    g_autoptr(EventReader) reader = event_reader_new(ends[0]);
    for (size_t at = 0; at < text->len;) {
        size_t most = g_rand_int_range(random, 1, g_rand_boolean(random) ? 10 : 60000);

        at += write(ends[1], text->str + at, MIN(most, text->len - at));
        ck_assert(event_reader_fill(reader));
        for (json_object *event; (event = event_reader_next(reader)); json_object_put(event))
            g_string_append_printf(numbers, "%d ", (int)message_int(event, "n", -1));
    }
    ck_assert(event_reader_fill(reader));
    close(ends[1]);
    ck_assert(!event_reader_fill(reader));
    close(ends[0]);
    return g_string_free(numbers, FALSE);
}

START_TEST(events_arrive_however_they_are_cut_and_whatever_lies_between_them)
{
    static const char *const others[] = {"", "text", "[1]", "\"n\": 1}", "{\"n\": \"\xff\"}"};
    g_autoptr(GRand) random = test_random();
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GString) expected = g_string_new(NULL);

    for (int n = 0; n < 500; n++) {
        bool is_too_long = n % 200 == 7;

        g_string_append_printf(text, "%*s{\"n\": %d}\n%s\n",
                               is_too_long ? MAX_EVENT_BYTES + n * 1000 : n, "", n,
                               others[g_rand_int_range(random, 0, G_N_ELEMENTS(others))]);
        if (!is_too_long)
            g_string_append_printf(expected, "%d ", n);
    }

    g_autofree char *numbers = numbers_in(g_string_append(text, "{\"n\": 0}"), random);
    ck_assert_str_eq(numbers, expected->str);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("event-reader");
    TCase *tests = tcase_create("event-reader");

    tcase_add_test(tests, events_arrive_however_they_are_cut_and_whatever_lies_between_them);
    suite_add_tcase(suite, tests);
    return suite;
}
