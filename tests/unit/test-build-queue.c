#include "daemon/service/bundle/build-queue.h"
#include "tests/unit/suite.h"

#include <sys/socket.h>
#include <unistd.h>

static BuildQueue *queue;

/* Its caller has gone, so a build that would have to wait fails at once. */
static int hung_up;

static void set_up(void)
{
    int pair[2];

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    close(pair[1]);
    hung_up = pair[0];
    queue = build_queue_new(2);
}

static bool starts_at_once(const char *tenant)
{
    g_autoptr(BuildSlot) slot = build_queue_enter(queue, tenant, hung_up, NULL);

    return slot != NULL;
}

START_TEST(a_tenant_gets_half_of_the_slots)
{
    g_autoptr(BuildSlot) first = build_queue_enter(queue, "a", -1, NULL);

    ck_assert(!starts_at_once("a"));
    ck_assert(starts_at_once("b"));
    ck_assert(starts_at_once(NULL));
}
END_TEST

static void *build(void *tenant)
{
    build_queue_leave(build_queue_enter(queue, tenant, -1, NULL));
    return NULL;
}

START_TEST(a_build_waits_until_a_slot_is_free)
{
    BuildSlot *first = build_queue_enter(queue, "a", -1, NULL);
    g_autoptr(BuildSlot) second = build_queue_enter(queue, "b", -1, NULL);
    GThread *third = g_thread_new("third", build, "c");

    ck_assert(!starts_at_once("d"));
    build_queue_leave(first);
    g_thread_join(third);
    ck_assert(starts_at_once("d"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("build-queue");
    TCase *slots = tcase_create("slots");

    tcase_add_checked_fixture(slots, set_up, NULL);
    tcase_add_test(slots, a_tenant_gets_half_of_the_slots);
    tcase_add_test(slots, a_build_waits_until_a_slot_is_free);
    suite_add_tcase(suite, slots);
    return suite;
}
