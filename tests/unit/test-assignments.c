#include "common/assignments.h"
#include "common/errors.h"
#include "tests/unit/suite.h"

#include <unistd.h>

#define PICK(random, ...)                                            \
    ({                                                               \
        static const char *const choices[] = {__VA_ARGS__};          \
        choices[g_rand_int_range(random, 0, G_N_ELEMENTS(choices))]; \
    })

static const struct {
    const char *text;
    const char *value;
} readings[] = {
    {"A=b c", "b c"},
    {"\xef\xbb\xbf# note\r\n\r\n  export A = b  # note\r\n", "b"},
    {"A=\xc2\xa0"
     "b\xc2\xa0",
     "b"},
    {"A=", ""},
    {"A= # note", ""},
    {"A=#fff", "#fff"},
    {"A=http://x/?a=b#c", "http://x/?a=b#c"},
    {"A=it's $HOME\\n", "it's $HOME\\n"},
    {"A=' b # \\n' # note", " b # \\n"},
    {"A=\"b\\n\\\"\\d\"", "b\n\"\\d"},
    {"A=\"one\r\ntwo\"\r\n", "one\ntwo"},
};

static const struct {
    const char *text;
    const char *cause;
} refusals[] = {
    {"A=1\nsecret\n", "line 2: there is no '='"},
    {"A='1\n2'\nB C=secret", "line 3: the name"},
    {"=secret", "line 1: the name"},
    {"\nA=\"secret\nB=1", "line 2: the quote \" is never closed"},
    {"A=\"secret\\", "never closed"},
    {"A='it's secret'", "text follows the closing quote"},
    {"A=\xe2\x80\x9csecret\xe2\x80\x9d", "typographic"},
    {"A=1\r\nB=secret\xe9", "line 2: the text is not UTF-8"},
};

START_TEST(values_are_read_as_people_write_them)
{
    const char *text = readings[_i].text;
    g_autoptr(GPtrArray) found = assignments_parse(text, strlen(text), NULL);

    ck_assert(found && found->len == 1);
    const Assignment *only = found->pdata[0];
    ck_assert_str_eq(only->key, "A");
    ck_assert_str_eq(only->value, readings[_i].value);
}
END_TEST

START_TEST(a_refusal_names_line_and_cause_but_no_value)
{
    g_autoptr(GError) error = NULL;

    ck_assert(!assignments_parse(refusals[_i].text, strlen(refusals[_i].text), &error));
    ck_assert_msg(strstr(error->message, refusals[_i].cause), "%s", error->message);
    ck_assert(!strstr(error->message, "secret"));
}
END_TEST

START_TEST(utf_16_is_refused_by_name)
{
    static const char text[] = {'\xff', '\xfe', 'A', 0, '=', 0, 'b', 0};
    g_autoptr(GError) error = NULL;

    ck_assert(!assignments_parse(text, sizeof text, &error));
    ck_assert(strstr(error->message, "UTF-16"));
}
END_TEST

START_TEST(a_pipe_can_be_loaded)
{
    int ends[2];

    ck_assert_int_eq(pipe(ends), 0);
    ck_assert_int_eq(write(ends[1], "A=1\nB=2", 7), 7);
    close(ends[1]);
    g_autofree char *path = g_strdup_printf("/dev/fd/%d", ends[0]);
    g_autoptr(GPtrArray) found = assignments_load(path, NULL);
    ck_assert(found && found->len == 2);
}
END_TEST

START_TEST(an_endless_file_is_refused_by_name)
{
    g_autoptr(GError) error = NULL;

    ck_assert(!assignments_load("/dev/zero", &error));
    ck_assert(error_is(error, ERROR_TOO_LARGE));
    ck_assert(g_str_has_prefix(error->message, "/dev/zero: "));
}
END_TEST

/* Appends a random value to TEXT in double quotes, and returns it. */
static char *append_quoted(GRand *random, GString *text, const char *newline, unsigned *line)
{
    GString *value = g_string_new("");

    g_string_append_c(text, '"');
    for (int left = g_rand_int_range(random, 0, 12); left > 0; left--) {
        const char *piece = PICK(random, "a", " ", "#", "=", "'", "\"", "\\", "\n", "é", "n");

        g_string_append(value, piece);
        g_string_append(text, strchr("\"\\", *piece) ? "\\" : "");
        g_string_append(text, *piece == '\n' ? newline : piece);
        *line += *piece == '\n';
    }
    g_string_append_c(text, '"');
    return g_string_free(value, FALSE);
}

START_TEST(layout_changes_no_key_value_or_line)
{
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 1000; round++) {
        const char *newline = PICK(random, "\n", "\r\n", "\r");
        g_autoptr(GString) text = g_string_new(PICK(random, "", "\xef\xbb\xbf"));
        g_autoptr(GString) expected = g_string_new("");
        g_autoptr(GString) actual = g_string_new("");

        for (unsigned line = 2; line < 20; line += 2) {
            const char *key = PICK(random, "A", "export", "exported", "_b.c-1");

            g_string_append_printf(expected, "%u %s ", line, key);
            g_string_append_printf(text, "%s%s%s%s%s", PICK(random, "", "\t", "# it's"), newline,
                                   PICK(random, "", " ", "export "), key, PICK(random, "=", " = "));
            g_autofree char *value = append_quoted(random, text, newline, &line);
            g_string_append_printf(text, "%s%s", PICK(random, "", " ", " # \"x"), newline);
            g_string_append(expected, value);
        }

        g_autoptr(GPtrArray) found = assignments_parse(text->str, text->len, NULL);
        ck_assert_msg(found, "%s", text->str);
        for (unsigned i = 0; i < found->len; i++) {
            const Assignment *one = found->pdata[i];
            g_string_append_printf(actual, "%u %s %s", one->line, one->key, one->value);
        }
        ck_assert_str_eq(actual->str, expected->str);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("assignments");
    TCase *tests = tcase_create("assignments");

    tcase_add_loop_test(tests, values_are_read_as_people_write_them, 0, G_N_ELEMENTS(readings));
    tcase_add_loop_test(tests, a_refusal_names_line_and_cause_but_no_value, 0,
                        G_N_ELEMENTS(refusals));
    tcase_add_test(tests, utf_16_is_refused_by_name);
    tcase_add_test(tests, a_pipe_can_be_loaded);
    tcase_add_test(tests, an_endless_file_is_refused_by_name);
    tcase_add_test(tests, layout_changes_no_key_value_or_line);
    suite_add_tcase(suite, tests);
    return suite;
}
