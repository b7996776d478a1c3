#include "daemon/front/preview/rewrite.h"
#include "daemon/front/preview/site.h"
#include "tests/unit/suite.h"

#define ID "0123456789abcdef0123456789abcdef"
#define HOST "80-" ID ".example.net"

/* LINES is "NAME: VALUE" between bars. */
static Headers *headers_of(const char *lines)
{
    g_auto(GStrv) each = g_strsplit(lines, "|", -1);
    Headers *headers = headers_new();

    for (char **line = each; *line; line++) {
        g_auto(GStrv) halves = g_strsplit(*line, ": ", 2);

        headers_add(headers, halves[0], halves[1]);
    }
    return headers;
}

static ProxyRequest proxy_request_of(const char *method, const char *target, const char *lines)
{
    g_autoptr(Headers) headers = headers_of(lines);

    headers_add(headers, "Host", HOST);
    return proxy_request_read(method, target, headers, true);
}

static const struct {
    const char *host;
    int port;
} hosts[] = {
    {HOST, 80},
    {HOST ".:8443", 80},
    {"65535-0123456789ABCDEF0123456789abcdef.Example.NET:1", 65535},
    {NULL, 0},
    {"api.example.net", 0},
    {"0-" ID ".example.net", 0},
    {"65536-" ID ".example.net", 0},
    {"80-" ID "0.example.net", 0},
    {"80-" ID ".sub.example.net", 0},
    {HOST ".other.test", 0},
    {HOST ":1@other.test", 0},
};

START_TEST(only_a_whole_name_is_a_ports)
{
    PortName name = site_name_of(&(Site){.domain = "example.net"}, hosts[_i].host);

    ck_assert_int_eq(name.port, hosts[_i].port);
    ck_assert_str_eq(name.sandbox, name.port ? ID : "");
}
END_TEST

static const struct {
    const char *host;
    bool is_workers;
} worker_hosts[] = {
    {"worker-" ID ".example.net", true},
    {"WORKER-0123456789ABCDEF0123456789abcdef.Example.NET.:8443", true},
    {NULL, false},
    {HOST, false},
    {"worker-", false},
    {"worker-" ID "0.example.net", false},
    {"worker-" ID ".example.net.other.test", false},
    {"worker-" ID ".example.net:1@other.test", false},
    {"worker-" ID ".example.net/path", false},
};

START_TEST(only_a_whole_name_is_a_workers)
{
    g_autofree char *id = site_worker_of(&(Site){.domain = "example.net"}, worker_hosts[_i].host);

    ck_assert_pstr_eq(id, worker_hosts[_i].is_workers ? ID : NULL);
}
END_TEST

static const struct {
    const char *setting, *url;
} domains[] = {
    {"Example.NET", "http://" HOST "/"},
    {"example.net:8080", "http://" HOST ":8080/"},
    {"https://example.net/", "https://" HOST "/"},
    {"https://example.net:80", "https://" HOST ":80/"},
    {"", NULL},
    {"*.example.net", NULL},
    {"example.net:70000", NULL},
    {"https://example.net/path", NULL},
};

START_TEST(the_domain_may_give_a_scheme_and_a_port)
{
    Site site = {0};
    bool is_valid = site_read(&site, domains[_i].setting, false, NULL);
    g_autofree char *url = is_valid ? site_url(&site, ID, 80) : NULL;

    ck_assert_pstr_eq(url, domains[_i].url);
    g_free(site.domain);
}
END_TEST

#define COOKIE "Cookie: __Host-hutch_preview=key"

static const struct {
    const char *method, *headers;
    bool counts;
} cookies[] = {
    {"GET", COOKIE, true},
    {"GET", "Cookie: __Host-hutch_preview=tossed; a=1; __Host-hutch_preview=key", true},
    {"GET", "Cookie: hutch_preview=key", false},
    {"GET", COOKIE "|Origin: https://" HOST, true},
    {"GET", COOKIE "|Origin: https://81-" ID ".example.net", false},
    {"GET", COOKIE "|Origin: null", false},
    {"POST", COOKIE "|Origin: null|Sec-Fetch-Site: same-origin", true},
    {"GET", COOKIE "|Sec-Fetch-Site: same-site|Sec-Fetch-Mode: no-cors", false},
    {"GET", COOKIE "|Sec-Fetch-Site: cross-site|Sec-Fetch-Mode: navigate|Sec-Fetch-Dest: document",
     true},
    {"GET", COOKIE "|Sec-Fetch-Site: same-site|Sec-Fetch-Mode: navigate|Sec-Fetch-Dest: iframe",
     false},
    {"GET", COOKIE "|Sec-Fetch-Site: same-origin|Sec-Fetch-Dest: iframe", true},
    {"POST", COOKIE "|Sec-Fetch-Site: same-site|Sec-Fetch-Mode: navigate|Sec-Fetch-Dest: document",
     false},
};

START_TEST(a_cookie_counts_only_for_the_previews_own_pages_and_for_links)
{
    g_auto(ProxyRequest) proxied = proxy_request_of(cookies[_i].method, "/", cookies[_i].headers);

    ck_assert_int_eq(proxy_request_has_token(&proxied, "key"), cookies[_i].counts);
}
END_TEST

START_TEST(a_token_leaves_any_query_as_it_would_be_without)
{
    static const char *const parts[] = {"a=1", "b", "%26=%3D", "c=?", "x=hutch_token=y", "d=+"};
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 1000; round++) {
        g_autoptr(GString) with = g_string_new("/p"), without = g_string_new("/p");
        int count = g_rand_int_range(random, 1, 6), place = g_rand_int_range(random, 0, count);

        for (int i = 0; i < count; i++) {
            const char *part = parts[g_rand_int_range(random, 0, G_N_ELEMENTS(parts))];

            g_string_append_printf(with, "%c%s", i ? '&' : '?',
                                   i == place ? "hutch_token=key" : part);
            if (i != place)
                g_string_append_printf(without, "%c%s", without->len > 2 ? '&' : '?', part);
        }

        g_auto(ProxyRequest) proxied = proxy_request_of("GET", with->str, "");
        ck_assert_str_eq(proxied.target, without->str);
        ck_assert(proxy_request_has_token(&proxied, "key"));
    }
}
END_TEST

static char *head_for(const char *target, const char *lines)
{
    g_auto(ProxyRequest) proxied = proxy_request_of("POST", target, lines);

    return rewrite_request(&proxied,
                           &(Rewrite){"app", true, .tokens = (const char *[]){"key", NULL}}, NULL);
}

START_TEST(a_request_reaches_the_guest_with_one_framing_and_no_upgrade_but_websockets)
{
    g_autofree char *head =
        head_for("/", "Content-Length: 3|Transfer-Encoding: chunked|Connection: Upgrade, X-Hop|"
                      "Upgrade: h2c|X-Hop: 1|X-Forwarded-Host: forged|X-Leak: a key|X-Kept: 1");

    ck_assert_str_eq(head, "POST / HTTP/1.1\r\nHost: app\r\nX-Kept: 1\r\n"
                           "X-Forwarded-Host: " HOST "\r\nX-Forwarded-Proto: https\r\n"
                           "Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n");
    ck_assert_ptr_null(head_for("/ HTTP/1.0\r", ""));
    ck_assert_ptr_null(head_for("/", "X: a\rY: b"));
}
END_TEST

static const struct {
    const char *told, *shown;
} reply_headers[] = {
    {"Set-Cookie: a=1; Domain=example.net; Path=/;dOMAIN\t= x", "a=1; Path=/"},
    {"set-cookie: domain=1; HttpOnly", "domain=1; HttpOnly"},
    {"Set-Cookie: hutch_preview =1", NULL},
    {"Set-Cookie: =__Host-hutch_preview=1", NULL},
    {"Set-Cookie : a=1; Domain=example.net", NULL},
    {"Clear-Site-Data: \"cookies\"", NULL},
    {"X-Accel-Redirect: /v1/status", NULL},
};

START_TEST(a_guests_headers_reach_no_further_than_its_own_host)
{
    g_autoptr(Headers) told = headers_of(reply_headers[_i].told), shown = rewrite_reply(told);

    ck_assert_pstr_eq(shown->len ? headers_at(shown, 0)->value : NULL, reply_headers[_i].shown);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("preview");
    TCase *tests = tcase_create("preview");

    tcase_add_loop_test(tests, only_a_whole_name_is_a_ports, 0, G_N_ELEMENTS(hosts));
    tcase_add_loop_test(tests, the_domain_may_give_a_scheme_and_a_port, 0, G_N_ELEMENTS(domains));
    tcase_add_loop_test(tests, only_a_whole_name_is_a_workers, 0, G_N_ELEMENTS(worker_hosts));
    tcase_add_loop_test(tests, a_cookie_counts_only_for_the_previews_own_pages_and_for_links, 0,
                        G_N_ELEMENTS(cookies));
    tcase_add_test(tests, a_token_leaves_any_query_as_it_would_be_without);
    tcase_add_test(tests,
                   a_request_reaches_the_guest_with_one_framing_and_no_upgrade_but_websockets);
    tcase_add_loop_test(tests, a_guests_headers_reach_no_further_than_its_own_host, 0,
                        G_N_ELEMENTS(reply_headers));
    suite_add_tcase(suite, tests);
    return suite;
}
