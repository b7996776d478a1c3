/* Nothing here looks up a name or dials. */
#include "daemon/service/network/effective-policy.h"
#include "daemon/service/network/private.h"
#include "daemon/service/network/reporter.h"
#include "tests/unit/suite.h"

static Policy *policy_of(const char *allow, const char *deny)
{
    g_autoptr(Policy) allowing = policy_allowing(allow, NULL);
    g_autoptr(Policy) denying = policy_allowing(deny, NULL);
    auto_json json_object *description = policy_to_json(allowing);
    auto_json json_object *denials = policy_to_json(denying);

    json_object_object_add(description, "deny",
                           json_object_get(json_object_object_get(denials, "allow")));
    return policy_from_json(description, NULL);
}

typedef struct {
    const char *allow, *deny;
    const char *host;
    unsigned port;
    VerdictKind verdict;
    const char *resolved; /* or NULL */
    const char *cap, *internal;
} Case;

static VerdictKind judge(const Case *asked)
{
    g_auto(EffectivePolicy) effective = {policy_of(asked->allow, asked->deny ?: ""),
                                         policy_of(asked->cap ?: RULE_INTERNET, ""),
                                         policy_of(asked->internal ?: "", "")};
    Destination destination;
    IpAddress address;

    ck_assert(destination_parse(asked->host, asked->port, &destination, NULL));
    ck_assert(!asked->resolved || address_parse(asked->resolved, &address));
    return effective_policy_decide(&effective, &destination, asked->resolved ? &address : NULL)
        .kind;
}

#define IS(kind) .verdict = VERDICT_##kind

static const Case cases[] = {
    {"", "", "a.test", 443, IS(NOT_ALLOWED)},
    {"A.Test.", "", "a.TEST.", 443, IS(ALLOWED)},
    {"a.test", "", "www.a.test", 443, IS(NOT_ALLOWED)},
    {"a.test", "", "a.test.evil.test", 443, IS(NOT_ALLOWED)},
    {"*.a.test", "", "x.y.a.test", 443, IS(ALLOWED)},
    {"*.a.test", "", "a.test", 443, IS(NOT_ALLOWED)},
    {"*.a.test", "", "nota.test", 443, IS(NOT_ALLOWED)},
    {"bücher.test", "", "xn--bcher-kva.test", 443, IS(ALLOWED)},
    {"db:5432", "", "db", 5432, IS(ALLOWED)},
    {"a.test:80-90", "", "a.test", 90, IS(ALLOWED)},
    {"a.test:80-90", "", "a.test", 91, IS(NOT_ALLOWED)},
    {"*:443", "", "1.2.3.4", 443, IS(ALLOWED)},
    {"pip", "", "files.pythonhosted.org", 443, IS(ALLOWED)},
    {"pip", "", "pypi.org", 22, IS(NOT_ALLOWED)},

    {"1.2.3.0/25", "", "1.2.3.127", 1, IS(ALLOWED)},
    {"1.2.3.0/25", "", "1.2.3.128", 1, IS(NOT_ALLOWED)},
    {"0.0.0.0/0", "", "a.test", 1, IS(NOT_ALLOWED)},
    {"::/0", "", "1.2.3.4", 1, IS(NOT_ALLOWED)},
    {"[2606:4700::/32]:443", "", "2606:4700::1", 443, IS(ALLOWED)},

    {"a.test", "*.test", "a.test", 443, IS(DENIED_BY_RULE)},
    {"internet", "1.2.3.0/24", "a.test", 443, IS(DENIED_BY_RULE), "1.2.3.4"},
    {"internet", "1.2.3.4", "0x1020304", 443, IS(DENIED_BY_RULE)},
    {"internet", "1.2.3.4", "64:ff9b::1.2.3.4", 443, IS(DENIED_BY_RULE)},
    {"a.test:443", "", "a.test", ANY_PORT, IS(ALLOWED)},
    {"a.test", "a.test:25", "a.test", ANY_PORT, IS(ALLOWED)},
    {"internet", "a.test", "a.test", ANY_PORT, IS(DENIED_BY_RULE)},
    {"a.test:443", "a.test:443", "a.test", ANY_PORT, IS(DENIED_BY_RULE)},
    {"*:443", "*.a.test:400-443 *.a.test:443-500", "x.a.test", ANY_PORT, IS(DENIED_BY_RULE)},
    {"a.test:80", "", "a.test", ANY_PORT, IS(CAPPED), .cap = "a.test:443"},

    {"internet", "", "a.test", 443, IS(CAPPED), .cap = "pip"},
    {"10.0.0.0/8", "", "10.1.2.3", 5432, IS(INTERNAL)},
    {"db.test", "", "db.test", 5432, IS(ALLOWED), "10.1.2.3", .internal = "10.1.0.0/16:5432"},
    {"db.test", "", "db.test", 22, IS(INTERNAL), "10.1.2.3", .internal = "10.1.0.0/16:5432"},
    {"internet", "", "db.test", 22, IS(ALLOWED), "10.1.2.3", .internal = "db.test"},
    {"", "", "10.1.2.3", 22, IS(NOT_ALLOWED), .internal = "10.0.0.0/8"},
};

START_TEST(rules_decide_as_documented)
{
    ck_assert_int_eq(judge(&cases[_i]), cases[_i].verdict);
}
END_TEST

static const char internal_hosts[] =
    "127.0.0.1 127.255.0.9 0.0.0.0 0 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 "
    "169.254.169.254 100.100.100.200 168.63.129.16 192.0.0.192 198.19.0.1 224.0.0.1 "
    "255.255.255.255 127.1 2130706433 0x7f000001 0X7F.1 0177.0.0.1 127.0.0.1. 0251.0376.0251.0376 "
    ":: ::1 0:0:0:0:0:0:0:1 ::ffff:127.0.0.1 ::FFFF:a9fe:a9fe ::127.0.0.1 ::ffff:0:10.0.0.1 "
    "64:ff9b::169.254.169.254 64:ff9b:1::1.2.3.4 2002:7f00:1:: 2001:0:1:2::3 fe80::1 fec0::1 "
    "fd00:ec2::254 fc00::1 ff02::1";

static const char public_hosts[] = "1.1.1.1 9.255.255.255 11.0.0.0 172.15.255.255 172.32.0.0 "
                                   "100.128.0.0 223.255.255.255 ::ffff:1.1.1.1 64:ff9b::1.1.1.1 "
                                   "2606:4700::1111 2001:4860::8888";

static void assert_under_internet(const char *list, VerdictKind verdict)
{
    g_auto(GStrv) hosts = g_strsplit(list, " ", -1);

    for (char **host = hosts; *host; host++) {
        IpAddress address;
        Case named = {RULE_INTERNET, .host = "a.test", .port = 80, .resolved = *host};

        ck_assert_msg(judge(&(Case){RULE_INTERNET, .host = *host, .port = 80}) == verdict, "%s",
                      *host);
        ck_assert_msg(!address_parse(*host, &address) || judge(&named) == verdict, "%s", *host);
    }
}

START_TEST(the_whole_internet_has_no_internal_address_in_any_spelling)
{
    assert_under_internet(internal_hosts, VERDICT_INTERNAL);
    assert_under_internet(public_hosts, VERDICT_ALLOWED);
}
END_TEST

static const struct {
    const char *rule, *cause;
} bad_rules[] = {
    {"pypi", "presets"},
    {"https://a.test", "scheme"},
    {"a.test/path?query", "query"},
    {"GET", "host must follow"},
    {"GET,POST a.test", "GET|POST example.com"},
    {"FETCH a.test/", "such as GET"},
    {"FETCH a.test", "no method"},
    {"GET pip", "preset stands alone"},
    {"/v1", "needs a host"},
    {"a.test/my file.txt", "such as GET"},
    {"GET a.test/my file.txt", "%20"},
    {"a.test/a/../b", "'..'"},
    {"a.test/a//b", "'//'"},
    {"a.test/**/b", "one * at most"},
    {"a.test/100%25", "%25"},
    {"a.test/\x01", "control character"},
    {"passthrough a.test/v1", "no path"},
    {"a.test:0", "port"},
    {"a.test:", "port"},
    {"a.test:90-80", "port"},
    {"a.test:65536", "port"},
    {"a.*.test", "write a host"},
    {"*a.test", "write a host"},
    {"a..test", "write a host"},
    {"1.2.3", "write a host"},
    {"010.0.0.1", "write a host"},
    {"1.2.3.4/33", "write a host"},
    {"*.", "write a host"},
    {":80", "write a host"},
    {"\xff.test", "UTF-8"},
};

START_TEST(a_bad_rule_is_refused_with_its_cause)
{
    g_autoptr(GError) error = NULL;

    ck_assert_ptr_null(policy_allowing(bad_rules[_i].rule, &error));
    ck_assert_msg(strstr(error->message, bad_rules[_i].cause), "%s", error->message);
}
END_TEST

static const char *pick(GRand *random, const char *const *choices)
{
    return choices[g_rand_int_range(random, 0, (int)g_strv_length((char **)choices))];
}

static char *random_rules(GRand *random)
{
    static const char *const hosts[] = {"*",          "a.test",      "*.test",
                                        "*.a.test",   "x.a.test",    "1.2.3.4",
                                        "1.2.0.0/16", "[2606::/16]", NULL};
    static const char *const ports[] = {"", "", ":1", ":2", ":1-2", ":2-3", NULL};
    GString *rules = g_string_new(NULL);

    for (int count = g_rand_int_range(random, 0, 4); count > 0; count--) {
        g_string_append(rules, pick(random, hosts));
        g_string_append_printf(rules, "%s,", pick(random, ports));
    }
    return g_string_free(rules, FALSE);
}

static Case random_case(GRand *random, const char *allow, const char *deny, const char *cap)
{
    static const char *const hosts[] = {"a.test", "x.a.test", "b.test", "1.2.3.4", "2606::1", NULL};

    return (Case){allow, deny, pick(random, hosts), g_rand_int_range(random, 1, 5), .cap = cap};
}

START_TEST(rules_within_a_cap_never_run_into_it)
{
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 3000; round++) {
        g_autofree char *allow = random_rules(random), *most = random_rules(random);
        g_autoptr(Policy) policy = policy_of(allow, ""), cap = policy_of(most, "");
        Case asked = random_case(random, allow, "", most);

        ck_assert(policy_rule_beyond(policy, cap) || judge(&asked) != VERDICT_CAPPED);
    }
}
END_TEST

START_TEST(a_name_may_be_looked_up_exactly_if_some_port_of_it_is_allowed)
{
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 1000; round++) {
        g_autofree char *allow = random_rules(random), *deny = random_rules(random);
        g_autofree char *cap = random_rules(random);
        Case asked = random_case(random, allow, deny, round % 2 ? cap : NULL);
        bool has_a_port = false;

        /* Port 4 is like all that no rule names. */
        for (asked.port = 1; asked.port <= 4; asked.port++)
            has_a_port |= judge(&asked) == VERDICT_ALLOWED;
        asked.port = ANY_PORT;
        ck_assert_msg((judge(&asked) == VERDICT_ALLOWED) == has_a_port, "%s: +%s -%s within %s",
                      asked.host, allow, deny, cap);
    }
}
END_TEST

START_TEST(any_text_is_refused_or_is_a_rule_that_survives_being_stored)
{
    static const char *const pieces[] = {"a",  "B",      ".",       "*",    ":",
                                         "::", "[",      "]",       "/",    "-",
                                         "1",  "80",     "1.2.3.4", "é",    "\xc3",
                                         " ",  "A.test", "GET ",    "post", "|",
                                         "%",  "%2f",    ";",       ",",    "passthrough ",
                                         NULL};
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);

        for (int count = g_rand_int_range(random, 1, 7); count > 0; count--)
            g_string_append(text, pick(random, pieces));

        g_autoptr(Policy) policy = policy_allowing(text->str, NULL);
        if (!policy)
            continue;

        g_autofree char *stored = policy_to_text(policy);
        g_autoptr(Policy) loaded = policy_from_text(stored);
        g_autofree char *again = policy_to_text(loaded);
        ck_assert_str_eq(stored, again);
        ck_assert_msg(!policy_rule_beyond(policy, loaded), "%s", stored);
    }
}
END_TEST

typedef struct {
    int64_t denied, omitted, others;
} Tally;

static void count_event(void *context, const char *type, json_object *details)
{
    Tally *tally = context;

    tally->denied += g_str_equal(type, "network.denied");
    tally->others += g_str_equal(type, "network.connected");
    tally->omitted += message_int(details, "denials", 0);
    json_object_put(details);
}

START_TEST(a_flood_of_denials_is_counted_and_hides_no_connection)
{
    enum {
        FLOOD = 50000
    };
    Tally tally = {0};
    Reporter reporter = {.emit = count_event, .context = &tally};
    DialPlan plan = {.destination.host = "a.test"};

    for (int i = 0; i < FLOOD; i++)
        report_denied(&reporter, &plan.destination, denial_of(plan.verdict));
    report_connected(&reporter, &plan);
    reporter_flush(&reporter);
    ck_assert_int_lt(tally.denied, FLOOD / 10);
    ck_assert_int_eq(tally.denied + tally.omitted, FLOOD);
    ck_assert_int_eq(tally.others, 1);
}
END_TEST

static int take_connections(Egress *egress, const char *tenant)
{
    int count = 0;

    while (egress_add_connection(egress, tenant, NULL))
        count++;
    return count;
}

START_TEST(a_tenant_gets_only_its_share_of_the_hosts_connections)
{
    g_autoptr(GHashTable) tenant_connections =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Egress egress = {.tenant_connections = tenant_connections};

    ck_assert_int_eq(take_connections(&egress, "greedy"), 2048);
    ck_assert_int_eq(take_connections(&egress, "other"), 2048);
    ck_assert_int_eq(take_connections(&egress, NULL), 4096);
    egress_remove_connection(&egress, "greedy");
    ck_assert_int_eq(take_connections(&egress, "other"), 0);
    ck_assert_int_eq(take_connections(&egress, "greedy"), 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("network-policy");
    TCase *tests = tcase_create("network-policy");

    tcase_set_timeout(tests, 120);
    tcase_add_loop_test(tests, rules_decide_as_documented, 0, G_N_ELEMENTS(cases));
    tcase_add_test(tests, the_whole_internet_has_no_internal_address_in_any_spelling);
    tcase_add_loop_test(tests, a_bad_rule_is_refused_with_its_cause, 0, G_N_ELEMENTS(bad_rules));
    tcase_add_test(tests, rules_within_a_cap_never_run_into_it);
    tcase_add_test(tests, a_name_may_be_looked_up_exactly_if_some_port_of_it_is_allowed);
    tcase_add_test(tests, any_text_is_refused_or_is_a_rule_that_survives_being_stored);
    tcase_add_test(tests, a_flood_of_denials_is_counted_and_hides_no_connection);
    tcase_add_test(tests, a_tenant_gets_only_its_share_of_the_hosts_connections);
    suite_add_tcase(suite, tests);
    return suite;
}
