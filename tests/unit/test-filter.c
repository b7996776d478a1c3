#include "daemon/front/e2b/filter.h"
#include "tests/unit/suite.h"

static char *random_text(GRand *random)
{
    static const char *const parts[] = {"a", "Z", "%", "%25", "&", "=", "+", " ", "/", "é", "語"};
    GString *text = g_string_new("");

    for (int count = g_rand_int_range(random, 0, 6); count > 0; count--)
        g_string_append(text, parts[g_rand_int_range(random, 0, G_N_ELEMENTS(parts))]);
    return g_string_free(text, FALSE);
}

static void append_encoded(GString *form, const char *separator, const char *text)
{
    g_autofree char *once = g_uri_escape_string(text, NULL, FALSE);

    g_string_append(form, form->len ? separator : "");
    g_string_append_uri_escaped(form, once, NULL, FALSE);
}

START_TEST(any_pairs_come_back_as_the_clients_encode_them)
{
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 2000; round++) {
        auto_json json_object *pairs = json_object_new_object();
        g_autoptr(GString) form = g_string_new("");

        for (int count = g_rand_int_range(random, 0, 4); count > 0; count--) {
            g_autofree char *stem = random_text(random), *value = random_text(random);
            g_autofree char *key = g_strdup_printf("%s%d", stem, count);

            message_set_string(pairs, key, value);
            append_encoded(form, "&", key);
            append_encoded(form, "=", value);
        }

        auto_json json_object *filter = filter_parse(form->str, NULL);
        ck_assert_msg(json_object_equal(filter, pairs), "%s", form->str);
    }
}
END_TEST

START_TEST(metadata_must_have_every_pair_and_may_have_more)
{
    auto_json json_object *filter = filter_parse("a=1&b=", NULL);
    auto_json json_object *more = json_tokener_parse("{'a': '1', 'b': '', 'c': '3'}");
    auto_json json_object *fewer = json_tokener_parse("{'a': '1'}");
    auto_json json_object *other = json_tokener_parse("{'a': '2', 'b': ''}");

    ck_assert(filter_matches(filter, more));
    ck_assert(!filter_matches(filter, fewer));
    ck_assert(!filter_matches(filter, other));
}
END_TEST

static const char *const malformed[] = {"key", "a=%", "a=%25zz", "a=%2500"};

START_TEST(a_malformed_filter_is_an_error)
{
    g_autoptr(GError) error = NULL;

    ck_assert_ptr_null(filter_parse(malformed[_i], &error));
    ck_assert(error_is(error, ERROR_INVALID));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("filter");
    TCase *tests = tcase_create("filter");

    tcase_add_test(tests, any_pairs_come_back_as_the_clients_encode_them);
    tcase_add_test(tests, metadata_must_have_every_pair_and_may_have_more);
    tcase_add_loop_test(tests, a_malformed_filter_is_an_error, 0, G_N_ELEMENTS(malformed));
    suite_add_tcase(suite, tests);
    return suite;
}
