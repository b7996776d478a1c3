/* Tenants' margins, and the memory that cgroups leave. */
#include "common/files.h"
#include "daemon/runtime/host-resources.h"
#include "daemon/sandbox/margin.h"
#include "tests/unit/suite.h"

#define MB (INT64_C(1) << 20)

START_TEST(the_largest_tenant_runs_out_first_and_leaves_the_others_room)
{
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 10000; round++) {
        Supply supply = {.widest = g_rand_int_range(random, 1, 4096) * MB,
                         .largest = g_rand_int_range(random, 1, 1 << 24) * MB};
        int64_t other = g_rand_double(random) * (supply.largest - 1);
        int64_t smaller = g_rand_double(random) * other;

        supply.spare = -margin_room(supply, supply.largest);
        ck_assert_int_eq(margin_room(supply, supply.largest), 0);
        ck_assert_int_gt(supply.spare, 0);
        ck_assert_int_le(supply.spare, supply.widest);
        ck_assert_int_ge(margin_room(supply, other), supply.spare / 2);
        ck_assert_int_ge(margin_room(supply, smaller), margin_room(supply, other));
    }
}

START_TEST(a_tenant_alone_may_take_half_of_a_small_remainder)
{
    ck_assert_int_gt(margin_room((Supply){60 * MB, 1024 * MB, 40 * MB}, 40 * MB), 0);
    ck_assert_int_lt(margin_room((Supply){40 * MB, 1024 * MB, 60 * MB}, 60 * MB), 0);
}

static const struct {
    const char *membership, *directory;
} memberships[] = {
    {"0::/system.slice/hutchd.service\n", "/cg/system.slice/hutchd.service"},
    {"0::/a:memory:b\n", "/cg/a:memory:b"},
    {"5:cpu:/x\n4:memory:/docker/1\n0::/y\n", "/cg/memory/docker/1"},
    {"", "/cg"},
};

START_TEST(the_memory_cgroup_is_found_in_either_version)
{
    g_autofree char *directory = host_parse_cgroup("/cg", memberships[_i].membership);

    ck_assert_str_eq(directory, memberships[_i].directory);
}

static const struct {
    const char *limit, *none, *usage, *statistics;
} versions[] = {
    {"memory.max", "max\n", "memory.current",
     "anon 1\ninactive_file 2097152\nactive_file 1048576\n"},
    {"memory.limit_in_bytes", "9223372036854771712\n", "memory.usage_in_bytes",
     "cache 1\ninactive_file 5\ntotal_inactive_file 2097152\ntotal_active_file 1048576\n"},
};

static void put(const char *directory, const char *name, const char *text)
{
    g_autofree char *path = files_path(directory, "%s", name);

    ck_assert(files_write(path, text, strlen(text), NULL));
}

START_TEST(an_ancestors_limit_counts_and_its_cached_files_are_available)
{
    g_autofree char *parent = g_dir_make_tmp("cgroup-XXXXXX", NULL);
    g_autofree char *child = files_path(parent, "child");

    ck_assert(files_make_directory(child, 0700, NULL));
    put(child, versions[_i].limit, versions[_i].none);
    ck_assert_int_eq(host_memory_supply(child).total, host_memory("MemTotal"));

    put(parent, versions[_i].limit, "16777216\n");
    put(parent, versions[_i].usage, "10485760\n");
    put(parent, "memory.stat", versions[_i].statistics);

    MemorySupply supply = host_memory_supply(child);
    files_remove(parent);
    ck_assert_int_eq(supply.total, 16 * MB);
    ck_assert_int_eq(supply.available, 9 * MB);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("pressure");
    TCase *tests = tcase_create("pressure");

    tcase_add_test(tests, the_largest_tenant_runs_out_first_and_leaves_the_others_room);
    tcase_add_test(tests, a_tenant_alone_may_take_half_of_a_small_remainder);
    tcase_add_loop_test(tests, the_memory_cgroup_is_found_in_either_version, 0,
                        G_N_ELEMENTS(memberships));
    tcase_add_loop_test(tests, an_ancestors_limit_counts_and_its_cached_files_are_available, 0,
                        G_N_ELEMENTS(versions));
    suite_add_tcase(suite, tests);
    return suite;
}
