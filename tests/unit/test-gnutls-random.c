/* The random bytes that GnuTLS itself draws. */
#include "tests/unit/suite.h"

#include <glib.h>
#include <gnutls/gnutls.h>
#include <malloc.h>

enum {
    KEY_BYTES = 32,
    THREADS = 500,
};

static void *draw_key(void *unused G_GNUC_UNUSED)
{
    gnutls_datum_t key;

    if (gnutls_key_generate(&key, KEY_BYTES) < 0)
        return NULL;

    char *text = g_base64_encode(key.data, key.size);
    gnutls_free(key.data);
    return text;
}

static char *draw_key_in_new_thread(void)
{
    return g_thread_join(g_thread_new("draw", draw_key, NULL));
}

START_TEST(no_two_threads_draw_the_same_key)
{
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (int i = 0; i < THREADS; i++)
        ck_assert(g_hash_table_add(keys, draw_key_in_new_thread()));
}

START_TEST(a_thread_that_has_drawn_a_key_leaves_no_memory_behind)
{
    g_free(draw_key_in_new_thread());

    size_t before = mallinfo2().uordblks;
    for (int i = 0; i < THREADS; i++)
        g_free(draw_key_in_new_thread());
    ck_assert_uint_lt(mallinfo2().uordblks, before + (size_t)THREADS * KEY_BYTES);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("gnutls-random");
    TCase *tests = tcase_create("gnutls-random");

    tcase_add_test(tests, no_two_threads_draw_the_same_key);
    tcase_add_test(tests, a_thread_that_has_drawn_a_key_leaves_no_memory_behind);
    suite_add_tcase(suite, tests);
    return suite;
}
