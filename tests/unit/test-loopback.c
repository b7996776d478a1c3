/* Nothing here looks up a name or dials. */
#include "daemon/service/network/dial-plan.h"
#include "daemon/service/network/loopback.h"
#include "tests/unit/suite.h"

static EffectivePolicy effective_policy_of(const char *allowed, const char *opened)
{
    return (EffectivePolicy){policy_allowing(allowed, NULL), policy_allowing(RULE_INTERNET, NULL),
                             policy_allowing(opened, NULL)};
}

static const struct {
    const char *allowed, *opened;
    const char *advice; /* or NULL, if the rule is taken */
} rules[] = {
    {"127.0.0.1:7183", "127.0.0.1", "allow host.hutch.internal:7183 "},
    {"pip LocalHost.:80-90", "", "allow host.hutch.internal:80-90 "},
    {"localhost", "", "allow host.hutch.internal:PORT "},
    {"[::1]:80", "", "the sandbox itself"},
    {"::ffff:127.0.0.9", "", "the sandbox itself"},
    {"127.0.0.0/8", "", "the sandbox itself"},
    {"0.0.0.0:80", "", "the sandbox itself"},
    {"[::]:80", "", "the sandbox itself"},
    {"app.localhost", "", "the sandbox itself"},
    {"*.localhost", "", "the sandbox itself"},
    {"ip6-localhost:80", "", "the sandbox itself"},
    {"internet 0.0.0.0/0 ::/0 126.0.0.0/7 notlocalhost:80 localhost.test", "", NULL},
    {HOST_NAME ":7183", "", "allow-private = host.hutch.internal:7183"},
    {HOST_NAME ":7183", HOST_NAME ":7184", "allow-private = host.hutch.internal:7183"},
    {HOST_NAME ":7183", HOST_NAME ":7183", NULL},
    {HOST_NAME ":7183", "127.0.0.1", NULL},
    {HOST_NAME, "[::1]:7183", NULL},
};

START_TEST(a_rule_that_could_never_reach_the_host_says_what_would)
{
    g_auto(EffectivePolicy) effective = effective_policy_of(rules[_i].allowed, rules[_i].opened);
    g_autoptr(GError) error = NULL;

    ck_assert_int_eq(loopback_check_rules(&effective, &error), !rules[_i].advice);
    ck_assert(!error || strstr(error->message, rules[_i].advice));
}

static const struct {
    const char *allowed, *opened;
    size_t addresses;
} plans[] = {
    {RULE_INTERNET, "", 0},         {RULE_INTERNET, HOST_NAME ":81", 0},   {"", HOST_NAME, 0},
    {HOST_NAME, "127.0.0.1:80", 1}, {HOST_NAME ":80", HOST_NAME ":80", 2},
};

START_TEST(the_host_needs_both_a_rule_and_the_operator_even_behind_a_proxy)
{
    g_auto(EffectivePolicy) effective = effective_policy_of(plans[_i].allowed, plans[_i].opened);
    DialPlan plan = {.destination = {HOST_NAME, .port = 80}};
    UpstreamProxy proxy = {"http://proxy.test:3128", .resolves = true};

    ck_assert_int_eq(dial_plan_resolve(&plan, &effective, &proxy, NULL), plans[_i].addresses > 0);
    ck_assert_uint_eq(plan.count, plans[_i].addresses);
}

START_TEST(a_cap_that_names_a_local_registry_grants_sandboxes_the_rest)
{
    g_autoptr(Policy) cap = policy_allowing("127.0.0.1:5000 pip", NULL);
    g_autoptr(Policy) grant = policy_allowing(RULE_INTERNET, NULL);
    auto_json json_object *granted = json_object_new_array();

    policy_list_within(cap, grant, granted);
    ck_assert_str_eq(message_text(granted, NULL), "[\"pip\"]");
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("loopback");
    TCase *tests = tcase_create("loopback");

    tcase_add_loop_test(tests, a_rule_that_could_never_reach_the_host_says_what_would, 0,
                        G_N_ELEMENTS(rules));
    tcase_add_loop_test(tests, the_host_needs_both_a_rule_and_the_operator_even_behind_a_proxy, 0,
                        G_N_ELEMENTS(plans));
    tcase_add_test(tests, a_cap_that_names_a_local_registry_grants_sandboxes_the_rest);
    suite_add_tcase(suite, tests);
    return suite;
}
