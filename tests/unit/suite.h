/* What every unit test program shares. main.c runs the suite that the program defines. */
#pragma once

#include <check.h>
#include <glib.h>

Suite *test_suite(void);

/* The generator for a property test. HUTCH_TEST_SEED picks another sequence. */
GRand *test_random(void);
