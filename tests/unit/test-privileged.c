/* The parser of hutch-privileged. */
#include "tests/fuzz/privileged-request.h"
#include "tests/unit/suite.h"

static PrivilegedRequest random_request(GRand *random, size_t *fd_count)
{
    PrivilegedRequest request = {
        .verb = g_rand_int_range(random, 1, PRIVILEGED_LAST_VERB + 1),
        .pid = g_rand_int(random) / 2,
        .inherited_count = g_rand_int_range(random, 0, PRIVILEGED_MAX_INHERITED + 1),
    };

    for (size_t i = 0; i < PRIVILEGED_ID_LENGTH; i++)
        request.id[i] = "0123456789abcdef"[g_rand_int_range(random, 0, 16)];
    for (size_t i = 0; i < request.inherited_count; i++)
        request.inherited[i] = 4 * i + g_rand_int_range(random, 0, 4);
    *fd_count = request.verb == PRIVILEGED_RUN_PROXY || request.verb == PRIVILEGED_START_WATCHDOG;
    if (request.verb == PRIVILEGED_SPAWN && g_rand_boolean(random))
        request.vsock_fd = PRIVILEGED_MAX_FD_NUMBER;
    if (request.verb == PRIVILEGED_SPAWN || request.verb == PRIVILEGED_START_WORKERD ||
        request.verb == PRIVILEGED_RUN_ESBUILD)
        *fd_count = 1 + request.inherited_count;
    return request;
}

START_TEST(a_sound_request_passes_only_at_its_size_and_with_its_descriptors)
{
    g_autoptr(GRand) random = test_random();

    for (int i = 0; i < 1000; i++) {
        size_t fd_count;
        PrivilegedRequest request = random_request(random, &fd_count);

        ck_assert_pstr_eq(request_check(&request, sizeof request, fd_count), NULL);
        ck_assert(request_check(&request, sizeof request - 1, fd_count));
        ck_assert(request_check(&request, sizeof request + 1, fd_count));
        ck_assert(request_check(&request, sizeof request, fd_count + 1));
    }
}

START_TEST(a_damaged_request_passes_just_when_it_is_still_safe)
{
    g_autoptr(GRand) random = test_random();
    int rounds = 50000, passed = 0;

    for (int i = 0; i < rounds; i++) {
        size_t fd_count;
        PrivilegedRequest request = random_request(random, &fd_count);

        for (int changes = g_rand_int_range(random, 1, 4); changes > 0; changes--)
            ((uint8_t *)&request)[g_rand_int_range(random, 0, sizeof request)] =
                g_rand_int_range(random, 0, g_rand_boolean(random) ? 20 : 256);

        bool passes = !request_check(&request, sizeof request, fd_count);
        if (passes != is_safe_to_serve(&request, fd_count))
            ck_abort_msg("round %d", i);
        passed += passes;
    }
    ck_assert(passed > 0 && passed < rounds);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("privileged");
    TCase *tests = tcase_create("privileged");

    tcase_add_test(tests, a_sound_request_passes_only_at_its_size_and_with_its_descriptors);
    tcase_add_test(tests, a_damaged_request_passes_just_when_it_is_still_safe);
    suite_add_tcase(suite, tests);
    return suite;
}
