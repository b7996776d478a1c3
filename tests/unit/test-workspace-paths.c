#include "daemon/service/workspace/names.h"
#include "daemon/service/workspace/rights.h"
#include "tests/unit/suite.h"

#include <git2.h>
#include <git2/sys/path.h>

static char *random_text(GRand *random, const char *const *parts, int most, const char *between)
{
    GString *text = g_string_new(NULL);

    for (int count = g_rand_int_range(random, 1, most + 1); count > 0; count--)
        g_string_append_printf(text, "%s%s", text->len ? between : "",
                               parts[g_rand_int_range(random, 0, g_strv_length((char **)parts))]);
    return g_string_free(text, FALSE);
}

static bool matches(const char *pattern, const char *path)
{
    g_autoptr(Rights) rights = rights_new(RIGHT_NONE);

    ck_assert(rights_add(rights, RIGHT_READ, pattern, NULL));
    return rights_at(rights, path) == RIGHT_READ;
}

static const struct {
    const char *pattern, *path;
    bool matches;
} cases[] = {
    {"*.key", "deep/down/a.key", true},
    {"*.key", ".key", true},
    {"*.key", "a.key.conflict-7", true},
    {"*.key", "a.key.conflict-7-2.conflict-9", true},
    {"*.key", "a.key.conflict-x", false},
    {"a.db-wal", "a.db.conflict-3-wal", true},
    {"a.db-shm", "a.db.conflict-3-2.conflict-4-shm", true},
    {"a.db", "a.db.conflict-3-wal", false},
    {"secrets/", "app/secrets/a", true},
    {"/secrets", "app/secrets", false},
    {"./secrets", "secrets.conflict-3/a", true},
    {"src/*.c", "src/deep/a.c", false},
    {"src/**/*.c", "src/a.c", true},
    {"src/**", "src", true},
    {"src", "src2", false},
    {"\\[a]", "[a]", true},
    {"/", "anything", true},
};

START_TEST(patterns_match_as_documented)
{
    ck_assert(matches(cases[_i].pattern, cases[_i].path) == cases[_i].matches);
}
END_TEST

static const char *const refused[] = {"", "../a", "!a", "a\r", " a"};

START_TEST(what_would_match_nothing_by_mistake_is_refused)
{
    g_autoptr(Rights) rights = rights_new(RIGHT_WRITE);

    ck_assert(!rights_add(rights, RIGHT_NONE, refused[_i], NULL));
}
END_TEST

START_TEST(any_pattern_agrees_with_its_regular_expression)
{
    static const char *const globs[] = {"a", "b", "?b", "**", "a?", NULL};
    static const char *const names[] = {"a", "b", "ab", "bb", NULL};
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 3000; round++) {
        g_autofree char *pattern = random_text(random, globs, 4, "/");
        g_autofree char *path = random_text(random, names, 5, "/");
        g_autofree char *subject = g_strconcat(path, "/", NULL);
        g_autoptr(GString) expression = g_string_new(strchr(pattern, '/') ? "^" : "^**/");

        g_string_append_printf(expression, "%s/", pattern);
        g_string_replace(expression, "?", "[^/]", 0);
        g_string_replace(expression, "**/", "([^/]+/)*", 0);
        ck_assert_msg(matches(pattern, path) ==
                          g_regex_match_simple(expression->str, subject, 0, 0),
                      "%s against %s", pattern, path);
    }
}
END_TEST

START_TEST(whatever_is_readable_can_be_reached_and_lies_within_the_bounds)
{
    static const char *const globs[] = {"a", "b", "*", "**", NULL};
    static const char *const names[] = {"a", "b", NULL};
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 3000; round++) {
        g_autoptr(Rights) rights = rights_new(g_rand_int_range(random, 0, 3));
        g_autofree char *folder = random_text(random, names, 2, "/");
        g_autofree char *rest = random_text(random, names, 2, "/");
        g_autofree char *path = names_join(folder, rest);

        for (int rules = 0; rules < 3; rules++) {
            g_autofree char *pattern = random_text(random, globs, 3, "/");

            ck_assert(rights_add(rights, g_rand_int_range(random, 0, 3), pattern, NULL));
        }

        Right right = rights_at(rights, path);
        ck_assert(rights_least(rights) <= right && right <= rights_most(rights));
        ck_assert(right == RIGHT_NONE || rights_reach_beneath(rights, folder));
    }
}
END_TEST

START_TEST(any_name_comes_back_from_git_and_means_nothing_to_it)
{
    static const char *const parts[] = {
        ".git", ".GIT", "git",     "~1",    "modules", "gitmod", ".",    " ",      ":", "\\",
        "%",    "%5C",  ".hutch-", "empty", "ignore",  "a",      "\xff", "\u200c", NULL};
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 20000; round++) {
        g_autofree char *name = random_text(random, parts, 4, "");
        g_autofree char *spelled = names_for_git(name, g_rand_boolean(random));
        g_autofree char *back = names_from_git(spelled);

        if (!g_str_equal(back, name) || g_str_equal(spelled, EMPTY_FOLDER_MARKER) ||
            g_ascii_strcasecmp(spelled, ".git") == 0 ||
            git_path_is_gitfile(spelled, strlen(spelled), GIT_PATH_GITFILE_GITMODULES,
                                GIT_PATH_FS_GENERIC) > 0)
            ck_abort_msg("%s became %s, and then %s", name, spelled, back);
    }
}
END_TEST

START_TEST(a_path_is_cleaned_and_never_leads_out)
{
    g_autofree char *clean = names_clean_path("/./a//b/./", NULL),
                    *root = names_clean_path("/", NULL);

    ck_assert_str_eq(clean, "a/b");
    ck_assert_str_eq(root, "");
    ck_assert_ptr_null(names_clean_path("a/../b", NULL));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("workspace-paths");
    TCase *tests = tcase_create("workspace-paths");

    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, patterns_match_as_documented, 0, G_N_ELEMENTS(cases));
    tcase_add_loop_test(tests, what_would_match_nothing_by_mistake_is_refused, 0,
                        G_N_ELEMENTS(refused));
    tcase_add_test(tests, any_pattern_agrees_with_its_regular_expression);
    tcase_add_test(tests, whatever_is_readable_can_be_reached_and_lies_within_the_bounds);
    tcase_add_test(tests, any_name_comes_back_from_git_and_means_nothing_to_it);
    tcase_add_test(tests, a_path_is_cleaned_and_never_leads_out);
    suite_add_tcase(suite, tests);
    return suite;
}
