#include "daemon/service/workspace/merge-text.h"
#include "tests/unit/suite.h"

#include <git2.h>

static char *merge(const char *base, const char *present, const char *incoming,
                   WritePattern written, bool is_undo)
{
    g_autoptr(GBytes) first = g_bytes_new(base, strlen(base));
    g_autoptr(GBytes) second = g_bytes_new(incoming, strlen(incoming));
    g_autoptr(GBytes) third = g_bytes_new(present, strlen(present));

    git_libgit2_init();

    g_autoptr(GPtrArray) pieces = text_merge(&(TextMerge){first, second, third, written, is_undo});
    if (!pieces)
        return NULL;

    GString *text = g_string_new(NULL);
    for (guint i = 0; i < pieces->len; i++)
        g_string_append_len(text, g_bytes_get_data(pieces->pdata[i], NULL) ?: "",
                            g_bytes_get_size(pieces->pdata[i]));
    return g_string_free(text, FALSE);
}

static const struct {
    const char *path, *command, *base, *present, *incoming, *merged;
} cases[] = {
    {"a.py", NULL, "1\n2\n3\n", "x\n2\n3\n", "1\n2\ny\n", "x\n2\ny\n"},
    {"a.py", NULL, "1\n2\n3\n", "1\nx\n3\n", "1\ny\n3\n", NULL},
    {"a.py", NULL, "1\n", "1\nx\n", "1\ny\n", "1\nx\ny\n"},
    {"a.py", NULL, "1\n", "1\nx\n", "1\nx\n", "1\nx\n"},
    {"a.py", NULL, "1\n", "x\n", "1\ny\n", NULL},
    {"a.py", NULL, "", "x\n", "y\n", NULL},
    {"count", NULL, "1", "12", "13", NULL},
    {"a.txt", NULL, "1\n", "1\nx\n", "1\nx\n", "1\nx\nx\n"},
    {"a.txt", NULL, "", "x\n", "y\n", NULL},
    {"a.txt", "echo y >>dir/a.txt", "", "x\n", "y\n", "x\ny\n"},
    {"a.txt", "echo y >> a.txt.old", "", "x\n", "y\n", NULL},
    {"a.txt", "echo y | tee -a a.txt", "", "x\n", "y\n", "x\ny\n"},
    {"a+", "open('/w/a+', 'a').write(y)", "", "y\n", "y\n", "y\ny\n"},
    {"a.jsonl", NULL, "", "x\n", "x\n", "x\nx\n"},
    {"a.jsonl", NULL, "", "x\ny\n", "x\ny\n", "x\ny\n"},
    {"a.jsonl", "echo y > a.jsonl", "", "x\n", "y\n", NULL},
    {"a.jsonl", NULL, "1\n", "1\nx\n", "", "x\n"},
    {"a.log", NULL, "", "x\ny\n", "x\ny\n", "x\ny\nx\ny\n"},
    {"a.log", NULL, "1\n", "", "1\ny\n", "y\n"},
    {"a.log", NULL, "1\n", "1\nhal", "1\ny\n", "1\ny\nhal"},
    {"a.log", NULL, "1\nhal", "1\ny\nhal", "1\nhalf\n", "1\ny\nhalf\n"},
};

START_TEST(edits_merge_as_gits_do_and_appends_all_arrive)
{
    g_autofree char *merged =
        merge(cases[_i].base, cases[_i].present, cases[_i].incoming,
              text_guess_write_pattern(cases[_i].path, cases[_i].command), false);

    ck_assert_pstr_eq(merged, cases[_i].merged);
}
END_TEST

START_TEST(an_undo_takes_back_a_line_that_others_have_appended_to)
{
    g_autofree char *merged = merge("1\na\n", "1\na\nb\n", "1\n", WRITTEN_SOMEHOW, true);

    ck_assert_pstr_eq(merged, "1\nb\n");
}
END_TEST

START_TEST(a_text_too_long_to_compare_takes_appends_and_no_other_merge)
{
    g_autofree char *lines = g_strnfill(1000 * 1000, '\n');
    g_autofree char *before = g_strconcat("x\n", lines, NULL);
    g_autofree char *changed = g_strconcat(lines + 1, "y\n", NULL);
    g_autofree char *after = g_strconcat(lines, "y\n", NULL);
    g_autofree char *both = g_strconcat("x\n", after, NULL);
    g_autofree char *merged = merge(lines, before, after, WRITTEN_SOMEHOW, false);

    ck_assert(g_strcmp0(merged, both) == 0);
    ck_assert_ptr_null(merge(lines, before, changed, WRITTEN_SOMEHOW, false));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("merge-text");
    TCase *tests = tcase_create("merge-text");

    tcase_add_loop_test(tests, edits_merge_as_gits_do_and_appends_all_arrive, 0,
                        G_N_ELEMENTS(cases));
    tcase_add_test(tests, an_undo_takes_back_a_line_that_others_have_appended_to);
    tcase_add_test(tests, a_text_too_long_to_compare_takes_appends_and_no_other_merge);
    suite_add_tcase(suite, tests);
    return suite;
}
