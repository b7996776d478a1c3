#include "common/fields.h"
#include "tests/unit/suite.h"

typedef struct {
    int64_t count;
    bool flag;
    const char *text;
    int colour;
    json_object *words, *env;
    struct {
        int64_t rows;
    } size;
} Sample;

static const Field size_fields[] = {{"rows", 0, FIELD_INT, .required = true, .most = 9}, {0}};

static const Field fields[] = {
    {FIELD("count", INT, Sample, count), .least = 1, .most = 8},
    {FIELD("flag", BOOL, Sample, flag)},
    {FIELD("text", TEXT, Sample, text)},
    {FIELD("colour", CHOICE, Sample, colour),
     .choices = (const char *const[]){"red", "blue", NULL}},
    {FIELD("words", TEXTS, Sample, words)},
    {FIELD("env", VARIABLES, Sample, env)},
    {FIELD("size", OBJECT, Sample, size), .members = size_fields},
    {0},
};

/* For each field, a value that it takes and values that it does not. */
static const struct {
    const char *name, *good, *bad[4];
} cases[] = {
    {"count", "8", {"0", "9", "1.5", "99999999999999999999"}},
    {"flag", "true", {"1", "\"true\"", "[]", "{}"}},
    {"text", "\"t\"", {"\"\"", "\"a\\u0000b\"", "7", "[]"}},
    {"colour", "\"blue\"", {"\"green\"", "1", "\"red\\u0000\"", "\"\""}},
    {"words", "[\"\",\"b\"]", {"[]", "[1]", "[null]", "\"a\""}},
    {"env", "{\"A\":\"\"}", {"{\"A\":1}", "{\"A=\":\"\"}", "{\"\":\"\"}", "[]"}},
    {"size", "{\"rows\":3}", {"{}", "{\"rows\":10}", "{\"rows\":1,\"x\":1}", "3"}},
};

START_TEST(a_body_is_taken_exactly_when_every_member_is_right_and_the_error_names_a_wrong_one)
{
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 2000; round++) {
        auto_json json_object *body = json_object_new_object();
        g_autoptr(GError) error = NULL;
        const char *first_wrong = NULL;
        Sample sample = {.count = -1};

        for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
            int pick = g_rand_int_range(random, 0, 30);
            const char *text = pick < 4 ? cases[i].bad[pick] : pick < 8 ? "null" : cases[i].good;

            json_object_object_add(body, cases[i].name, json_tokener_parse(text));
            first_wrong = first_wrong ?: pick < 4 ? cases[i].name : NULL;
        }
        ck_assert(fields_read(body, fields, &sample, &error) == !first_wrong);
        if (first_wrong)
            ck_assert_msg(strstr(error->message, first_wrong), "%s", error->message);
        else
            ck_assert_int_eq(sample.count, message_int(body, "count", -1));
    }
}
END_TEST

START_TEST(a_query_spells_numbers_and_truth_values_as_text)
{
    auto_json json_object *good =
        json_tokener_parse("{\"count\":\"3\",\"flag\":\"true\",\"text\":\"7\"}");
    auto_json json_object *bad = json_tokener_parse("{\"count\":\"3x\"}");
    Sample sample = {0};

    ck_assert(fields_read_query(good, fields, &sample, NULL));
    ck_assert_int_eq(sample.count, 3);
    ck_assert(sample.flag);
    ck_assert_str_eq(sample.text, "7");
    ck_assert(!fields_read_query(bad, fields, &sample, NULL));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("fields");
    TCase *tests = tcase_create("fields");

    tcase_add_test(
        tests, a_body_is_taken_exactly_when_every_member_is_right_and_the_error_names_a_wrong_one);
    tcase_add_test(tests, a_query_spells_numbers_and_truth_values_as_text);
    suite_add_tcase(suite, tests);
    return suite;
}
