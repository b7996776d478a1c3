/* Both ends of a link, over a socket pair. The guest's end echoes, or breaks the rules. */
#include "proto/frame.h"
#include "proto/link.h"
#include "tests/unit/suite.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#define SOON deadline_after(60 * 1000)

typedef struct {
    Link *link;
    int guest_fd;
    GThread *guest;
    GThreadPool *echoes;
} Pair;

static void echo(void *argument, void *unused G_GNUC_UNUSED)
{
    auto_stream Stream *stream = argument;
    auto_record Record record = {0};

    while (stream_receive(stream, &record, SOON) == 0 && record.kind != RECORD_END) {
        if (record.kind == RECORD_MESSAGE)
            stream_send_message(stream, record.message, SOON);
        else
            stream_send_data(stream, record.channel, record.data, record.length, SOON);
    }
}

static void accept_echo(Stream *stream, void *echoes)
{
    g_thread_pool_push(echoes, stream, NULL);
}

static void *serve_echoes(void *argument)
{
    Pair *pair = argument;

    link_serve(pair->guest_fd, &(LinkHandlers){.accept = accept_echo, .context = pair->echoes});
    return NULL;
}

/* Answers the greeting after some stale bytes, and leaves the rest to the test. */
static void *answer_only(void *argument)
{
    Pair *pair = argument;
    Greeting greeting, stale = greeting_make((uint8_t[GREETING_NONCE_SIZE]){7});

    ck_assert_int_eq(recv(pair->guest_fd, &greeting, sizeof greeting, MSG_WAITALL), GREETING_SIZE);
    ck_assert_int_eq(write(pair->guest_fd, &stale, sizeof stale), GREETING_SIZE);
    ck_assert_int_eq(write(pair->guest_fd, "\0\0\1stale", 8), 8);
    ck_assert_int_eq(write(pair->guest_fd, &greeting, sizeof greeting), GREETING_SIZE);
    return NULL;
}

static void pair_connect(Pair *pair, GThreadFunc guest)
{
    int fds[2];

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    *pair = (Pair){.guest_fd = fds[1], .echoes = g_thread_pool_new(echo, NULL, -1, FALSE, NULL)};
    pair->guest = g_thread_new("guest", guest, pair);
    ck_assert_int_eq(link_dial(fds[0], &(LinkHandlers){0}, SOON, &pair->link), 0);
}

static void pair_clear(Pair *pair)
{
    link_shutdown(pair->link);
    link_unref(pair->link);
    g_thread_join(pair->guest);
    g_thread_pool_free(pair->echoes, FALSE, TRUE);
    close(pair->guest_fd);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pair, pair_clear)

static Stream *open_stream(Pair *pair)
{
    auto_json json_object *request = json_object_new_object();
    Stream *stream = NULL;

    ck_assert_int_eq(link_open_stream(pair->link, request, SOON, &stream), 0);
    return stream;
}

static Stream *open_echo(Pair *pair)
{
    Stream *stream = open_stream(pair);
    auto_record Record record = {0};

    ck_assert_int_eq(stream_receive(stream, &record, SOON), 0);
    ck_assert_int_eq(record.kind, RECORD_MESSAGE);
    return stream;
}

typedef struct {
    Stream *stream;
    GByteArray *bytes;
    GRand *random;
} Transfer;

static void *send_in_random_pieces(void *argument)
{
    Transfer *transfer = argument;
    GByteArray *bytes = transfer->bytes;

    for (size_t at = 0, count; at < bytes->len; at += count) {
        count = g_rand_int_range(transfer->random, 1, MIN(bytes->len - at, 200000) + 1);
        ck_assert_int_eq(
            stream_send_data(transfer->stream, CHANNEL_MAIN, bytes->data + at, count, SOON), 0);
    }
    ck_assert_int_eq(stream_send_end(transfer->stream, SOON), 0);
    return NULL;
}

/* Sends several windows of noise and greetings, and checks the echo. */
static void *check_echo(void *argument)
{
    g_autoptr(GRand) random = test_random();
    g_autoptr(GByteArray) sent = g_byte_array_new(), received = g_byte_array_new();
    auto_stream Stream *stream = open_echo(argument);
    auto_record Record record = {0};
    Greeting greeting = greeting_make((uint8_t[GREETING_NONCE_SIZE]){9});
    int status;

    while (sent->len < 2 * 1024 * 1024) {
        guint32 word = g_rand_int(random);

        if (word % 1000 == 0)
            g_byte_array_append(sent, (uint8_t *)&greeting, sizeof greeting);
        g_byte_array_append(sent, (uint8_t *)&word, sizeof word);
    }

    Transfer transfer = {stream, sent, random};
    GThread *sender = g_thread_new("sender", send_in_random_pieces, &transfer);
    while ((status = stream_receive(stream, &record, SOON)) == 0)
        g_byte_array_append(received, (uint8_t *)record.data, record.length);
    g_thread_join(sender);

    ck_assert_int_eq(status, -EPIPE);
    ck_assert_uint_eq(received->len, sent->len);
    ck_assert(memcmp(received->data, sent->data, sent->len) == 0);
    return NULL;
}

START_TEST(concurrent_streams_carry_their_bytes_unchanged_even_greetings)
{
    g_auto(Pair) pair;
    GThread *threads[6];

    pair_connect(&pair, serve_echoes);
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        threads[i] = g_thread_new("check", check_echo, &pair);
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        g_thread_join(threads[i]);
}
END_TEST

START_TEST(a_stalled_reader_stalls_only_its_own_stream)
{
    g_auto(Pair) pair;
    pair_connect(&pair, serve_echoes);
    auto_stream Stream *stalled = open_echo(&pair);
    g_autofree char *zeros = g_malloc0(4 * 1024 * 1024);

    ck_assert_int_eq(
        stream_send_data(stalled, CHANNEL_MAIN, zeros, 4 * 1024 * 1024, deadline_after(1000)),
        -ETIMEDOUT);
    check_echo(&pair);
}
END_TEST

START_TEST(closed_streams_make_room_for_new_ones)
{
    g_auto(Pair) pair;
    auto_json json_object *request = json_object_new_object();
    auto_record Record record = {0};
    Stream *streams[LINK_MAX_STREAMS], *extra;

    pair_connect(&pair, serve_echoes);
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < LINK_MAX_STREAMS; i++)
            streams[i] = open_echo(&pair);
        ck_assert_int_eq(link_open_stream(pair.link, request, SOON, &extra), -EMFILE);
        for (size_t i = 0; i < LINK_MAX_STREAMS; i++) {
            ck_assert_int_eq(stream_send_end(streams[i], SOON), 0);
            ck_assert_int_eq(stream_receive(streams[i], &record, SOON), -EPIPE);
            stream_close(streams[i]);
        }
    }
}
END_TEST

START_TEST(the_poll_descriptor_is_readable_exactly_when_receiving_would_not_wait)
{
    g_auto(Pair) pair;
    pair_connect(&pair, serve_echoes);
    auto_stream Stream *stream = open_echo(&pair);
    auto_record Record record = {0};
    struct pollfd watched = {.fd = stream_poll_fd(stream), .events = POLLIN};

    ck_assert_int_eq(poll(&watched, 1, 0), 0);
    ck_assert_int_eq(stream_send_data(stream, CHANNEL_STDERR, "x", 1, SOON), 0);
    ck_assert_int_eq(poll(&watched, 1, deadline_remaining(SOON)), 1);
    ck_assert_int_eq(stream_receive(stream, &record, SOON), 0);
    ck_assert_int_eq(record.channel, CHANNEL_STDERR);
    ck_assert_int_eq(poll(&watched, 1, 0), 0);

    stream_cancel(stream);
    ck_assert_int_eq(poll(&watched, 1, 0), 1);
    ck_assert_int_eq(stream_receive(stream, &record, SOON), -ECANCELED);
}
END_TEST

static void send_raw(Pair *pair, FrameHeader header, const void *payload)
{
    size_t size;
    auto_free uint8_t *bytes = frame_encode(&header, payload, &size);

    send(pair->guest_fd, bytes, size, MSG_NOSIGNAL);
}

START_TEST(what_arrived_before_the_link_was_lost_is_delivered_and_the_loss_is_an_error)
{
    g_auto(Pair) pair;
    pair_connect(&pair, answer_only);
    auto_stream Stream *stream = open_stream(&pair);
    auto_record Record record = {0};

    send_raw(&pair, (FrameHeader){FRAME_DATA, 1, 0, 2}, "hi");
    shutdown(pair.guest_fd, SHUT_WR);
    ck_assert_int_eq(stream_receive(stream, &record, SOON), 0);
    ck_assert_str_eq(record.data, "hi");
    ck_assert_int_eq(stream_receive(stream, &record, SOON), -ECONNRESET);
}
END_TEST

/* The host has opened streams 1 and 3, and reads from 3. */
static const struct {
    FrameHeader header;
    const char *payload;
    int times;
} offences[] = {
    {{FRAME_DATA, 5, 0, 1}, "x", 1},          /* a stream that nobody opened */
    {{FRAME_OPEN, 2, 0, 2}, "{}", 1},         /* a stream that the host does not accept */
    {{FRAME_OPEN, 1, 0, 2}, "{}", 1},         /* a stream that is open already */
    {{FRAME_DATA, 1, 0, 1}, "x", 9000},       /* small frames past the window */
    {{FRAME_CREDIT, 1, 0, 4}, "\0\2\0\0", 1}, /* credit for bytes that were never sent */
    {{FRAME_CREDIT, 1, 0, 4}, "\0\0\0\0", 1}, /* no credit at all */
    {{FRAME_END, 1, 0, 0}, "", 2},
    {{FRAME_CLOSE, 1, 0, 0}, "", 2},
    {{FRAME_MESSAGE, 3, 0, 2}, "[]", 1},
    {{FRAME_MESSAGE, 3, 0, 3}, "{}x", 1},
    {{99, 1, 0, 0}, "", 1},
};

START_TEST(a_guest_that_breaks_a_rule_loses_its_link)
{
    g_auto(Pair) pair;
    pair_connect(&pair, answer_only);
    auto_stream Stream *unread = open_stream(&pair);
    auto_stream Stream *stream = open_stream(&pair);
    auto_record Record record = {0};

    for (int i = 0; i < offences[_i].times; i++)
        send_raw(&pair, offences[_i].header, offences[_i].payload);
    ck_assert_int_eq(stream_receive(stream, &record, SOON), -EPROTO);
    ck_assert_int_eq(stream_send_end(stream, SOON), -EPROTO);
}
END_TEST

START_TEST(dialling_a_silent_guest_times_out)
{
    int fds[2];
    Link *link;

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    ck_assert_int_eq(link_dial(fds[0], &(LinkHandlers){0}, deadline_after(20), &link), -ETIMEDOUT);
    close(fds[1]);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("link");
    TCase *tests = tcase_create("link");

    tcase_add_test(tests, concurrent_streams_carry_their_bytes_unchanged_even_greetings);
    tcase_add_test(tests, a_stalled_reader_stalls_only_its_own_stream);
    tcase_add_test(tests, closed_streams_make_room_for_new_ones);
    tcase_add_test(tests, the_poll_descriptor_is_readable_exactly_when_receiving_would_not_wait);
    tcase_add_test(tests,
                   what_arrived_before_the_link_was_lost_is_delivered_and_the_loss_is_an_error);
    tcase_add_loop_test(tests, a_guest_that_breaks_a_rule_loses_its_link, 0,
                        G_N_ELEMENTS(offences));
    tcase_add_test(tests, dialling_a_silent_guest_times_out);
    suite_add_tcase(suite, tests);
    return suite;
}
