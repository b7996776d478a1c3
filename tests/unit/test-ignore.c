#include "cli/ignore.h"
#include "tests/unit/suite.h"

#include <stdbool.h>

static const struct {
    const char *rules, *path;
    TreeChoice choice;
} verdicts[] = {
    {"a", "a/b", TREE_SKIP},
    {"a", "b/a", TREE_TAKE},
    {"a", "ab", TREE_TAKE},
    {"\xef\xbb\xbf /x/../a/ \r\n\r\n", "a", TREE_SKIP},
    {"#a\n.\n/", "#a", TREE_TAKE},
    {"*.md", "docs/a.md", TREE_TAKE},
    {"*", ".hidden", TREE_SKIP},
    {"*/temp?", "a/tempé", TREE_SKIP},
    {"[^a]\\*", "b*", TREE_SKIP},
    {"**/*.o", "a.o", TREE_SKIP},
    {"**.o", "a/b/c.o", TREE_SKIP},
    {"a/**/b/c", "a/b/b/c", TREE_SKIP},
    {"a/**", "a", TREE_TAKE},
    {"a/**", "a/b", TREE_SKIP},
    {"*.md\n! READ*.md\nREAD-not.md", "README.md", TREE_TAKE},
    {"*.md\n!READ*.md\nREAD-not.md", "READ-not.md", TREE_SKIP},
    {"*\n!a/b", "a", TREE_ENTER},
    {"*\n!a/b", "a/b/c", TREE_TAKE},
    {"*\n!a/b", "b", TREE_SKIP},
    {"!a/b\na", "a", TREE_SKIP},
};

START_TEST(paths_are_judged_by_dockers_rules)
{
    g_autoptr(Ignore) ignore = ignore_parse(verdicts[_i].rules, strlen(verdicts[_i].rules), NULL);

    ck_assert_int_eq(ignore_match(ignore, verdicts[_i].path), verdicts[_i].choice);
}
END_TEST

static const char *const refusals[][2] = {
    {"a\n!", "line 2: a pattern must follow"},
    {"\n\na[b", "line 3: a [ is never closed"},
    {"a\n\xe9", "line 2: the text is not UTF-8"},
};

START_TEST(a_refusal_names_line_and_cause)
{
    g_autoptr(GError) error = NULL;

    ck_assert(!ignore_parse(refusals[_i][0], strlen(refusals[_i][0]), &error));
    ck_assert_msg(g_str_has_prefix(error->message, refusals[_i][1]), "%s", error->message);
}
END_TEST

/* Appends a rule to RULES, and returns what it matches as a regular expression. */
static char *add_random_rule(GRand *random, GString *rules)
{
    static const char *const parts[][2] = {{"a", "a/"}, {"b", "b/"}, {"*", "./"}, {"**", "(./)*"}};
    GString *expression = g_string_new("^");

    for (int left = g_rand_int_range(random, 1, 5); left > 0; left--) {
        const char *const *part = parts[g_rand_int_range(random, 0, left > 1 ? 4 : 3)];

        g_string_append_printf(rules, "%s%c", part[0], left > 1 ? '/' : '\n');
        g_string_append(expression, part[1]);
    }
    return g_string_free(expression, false);
}

START_TEST(a_walk_from_the_root_keeps_what_the_last_matching_rule_keeps)
{
    g_autoptr(GRand) random = test_random();

    for (unsigned round = 0; round < 3000; round++) {
        g_autoptr(GString) rules = g_string_new(""), path = g_string_new("");
        bool kept = true;

        for (int left = g_rand_int_range(random, 1, 6); left > 0; left--)
            g_string_append(path, g_rand_boolean(random) ? "a/" : "b/");
        for (int left = g_rand_int_range(random, 1, 5); left > 0; left--) {
            bool is_exception = g_rand_boolean(random);
            g_autofree char *expression =
                add_random_rule(random, g_string_append(rules, is_exception ? "!" : ""));

            if (g_regex_match_simple(expression, path->str, 0, 0))
                kept = is_exception;
        }

        g_autoptr(Ignore) ignore = ignore_parse(rules->str, rules->len, NULL);
        TreeChoice choice = TREE_TAKE;
        for (size_t length = 1; length < path->len && choice != TREE_SKIP; length += 2) {
            g_autofree char *reached = g_strndup(path->str, length);

            choice = ignore_match(ignore, reached);
        }
        ck_assert_msg((choice == TREE_TAKE) == kept, "%s under\n%s", path->str, rules->str);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ignore");
    TCase *tests = tcase_create("ignore");

    tcase_set_timeout(tests, 120);
    tcase_add_loop_test(tests, paths_are_judged_by_dockers_rules, 0, G_N_ELEMENTS(verdicts));
    tcase_add_loop_test(tests, a_refusal_names_line_and_cause, 0, G_N_ELEMENTS(refusals));
    tcase_add_test(tests, a_walk_from_the_root_keeps_what_the_last_matching_rule_keeps);
    suite_add_tcase(suite, tests);
    return suite;
}
