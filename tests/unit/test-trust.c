/* Java's own reading of the key stores is in tests/e2e/test_trust.py. */
#include "daemon/guest/trust.h"
#include "guest-agent/java-store.h"
#include "tests/unit/suite.h"

#include <sys/socket.h>

static char *random_certificate(GRand *random)
{
    guchar bytes[300];
    size_t length = g_rand_int_range(random, 16, sizeof bytes);

    for (size_t i = 0; i < length; i++)
        bytes[i] = g_rand_int(random);

    g_autofree char *text = g_base64_encode(bytes, length);
    return g_strdup_printf("-----BEGIN CERTIFICATE-----\r\n%s\n-----END CERTIFICATE-----\n", text);
}

static void assert_same(Bytes first, Bytes second)
{
    ck_assert_uint_eq(first.length, second.length);
    ck_assert_mem_eq(first.data, second.data, first.length);
}

START_TEST(a_key_store_takes_a_certificate_once_and_is_as_before_without_it)
{
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 200; round++) {
        g_autofree char *first = random_certificate(random), *second = random_certificate(random);
        g_autofree char *bundle = g_strconcat(second, "# a comment\n", first, NULL);
        Bytes one = java_store_add((Bytes){0}, first), two = java_store_add(one, bundle);
        Bytes swapped = java_store_add((Bytes){0}, bundle);
        Bytes left[] = {java_store_remove(two, second), java_store_remove(swapped, second)};

        ck_assert_uint_gt(two.length, one.length);
        ck_assert_ptr_null(java_store_add(two, bundle).data);
        ck_assert_ptr_null(java_store_remove(one, second).data);
        assert_same(left[0], one);
        assert_same(left[1], one);
        free(one.data), free(two.data), free(swapped.data), free(left[0].data), free(left[1].data);
    }
}
END_TEST

START_TEST(a_damaged_key_store_is_left_alone)
{
    g_autoptr(GRand) random = test_random();
    g_autofree char *first = random_certificate(random), *second = random_certificate(random);
    Bytes store = java_store_add((Bytes){0}, first);

    for (size_t i = 1; i < store.length; i++) {
        ck_assert_ptr_null(java_store_add((Bytes){store.data, i}, second).data);
        store.data[i] ^= 1;
        ck_assert_ptr_null(java_store_add(store, second).data);
        ck_assert_ptr_null(java_store_remove(store, first).data);
        store.data[i] ^= 1;
    }
    free(store.data);
}
END_TEST

static void send_text(Stream *stream, const char *text)
{
    auto_json json_object *message = json_tokener_parse(text);

    stream_send_message(stream, message, DEADLINE_NEVER);
}

/* As an agent that lacks guest.trust, and whose commands never end and are never quiet for long. */
static void *answer(void *argument)
{
    auto_stream Stream *stream = argument;
    auto_record Record record = {0};

    stream_receive(stream, &record, DEADLINE_NEVER);

    const char *op = message_string(record.message, "op", "");
    if (g_str_equal(op, "guest.trust")) {
        send_text(stream, "{\"error\": {\"code\": \"unsupported\", \"message\": \"no\"}}");
    } else if (g_str_equal(op, "process.start")) {
        send_text(stream, "{\"pid\": 2, \"offset\": 0}");
        while (stream_send_data(stream, CHANNEL_MAIN, "x", 1, DEADLINE_NEVER) == 0)
            g_usleep(G_USEC_PER_SEC / 100);
    } else {
        while (stream_receive(stream, &record, DEADLINE_NEVER) == 0 && record.kind != RECORD_END)
            continue;
        send_text(stream, "{}");
    }
    return NULL;
}

static void accept_stream(Stream *stream, void *threads)
{
    g_ptr_array_add(threads, g_thread_new("answer", answer, stream));
}

static void *play_agent(void *fd)
{
    g_autoptr(GPtrArray) threads = g_ptr_array_new();

    link_serve(*(int *)fd, &(LinkHandlers){.accept = accept_stream, .context = threads});
    for (guint i = 0; i < threads->len; i++)
        g_thread_join(threads->pdata[i]);
    return NULL;
}

START_TEST(a_guest_that_answers_byte_by_byte_cannot_put_off_its_trust_for_ever)
{
    g_autoptr(GError) error = NULL;
    int pair[2];

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);

    GThread *agent = g_thread_new("agent", play_agent, &pair[1]);
    Guest *guest = guest_dial(pair[0], NULL, deadline_after(60 * 1000), NULL);
    guest_set_timeout(guest, 200);
    ck_assert(!guest_trust(INTERNAL_CALLER(guest), "certificate", "/bin/true", &error));
    ck_assert_msg(error_is(error, ERROR_GUEST_SILENT), "%s", error->message);
    guest_hang_up(guest);
    g_thread_join(agent);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("trust");
    TCase *tests = tcase_create("trust");

    tcase_set_timeout(tests, 120);
    tcase_add_test(tests, a_key_store_takes_a_certificate_once_and_is_as_before_without_it);
    tcase_add_test(tests, a_damaged_key_store_is_left_alone);
    tcase_add_test(tests, a_guest_that_answers_byte_by_byte_cannot_put_off_its_trust_for_ever);
    suite_add_tcase(suite, tests);
    return suite;
}
