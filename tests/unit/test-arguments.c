#include "cli/arguments.h"
#include "cli/catalog.h"
#include "cli/display.h"
#include "tests/unit/suite.h"

static const struct {
    const char *line;
    const char *command;
    const char *arguments;
    const char *options;
} readings[] = {
    {"exec -u root a -- ls -l", "exec", "a|ls|-l", "{\"user\":\"root\"}"},
    {"exec a --user=root ls -u", "exec", "a|ls|-u", "{\"user\":\"root\"}"},
    {"exec a git log -- file", "exec", "a|git|log|--|file", "{}"},
    {"run -ttiny x.py --help ''", "run", "x.py|--help|", "{\"template\":\"tiny\"}"},
    {"--socket s create --memory '2 gb'", "create", "", "{\"socket\":\"s\",\"memory_mb\":2048}"},
    {"create -e A=1 -e B== -e A=2", "create", "", "{\"env\":{\"A\":\"2\",\"B\":\"=\"}}"},
    {"kill a 7 -s sigint", "kill", "a|7", "{\"signal\":2}"},
    {"snapshot ls", "snapshot ls", "", "{}"},
    {"snapshot -- ls", "snapshot", "ls", "{}"},
    {"cp - a:b", "cp", "-|a:b", "{}"},
    {"help snapshot rm", "snapshot rm", "", "{\"help\":true}"},
};

static const struct {
    const char *line;
    const char *cause;
} refusals[] = {
    {"rnu", "did you mean `hutch run`"},
    {"list", "did you mean `hutch ls`"},
    {"template", "`hutch template ls`"},
    {"create --mem 1G", "did you mean --memory"},
    {"create --memory 512", "--memory: '512' needs a unit"},
    {"run --timeout -- true", "--timeout needs a value"},
    {"create --wake=no", "takes no value"},
    {"create -e HUTCH_NEVER_SET", "is not set"},
    {"exec a", "too few arguments"},
    {"pause a b", "too many arguments"},
    {"rm ''", "an argument is empty"},
};

static char **split(const char *line)
{
    char **words = NULL;

    ck_assert(g_shell_parse_argv(line, NULL, &words, NULL));
    return words;
}

START_TEST(options_and_arguments_are_told_apart)
{
    g_auto(GStrv) words = split(readings[_i].line);
    g_auto(Invocation) invocation = {0};

    ck_assert(arguments_parse(words, &invocation, NULL));
    g_autofree char *arguments = g_strjoinv("|", invocation.arguments);
    ck_assert_str_eq(invocation.command->name, readings[_i].command);
    ck_assert_str_eq(arguments, readings[_i].arguments);
    ck_assert_str_eq(message_text(invocation.options, NULL), readings[_i].options);
}
END_TEST

START_TEST(a_mistake_is_answered_with_its_cause)
{
    g_auto(GStrv) words = split(refusals[_i].line);
    g_auto(Invocation) invocation = {0};
    g_autoptr(GError) error = NULL;

    ck_assert(!arguments_parse(words, &invocation, &error));
    ck_assert_msg(strstr(error->message, refusals[_i].cause), "%s", error->message);
}
END_TEST

START_TEST(any_words_after_the_dashes_reach_the_command_unchanged)
{
    static char *const pieces[] = {"--", "-", "", "-h", "--socket", "-e", "help", "a b", "\xff"};
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 1000; round++) {
        char *words[12] = {"exec", "a", "--", "true"};
        g_auto(Invocation) invocation = {0};

        for (int i = 4, end = g_rand_int_range(random, 4, 12); i < end; i++)
            words[i] = pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))];
        ck_assert(arguments_parse(words, &invocation, NULL));
        ck_assert(g_strv_equal((const char **)invocation.arguments + 1, (const char **)words + 3));
        ck_assert_int_eq(json_object_object_length(invocation.options), 0);
    }
}
END_TEST

static void claim_spellings(GHashTable *taken, const Option *table)
{
    for (const Option *option = table; option->name; option++) {
        ck_assert_msg(g_hash_table_add(taken, g_strdup(option->name)), "--%s", option->name);
        if (option->letter)
            ck_assert_msg(g_hash_table_add(taken, g_strndup(&option->letter, 1)), "-%c",
                          option->letter);
    }
}

START_TEST(no_command_has_two_options_of_one_spelling)
{
    g_autoptr(GPtrArray) commands = catalog_commands();

    for (unsigned i = 0; i < commands->len; i++) {
        const Command *command = commands->pdata[i];
        g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

        claim_spellings(taken, global_options);
        for (const Option *const *table = command->options; *table; table++)
            claim_spellings(taken, *table);
    }
}
END_TEST

START_TEST(text_cannot_act_on_the_terminal_that_shows_it)
{
    g_autofree char *safe = display_escape("é\033[2J\n\xc2\x9b\xff\xe2\x80");

    ck_assert_str_eq(safe, "é\\x1b[2J\\n\\u009b\\xff\\xe2\\x80");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("arguments");
    TCase *tests = tcase_create("arguments");

    tcase_add_loop_test(tests, options_and_arguments_are_told_apart, 0, G_N_ELEMENTS(readings));
    tcase_add_loop_test(tests, a_mistake_is_answered_with_its_cause, 0, G_N_ELEMENTS(refusals));
    tcase_add_test(tests, any_words_after_the_dashes_reach_the_command_unchanged);
    tcase_add_test(tests, no_command_has_two_options_of_one_spelling);
    tcase_add_test(tests, text_cannot_act_on_the_terminal_that_shows_it);
    suite_add_tcase(suite, tests);
    return suite;
}
