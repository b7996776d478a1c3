/* Rules with methods and paths, and what they ask of a connection. Nothing here dials. */
#include "daemon/service/network/effective-policy.h"
#include "tests/unit/suite.h"

#define ADDRESS "1.2.3.4"

/* RULES is those that allow, and after a "!" those that deny. */
static Policy *policy_of(const char *rules)
{
    g_auto(GStrv) kinds = g_strsplit(rules, "!", 2);
    auto_json json_object *description = json_object_new_object();
    g_autoptr(GError) error = NULL;

    for (int i = 0; kinds[i]; i++)
        if (*kinds[i])
            json_object_array_add(message_add_array(description, i ? "deny" : "allow"),
                                  json_object_new_string(kinds[i]));

    Policy *policy = policy_from_json(description, &error);
    ck_assert_msg(policy, "%s", error ? error->message : "");
    return policy;
}

static EffectivePolicy effective_of(const char *rules, const char *cap)
{
    return (EffectivePolicy){policy_of(rules), policy_of(cap ?: RULE_INTERNET), policy_of("")};
}

static Destination destination_of(const char *host, unsigned port)
{
    Destination destination;

    ck_assert(destination_parse(host, port, &destination, NULL));
    return destination;
}

static IpAddress the_address(void)
{
    return destination_of(ADDRESS, 1).address;
}

/* REQUEST is "METHOD HOST/PATH", at port 443. The method "?" could be any. */
static VerdictKind judge(const EffectivePolicy *effective, const char *request)
{
    g_auto(GStrv) words = g_strsplit(request, " ", 2);
    const char *path = strchr(words[1], '/');
    g_autofree char *host = g_strndup(words[1], path - words[1]);
    Destination destination = destination_of(host, 443);
    IpAddress address = the_address();
    RequestLine line = {words[0], path, false, g_str_equal(words[0], "?")};

    return effective_policy_decide_request(effective, &destination, &address, line).kind;
}

#define IS(kind) .verdict = VERDICT_##kind

static const struct {
    const char *rules, *request;
    VerdictKind verdict;
    const char *cap;
} requests[] = {
    {"a.test", "BREW a.test/../%25", IS(ALLOWED)},
    {"get A.test", "HEAD a.test/../x", IS(ALLOWED)},
    {"HEAD a.test", "GET a.test/", IS(NOT_ALLOWED)},
    {"GET|POST a.test", "POST a.test/", IS(ALLOWED)},
    {"GET a.test", "? a.test/", IS(NOT_ALLOWED)},
    {"GET a.test:80, POST a.test", "GET a.test/", IS(NOT_ALLOWED)},

    {"a.test/v1", "PUT a.test/v1", IS(ALLOWED)},
    {"a.test/v1", "PUT a.test/v1/x/y", IS(ALLOWED)},
    {"a.test/v1", "PUT a.test/%761/", IS(ALLOWED)},
    {"a.test/v1", "PUT a.test/v10", IS(NOT_ALLOWED)},
    {"a.test/v1", "PUT a.test/V1", IS(NOT_ALLOWED)},
    {"a.test/v1", "PUT a.test/v1%2Fx", IS(NOT_ALLOWED)},
    {"a.test/v1", "PUT a.test/v1/../v2", IS(NOT_ALLOWED)},
    {"a.test/v1", "PUT a.test/v1/%2e%2e/v2", IS(NOT_ALLOWED)},
    {"a.test/v1", "PUT a.test/v1/%252e%252e/v2", IS(NOT_ALLOWED)},
    {"a.test/V1", "PUT a.test/V1", IS(ALLOWED)},
    {"a.test/v1*", "PUT a.test/v10/x", IS(ALLOWED)},
    {"a.test/v1/*", "PUT a.test/v1/x/y", IS(ALLOWED)},
    {"a.test/v1/**", "PUT a.test/v1/", IS(ALLOWED)},
    {"a.test/v1/", "PUT a.test/v1", IS(NOT_ALLOWED)},
    {"a.test/*", "PUT a.test/", IS(ALLOWED)},
    {"a.test/*/x", "PUT a.test/a/x", IS(ALLOWED)},
    {"a.test/*/x", "PUT a.test/a/b/x", IS(NOT_ALLOWED)},
    {"a.test/*/x", "PUT a.test/a%2Fb/x", IS(NOT_ALLOWED)},
    {"a.test/*.gz", "PUT a.test/a.sh;.gz", IS(NOT_ALLOWED)},
    {"a.test/ab*ba", "PUT a.test/aba", IS(NOT_ALLOWED)},
    {"a.test/@s%2fp", "PUT a.test/@s%2Fp", IS(ALLOWED)},
    {"a.test/é", "PUT a.test/%C3%A9", IS(ALLOWED)},
    {"1.2.3.0/24/v1", "PUT 1.2.3.4/v1", IS(ALLOWED)},
    {"1.2.3.4/v1", "PUT 1.2.3.4/v2", IS(NOT_ALLOWED)},
    {"GET [2606::/16]:443/v1", "GET 2606::1/v1", IS(ALLOWED)},

    {"internet ! a.test/admin", "GET a.test/administrator", IS(ALLOWED)},
    {"internet ! a.test/admin", "GET b.test/admin", IS(ALLOWED)},
    {"internet ! a.test/admin", "GET a.test/admin/x", IS(DENIED_BY_RULE)},
    {"internet ! a.test/admin", "GET a.test//./ADMIN;x", IS(DENIED_BY_RULE)},
    {"internet ! a.test/admin", "GET a.test/%61dmin%2fx", IS(DENIED_BY_RULE)},
    {"internet ! a.test/admin", "GET a.test/\\admin.%20", IS(DENIED_BY_RULE)},
    {"internet ! a.test/admin", "GET a.test/x/../admin", IS(DENIED_BY_RULE)},
    {"internet ! " ADDRESS "/admin", "GET a.test/admin", IS(DENIED_BY_RULE)},
    {"a.test ! DELETE *", "delete a.test/", IS(DENIED_BY_RULE)},
    {"a.test ! DELETE *", "? a.test/", IS(DENIED_BY_RULE)},
    {"a.test ! DELETE *", "GET a.test/", IS(ALLOWED)},
    {"a.test ! passthrough a.test", "GET a.test/", IS(ALLOWED)},

    {"a.test", "POST a.test/", IS(CAPPED), "GET a.test"},
    {"a.test", "GET a.test/x", IS(CAPPED), "internet ! a.test/x"},

    {"pip", "GET files.pythonhosted.org/packages/a%2Bb.whl", IS(ALLOWED)},
    {"pip", "POST pypi.org/legacy/", IS(NOT_ALLOWED)},
    {"npm", "GET registry.npmjs.org/@types%2fnode", IS(ALLOWED)},
    {"npm", "POST registry.npmjs.org/-/npm/v1/security/advisories/bulk", IS(ALLOWED)},
    {"npm", "PUT registry.npmjs.org/left-pad", IS(NOT_ALLOWED)},
    {"npm", "POST registry.npmjs.org/-/v1/login", IS(NOT_ALLOWED)},
    {"npm", "PUT registry.npmjs.org/-/user/org.couchdb.user:me", IS(NOT_ALLOWED)},
    {"apt", "GET deb.debian.org/debian/pool/a_1%3a2%7e3.deb", IS(ALLOWED)},
    {"github", "POST github.com/a/b.git/git-upload-pack", IS(ALLOWED)},
    {"github", "POST github.com/a/b.git/info/lfs/objects/batch", IS(ALLOWED)},
    {"github", "GET api.github.com/repos/a/b/releases", IS(ALLOWED)},
    {"github", "GET raw.githubusercontent.com/a/b/main/100%25.txt", IS(ALLOWED)},
    {"github", "POST github.com/a/b.git/git-receive-pack", IS(NOT_ALLOWED)},
    {"github", "POST github.com/a/b/git-upload-pack/../git-receive-pack", IS(NOT_ALLOWED)},
    {"github", "POST github.com/a/b%2Fgit-receive-pack;/git-upload-pack", IS(NOT_ALLOWED)},
    {"github", "POST api.github.com/graphql", IS(NOT_ALLOWED)},
    {"github", "PUT github-cloud.githubusercontent.com/alambic/x", IS(NOT_ALLOWED)},
    {"internet ! github", "POST api.github.com/graphql", IS(DENIED_BY_RULE)},
};

START_TEST(requests_are_decided_as_documented)
{
    g_auto(EffectivePolicy) effective = effective_of(requests[_i].rules, requests[_i].cap);

    ck_assert_int_eq(judge(&effective, requests[_i].request), requests[_i].verdict);
}
END_TEST

START_TEST(github_allows_no_ssh_and_denying_it_still_closes_that_port)
{
    g_autoptr(Policy) policy = policy_of("github ! github");
    Destination ssh = destination_of("github.com", 22);

    ck_assert_ptr_null(policy_allowing_rule(policy, &ssh));
    ck_assert_str_eq(policy_denying_rule(policy, &ssh), "github");
}
END_TEST

static Inspection inspect(const EffectivePolicy *effective, const char *host, unsigned port)
{
    Destination destination = destination_of(host, port);
    IpAddress address = the_address();

    return effective_policy_inspection(effective, &destination, &address);
}

static const struct {
    const char *rules, *host;
    unsigned port;
    Inspection inspection;
    const char *cap;
} connections[] = {
    {"internet", "a.test", 443, INSPECT_NOTHING, NULL},
    {"internet, github", "github.com", 443, INSPECT_NOTHING, NULL},
    {"internet ! b.test", "a.test", 443, INSPECT_NOTHING, NULL},
    {ADDRESS, ADDRESS, 443, INSPECT_NOTHING, NULL},
    {ADDRESS ", a.test", "a.test", 443, INSPECT_NOTHING, NULL},
    {ADDRESS " ! b.test/x", ADDRESS, 443, INSPECT_NOTHING, NULL},
    {"passthrough a.test", "a.test", 443, INSPECT_NAME, NULL},
    {"passthrough a.test, GET a.test", "a.test", 443, INSPECT_NAME, NULL},
    {"internet, passthrough a.test ! b.test/x", "a.test", 443, INSPECT_NAME, NULL},
    {"a.test", "a.test", 443, INSPECT_HOST, NULL},
    {"internet ! b.test/x", "a.test", 443, INSPECT_HOST, NULL},
    {"internet ! b.test/x", ADDRESS, 443, INSPECT_HOST, NULL},
    {"internet", "a.test", 443, INSPECT_HOST, "a.test"},
    {"internet", "a.test", 443, INSPECT_HOST, "internet ! passthrough *"},
    {"passthrough a.test", "a.test", 443, INSPECT_HOST, "a.test"},
    {"internet ! a.test/x", "a.test", 22, INSPECT_REQUESTS, NULL},
    {"internet ! a.test/x", "a.test", 443, INSPECT_ONLY_HTTP, NULL},
    {"internet ! a.test:22/x", "a.test", 22, INSPECT_ONLY_HTTP, NULL},
    {"passthrough a.test ! a.test/x", "a.test", 443, INSPECT_ONLY_HTTP, NULL},
    {"github", "ssh.github.com", 443, INSPECT_ONLY_HTTP, NULL},
    {"github.com", "github.com", 443, INSPECT_ONLY_HTTP, "github"},
};

START_TEST(a_connection_is_read_only_as_far_as_its_rules_need)
{
    g_auto(EffectivePolicy) effective = effective_of(connections[_i].rules, connections[_i].cap);

    ck_assert_int_eq(inspect(&effective, connections[_i].host, connections[_i].port),
                     connections[_i].inspection);
}
END_TEST

static const struct {
    const char *rules, *cap;
    bool is_within;
} caps[] = {
    {"pip, passthrough a.test, GET */x", "internet", true},
    {"npm", "registry.npmjs.org, registry.yarnpkg.com", true},
    {"GET pypi.org:443/simple", "pip", true},
    {"pypi.org:443", "pip", false},
    {"GET|POST a.test/v1/x*", "GET a.test, POST *.test/v1/*", true},
    {"a.test/v1/*", "a.test/v1/x*", false},
    {"a.test", "a.test/*", false},
    {"a.test", "passthrough a.test", true},
    {"passthrough a.test", "a.test", false},
    {"passthrough a.test", "internet ! passthrough *", false},
    {"passthrough a.test", "internet ! b.test/x", false},
    {"passthrough a.test", "internet, passthrough a.test ! b.test/x", true},
};

START_TEST(a_cap_bounds_methods_paths_and_passing_through)
{
    g_auto(EffectivePolicy) effective = effective_of(caps[_i].rules, caps[_i].cap);

    ck_assert_int_eq(!policy_rule_beyond(effective.policy, effective.cap), caps[_i].is_within);
}
END_TEST

START_TEST(only_a_policy_that_may_be_read_needs_the_authority)
{
    const char *unread[] = {"", "internet, pip ! a.test", ADDRESS, "passthrough a.test"};
    g_autoptr(Policy) cap = policy_of(RULE_INTERNET);

    for (size_t i = 0; i < G_N_ELEMENTS(unread); i++) {
        g_autoptr(Policy) policy = policy_of(unread[i]);

        ck_assert_msg(!policy_may_be_read(policy, cap), "%s", unread[i]);
    }
}
END_TEST

static const char *pick(GRand *random, const char *choices)
{
    g_auto(GStrv) each = g_strsplit(choices, ",", -1);

    return g_intern_string(each[g_rand_int_range(random, 0, (int)g_strv_length(each))]);
}

static void append_rules(GRand *random, GString *text, int most)
{
    for (int count = g_rand_int_range(random, 0, most + 1); count > 0; count--) {
        const char *prefix = pick(random, ",,GET ,POST ,GET|POST ,passthrough ");

        g_string_append(text, prefix);
        g_string_append(text, pick(random, "*,*,a.test,*.test,a.test:443,b.test:80," ADDRESS));
        if (*prefix != 'p')
            g_string_append(text, pick(random, ",,,/a,/a*,/a/*,/*/b,/A,/a%2Fb,/*b"));
        g_string_append_c(text, ',');
    }
}

static char *random_rules(GRand *random, int most_denials)
{
    GString *text = g_string_new(NULL);

    append_rules(random, text, 3);
    g_string_append_c(text, '!');
    append_rules(random, text, most_denials);
    return g_string_free(text, FALSE);
}

static char *random_request(GRand *random)
{
    const char *method = pick(random, "GET,POST,PUT,?");

    return g_strdup_printf("%s a.test%s", method,
                           pick(random, "/,/a,/A,/ab,/a/b,/a%2fb,//a,/a;b,/b/b,/a/../b"));
}

START_TEST(requests_of_a_policy_within_another_are_allowed_by_that_too)
{
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 10000; round++) {
        g_autofree char *rules = random_rules(random, 0), *cap = random_rules(random, 0);
        g_autofree char *request = random_request(random);
        g_auto(EffectivePolicy) effective = effective_of(rules, cap);

        ck_assert_msg(policy_rule_beyond(effective.policy, effective.cap) ||
                          judge(&effective, request) != VERDICT_CAPPED,
                      "%s: %s within %s", request, rules, cap);
    }
}
END_TEST

static bool connects(const EffectivePolicy *effective, const char *host)
{
    Destination destination = destination_of(host, 443);
    IpAddress address = the_address();

    return effective_policy_decide(effective, &destination, &address).kind == VERDICT_ALLOWED;
}

START_TEST(a_denied_request_is_always_seen_and_a_guest_that_is_read_always_has_the_authority)
{
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 10000; round++) {
        g_autofree char *rules = random_rules(random, 1), *cap = random_rules(random, 1);
        g_autofree char *request = random_request(random);
        g_auto(EffectivePolicy) effective = effective_of(rules, round % 2 ? cap : NULL);
        Inspection inspection = inspect(&effective, "a.test", 443);
        VerdictKind verdict = judge(&effective, request);

        if (!connects(&effective, "a.test"))
            continue;
        ck_assert_msg(inspection < INSPECT_HOST ||
                          policy_may_be_read(effective.policy, effective.cap),
                      "%s within %s", rules, cap);
        ck_assert_msg(verdict == VERDICT_ALLOWED || inspection >= INSPECT_REQUESTS ||
                          (verdict != VERDICT_DENIED_BY_RULE && connects(&effective, ADDRESS)),
                      "%s: %s within %s", request, rules, cap);
    }
}
END_TEST

START_TEST(a_change_that_takes_any_request_away_is_noticed)
{
    g_autoptr(GRand) random = test_random();
    Destination destination = destination_of("a.test", 443);
    IpAddress address = the_address();

    for (int round = 0; round < 10000; round++) {
        g_autofree char *first = random_rules(random, 1), *second = random_rules(random, 1);
        g_autofree char *request = random_request(random);
        g_auto(EffectivePolicy) before = effective_of(first, NULL);
        g_auto(EffectivePolicy) same = effective_of(first, NULL);
        g_auto(EffectivePolicy) after = effective_of(second, NULL);

        ck_assert(!effective_policy_is_narrowed(&before, &same, &destination, &address));
        ck_assert_msg(judge(&before, request) != VERDICT_ALLOWED ||
                          judge(&after, request) == VERDICT_ALLOWED ||
                          !connects(&after, "a.test") ||
                          effective_policy_is_narrowed(&before, &after, &destination, &address),
                      "%s: from %s to %s", request, first, second);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("network-requests");
    TCase *tests = tcase_create("network-requests");

    tcase_set_timeout(tests, 120);
    tcase_add_loop_test(tests, requests_are_decided_as_documented, 0, G_N_ELEMENTS(requests));
    tcase_add_test(tests, github_allows_no_ssh_and_denying_it_still_closes_that_port);
    tcase_add_loop_test(tests, a_connection_is_read_only_as_far_as_its_rules_need, 0,
                        G_N_ELEMENTS(connections));
    tcase_add_loop_test(tests, a_cap_bounds_methods_paths_and_passing_through, 0,
                        G_N_ELEMENTS(caps));
    tcase_add_test(tests, only_a_policy_that_may_be_read_needs_the_authority);
    tcase_add_test(tests, requests_of_a_policy_within_another_are_allowed_by_that_too);
    tcase_add_test(
        tests, a_denied_request_is_always_seen_and_a_guest_that_is_read_always_has_the_authority);
    tcase_add_test(tests, a_change_that_takes_any_request_away_is_noticed);
    suite_add_tcase(suite, tests);
    return suite;
}
