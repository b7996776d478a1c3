#include "cli/records.h"
#include "tests/unit/suite.h"

/* What a stream held: the bytes of each kind, and where in the output each event fell. */
typedef struct {
    GString *of_kind[RECORD_EVENT + 1];
} Transcript;

static Transcript transcript_new(void)
{
    return (Transcript){{NULL, g_string_new(""), g_string_new(""), g_string_new("")}};
}

static void transcript_clear(Transcript *transcript)
{
    for (int kind = RECORD_STDOUT; kind <= RECORD_EVENT; kind++)
        g_string_free(transcript->of_kind[kind], TRUE);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Transcript, transcript_clear)

static bool note_output(int kind, const void *data, size_t length, void *context,
                        G_GNUC_UNUSED GError **error)
{
    g_string_append_len(((Transcript *)context)->of_kind[kind], data, length);
    return true;
}

static bool note_event(json_object *event, void *context, G_GNUC_UNUSED GError **error)
{
    GString **of_kind = ((Transcript *)context)->of_kind;

    g_string_append_printf(of_kind[RECORD_EVENT], "%s at %zu\n", message_text(event, NULL),
                           of_kind[RECORD_STDOUT]->len + of_kind[RECORD_STDERR]->len);
    return true;
}

static void append_record(GString *stream, int kind, const char *payload, uint32_t length)
{
    uint32_t big_endian = GUINT32_TO_BE(length);

    g_string_append_c(stream, kind);
    g_string_append_len(stream, (const char *)&big_endian, sizeof big_endian);
    g_string_append_len(stream, payload, length);
}

/* One in four is of a kind that this release does not know. */
static void append_random_record(GRand *random, GString *stream, Transcript *expected)
{
    int kind = g_rand_int_range(random, RECORD_STDOUT, RECORD_EVENT + 2);
    char bytes[300];
    size_t length = g_rand_boolean(random) ? g_rand_int_range(random, 0, sizeof bytes) : 0;

    if (kind == RECORD_EVENT) {
        auto_json json_object *event = json_object_new_object();

        message_set_int(event, "gap", g_rand_int(random));
        const char *text = message_text(event, &length);
        append_record(stream, kind, text, length);
        note_event(event, expected, NULL);
        return;
    }
    for (size_t i = 0; i < length; i++)
        bytes[i] = g_rand_int(random);
    append_record(stream, kind, bytes, length);
    if (kind < RECORD_EVENT)
        note_output(kind, bytes, length, expected, NULL);
}

START_TEST(a_stream_reads_the_same_wherever_it_is_cut)
{
    g_autoptr(GRand) random = test_random();
    g_autoptr(GString) stream = g_string_new("");
    g_auto(Transcript) expected = transcript_new();
    g_auto(Transcript) actual = transcript_new();
    g_autoptr(RecordReader) reader =
        record_reader_new(&(RecordHandlers){note_output, note_event, &actual});

    for (int i = 0; i < 5000; i++)
        append_random_record(random, stream, &expected);
    for (size_t done = 0, length; done < stream->len; done += length) {
        length = g_rand_int_range(random, 0, 1 << g_rand_int_range(random, 1, 10));
        length = MIN(length, stream->len - done);
        ck_assert(record_reader_feed(reader, stream->str + done, length, NULL));
    }
    for (int kind = RECORD_STDOUT; kind <= RECORD_EVENT; kind++)
        ck_assert(g_string_equal(actual.of_kind[kind], expected.of_kind[kind]));
}
END_TEST

START_TEST(a_malformed_or_huge_event_is_an_error)
{
    static const char streams[][8] = {"\3\0\0\0\3{\"a", "\3\0\0\0\0", "\3\xff\xff\xff\xff"};
    g_auto(Transcript) seen = transcript_new();
    g_autoptr(RecordReader) reader =
        record_reader_new(&(RecordHandlers){note_output, note_event, &seen});

    ck_assert(!record_reader_feed(reader, streams[_i], sizeof streams[_i], NULL));
    ck_assert_str_eq(seen.of_kind[RECORD_EVENT]->str, "");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("records");
    TCase *tests = tcase_create("records");

    tcase_add_test(tests, a_stream_reads_the_same_wherever_it_is_cut);
    tcase_add_loop_test(tests, a_malformed_or_huge_event_is_an_error, 0, 3);
    suite_add_tcase(suite, tests);
    return suite;
}
