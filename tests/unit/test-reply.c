#include "daemon/front/http/reply.h"
#include "tests/unit/pieces.h"
#include "tests/unit/suite.h"

#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED OK "Transfer-Encoding: chunked\r\n\r\n"

/* "STATUS LENGTH NAME=VALUE... BODY", or NULL for a reply that is refused. */
static char *summarise(const char *text, size_t step, bool to_head)
{
    Pieces pieces = {(const uint8_t *)text, strlen(text), step};
    g_autoptr(Reply) reply = reply_open(next_piece, &pieces, to_head, NULL);
    g_autoptr(GString) summary = g_string_new(NULL);
    const void *data;
    gssize length;

    if (!reply)
        return NULL;

    const ReplyHead *head = reply_head(reply);
    g_string_printf(summary, "%u %ld ", head->status, head->length);
    for (guint i = 0; i < head->headers->len; i++)
        if (headers_at(head->headers, i)->name[0] == 'X')
            g_string_append_printf(summary, "%s=%s ", headers_at(head->headers, i)->name,
                                   headers_at(head->headers, i)->value);
    while ((length = reply_read(reply, &data, NULL)) > 0)
        g_string_append_len(summary, data, length);
    return length == 0 ? g_strdup(summary->str) : NULL;
}

static const struct {
    const char *text, *summary;
} replies[] = {
    {OK "X-A: 1 \r\nX-B:\r\nX-A: 2\r\nContent-Length: 2\r\n\r\nokmore",
     "200 2 X-A=1 X-B= X-A=2 ok"},
    {"HTTP/1.0 404 Not Found\nX: y\n\nuntil the end", "404 -1 X=y until the end"},
    {CHUNKED "1\r\na\r\n2;x=y\r\nbc\r\n0\r\nX-Trailer: z\r\n\r\n" OK "\r\n", "200 -1 abc"},
    {"HTTP/1.1 103 Early Hints\r\nX-Hint: 1\r\n\r\n" OK "\r\nbody", "200 -1 body"},
    {"HTTP/1.1 304 Not Modified\r\nContent-Length: 7\r\n\r\n", "304 7 "},
    {"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\n\r\n\x81\r\nraw", "101 -1 \x81\r\nraw"},
    {"", NULL},
    {OK "X: y", NULL},
    {"HTTP/1.1 099 Low\r\n\r\n", NULL},
    {"HTTP/1.1 600 High\r\n\r\n", NULL},
    {OK "Content-Length: 3\r\n\r\nab", NULL},
    {OK "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", NULL},
    {CHUNKED "1\r\na\r\n", NULL},
    {CHUNKED "zz\r\n", NULL},
};

START_TEST(a_reply_reads_the_same_in_pieces_of_any_size)
{
    for (size_t step = 1; step <= strlen(replies[_i].text) + 1; step++) {
        g_autofree char *summary = summarise(replies[_i].text, step, false);

        ck_assert_pstr_eq(summary, replies[_i].summary);
    }
}
END_TEST

START_TEST(the_reply_to_head_has_a_length_and_no_body)
{
    g_autofree char *summary = summarise(OK "Content-Length: 5\r\n\r\n", 100, true);

    ck_assert_str_eq(summary, "200 5 ");
}
END_TEST

START_TEST(any_chunks_come_back_as_their_body)
{
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 500; round++) {
        g_autoptr(GString) text = g_string_new(CHUNKED), expected = g_string_new("200 -1 ");

        for (int count = g_rand_int_range(random, 0, 8); count > 0; count--) {
            g_autofree char *chunk =
                g_strnfill(g_rand_int_range(random, 1, 300), "0a\r\n"[g_rand_int(random) % 4]);

            g_string_append_printf(text, "%zx\r\n%s\r\n", strlen(chunk), chunk);
            g_string_append(expected, chunk);
        }
        g_string_append(text, "0\r\n\r\n");

        g_autofree char *summary = summarise(text->str, g_rand_int_range(random, 1, 400), false);
        ck_assert_pstr_eq(summary, expected->str);
    }
}
END_TEST

static const struct {
    const char *start, *repeated;
} floods[] = {
    {"", "\r\n"},
    {"HTTP/1.1 200 ", "O"},
    {OK "X: ", "y"},
    {OK, "X: y\r\n"},
    {CHUNKED "1;", "x"},
    {CHUNKED "0\r\n", "X: y\r\n"},
    {"", "HTTP/1.1 100 Continue\r\n\r\n"},
};

START_TEST(a_flood_outside_the_body_is_refused_early)
{
    g_autoptr(GString) text = g_string_new(floods[_i].start);
    g_autoptr(GError) error = NULL;
    const void *data;

    while (text->len < 1024 * 1024)
        g_string_append(text, floods[_i].repeated);

    Pieces pieces = {(const uint8_t *)text->str, text->len, 4096};
    g_autoptr(Reply) reply = reply_open(next_piece, &pieces, false, &error);
    ck_assert(!reply || reply_read(reply, &data, &error) < 0);
    ck_assert(error_is(error, ERROR_GUEST_FAILED));
    ck_assert_uint_lt(text->len - pieces.left, 100 * 1024);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("reply");
    TCase *tests = tcase_create("reply");

    tcase_add_loop_test(tests, a_reply_reads_the_same_in_pieces_of_any_size, 0,
                        G_N_ELEMENTS(replies));
    tcase_add_test(tests, the_reply_to_head_has_a_length_and_no_body);
    tcase_add_test(tests, any_chunks_come_back_as_their_body);
    tcase_add_loop_test(tests, a_flood_outside_the_body_is_refused_early, 0, G_N_ELEMENTS(floods));
    suite_add_tcase(suite, tests);
    return suite;
}
