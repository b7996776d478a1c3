#include "daemon/front/e2b/envelope.h"
#include "tests/unit/suite.h"

/* Hands out a stream in pieces of random lengths. */
typedef struct {
    const char *data;
    size_t left;
    GRand *random;
} Pieces;

static gssize next_piece(const void **data, void *context, G_GNUC_UNUSED GError **error)
{
    Pieces *pieces = context;
    size_t most = g_rand_int_range(pieces->random, 1, 2 << g_rand_int_range(pieces->random, 0, 10));
    size_t length = MIN(most, pieces->left);

    *data = pieces->data;
    pieces->data += length;
    pieces->left -= length;
    return length;
}

static void append_envelope(GString *stream, json_object *message)
{
    size_t length;
    const char *text = message_text(message, &length);
    uint32_t big_endian = GUINT32_TO_BE(length);

    g_string_append_c(stream, ENVELOPE_MESSAGE);
    g_string_append_len(stream, (const char *)&big_endian, sizeof big_endian);
    g_string_append_len(stream, text, length);
}

/* Returns the array of the messages that it appends to STREAM. */
static json_object *append_random_messages(GRand *random, GString *stream, int count)
{
    json_object *messages = json_object_new_array();

    while (count-- > 0) {
        json_object *message = json_object_new_object();
        g_autofree char *padding = g_strnfill(g_rand_int_range(random, 0, 600), 'x');

        message_set_int(message, padding, g_rand_int(random));
        append_envelope(stream, message);
        json_object_array_add(messages, message);
    }
    return messages;
}

/* The messages before the end or the first fault. */
static json_object *read_all(Pieces pieces, GError **error)
{
    EnvelopeReader reader = {.source = next_piece, .context = &pieces};
    json_object *messages = json_object_new_array(), *message;

    while (envelope_read(&reader, &message, error) && message)
        json_object_array_add(messages, message);
    return messages;
}

START_TEST(a_stream_reads_the_same_however_it_arrives)
{
    g_autoptr(GRand) random = test_random();
    g_autoptr(GString) stream = g_string_new("");
    g_autoptr(GError) error = NULL;
    auto_json json_object *sent = append_random_messages(random, stream, 3000);
    auto_json json_object *read = read_all((Pieces){stream->str, stream->len, random}, &error);

    ck_assert_ptr_null(error);
    ck_assert(json_object_equal(sent, read));
}
END_TEST

START_TEST(a_stream_that_ends_inside_an_envelope_is_an_error)
{
    g_autoptr(GRand) random = test_random();
    g_autoptr(GString) stream = g_string_new("");

    json_object_put(append_random_messages(random, stream, 1));
    for (size_t length = 1; length < stream->len; length++) {
        g_autoptr(GError) error = NULL;
        auto_json json_object *read = read_all((Pieces){stream->str, length, random}, &error);

        ck_assert(error_is(error, ERROR_INVALID));
        ck_assert_int_eq(json_object_array_length(read), 0);
    }
}
END_TEST

static const struct {
    const char bytes[8];
    const char *cause;
} faults[] = {
    {"\0\xff\xff\xff\xff", "larger than 4 MiB"},
    {"\1\0\0\0\2{}", "uncompressed"},
    {"\0\0\0\0\2[]", "not a JSON object"},
};

START_TEST(a_bad_envelope_is_refused_with_its_cause)
{
    g_autoptr(GRand) random = test_random();
    g_autoptr(GError) error = NULL;
    auto_json json_object *read = read_all((Pieces){faults[_i].bytes, 7, random}, &error);

    ck_assert_int_eq(json_object_array_length(read), 0);
    ck_assert_ptr_nonnull(strstr(error->message, faults[_i].cause));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("envelope");
    TCase *tests = tcase_create("envelope");

    tcase_add_test(tests, a_stream_reads_the_same_however_it_arrives);
    tcase_add_test(tests, a_stream_that_ends_inside_an_envelope_is_an_error);
    tcase_add_loop_test(tests, a_bad_envelope_is_refused_with_its_cause, 0, G_N_ELEMENTS(faults));
    suite_add_tcase(suite, tests);
    return suite;
}
