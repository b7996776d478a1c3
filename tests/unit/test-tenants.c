/* Authentication while a change waits for its commit. Each test holds an earlier commit open. */
#include "common/files.h"
#include "daemon/service/tenant/tenants.h"
#include "daemon/store/access.h"
#include "tests/unit/store-backlog.h"
#include "tests/unit/suite.h"

#include <semaphore.h>

typedef struct {
    Store *store;
    Tenants *tenants;
    const char *spare_id;
    sem_t held, released;
} Rig;

static bool hold(Database *database G_GNUC_UNUSED, void *context, GError **error G_GNUC_UNUSED)
{
    Rig *rig = context;

    sem_post(&rig->held);
    sem_wait(&rig->released);
    return true;
}

static void *hold_commit(void *rig)
{
    ck_assert(store_write(((Rig *)rig)->store, hold, rig, NULL));
    return NULL;
}

static char *make_key(Rig *rig, const char *tenant)
{
    char *key = NULL;
    g_autoptr(KeyRow) row = tenants_create_key(rig->tenants, tenant, NULL, &key, NULL);

    ck_assert_ptr_nonnull(row);
    return key;
}

static void *set_quotas(void *context)
{
    Rig *rig = context;
    g_autoptr(TenantRow) row = tenants_put(rig->tenants, "busy", &(Quotas){.cpus = 4}, NULL);

    ck_assert_ptr_nonnull(row);
    return NULL;
}

static void *create_key(void *rig)
{
    g_free(make_key(rig, "busy"));
    return NULL;
}

static void *revoke_key(void *context)
{
    Rig *rig = context;
    g_autoptr(KeyRow) row = tenants_revoke_key(rig->tenants, rig->spare_id, NULL);

    ck_assert_ptr_nonnull(row);
    ck_assert(!tenants_have_key(rig->tenants, rig->spare_id));
    return NULL;
}

static bool is_unused(const char *name G_GNUC_UNUSED, void *context G_GNUC_UNUSED,
                      GError **error G_GNUC_UNUSED)
{
    return true;
}

static void *remove_tenant(void *rig)
{
    ck_assert(tenants_remove(((Rig *)rig)->tenants, "spare", is_unused, NULL, NULL));
    return NULL;
}

static const GThreadFunc changes[] = {set_quotas, create_key, revoke_key, remove_tenant};

static bool is_admitted(Rig *rig, const char *key)
{
    g_autoptr(KeyUse) use = tenants_admit_api_key(rig->tenants, key, NULL, NULL);

    return use != NULL;
}

START_TEST(a_slow_commit_stalls_no_authentication)
{
    g_autofree char *directory = g_dir_make_tmp(NULL, NULL);
    g_autoptr(Store) store = store_open(directory, NULL);
    static Rig rig; /* the tenants last as long as the process */

    rig = (Rig){.store = store, .tenants = tenants_open(store, NULL, NULL)};

    g_autofree char *key = make_key(&rig, "busy"), *spare = make_key(&rig, "spare");
    g_autofree char *spare_id = key_id_of(spare);

    rig.spare_id = spare_id;
    sem_init(&rig.held, 0, 0);
    sem_init(&rig.released, 0, 0);
    GThread *holder = g_thread_new("holder", hold_commit, &rig);
    sem_wait(&rig.held);
    GThread *changer = g_thread_new("changer", changes[_i], &rig);
    while (store_backlog(store) == 0)
        g_usleep(1000);

    ck_assert(is_admitted(&rig, key));
    ck_assert_int_eq(tenants_quotas(rig.tenants, "busy").cpus, 0);
    /* A request that got in now could leave something to a tenant that is gone. */
    ck_assert(is_admitted(&rig, spare) == (changes[_i] != remove_tenant));

    sem_post(&rig.released);
    g_thread_join(holder);
    g_thread_join(changer);
    files_remove(directory);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tenants");
    TCase *tests = tcase_create("tenants");

    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, a_slow_commit_stalls_no_authentication, 0, G_N_ELEMENTS(changes));
    suite_add_tcase(suite, tests);
    return suite;
}
