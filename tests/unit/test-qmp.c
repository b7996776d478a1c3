/* The test holds QEMU's end of the monitor's socket. */
#include "common/scope.h"
#include "daemon/runtime/vm/qemu/qmp-socket.h"
#include "tests/unit/suite.h"

#include <sys/socket.h>

#define GREETING "{\"QMP\": {}}\r\n{\"return\": {}}\r\n"
#define STALL "{\"event\": \"BLOCK_IO_ERROR\", \"data\": {\"action\": \"stop\"}}\r\n"
#define RESUME "{\"event\": \"RESUME\"}\r\n"

static QmpSocket *connect_to(int *qemu)
{
    int pair[2];

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
    *qemu = pair[1];
    return qmp_socket_new(pair[0]);
}

static void say(int qemu, const char *text)
{
    ck_assert_int_eq(send(qemu, text, strlen(text), 0), strlen(text));
}

static json_object *ask(QmpSocket *qmp, GError **error)
{
    auto_json json_object *command = json_object_new_object();

    return qmp_socket_execute(qmp, command, -1, deadline_after(100), error);
}

START_TEST(a_reply_is_found_among_events_and_earlier_replies)
{
    auto_fd int qemu = -1;
    g_autoptr(QmpSocket) qmp = connect_to(&qemu);

    say(qemu,
        GREETING "{\"return\": 1, \"id\": 1}\r\n" RESUME "{\"return\": 7, \"id\": 2}\r\n" STALL);

    auto_json json_object *reply = ask(qmp, NULL);
    ck_assert_int_eq(message_int(reply, "return", 0), 7);
    ck_assert(qmp_socket_saw_stall(qmp));
}

START_TEST(a_stall_from_before_the_connection_is_known)
{
    auto_fd int qemu = -1;
    g_autoptr(QmpSocket) qmp = connect_to(&qemu);

    say(qemu, GREETING "{\"return\": {\"status\": \"io-error\"}, \"id\": 1}\r\n");
    ck_assert(qmp_socket_saw_stall(qmp));
}

START_TEST(only_the_guests_own_shutdown_counts)
{
    auto_fd int qemu = -1;
    g_autoptr(QmpSocket) qmp = connect_to(&qemu);

    say(qemu, "{\"event\": \"SHUTDOWN\", \"data\": {\"guest\": false}}\r\n");
    ck_assert(!qmp_socket_saw_shutdown(qmp));
    say(qemu, "{\"event\": \"SHUTDOWN\", \"data\": {\"guest\": true}}\r\n");
    close_fd_at(&qemu);
    ck_assert(qmp_socket_saw_shutdown(qmp));
}

START_TEST(events_mean_the_same_wherever_they_are_cut)
{
    g_autoptr(GRand) random = test_random();
    auto_fd int qemu = -1;
    g_autoptr(QmpSocket) qmp = connect_to(&qemu);
    bool stalled = false;

    for (int round = 0; round < 1000; round++) {
        bool stalls = g_rand_boolean(random);
        const char *event = stalls ? STALL : RESUME;
        size_t cut = g_rand_int_range(random, 0, strlen(event));
        g_autofree char *start = g_strndup(event, cut);

        say(qemu, start);
        ck_assert_int_eq(qmp_socket_saw_stall(qmp), stalled);
        say(qemu, event + cut);
        stalled = stalls;
        ck_assert_int_eq(qmp_socket_saw_stall(qmp), stalled);
    }
}

START_TEST(silence_times_out_and_an_endless_line_is_refused)
{
    auto_fd int qemu = -1;
    g_autoptr(QmpSocket) qmp = connect_to(&qemu);
    g_autofree char *endless = g_strnfill(100 * 1024, 'x');
    g_autoptr(GError) silence = NULL, flood = NULL;

    ck_assert_ptr_null(ask(qmp, &silence));
    ck_assert(error_is(silence, ERROR_TIMED_OUT));
    say(qemu, endless);
    qmp_socket_saw_stall(qmp);
    ck_assert_ptr_null(ask(qmp, &flood));
    ck_assert_ptr_nonnull(strstr(flood->message, "implausible size"));
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("qmp");
    TCase *tests = tcase_create("qmp");

    tcase_add_test(tests, a_reply_is_found_among_events_and_earlier_replies);
    tcase_add_test(tests, a_stall_from_before_the_connection_is_known);
    tcase_add_test(tests, only_the_guests_own_shutdown_counts);
    tcase_add_test(tests, events_mean_the_same_wherever_they_are_cut);
    tcase_add_test(tests, silence_times_out_and_an_endless_line_is_refused);
    suite_add_tcase(suite, tests);
    return suite;
}
