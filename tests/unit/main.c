#include "tests/unit/suite.h"

#include <stdlib.h>

GRand *test_random(void)
{
    return g_rand_new_with_seed(g_ascii_strtoull(g_getenv("HUTCH_TEST_SEED") ?: "1", NULL, 10));
}

int main(void)
{
    /* Check's default of four seconds is too tight for a busy machine under sanitizers. */
    g_setenv("CK_DEFAULT_TIMEOUT", "120", FALSE);

    SRunner *runner = srunner_create(test_suite());
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
