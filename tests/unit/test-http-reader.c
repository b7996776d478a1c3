/* The HTTP reader, with the limits of previews. */
#include "daemon/front/preview/rewrite.h"
#include "tests/fuzz/pieces.h"
#include "tests/unit/suite.h"

#define GET "GET / HTTP/1.1\r\n"
#define CHUNKED_POST "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED OK "Transfer-Encoding: chunked\r\n\r\n"

/* Appends "LENGTH NAME=VALUE... BODY" to START. Returns NULL if the body is refused. */
static char *summarise_rest(const char *start, const HttpHead *head, HttpReader *reader)
{
    g_autoptr(GString) summary = g_string_new(start);

    g_string_append_printf(summary, " %ld ", head->length);
    for (guint i = 0; i < head->headers->len; i++)
        if (headers_at(head->headers, i)->name[0] == 'X')
            g_string_append_printf(summary, "%s=%s ", headers_at(head->headers, i)->name,
                                   headers_at(head->headers, i)->value);
    return (head->status == 101 ? http_read_rest : http_read_body)(reader, pieces_collect, summary,
                                                                   NULL)
               ? g_strdup(summary->str)
               : NULL;
}

/* "STATUS LENGTH NAME=VALUE... BODY", or NULL for a reply that is refused. */
static char *summarise(const char *text, size_t step, bool to_head)
{
    Pieces pieces = {text, strlen(text), step};
    g_autoptr(HttpReader) reader = http_reply_reader(pieces_next, &pieces, PREVIEW_REPLY_LIMITS);
    g_autoptr(HttpHead) head = http_read_final_head(reader, to_head, NULL);
    g_autofree char *status = head ? g_strdup_printf("%u", head->status) : NULL;

    return head ? summarise_rest(status, head, reader) : NULL;
}

/* The same for a request, with its target in place of the status. */
static char *summarise_request(const char *text, size_t step)
{
    Pieces pieces = {text, strlen(text), step};
    g_autoptr(HttpReader) reader = http_request_reader(pieces_next, &pieces, PREVIEW_REPLY_LIMITS);
    g_autoptr(HttpHead) head = http_read_head(reader, false, NULL);

    return head ? summarise_rest(head->target->str, head, reader) : NULL;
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
    {"HTTP/1.1 200 Tr\xc3\xa8s bien\r\nX: \xc3\xa9\r\n\r\n", "200 -1 X=\xc3\xa9 "},
    {"HTTP/1.1 200\r\n\r\nbody", "200 -1 body"},
    {"HTTP/1.1 200 O\x01K\r\n\r\n", NULL},
    {OK "Transfer-Encoding: gzip\r\n\r\n", NULL},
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

static const struct {
    const char *text, *summary;
} requests[] = {
    {"\r\n\nGET /a HTTP/1.0\nX: y\n\n", "/a -1 X=y "},
    {"GET /?q=\xc3\xa9 HTTP/1.1\r\n\r\n", "/?q=%C3%A9 -1 "},
    {GET "X: a\r\n b\r\n\tc\r\nX-B:\r\n\r\n", "/ -1 X=a b\tc X-B= "},
    {GET "Upgrade: h2c\r\nConnection: Upgrade\r\nContent-Length: 2\r\n\r\nab" GET, "/ 2 ab"},
    {CHUNKED_POST "1\r\na\r\n0\r\nX: z\r\n\r\n" GET, "/ -1 a"},
    {"VERSION-CONTROL /a HTTP/1.1\r\n\r\n", "/a -1 "},
    {"G(T / HTTP/1.1\r\n\r\n", NULL},
    {"GET\r\n / HTTP/1.1\r\n\r\n", NULL},
    {"GET\r\n\r\n", NULL},
    {GET " X: a\r\n\r\n", NULL},
    {GET "X:\rxTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", NULL},
    {GET "X: a\r\n\rX" GET "\r\n", NULL},
    {GET "X : a\r\n\r\n", NULL},
    {GET "X\xc3: a\r\n\r\n", NULL},
    {GET ": a\r\n\r\n", NULL},
    {GET "X\r\n\r\n", NULL},
    {GET "X: a\x01\r\n\r\n", NULL},
    {GET "X: a\x7f\r\n\r\n", NULL},
    {GET "Transfer-Encoding:\r\n\r\n", NULL},
    {GET "Transfer-Encoding: chunked\t\r\nContent-Length: 5\r\n\r\n0\r\n\r\n", NULL},
    {"GET /\x01 HTTP/1.1\r\n\r\n", NULL},
    {"GET /\r\n\r\n", NULL},
    {"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", NULL},
    {"PRI * HTTP/1.1\r\n\r\n", NULL},
    {CHUNKED_POST "1\r\naXX0\r\n\r\n", NULL},
    {CHUNKED_POST "1\rXa\r\n0\r\n\r\n", NULL},
    {CHUNKED_POST "1;a\nb\r\na\r\n0\r\n\r\n", NULL},
};

START_TEST(a_request_is_refused_if_servers_could_disagree_on_it)
{
    for (size_t step = 1; step <= strlen(requests[_i].text); step++) {
        g_autofree char *summary = summarise_request(requests[_i].text, step);

        ck_assert_pstr_eq(summary, requests[_i].summary);
    }
}
END_TEST

static const char *any_line_end(GRand *random)
{
    return g_rand_boolean(random) ? "\r\n" : "\n";
}

START_TEST(a_head_reads_the_same_however_its_lines_end_or_are_folded)
{
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 500; round++) {
        g_autoptr(GString) text = g_string_new("GET / HTTP/1.1"), expected = g_string_new("/ 2 ");

        for (int header = g_rand_int_range(random, 0, 5); header > 0; header--) {
            g_string_append_printf(text, "%sX%d:", any_line_end(random), header);
            g_string_append_printf(expected, "X%d=", header);
            for (int word = g_rand_int_range(random, 1, 4); word > 0; word--) {
                const char *fold = g_rand_boolean(random) ? any_line_end(random) : "";

                g_string_append_printf(text, "%s w%d", fold, word);
                g_string_append_printf(expected, "w%d ", word);
            }
        }
        g_string_append_printf(text, "%sContent-Length: 2", any_line_end(random));
        g_string_append(text, any_line_end(random));
        g_string_append_printf(text, "%s\n\n", any_line_end(random));
        g_string_append(expected, "\n\n");

        g_autofree char *summary = summarise_request(text->str, g_rand_int_range(random, 1, 40));
        ck_assert_pstr_eq(summary, expected->str);
    }
}
END_TEST

START_TEST(a_head_may_have_as_many_headers_as_the_limit_and_no_more)
{
    g_autoptr(GString) text = g_string_new(OK);

    for (unsigned i = 0; i < PREVIEW_REPLY_LIMITS.headers; i++)
        g_string_append(text, "A: b\r\n");

    g_autofree char *full = g_strconcat(text->str, "\r\n", NULL);
    g_autofree char *over = g_strconcat(text->str, "A: b\r\n\r\n", NULL);
    g_autofree char *summary = summarise(full, 100, false);
    ck_assert_pstr_eq(summary, "200 -1 ");
    ck_assert_ptr_null(summarise(over, 100, false));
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
    g_autoptr(GString) body = g_string_new("");

    while (text->len < 1024 * 1024)
        g_string_append(text, floods[_i].repeated);

    Pieces pieces = {text->str, text->len, 4096};
    g_autoptr(HttpReader) reader = http_reply_reader(pieces_next, &pieces, PREVIEW_REPLY_LIMITS);
    g_autoptr(HttpHead) head = http_read_final_head(reader, false, &error);
    ck_assert(!head || !http_read_body(reader, pieces_collect, body, &error));
    ck_assert(error_is(error, ERROR_GUEST_FAILED));
    ck_assert_uint_lt(text->len - pieces.left, 100 * 1024);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("http-reader");
    TCase *tests = tcase_create("http-reader");

    tcase_add_loop_test(tests, a_reply_reads_the_same_in_pieces_of_any_size, 0,
                        G_N_ELEMENTS(replies));
    tcase_add_loop_test(tests, a_request_is_refused_if_servers_could_disagree_on_it, 0,
                        G_N_ELEMENTS(requests));
    tcase_add_test(tests, a_head_reads_the_same_however_its_lines_end_or_are_folded);
    tcase_add_test(tests, a_head_may_have_as_many_headers_as_the_limit_and_no_more);
    tcase_add_test(tests, the_reply_to_head_has_a_length_and_no_body);
    tcase_add_test(tests, any_chunks_come_back_as_their_body);
    tcase_add_loop_test(tests, a_flood_outside_the_body_is_refused_early, 0, G_N_ELEMENTS(floods));
    suite_add_tcase(suite, tests);
    return suite;
}
