#include "proto/frame.h"
#include "proto/link.h"
#include "tests/unit/suite.h"

#include <string.h>

enum {
    ROUNDS = 300
};

static const uint8_t nonce[GREETING_NONCE_SIZE] = {1, 2, 3, 0, 5};

static GByteArray *random_bytes(GRand *random, size_t length)
{
    GByteArray *bytes = g_byte_array_set_size(g_byte_array_new(), length);

    for (size_t i = 0; i < length; i++)
        bytes->data[i] = g_rand_boolean(random) ? 0 : g_rand_int(random);
    return bytes;
}

static void append_frame(GByteArray *wire, FrameHeader header, const void *payload)
{
    size_t size;
    auto_free uint8_t *bytes = frame_encode(&header, payload, &size);

    g_byte_array_append(wire, bytes, size);
}

static void append_greeting(GByteArray *wire)
{
    Greeting greeting = greeting_make(nonce);

    g_byte_array_append(wire, (const uint8_t *)&greeting, sizeof greeting);
}

/* Feeds WIRE to a guest's decoder in pieces of random size. Frames are encoded again into SEEN.
 * Returns the last thing that the decoder said. */
static Decoded decode(GRand *random, const GByteArray *wire, GByteArray *seen)
{
    FrameDecoder decoder = {.state = DECODING_HEADER};
    Decoded decoded = DECODED_NOTHING;

    for (size_t at = 0, count; at < wire->len; at += count) {
        void *space = frame_decoder_space(&decoder, &count);

        count = g_rand_int_range(random, 1, MIN(count, wire->len - at) + 1);
        memcpy(space, wire->data + at, count);
        decoded = frame_decoder_advance(&decoder, count, true);
        if (decoded == DECODED_FRAME)
            append_frame(seen, decoder.header, decoder.payload);
    }
    frame_decoder_reset(&decoder);
    return decoded;
}

static void assert_same(const GByteArray *actual, const uint8_t *expected, size_t length)
{
    ck_assert_uint_eq(actual->len, length);
    ck_assert(length == 0 || memcmp(actual->data, expected, length) == 0);
}

START_TEST(frames_arrive_unchanged_however_the_bytes_are_split)
{
    g_autoptr(GRand) random = test_random();
    g_autoptr(GByteArray) wire = g_byte_array_new(), seen = g_byte_array_new();

    for (int i = 0; i < ROUNDS; i++) {
        g_autoptr(GByteArray) data = random_bytes(random, g_rand_int_range(random, 1, 5000));

        append_frame(wire, (FrameHeader){FRAME_DATA, g_rand_int(random), i % 2, data->len},
                     data->data);
        append_frame(wire, (FrameHeader){.type = FRAME_END, .stream = i}, NULL);
    }
    ck_assert_int_eq(decode(random, wire, seen), DECODED_FRAME);
    assert_same(seen, wire->data, wire->len);
}
END_TEST

START_TEST(a_greeting_is_found_after_a_cut_at_any_byte_and_completes_no_frame)
{
    g_autoptr(GRand) random = test_random();

    for (int i = 0; i < ROUNDS; i++) {
        g_autoptr(GByteArray) data = random_bytes(random, g_rand_int_range(random, 1, 80));
        g_autoptr(GByteArray) frame = g_byte_array_new();

        append_frame(frame, (FrameHeader){FRAME_DATA, 1, 0, data->len}, data->data);
        for (size_t cut = 0; cut <= frame->len; cut++) {
            g_autoptr(GByteArray) wire = g_byte_array_new(), seen = g_byte_array_new();

            append_greeting(g_byte_array_append(wire, frame->data, cut));
            ck_assert_int_eq(decode(random, wire, seen), DECODED_GREETING);
            assert_same(seen, frame->data, cut == frame->len ? cut : 0);
        }
    }
}
END_TEST

START_TEST(a_greeting_is_found_after_any_noise)
{
    g_autoptr(GRand) random = test_random();

    for (int i = 0; i < ROUNDS; i++) {
        g_autoptr(GByteArray) wire = random_bytes(random, g_rand_int_range(random, 1, 2000));
        g_autoptr(GByteArray) seen = g_byte_array_new();

        append_greeting(wire);
        ck_assert_int_eq(decode(random, wire, seen), DECODED_GREETING);
    }
}
END_TEST

static const FrameHeader bad_headers[] = {
    {.type = 0},
    {.type = FRAME_CLOSE + 1},
    {.type = FRAME_DATA, .length = 0},
    {.type = FRAME_DATA, .length = LINK_MAX_DATA + 1},
    {.type = FRAME_DATA, .length = 1, .channel = 2},
    {.type = FRAME_MESSAGE, .length = LINK_MAX_MESSAGE + 1},
    {.type = FRAME_MESSAGE, .length = 2, .channel = 1},
    {.type = FRAME_CREDIT, .length = 3},
    {.type = FRAME_CLOSE, .length = 1},
};

START_TEST(a_bad_header_is_refused_before_its_payload)
{
    g_autoptr(GRand) random = test_random();
    g_autoptr(GByteArray) wire = g_byte_array_new(), seen = g_byte_array_new();
    g_autofree char *payload = g_malloc0(bad_headers[_i].length + 1);

    append_frame(wire, bad_headers[_i], payload);
    g_byte_array_set_size(wire, FRAME_HEADER_SIZE);
    ck_assert_int_eq(decode(random, wire, seen), DECODED_GARBAGE);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("frame");
    TCase *tests = tcase_create("frame");

    tcase_add_test(tests, frames_arrive_unchanged_however_the_bytes_are_split);
    tcase_add_test(tests, a_greeting_is_found_after_a_cut_at_any_byte_and_completes_no_frame);
    tcase_add_test(tests, a_greeting_is_found_after_any_noise);
    tcase_add_loop_test(tests, a_bad_header_is_refused_before_its_payload, 0,
                        G_N_ELEMENTS(bad_headers));
    suite_add_tcase(suite, tests);
    return suite;
}
