#include "daemon/service/secret/secret-policy.h"
#include "daemon/service/vault.h"
#include "tests/unit/suite.h"

#include <glib/gstdio.h>

static bool reaches(const char *text, const char *host, unsigned port, bool tls)
{
    SecretHost secret_host;
    Destination destination;

    ck_assert(secret_host_parse(text, &secret_host, NULL));
    ck_assert(destination_parse(host, port, &destination, NULL));
    return secret_host_matches(&secret_host, &destination, tls);
}

START_TEST(a_secret_is_for_one_port_and_for_tls_unless_its_host_says_otherwise)
{
    ck_assert(reaches(" HTTPS://Api.Test/ ", "api.test", 443, true));
    ck_assert(!reaches("api.test", "api.test", 443, false));
    ck_assert(!reaches("api.test", "api.test", 8443, true));
    ck_assert(!reaches("api.test", "x.api.test", 443, true));
    ck_assert(reaches("api.test:8443", "api.test", 8443, true));
    ck_assert(reaches("http://api.test", "api.test", 80, false));
    ck_assert(reaches("*.api.test", "x.api.test", 443, true));
    ck_assert(!reaches("*.api.test", "xapi.test", 443, true));
    ck_assert(reaches("[2001:db8::1]:444", "2001:db8::1", 444, true));
}
END_TEST

START_TEST(a_secret_cannot_be_for_everyone)
{
    static const char *const hosts[] = {"*", "*:443", "10.0.0.0/8", "a.test:1-9", "a.test/v1", ""};

    for (size_t i = 0; i < G_N_ELEMENTS(hosts); i++)
        ck_assert_msg(!secret_host_parse(hosts[i], &(SecretHost){0}, NULL), "%s", hosts[i]);
}
END_TEST

static bool matches_rule(const char *rules, const char *method, const char *path, bool ambiguous)
{
    auto_json json_object *policy = json_tokener_parse(rules);
    auto_json json_object *question = json_object_new_object();

    message_set_string(question, "method", method);
    message_set_string(question, "path", path);
    message_set_bool(question, "ambiguous", ambiguous);
    return secret_policy_allows(policy, question);
}

START_TEST(rules_narrow_a_secret_to_methods_and_to_whole_segments_of_a_path)
{
    const char *rules = "{'methods': ['GET'], 'paths': ['/v1/chat', '/files/', '/repo-*']}";

    ck_assert(matches_rule(rules, "GET", "/v1/chat", false));
    ck_assert(matches_rule(rules, "GET", "/v1/chat/x", false));
    ck_assert(matches_rule(rules, "GET", "/files/x", false));
    ck_assert(matches_rule(rules, "GET", "/repo-a/b", false));
    ck_assert(!matches_rule(rules, "GET", "/v1/chatter", false));
    ck_assert(!matches_rule(rules, "GET", "/v1", false));
    ck_assert(!matches_rule(rules, "POST", "/v1/chat", false));
    ck_assert(!matches_rule(rules, "GET", "/v1/chat/../x", true));
    ck_assert(matches_rule("{'paths': ['/caf\xc3\xa9']}", "GET", "/caf%C3%A9/x", false));
    ck_assert(matches_rule("{'paths': ['/a%2Fb:c']}", "GET", "/a%2Fb:c", false));
    ck_assert(matches_rule("{}", "DELETE", "/../x", true));
    ck_assert(!matches_rule("{}", "TRACE", "/", false));
}
END_TEST

static void assert_header(SecretPolicySpec spec, const char *value, const char *expected)
{
    spec.host = "api.test";

    auto_json json_object *policy = secret_policy_new("name", &spec, NULL);
    g_autofree char *name = secret_policy_header_name(policy),
                    *text = secret_policy_header_text(policy, value);
    g_autofree char *line = policy ? g_strjoin(": ", name, text, NULL) : NULL;
    ck_assert_pstr_eq(line, expected);
}

START_TEST(the_value_fills_the_one_blank_of_a_header_that_cannot_change_the_request)
{
    static const char *const refused[] = {"X-Key",    "X-Key: v",      "X: {}{}", "X Y: {}",
                                          "host: {}", "X: {}\r\nY: z", ": {}"};

    assert_header((SecretPolicySpec){0}, "a{}b", "Authorization: Bearer a{}b");
    assert_header((SecretPolicySpec){.header = " x-key :k={};\r\n"}, "v", "x-key: k=v;");
    assert_header((SecretPolicySpec){.basic_user = "me"}, "pw", "Authorization: Basic bWU6cHc=");
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        assert_header((SecretPolicySpec){.header = refused[i]}, "v", NULL);
}
END_TEST

START_TEST(a_value_is_one_line_whatever_an_editor_put_around_it)
{
    g_autofree char *clean = value_clean("\xef\xbb\xbf a b \r\n\r\n", NULL);

    ck_assert_str_eq(clean, "a b");
    ck_assert_ptr_null(value_clean("a\r\nHost: evil.test", NULL));
    ck_assert_ptr_null(value_clean(" \n", NULL));
}
END_TEST

START_TEST(a_sealed_text_opens_only_whole_with_its_key_and_for_its_purpose)
{
    g_autofree char *directory = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(directory, "key", NULL);
    static Vault *volatile first, *volatile same, *volatile other; /* a vault is never freed */

    first = vault_new(path);
    same = vault_new(path);
    other = vault_new(path);

    g_autofree char *sealed = vault_seal(first, "a", "text", NULL);
    g_autofree char *again = vault_seal(first, "a", "text", NULL);
    g_autofree char *opened = vault_unseal(same, "a", sealed, NULL);

    ck_assert_str_eq(opened, "text");
    ck_assert_str_ne(sealed, again);
    ck_assert_ptr_null(vault_unseal(same, "b", sealed, NULL));
    ck_assert_ptr_null(vault_unseal(same, "a", sealed + 4, NULL));
    ck_assert_ptr_null(vault_unseal(same, "a", "", NULL));

    g_unlink(path);
    g_free(vault_seal(other, "a", "text", NULL));
    ck_assert_ptr_null(vault_unseal(other, "a", sealed, NULL));
    g_unlink(path);
    g_rmdir(directory);
}
END_TEST

START_TEST(no_secret_or_rule_may_set_a_header_that_steers_a_request)
{
    static const char *const refused[] = {
        "X-HTTP-Method-Override", "x_http_method",    "X-Method-Override", "X-Original-URL",
        "X-Rewrite-URL",          "X-Forwarded-Host", "Forwarded",         "X-Host",
        "Content_Length"};

    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        ck_assert_msg(!header_check(refused[i], "v", NULL), "%s", refused[i]);
    ck_assert(header_check("X-Host-Key", "v", NULL));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("secret");
    TCase *tests = tcase_create("secret");

    tcase_set_timeout(tests, 120);
    tcase_add_test(tests, a_secret_is_for_one_port_and_for_tls_unless_its_host_says_otherwise);
    tcase_add_test(tests, a_secret_cannot_be_for_everyone);
    tcase_add_test(tests, rules_narrow_a_secret_to_methods_and_to_whole_segments_of_a_path);
    tcase_add_test(tests, the_value_fills_the_one_blank_of_a_header_that_cannot_change_the_request);
    tcase_add_test(tests, a_value_is_one_line_whatever_an_editor_put_around_it);
    tcase_add_test(tests, a_sealed_text_opens_only_whole_with_its_key_and_for_its_purpose);
    tcase_add_test(tests, no_secret_or_rule_may_set_a_header_that_steers_a_request);
    suite_add_tcase(suite, tests);
    return suite;
}
