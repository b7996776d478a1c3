/* The meter, with readings that are made up. Opening it again unsaved is what a crash leaves. */
#include "common/calendar.h"
#include "common/files.h"
#include "daemon/service/meter/meter.h"
#include "daemon/store/access.h"
#include "tests/unit/store-backlog.h"
#include "tests/unit/suite.h"

/* 2024-02-29T23:30:00Z */
#define BIRTH INT64_C(1709249400000)
#define GB (INT64_C(1) << 30)

static char *directory, *prices_file;
static Store *store;
static Tenants *tenants;
static Meter *meter;

/* The daemon never frees its parts, so they stay within the leak checker's reach. */
static void reopen(void)
{
    static GSList *earlier;

    meter = meter_open(store, tenants, prices_file, NULL);
    ck_assert_ptr_nonnull(meter);
    earlier = g_slist_prepend(earlier, meter);
}

static void write_prices(const char *text)
{
    ck_assert(g_file_set_contents(prices_file, text, -1, NULL));
}

static void set_up(void)
{
    directory = g_dir_make_tmp("meter-XXXXXX", NULL);
    prices_file = files_path(directory, "prices");
    write_prices("vcpu-hour = 1\nsent-gb = 2\n");
    store = store_open(directory, NULL);
    tenants = tenants_open(store, NULL, NULL);
    reopen();
}

static void tear_down(void)
{
    files_remove(directory);
}

static Reading newborn(void)
{
    return (Reading){.tenant = "acme",
                     .sandbox = "aa",
                     .cpus = 2,
                     .memory_mb = 512,
                     .born_at = BIRTH,
                     .time = BIRTH};
}

static GPtrArray *report(UsageQuery query)
{
    ck_assert(meter_save(meter, NULL));
    return store_sum_usage(store, &query, NULL);
}

static Amounts amounts_of(const GPtrArray *rows, guint index)
{
    ck_assert_uint_lt(index, rows->len);
    return ((UsageRow *)rows->pdata[index])->amounts;
}

START_TEST(a_long_gap_is_spread_over_its_hours_and_months)
{
    Reading reading = newborn();

    reading.time += 2 * HOUR_MS;
    reading.total_alive_ms = 2 * HOUR_MS;
    reading.total_cpu_ms = 4000;
    meter_record(meter, &reading);

    g_autoptr(GPtrArray) hours = report((UsageQuery){.per = USAGE_PER_HOUR});
    g_autoptr(GPtrArray) months = report((UsageQuery){.per = USAGE_PER_MONTH});
    g_autoptr(GPtrArray) middle =
        report((UsageQuery){.since = BIRTH + HOUR_MS, .until = BIRTH + 3 * HOUR_MS / 2});
    ck_assert_uint_eq(hours->len, 3);
    ck_assert_str_eq(((UsageRow *)months->pdata[0])->id, "2024-02");
    ck_assert_int_eq(amounts_of(months, 0).vcpu_ms, HOUR_MS);
    ck_assert_int_eq(amounts_of(months, 1).cpu_ms, 3000);
    ck_assert_int_eq(amounts_of(middle, 0).memory_mb_ms, INT64_C(512) * HOUR_MS);
}

START_TEST(totals_are_exact_whatever_readings_are_lost_or_repeated)
{
    g_autoptr(GRand) random = test_random();
    Reading reading = newborn(), earlier = reading;

    for (int round = 0; round < 200; round++) {
        int64_t span = g_rand_int_range(random, 0, 2 * HOUR_MS);

        reading.time += span;
        reading.total_alive_ms += g_rand_boolean(random) ? span : span / 3;
        reading.total_cpu_ms += span / 7;
        meter_record(meter, &reading);
        if (g_rand_boolean(random))
            meter_record(meter, &earlier);
        if (g_rand_boolean(random))
            earlier = reading;
        if (g_rand_int_range(random, 0, 4) == 0)
            ck_assert(meter_save(meter, NULL));
        if (g_rand_int_range(random, 0, 4) == 0)
            reopen();
    }
    meter_record(meter, &reading);

    g_autoptr(GPtrArray) whole = report((UsageQuery){0});
    ck_assert_int_eq(amounts_of(whole, 0).alive_ms, reading.total_alive_ms);
    ck_assert_int_eq(amounts_of(whole, 0).vcpu_ms, 2 * reading.total_alive_ms);
    ck_assert_int_eq(amounts_of(whole, 0).cpu_ms, reading.total_cpu_ms);
}

START_TEST(only_paused_time_is_storage_and_nothing_counts_after_the_end)
{
    Reading reading = newborn();

    reading.time += 100 * 1000;
    reading.total_alive_ms = 40 * 1000;
    reading.stored_bytes = GB;
    reading.is_last = true;
    meter_record(meter, &reading);
    reading.time += HOUR_MS;
    reading.is_last = false;
    meter_record(meter, &reading);

    g_autoptr(GPtrArray) whole = report((UsageQuery){0});
    ck_assert_int_eq(amounts_of(whole, 0).stored_kb_s, 60 * GB / 1024);
    ck_assert_int_eq(((UsageRow *)whole->pdata[0])->stored_bytes, 0);
}

START_TEST(a_running_disk_is_storage_for_the_time_that_it_runs)
{
    Reading reading = newborn();

    reading.disk_bytes = GB;
    meter_record(meter, &reading);
    reading.time += 100 * 1000;
    reading.total_alive_ms = 100 * 1000;
    reading.disk_bytes = 3 * GB;
    meter_record(meter, &reading);

    g_autoptr(GPtrArray) whole = report((UsageQuery){0});
    ck_assert_int_eq(amounts_of(whole, 0).stored_kb_s, 200 * GB / 1024);
    ck_assert_int_eq(((UsageRow *)whole->pdata[0])->stored_bytes, 3 * GB);
}

START_TEST(a_tenants_files_count_from_when_they_are_seen_until_they_are_gone)
{
    static const int64_t sizes[] = {0, 0, GB, GB, 0, 0, 0, 3 * GB};

    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
        meter_record(
            meter,
            &(Reading){.tenant = "acme", .time = BIRTH + i * HOUR_MS, .stored_bytes = sizes[i]});

    g_autoptr(GPtrArray) whole = report((UsageQuery){0});
    ck_assert_int_eq(amounts_of(whole, 0).stored_kb_s, 2 * 3600 * GB / 1024);
    ck_assert_int_eq(((UsageRow *)whole->pdata[0])->stored_bytes, 3 * GB);
}

START_TEST(a_budget_counts_this_month_alone_and_survives_a_restart)
{
    g_autoptr(TenantRow) tenant =
        tenants_put(tenants, "acme", &(Quotas){.budget_cents = 300}, NULL);
    g_autoptr(GError) error = NULL;
    Reading old = newborn(), new = {"acme", "bb", .sent_bytes = GB};

    old.sent_bytes = 9 * GB;
    meter_record(meter, &old);
    new.born_at = new.time = tenant->created_at;
    meter_record(meter, &new);
    ck_assert(meter_check_budget(meter, "acme", NULL));
    meter_record(meter, &new);
    ck_assert(!meter_check_budget(meter, "acme", NULL));
    ck_assert(meter_save(meter, NULL));
    reopen();
    ck_assert(!meter_check_budget(meter, "acme", &error));
    ck_assert_ptr_nonnull(strstr(error->message, "budget is 3.00 a month, and it has spent 4.00"));
}

static GAsyncQueue *commit_began, *commit_may_end;

static bool hold_commit(Database *database G_GNUC_UNUSED, void *context,
                        GError **error G_GNUC_UNUSED)
{
    g_async_queue_push(commit_began, context);
    g_async_queue_pop(commit_may_end);
    return true;
}

static void *commit_slowly(void *unused G_GNUC_UNUSED)
{
    ck_assert(store_write(store, hold_commit, store, NULL));
    return NULL;
}

static void *save(void *unused G_GNUC_UNUSED)
{
    ck_assert(meter_save(meter, NULL));
    return NULL;
}

START_TEST(bookings_and_budgets_do_not_wait_for_a_commit_and_outlast_it)
{
    g_autoptr(TenantRow) tenant =
        tenants_put(tenants, "acme", &(Quotas){.budget_cents = 300}, NULL);
    Reading reading = {"acme", "bb", .sent_bytes = GB};

    commit_began = g_async_queue_new();
    commit_may_end = g_async_queue_new();
    reading.born_at = reading.time = tenant->created_at;
    meter_record(meter, &reading);

    GThread *slow = g_thread_new("slow", commit_slowly, NULL);
    g_async_queue_pop(commit_began);

    GThread *saver = g_thread_new("saver", save, NULL);
    while (store_backlog(store) == 0)
        g_usleep(1000);
    ck_assert(meter_check_budget(meter, "acme", NULL));
    meter_record(meter, &reading);
    ck_assert(!meter_check_budget(meter, "acme", NULL));

    g_async_queue_push(commit_may_end, store);
    g_thread_join(slow);
    g_thread_join(saver);

    g_autoptr(GPtrArray) whole = report((UsageQuery){0});
    ck_assert_int_eq(amounts_of(whole, 0).sent_bytes, 2 * GB);
    ck_assert_double_eq(meter_spent(meter, "acme"), 4);
}

START_TEST(each_price_applies_to_its_unit)
{
    Amounts amounts = {0, 2 * HOUR_MS, INT64_C(1024) * HOUR_MS, HOUR_MS / 2, GB / 1024 * 730 * 3600,
                       GB};
    Prices prices;

    write_prices("\xef\xbb\xbfVCPU_HOUR = 1\r\n\r\ncpu-hour=10 # used\r\nmemory-gb-hour = 100\r\n"
                 "storage-gb-month = 1000\r\nsent-gb = .5\r\ncharge = Active-CPU");
    ck_assert(prices_load(prices_file, &prices, NULL));
    ck_assert(prices.charges_active_cpu);
    ck_assert_double_eq(cost_by_lifetime(&prices, &amounts), 1102.5);
    ck_assert_double_eq(cost_by_active_cpu(&prices, &amounts), 1105.5);
}

static const char *const bad_lines[] = {"sent-gb = 0,05", "sent-gb = $1", "sent-gb = -1",
                                        "sent-gb = nan",  "sent-gb =",    "gpu-hour = 1",
                                        "charge = both"};

START_TEST(a_bad_price_names_its_line)
{
    g_autofree char *text = g_strconcat("currency = EUR\n", bad_lines[_i], NULL);
    g_autoptr(GError) error = NULL;

    write_prices(text);
    ck_assert(!prices_load(prices_file, &(Prices){0}, &error));
    ck_assert_ptr_nonnull(strstr(error->message, "prices: line 2: "));
}

START_TEST(an_empty_table_does_not_make_everything_free)
{
    write_prices("# to do\n");
    ck_assert(!prices_load(prices_file, &(Prices){0}, NULL));
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("meter");
    TCase *tests = tcase_create("meter");

    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_long_gap_is_spread_over_its_hours_and_months);
    tcase_add_test(tests, totals_are_exact_whatever_readings_are_lost_or_repeated);
    tcase_add_test(tests, only_paused_time_is_storage_and_nothing_counts_after_the_end);
    tcase_add_test(tests, a_running_disk_is_storage_for_the_time_that_it_runs);
    tcase_add_test(tests, a_tenants_files_count_from_when_they_are_seen_until_they_are_gone);
    tcase_add_test(tests, a_budget_counts_this_month_alone_and_survives_a_restart);
    tcase_add_test(tests, bookings_and_budgets_do_not_wait_for_a_commit_and_outlast_it);
    tcase_add_test(tests, each_price_applies_to_its_unit);
    tcase_add_loop_test(tests, a_bad_price_names_its_line, 0, G_N_ELEMENTS(bad_lines));
    tcase_add_test(tests, an_empty_table_does_not_make_everything_free);
    suite_add_tcase(suite, tests);
    return suite;
}
