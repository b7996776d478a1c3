#include "helpers/egress/hello.h"
#include "helpers/egress/opening.h"
#include "tests/fuzz/egress-sides.h"
#include "tests/unit/suite.h"

#include <gnutls/gnutls.h>
#include <sys/socket.h>
#include <zlib.h>

static const Origin origin = {"api.test", 443, true};

static GString *random_text(GRand *random, const char *alphabet, int least, int most)
{
    GString *text = g_string_new("");

    for (int left = g_rand_int_range(random, least, most + 1); left > 0; left--)
        g_string_append_c(text, alphabet[g_rand_int_range(random, 0, strlen(alphabet))]);
    return text;
}

static Pieces pieces_of(const GString *text, GRand *random)
{
    return (Pieces){text->str, text->len, g_rand_int_range(random, 1, 40)};
}

static void damage(GString *text, GRand *random)
{
    static const char bytes[] = "\r\n :;0\0\t\xff";

    for (int left = g_rand_int_range(random, 1, 4); left > 0; left--)
        text->str[g_rand_int_range(random, 0, text->len)] =
            bytes[g_rand_int_range(random, 0, sizeof bytes - 1)];
}

static void append_in_chunks(GString *out, const GString *body, GRand *random)
{
    for (size_t at = 0, length; at < body->len; at += length) {
        length = g_rand_int_range(random, 1, body->len - at + 1);
        g_string_append_printf(out, "%zX;x=y\r\n%.*s\r\n", length, (int)length, body->str + at);
    }
    g_string_append(out, "0\r\n\r\n");
}

/* Appends the end of a head, and BODY in one framing or the other. */
static void append_body(GString *out, const GString *body, GRand *random)
{
    if (g_rand_boolean(random))
        g_string_append_printf(out, "Content-Length: %zu\r\n\r\n%s", body->len, body->str);
    else
        append_in_chunks(g_string_append(out, "Transfer-Encoding: chunked\r\n\r\n"), body, random);
}

static void assert_next_body_is(HttpReader *reader, const char *expected)
{
    g_autoptr(HttpHead) head = http_read_head(reader, false, NULL);
    g_autoptr(GString) body = g_string_new("");

    ck_assert(head && http_read_body(reader, pieces_collect, body, NULL));
    ck_assert_str_eq(body->str, expected);
}

/* One placeholder for each run of occurrences that overlap. */
static char *with_hidden(const char *text, const char *value)
{
    GString *out = g_string_new("");

    for (const char *at = text, *end = text; *at; at++) {
        bool found = g_str_has_prefix(at, value);

        if (at >= end)
            g_string_append_len(out, found ? "HIDDEN" : at, found ? -1 : 1);
        if (found)
            end = at + strlen(value);
    }
    return g_string_free(out, FALSE);
}

START_TEST(a_value_is_masked_wherever_the_chunks_and_the_reads_end)
{
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 2000; round++) {
        g_autoptr(GString) value = random_text(random, "qz", 1, 6);
        g_autoptr(GString) body = random_text(random, "qqzz.", 0, 80);
        g_autoptr(GString) reply = g_string_new("HTTP/1.1 200 OK\r\n");
        g_autoptr(Sides) sides = sides_new(HTTP_1, HTTP_1);

        append_body(reply, body, random);
        masks_add(sides->masks, value->str, "HIDDEN");
        sides_feed(sides, sides->guest, WHOLE("GET / HTTP/1.1\r\n\r\n"));
        sides_feed(sides, sides->upstream, pieces_of(reply, random));

        Pieces forwarded = pieces_of(sides->to_guest, random);
        g_autoptr(HttpReader) guest = http_reply_reader(pieces_next, &forwarded, PROXY_HTTP_LIMITS);
        g_autofree char *expected = with_hidden(body->str, value->str);
        assert_next_body_is(guest, expected);
    }
}
END_TEST

START_TEST(of_two_values_that_start_alike_the_longer_is_masked_whole)
{
    g_autoptr(Masks) masks = masks_new();
    g_autoptr(GString) out = g_string_new("");
    g_auto(Masker) masker = {.masks = masks, .sink = pieces_collect, .context = out};

    masks_add(masks, "key", "SHORT");
    masks_add(masks, "key-and-more", "LONG");
    for (const char *at = "key-and-more key-an key"; *at; at++)
        masker_write(at, 1, &masker, NULL);
    masker_finish(&masker, NULL);
    ck_assert_str_eq(out->str, "LONG SHORT-an SHORT");
}
END_TEST

START_TEST(a_value_that_ends_inside_another_uncovers_none_of_it)
{
    static const char *const expected[] = {"<OWN> OWN!", "<OWN*************> OWN*****!"};
    g_autoptr(Masks) masks = masks_new();

    masks_add(masks, "Bearer y", "OWN");
    masks_add(masks, "ya29.REST", "THEIRS");
    for (int keeps_length = 0; keeps_length < 2; keeps_length++) {
        g_autoptr(GString) out = g_string_new("");
        g_auto(Masker) masker = {masks, pieces_collect, out, .keeps_length = keeps_length};

        for (const char *at = "<Bearer ya29.REST> Bearer y!"; *at; at++)
            masker_write(at, 1, &masker, NULL);
        masker_finish(&masker, NULL);
        ck_assert_str_eq(out->str, expected[keeps_length]);
    }
}
END_TEST

static GString *three_requests(const GString *body, GRand *random)
{
    GString *requests = g_string_new("");

    for (int i = 0; i < 3; i++)
        append_body(
            g_string_append(requests, "POST /p HTTP/1.1\r\nHost: api.test\r\nx-key: own\r\n"), body,
            random);
    return requests;
}

START_TEST(requests_keep_their_bodies_however_they_are_split)
{
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 500; round++) {
        g_autoptr(GString) body = random_text(random, "GET /0\r\n", 0, 60);
        g_autoptr(GString) requests = three_requests(body, random), out = g_string_new("");

        ck_assert_int_eq(sides_forward(HTTP_1, pieces_of(requests, random), out), 3);

        Pieces forwarded = pieces_of(out, random);
        g_autoptr(HttpReader) upstream =
            http_request_reader(pieces_next, &forwarded, PROXY_HTTP_LIMITS);
        for (int i = 0; i < 3; i++)
            assert_next_body_is(upstream, body->str);
        ck_assert_int_eq(http_reader_wait(upstream, NULL), 0);
    }
}
END_TEST

static int count_in(const GString *text, const char *part)
{
    int count = 0;

    for (size_t at = 0; at + strlen(part) <= text->len; at++)
        count += memcmp(text->str + at, part, strlen(part)) == 0;
    return count;
}

START_TEST(whatever_a_guest_sends_the_upstream_finds_the_same_requests_for_the_same_host)
{
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) body = random_text(random, "ab", 0, 10);
        g_autoptr(GString) requests = three_requests(body, random);
        g_autoptr(GString) once = g_string_new(""), twice = g_string_new("");

        damage(requests, random);

        int count = sides_forward(HTTP_1, pieces_of(requests, random), once);
        ck_assert_int_eq(sides_forward(HTTP_1, pieces_of(once, random), twice), count);
        ck_assert_int_eq(count_in(once, " HTTP/1.1\r\nHost: api.test\r\n"), count);
    }
}
END_TEST

/* FAR's guest is NEAR's upstream. Passes what they have sent each other, until they are quiet. */
static void exchange_frames(Sides *near, Sides *far, GRand *random)
{
    while (near->to_upstream->len > 0 || far->to_guest->len > 0) {
        g_autoptr(GString) there = g_string_new_len(near->to_upstream->str, near->to_upstream->len);
        g_autoptr(GString) back = g_string_new_len(far->to_guest->str, far->to_guest->len);

        g_string_truncate(near->to_upstream, 0);
        g_string_truncate(far->to_guest, 0);
        sides_feed(far, far->guest, pieces_of(there, random));
        sides_feed(near, near->upstream, pieces_of(back, random));
    }
}

START_TEST(messages_keep_their_bodies_through_http_2_and_back)
{
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 200; round++) {
        g_autoptr(GString) body = random_text(random, "qqzz.", 0, round % 50 ? 80 : 200000);
        g_autoptr(GString) request = g_string_new("POST /p HTTP/1.1\r\n");
        g_autoptr(GString) reply = g_string_new("HTTP/1.1 200 OK\r\n");
        g_autoptr(Sides) near = sides_new(HTTP_1, HTTP_2), far = sides_new(HTTP_2, HTTP_1);
        g_autofree char *hidden = with_hidden(body->str, "qzq");

        append_body(request, body, random);
        append_body(reply, body, random);
        masks_add((g_rand_boolean(random) ? near : far)->masks, "qzq", "HIDDEN");
        sides_feed(near, near->guest, pieces_of(request, random));
        exchange_frames(near, far, random);
        sides_feed(far, far->upstream, pieces_of(reply, random));
        exchange_frames(near, far, random);

        Pieces there = pieces_of(far->to_upstream, random),
               back = pieces_of(near->to_guest, random);
        g_autoptr(HttpReader) server = http_request_reader(pieces_next, &there, PROXY_HTTP_LIMITS);
        g_autoptr(HttpReader) client = http_reply_reader(pieces_next, &back, PROXY_HTTP_LIMITS);
        assert_next_body_is(server, body->str);
        assert_next_body_is(client, hidden);
    }
}
END_TEST

START_TEST(no_damage_to_http_2_frames_makes_a_request_for_another_host)
{
    g_autoptr(GRand) random = test_random();
    g_autoptr(Sides) client = sides_new(HTTP_1, HTTP_2);
    int passed = 0;

    sides_feed(client, client->guest,
               WHOLE("POST /p HTTP/1.1\r\nX-Key: ~~~~~~~~~~~~\r\nContent-Length: 2\r\n\r\nhi"));
    for (int round = 0; round < 3000; round++) {
        g_autoptr(GString) frames =
            g_string_new_len(client->to_upstream->str, client->to_upstream->len);
        g_autoptr(GString) once = g_string_new(""), twice = g_string_new("");

        damage(frames, random);

        int count = sides_forward(HTTP_2, pieces_of(frames, random), once);
        ck_assert_int_eq(sides_forward(HTTP_1, pieces_of(once, random), twice), count);
        ck_assert_int_eq(count_in(once, " HTTP/1.1\r\nHost: api.test\r\n"), count);
        passed += count;
    }
    ck_assert_int_gt(passed, 0);
}
END_TEST

START_TEST(whatever_is_read_as_a_request_was_taken_for_http_from_its_first_line)
{
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 3000; round++) {
        g_autoptr(GString) sent = g_string_new("\r\nPUT /p HTTP/1.1\r\n\r\n"),
                           out = g_string_new("");
        Opening opening = OPENING_UNKNOWN;

        damage(sent, random);
        for (size_t length = 0; opening < OPENING_HTTP_1; length++)
            opening = opening_of_client(sent->str, length, length == sent->len);
        ck_assert(opening == opening_of_client(sent->str, sent->len, true));
        ck_assert(opening == OPENING_HTTP_1 ||
                  sides_forward(HTTP_1, pieces_of(sent, random), out) == 0);
    }
}
END_TEST

static GString *in_envelope(const GString *message, bool is_compressed)
{
    guchar packed[1000];
    uLongf length = is_compressed ? sizeof packed : message->len;

    if (is_compressed)
        ck_assert_int_eq(compress(packed, &length, (const guchar *)message->str, message->len),
                         Z_OK);
    return g_string_append_len(
        g_string_new_len((char[]){is_compressed, 0, 0, length >> 8, length}, 5),
        is_compressed ? (char *)packed : message->str, length);
}

START_TEST(a_grpc_message_is_masked_to_its_length_and_no_part_of_it_is_held_back)
{
    g_autoptr(GRand) random = test_random();
    g_autoptr(Masks) masks = masks_new();
    BodyFilter *filter =
        body_filter_new(masks, (BodyFormat){.keeps_length = true, .has_envelopes = true});

    masks_add(masks, "qqz", "H");
    for (int round = 0; round < 1000; round++) {
        g_autoptr(GString) message = random_text(random, "qqz.", 0, 300);
        g_autoptr(GString) sent = in_envelope(message, g_rand_boolean(random));
        g_auto(ByteQueue) input = {0}, piece = {0}, output = {0};
        const void *data;

        Pieces pieces = pieces_of(sent, random);
        for (gssize length; (length = pieces_next(&data, &pieces, NULL)) > 0;) {
            byte_queue_append(&input, data, length);
            do {
                byte_queue_move(&output, &piece);
                ck_assert(body_filter_run(filter, &input, false, &piece, NULL));
            } while (piece.length > 0);
        }

        g_autoptr(GString) plain = in_envelope(message, false);
        ck_assert_int_eq(output.length, plain->len);
        ck_assert_mem_eq(byte_queue_data(&output), plain->str, 5);
        ck_assert_ptr_null(memmem(byte_queue_data(&output), output.length, "qqz", 3));
    }
    body_filter_free(filter);
}
END_TEST

static bool is_ambiguous(const char *target, const char *header)
{
    g_autofree char *text = g_strdup_printf("GET %s HTTP/1.1\r\n%s\r\n", target, header);
    Pieces pieces = {text, strlen(text), 100};
    g_autoptr(HttpReader) reader = http_request_reader(pieces_next, &pieces, PROXY_HTTP_LIMITS);
    g_autoptr(HttpHead) head = http_read_head(reader, false, NULL);

    ck_assert_msg(head, "%s", target);

    auto_json json_object *question = request_describe(head, &origin);
    return message_bool(question, "ambiguous", false);
}

START_TEST(a_path_that_a_server_could_read_as_another_is_marked)
{
    static const char *const climbing[] = {
        "/v1/../admin",      "/v1/%2e%2E/admin",     "/v1/.%2e",          "/v1/x%2f..%2f..%2fadmin",
        "/v1/..;/admin",     "/v1/x\\..\\..",        "/v1/%252e%252e/",   "/v1/%c0%ae%c0%ae/admin",
        "/v1/.%09./admin",   "/v1/%ef%bc%8e./admin", "/v1/%00",           "//v1/admin",
        "/v1/%u002e%u002e/", "/v1?_method=POST",     "/v1?%5Fmethod=PUT", "/v1?a=1;.Method=PUT",
    };
    static const char *const plain[] = {"/",
                                        "/v1/a%2Fb",
                                        "/v1/main...fork",
                                        "/v1/caf%C3%A9",
                                        "/v1/.well-known",
                                        "/v1?next=/../%25",
                                        "/v1?pay_method=_method&a=%"};

    for (size_t i = 0; i < G_N_ELEMENTS(climbing); i++)
        ck_assert_msg(is_ambiguous(climbing[i], ""), "%s", climbing[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(plain); i++)
        ck_assert_msg(!is_ambiguous(plain[i], ""), "%s", plain[i]);
    ck_assert(is_ambiguous("/", "x-http-method-override: DELETE\r\n"));
    ck_assert(is_ambiguous("/", "X_HTTP_Method_Override: DELETE\r\n"));
}
END_TEST

START_TEST(a_long_path_is_marked_unless_it_is_ascii)
{
    g_autofree char *letters = g_strnfill(5000, 'a');
    g_autofree char *plain = g_strconcat("/", letters, NULL);
    g_autofree char *accented = g_strconcat(plain, "%CC%81", NULL);

    ck_assert(!is_ambiguous(plain, ""));
    ck_assert(is_ambiguous(accented, ""));
}
END_TEST

static ssize_t collect_sent(void *string, const void *data, size_t length)
{
    g_string_append_len(string, data, length);
    return length;
}

static ssize_t hear_nothing(void *string G_GNUC_UNUSED, void *data G_GNUC_UNUSED,
                            size_t length G_GNUC_UNUSED)
{
    return 0;
}

static GString *client_hello(const char *name, const char *protocol)
{
    GString *hello = g_string_new("");
    gnutls_certificate_credentials_t credentials;
    gnutls_session_t session;

    gnutls_certificate_allocate_credentials(&credentials);
    gnutls_init(&session, GNUTLS_CLIENT);
    gnutls_set_default_priority(session);
    gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, credentials);
    gnutls_server_name_set(session, GNUTLS_NAME_DNS, name, strlen(name));
    gnutls_alpn_set_protocols(session, &(gnutls_datum_t){(guchar *)protocol, strlen(protocol)}, 1,
                              0);
    gnutls_transport_set_ptr(session, hello);
    gnutls_transport_set_push_function(session, collect_sent);
    gnutls_transport_set_pull_function(session, hear_nothing);
    gnutls_handshake_set_timeout(session, 0);
    gnutls_handshake(session);
    gnutls_deinit(session);
    gnutls_certificate_free_credentials(credentials);
    return hello;
}

static FirstBytes examine(const GString *sent, GRand *random)
{
    Pieces pieces = pieces_of(sent, random);
    HttpVersions offered;

    return hello_examine(pieces_next, &pieces, origin.host, &offered, NULL);
}

START_TEST(a_hello_shows_which_versions_of_http_it_offers)
{
    static const struct {
        const char *protocol;
        HttpVersions offered;
    } cases[] = {{"h2", HTTP_2}, {"http/1.1", HTTP_1}, {"http/1.0", HTTP_1}, {"h2x", 0}, {"h", 0}};

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) hello = client_hello(origin.host, cases[i].protocol);
        HttpVersions offered;

        ck_assert(hello_examine(pieces_next, &(Pieces){hello->str, hello->len, 9}, NULL, &offered,
                                NULL) == FIRST_BYTES_TLS);
        ck_assert_int_eq(offered, cases[i].offered);
    }
}
END_TEST

START_TEST(no_damage_to_a_hello_makes_another_name_pass)
{
    g_autoptr(GRand) random = test_random();
    g_autoptr(GString) right = client_hello("api.test", "h2"),
                       wrong = client_hello("bad.test", "h2");

    for (int round = 0; round < 1000; round++) {
        g_autoptr(GString) damaged = g_string_new_len(wrong->str, wrong->len);

        damage(damaged, random);
        ck_assert(examine(right, random) == FIRST_BYTES_TLS);
        ck_assert(examine(damaged, random) == FIRST_BYTES_FAILED ||
                  memcmp(damaged->str, wrong->str, 2) != 0);
    }
}
END_TEST

enum {
    FLOOD_BYTES = 4 * 1024 * 1024,
    KEY_UPDATES = 4, /* GnuTLS takes only eight in a second */
};

static gnutls_session_t keyed_session(unsigned role, void *credentials)
{
    gnutls_session_t session;

    gnutls_init(&session, role | GNUTLS_NO_TICKETS);
    gnutls_priority_set_direct(session, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+ECDHE-PSK", NULL);
    gnutls_credentials_set(session, GNUTLS_CRD_PSK, credentials);
    return session;
}

static const gnutls_datum_t shared_key = {(unsigned char *)"0123456789abcdef", 16};

static int find_key(gnutls_session_t session G_GNUC_UNUSED, const char *user G_GNUC_UNUSED,
                    gnutls_datum_t *key)
{
    *key = (gnutls_datum_t){g_memdup2(shared_key.data, shared_key.size), shared_key.size};
    return 0;
}

static void move_bytes(Peer *peer)
{
    peer_flush(peer);
    peer_receive(peer);
    ck_assert(peer->has_ended || peers_wait(&peer, 1, DEADLINE_NEVER, NULL));
}

/* Sends a flood while it reads. Returns how much it has read. */
static void *serve_flood(void *argument)
{
    g_autoptr(Peer) peer = argument;
    g_autofree char *flood = g_malloc0(PEER_BUFFER_BYTES);
    gnutls_psk_server_credentials_t keys;

    gnutls_psk_allocate_server_credentials(&keys);
    gnutls_psk_set_server_credentials_function(keys, find_key);
    ck_assert_int_eq(peer_start_tls(peer, keyed_session(GNUTLS_SERVER, keys), DEADLINE_NEVER), 0);
    for (size_t sent = 0; sent < FLOOD_BYTES; sent += PEER_BUFFER_BYTES) {
        byte_queue_append(&peer->unsent, flood, PEER_BUFFER_BYTES);
        while (peer_backlog(peer) > 0)
            move_bytes(peer);
    }
    peer_finish(peer);
    while (!peer->has_ended)
        move_bytes(peer);
    ck_assert(!peer->read_error && !peer->write_error);
    gnutls_psk_free_server_credentials(keys);
    return GSIZE_TO_POINTER(peer->received.length);
}

START_TEST(keys_may_be_updated_while_bytes_flow_both_ways)
{
    gnutls_psk_client_credentials_t key;
    int pair[2];

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    gnutls_psk_allocate_client_credentials(&key);
    gnutls_psk_set_client_credentials(key, "user", &shared_key, GNUTLS_PSK_KEY_RAW);

    g_autoptr(Peer) client = peer_new("the server", pair[0], -1);
    GThread *serving = g_thread_new("server", serve_flood, peer_new("the client", pair[1], -1));
    ck_assert_int_eq(peer_start_tls(client, keyed_session(GNUTLS_CLIENT, key), DEADLINE_NEVER), 0);
    for (size_t updates = 0; !client->has_ended; move_bytes(client)) {
        if (updates == KEY_UPDATES ||
            client->received.length / (FLOOD_BYTES / KEY_UPDATES) < updates)
            continue;
        ck_assert_int_eq(gnutls_session_key_update(client->tls, GNUTLS_KU_PEER), 0);
        byte_queue_append(&client->unsent, "x", 1);
        updates++;
    }
    peer_finish(client);

    ck_assert_int_eq(GPOINTER_TO_SIZE(g_thread_join(serving)), KEY_UPDATES);
    ck_assert_int_eq(client->received.length, FLOOD_BYTES);
    gnutls_psk_free_client_credentials(key);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("egress");
    TCase *tests = tcase_create("egress");

    tcase_set_timeout(tests, 120);
    tcase_add_test(tests, a_value_is_masked_wherever_the_chunks_and_the_reads_end);
    tcase_add_test(tests, of_two_values_that_start_alike_the_longer_is_masked_whole);
    tcase_add_test(tests, requests_keep_their_bodies_however_they_are_split);
    tcase_add_test(tests,
                   whatever_a_guest_sends_the_upstream_finds_the_same_requests_for_the_same_host);
    tcase_add_test(tests, a_path_that_a_server_could_read_as_another_is_marked);
    tcase_add_test(tests, no_damage_to_a_hello_makes_another_name_pass);
    tcase_add_test(tests, a_value_that_ends_inside_another_uncovers_none_of_it);
    tcase_add_test(tests, a_long_path_is_marked_unless_it_is_ascii);
    tcase_add_test(tests, messages_keep_their_bodies_through_http_2_and_back);
    tcase_add_test(tests, no_damage_to_http_2_frames_makes_a_request_for_another_host);
    tcase_add_test(tests, whatever_is_read_as_a_request_was_taken_for_http_from_its_first_line);
    tcase_add_test(tests, a_grpc_message_is_masked_to_its_length_and_no_part_of_it_is_held_back);
    tcase_add_test(tests, a_hello_shows_which_versions_of_http_it_offers);
    tcase_add_test(tests, keys_may_be_updated_while_bytes_flow_both_ways);
    suite_add_tcase(suite, tests);
    return suite;
}
