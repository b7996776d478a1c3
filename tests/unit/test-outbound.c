/* Where a URL leads, and which worker answers there. */
#include "daemon/service/network/outbound-routes.h"
#include "daemon/service/network/url.h"
#include "tests/unit/suite.h"

static const char routes_text[] =
    "{\"*:443\": \"any\", \"*.a.test\": \"subdomain\", \"*.b.a.test\": \"deeper\","
    " \"X.a.test.\": \"name\", \"x.a.test:8000-8099\": \"ports\", \"x.a.test:8080\": \"port\","
    " \"203.0.113.0/24\": \"range\", \"bücher.test\": \"unicode\"}";

static const struct {
    const char *url, *worker;
} routed[] = {
    {"https://other.test/", "any"},
    {"http://other.test/", NULL},
    {"http://a.test/", NULL},
    {"http://xa.test/", NULL},
    {"https://y.a.test/", "subdomain"},
    {"https://y.b.a.test/", "deeper"},
    {"https://x.A.test./", "name"},
    {"http://x.a.test:8001/", "ports"},
    {"http://x.a.test:8080/", "port"},
    {"https://203.0.113.7/", "range"},
    {"http://0xcb007107/", "range"},
    {"http://[::ffff:203.0.113.7]/", "range"},
    {"http://xn--bcher-kva.test", "unicode"},
};

START_TEST(the_narrowest_route_wins_however_the_host_is_spelt)
{
    g_autoptr(OutboundRoutes) routes = outbound_routes_from_text(routes_text);
    g_autoptr(GString) url = g_string_new(routed[_i].url);
    Destination destination;
    bool tls;

    ck_assert(url_take_origin(url, &destination, &tls, NULL));
    ck_assert_pstr_eq(outbound_routes_find(routes, &destination), routed[_i].worker);
}

START_TEST(two_spellings_of_one_host_are_refused)
{
    auto_json json_object *twice = json_tokener_parse("{\"a.test\": \"x\", \"A.test.\": \"y\"}");
    g_autoptr(GError) error = NULL;

    ck_assert_ptr_null(outbound_routes_from_json(twice, &error));
    ck_assert(strstr(error->message, "twice"));
}

static const char *const bad_urls[] = {
    "/path",
    "ftp://a.test/",
    "http:///path",
    "http://a.test@b.test/",
    "http://a.test:0",
    "http://a.test:65536/",
    "http://a%2etest/",
    "http://[::1/",
    "http://a.test:80:81/",
    "http://a.test\\b.test/",
};

START_TEST(a_url_without_one_plain_host_is_refused)
{
    g_autoptr(GString) url = g_string_new(bad_urls[_i]);
    Destination destination;
    bool tls;

    ck_assert(!url_take_origin(url, &destination, &tls, NULL));
}

START_TEST(the_host_header_names_the_destination_that_was_judged)
{
    static const char *const pieces[] = {"a",   "B", ".", "test", ":", "80", "443",  "[", "]",
                                         "::1", "@", "/", "?",    "#", "%",  "0x7f", "1"};
    g_autoptr(GRand) random = test_random();
    unsigned valid = 0;

    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) url = g_string_new(g_rand_boolean(random) ? "http://" : "https://");
        g_autoptr(Headers) headers = headers_new();
        Destination judged, named;
        bool tls;

        for (int count = g_rand_int_range(random, 1, 7); count > 0; count--)
            g_string_append(url, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        if (!url_take_origin(url, &judged, &tls, NULL))
            continue;
        valid++;
        headers_add(headers, "host", "forged.test");
        ck_assert(
            url_read_authority(url_set_host(headers, &judged, tls), tls ? 443 : 80, &named, NULL));
        ck_assert(g_str_equal(named.host, judged.host) && named.port == judged.port);
        ck_assert(headers->len == 1 && url->str[0] == '/');
    }
    ck_assert_uint_gt(valid, 1000);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("outbound");
    TCase *tests = tcase_create("outbound");

    tcase_add_loop_test(tests, the_narrowest_route_wins_however_the_host_is_spelt, 0,
                        G_N_ELEMENTS(routed));
    tcase_add_test(tests, two_spellings_of_one_host_are_refused);
    tcase_add_loop_test(tests, a_url_without_one_plain_host_is_refused, 0, G_N_ELEMENTS(bad_urls));
    tcase_add_test(tests, the_host_header_names_the_destination_that_was_judged);
    suite_add_tcase(suite, tests);
    return suite;
}
