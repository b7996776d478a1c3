/* What is parsed on the way to a registry's image: its name, a challenge, and an index. */
#include "daemon/build/challenge.h"
#include "daemon/build/image-name.h"
#include "proto/oci.h"
#include "tests/unit/suite.h"

#define HEX "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define DIGEST "sha256:" HEX
#define HUB "registry-1.docker.io"
#define PICK(random, choices) ((choices)[g_rand_int_range(random, 0, G_N_ELEMENTS(choices))])

static const struct {
    const char *text, *registry, *repository, *version;
    bool is_local;
} names[] = {
    {"debian", HUB, "library/debian", "latest", false},
    {"debian:12-slim", HUB, "library/debian", "12-slim", false},
    {"docker.io/debian", HUB, "library/debian", "latest", false},
    {"someone/app@" DIGEST, HUB, "someone/app", DIGEST, false},
    {"localhost:5000", HUB, "library/localhost", "5000", false},
    {"localhost/app", "localhost", "app", "latest", true},
    {"127.0.0.1:5000/a/b:v1@" DIGEST, "127.0.0.1:5000", "a/b", DIGEST, true},
    {"[::1]:5000/app", "[::1]:5000", "app", "latest", true},
    {"localhost.example.com/app", "localhost.example.com", "app", "latest", false},
    {"127.0.0.1.example.com/app", "127.0.0.1.example.com", "app", "latest", false},
};

START_TEST(a_name_means_what_it_means_to_docker)
{
    g_auto(ImageName) name = {0};

    ck_assert(image_name_parse(&name, names[_i].text, NULL));
    ck_assert_str_eq(name.registry, names[_i].registry);
    ck_assert_str_eq(name.repository, names[_i].repository);
    ck_assert_str_eq(name.version, names[_i].version);
    ck_assert_int_eq(image_name_is_local(&name), names[_i].is_local);
}
END_TEST

static const char *const bad_names[] = {
    "",     "App",  "a/../b", "a//b",          "/etc/passwd",        "a:",
    "a b",  "a\n",  "a?x=1",  "a@sha256:00",   "user@example.com/a", "oci:/var/lib/images",
    "\xff", "../a", "a/",     "file:///etc/x", "example.com:x/a",
};

START_TEST(what_is_no_name_is_refused)
{
    g_auto(ImageName) name = {0};
    g_autoptr(GError) error = NULL;

    ck_assert(!image_name_parse(&name, bad_names[_i], &error));
    ck_assert(error_is(error, ERROR_INVALID));
}
END_TEST

START_TEST(any_name_comes_apart_as_it_was_put_together)
{
    static const char *const registries[] = {"r.example", "R-1.example:443", "host:1"};
    static const char *const joints[] = {"/", ".", "_", "__", "-", "---"};
    static const char *const words[] = {"a", "0", "app2"}, *const tags[] = {"v1.0", "_", "A-b"};
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 300; round++) {
        const char *registry = PICK(random, registries), *tag = PICK(random, tags);
        g_autoptr(GString) repository = g_string_new(PICK(random, words));
        g_auto(ImageName) name = {0};

        for (int count = g_rand_int_range(random, 0, 5); count > 0; count--)
            g_string_append(g_string_append(repository, PICK(random, joints)), PICK(random, words));

        g_autofree char *text = g_strdup_printf("%s/%s:%s", registry, repository->str, tag);
        ck_assert_msg(image_name_parse(&name, text, NULL), "%s", text);
        ck_assert_str_eq(name.registry, registry);
        ck_assert_str_eq(name.repository, repository->str);
        ck_assert_str_eq(name.version, tag);
    }
}
END_TEST

START_TEST(a_realm_is_found_among_any_other_parameters)
{
    static const char *const others[] = {"scope=\"a:b:pull,push\"", "error=none",
                                         "hint=\"realm=\\\"x\\\", service=y\""};
    static const char *const commas[] = {",", ", ", " , "}, *const schemes[] = {"Bearer", "bearer"};
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 300; round++) {
        g_autoptr(GString) text = g_string_append_c(g_string_new(PICK(random, schemes)), ' ');

        for (int count = g_rand_int_range(random, 0, 3); count > 0; count--)
            g_string_append(g_string_append(text, PICK(random, others)), PICK(random, commas));
        g_string_append_printf(text, "Service=a&b%srealm=\"https://t.example/t?x=1\"",
                               PICK(random, commas));

        g_autofree char *url = challenge_token_url(text->str, "app");
        ck_assert_pstr_eq(url, "https://t.example/t?x=1&scope=repository:app:pull&service=a%26b");
    }
}
END_TEST

START_TEST(other_challenges_name_no_token_server)
{
    ck_assert(challenge_is_basic("basic realm=\"x\"") && !challenge_is_basic("Basically"));
    ck_assert_ptr_null(challenge_token_url("Basic realm=\"x\"", "app"));
    ck_assert_ptr_null(challenge_token_url("Bearer", "app"));
    ck_assert_ptr_null(challenge_token_url("Bearer service=\"unended", "app"));
}
END_TEST

START_TEST(an_index_yields_the_plainest_variant_with_a_sound_digest)
{
    auto_json json_object *index = json_tokener_parse(
        "{'manifests': [7, {'digest': 'sha256:../x'},"
        "{'digest': '" DIGEST "', 'platform': {'os': 'unknown', 'architecture': 'unknown'}},"
        "{'digest': '" DIGEST "', 'platform': {'architecture': 'amd64', 'variant': 'v3'}},"
        "{'digest': '" DIGEST "', 'platform': {'os': 'linux', 'architecture': 'amd64'}}]}");
    json_object *descriptors = json_object_object_get(index, "manifests");

    for (size_t last = 4; last >= 3; last--) {
        ck_assert_ptr_eq(oci_choose_platform(index), json_object_array_get_idx(descriptors, last));
        json_object_array_del_idx(descriptors, last, 1);
    }
    ck_assert_ptr_null(oci_choose_platform(index));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("registry");
    TCase *tests = tcase_create("registry");

    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, a_name_means_what_it_means_to_docker, 0, G_N_ELEMENTS(names));
    tcase_add_loop_test(tests, what_is_no_name_is_refused, 0, G_N_ELEMENTS(bad_names));
    tcase_add_test(tests, any_name_comes_apart_as_it_was_put_together);
    tcase_add_test(tests, a_realm_is_found_among_any_other_parameters);
    tcase_add_test(tests, other_challenges_name_no_token_server);
    tcase_add_test(tests, an_index_yields_the_plainest_variant_with_a_sound_digest);
    suite_add_tcase(suite, tests);
    return suite;
}
