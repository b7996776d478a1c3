/* The trails, without a daemon. Opening a directory again without a seal is what a crash leaves. */
#include "common/files.h"
#include "daemon/service/audit/reader.h"
#include "daemon/service/audit/record.h"
#include "daemon/service/event/summary.h"
#include "tests/unit/suite.h"

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#define TRAIL "acme/actions"

static AuditOptions options;
static Store *store;
static Events *events;
static Audit *audit;

/* The daemon never frees its parts, so they stay within the leak checker's reach. */
static void reopen(void)
{
    static GSList *earlier;

    events = events_new();
    audit = audit_open(store, events, &options, NULL);
    ck_assert_ptr_nonnull(audit);
    earlier = g_slist_prepend(earlier, audit);
}

static void set_up(void)
{
    options = (AuditOptions){g_dir_make_tmp("audit-XXXXXX", NULL), 1000 * 1000 * 1000, 1 << 20};
    store = store_open(options.state_dir, NULL);
    reopen();
}

static void tear_down(void)
{
    files_remove(options.state_dir);
}

static void emit_for(const char *tenant, const char *type, int count)
{
    for (int i = 1; i <= count; i++)
        events_emit(events, (Event){type, tenant, .details = event_with(NULL, "n", i)});
}

static void emit(int count)
{
    emit_for("acme", "command.started", count);
}

static void assert_problems(const char *expected)
{
    auto_json json_object *reports = audit_verify(audit, "acme");
    json_object *report = json_object_array_get_idx(reports, 0);

    ck_assert_str_eq(message_string(report, "trail", ""), TRAIL);
    ck_assert_str_eq(message_text(json_object_object_get(report, "problems"), NULL), expected);
}

/* The member NAME of the details of each record that is left, between spaces. */
static char *drain(AuditReader *reader, const char *name)
{
    GString *found = g_string_new(NULL);

    for (json_object *record; (record = audit_reader_next(reader)); json_object_put(record))
        g_string_append_printf(found, "%s ",
                               json_object_get_string(json_object_object_get(
                                   json_object_object_get(record, "details"), name)));
    return g_strchomp(g_string_free(found, FALSE));
}

static void assert_read(AuditQuery query, const char *name, const char *expected)
{
    g_autoptr(AuditReader) reader = audit_reader_new(audit, &query);
    g_autofree char *found = drain(reader, name);

    ck_assert_str_eq(found, expected);
}

static char *first_segment(void)
{
    g_autofree char *directory = files_path(options.state_dir, "audit/" TRAIL);
    g_auto(GStrv) names = files_list(directory);

    return files_path(directory, "%s", names[0]);
}

static char *read_text(const char *path)
{
    char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

static void write_text(const char *path, const char *text, gssize length)
{
    unlink(path);
    ck_assert(g_file_set_contents_full(path, text, length, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

static void edit_first_segment(const char *script)
{
    g_autofree char *path = first_segment();
    int status = -1;

    g_spawn_sync(NULL, (char *[]){"sed", "-i", (char *)script, path, NULL}, NULL,
                 G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, &status, NULL);
    ck_assert_int_eq(status, 0);
}

static const struct {
    const char *script, *problems;
} tamperings[] = {
    {"3s/\"n\":3/\"n\":9/", "[\"record 3 was altered\"]"},
    {"5s/\"n\":5/\"n\":9/", "[\"record 5 was altered\"]"},
    {"1d", "[\"record 1 was removed\"]"},
    {"2,3d", "[\"records 2 to 3 were removed\"]"},
    {"2p", "[\"record 2 is out of place\"]"},
    {"2{h;d};3G", "[\"record 2 was removed\",\"record 2 is out of place\"]"},
};

START_TEST(tampering_is_named_and_stays_found_after_a_restart)
{
    emit(5);
    audit_seal(audit);
    assert_problems("[]");
    edit_first_segment(tamperings[_i].script);
    assert_problems(tamperings[_i].problems);
    reopen();
    emit(1);
    assert_problems(tamperings[_i].problems);
}

START_TEST(a_cut_off_end_is_found_and_later_records_do_not_hide_it)
{
    emit(5);
    audit_seal(audit);
    edit_first_segment("4,$d");
    assert_problems("[\"records 4 to 5 were cut off\"]");
    reopen();
    assert_problems("[\"records 4 to 5 were cut off\"]");
    emit(2);
    assert_problems("[\"records 4 to 5 were removed\"]");
}

START_TEST(a_trail_that_is_gone_altogether_is_missed)
{
    g_autofree char *directory = files_path(options.state_dir, "audit");

    emit(2);
    audit_seal(audit);
    files_remove(directory);
    reopen();
    assert_problems("[\"records 1 to 2 were cut off\"]");
}

START_TEST(a_chain_that_is_made_anew_does_not_match_the_seal)
{
    emit(2);
    audit_seal(audit);

    g_autofree char *path = first_segment();
    ChainLink link = {0};
    g_autofree char *first = record_make(TRAIL, &(Event){"a.b", .tenant = "acme"}, 1, &link);
    g_autofree char *second = record_make(TRAIL, &(Event){"a.b", .tenant = "acme"}, 1, &link);
    g_autofree char *forged = g_strconcat(first, second, NULL);
    write_text(path, forged, -1);
    reopen();
    assert_problems("[\"record 2, and perhaps those before it, was rewritten\"]");
}

START_TEST(any_changed_byte_is_found)
{
    g_autoptr(GRand) random = test_random();

    emit(3);

    g_autofree char *path = first_segment();
    g_autofree char *text = read_text(path);
    for (size_t i = 0, length = strlen(text); i < length; i++) {
        char flip = g_rand_int_range(random, 1, 256);

        text[i] ^= flip;
        write_text(path, text, length);
        text[i] ^= flip;

        auto_json json_object *reports = audit_verify(audit, NULL);
        json_object *problems =
            json_object_object_get(json_object_array_get_idx(reports, 0), "problems");
        ck_assert_msg(json_object_array_length(problems) > 0, "byte %zu", i);
    }
}

START_TEST(a_power_cut_at_any_byte_past_the_seal_leaves_a_whole_chain)
{
    g_autoptr(GRand) random = test_random();

    emit(1);
    if (_i % 2)
        audit_seal(audit);
    emit(4);

    g_autofree char *path = first_segment();
    g_autofree char *text = read_text(path);
    size_t length = strlen(text), cut = 0;
    for (int round = 0; round <= _i; round++)
        cut = g_rand_int_range(random, _i % 2 ? strcspn(text, "\n") + 1 : 0, length);

    /* A later block may have reached the disk when an earlier one has not. */
    memset(text + cut, 0, MIN(100, length - cut));
    write_text(path, text, length);
    reopen();
    emit(1);
    assert_problems("[]");
    assert_read((AuditQuery){.types = "audit.recovered"}, "trail", TRAIL);
}

START_TEST(a_killed_daemon_loses_no_record)
{
    emit(2);
    reopen();
    emit(3);
    reopen();
    assert_problems("[]");
    assert_read((AuditQuery){0}, "n", "1 2 1 2 3");
}

START_TEST(retention_leaves_a_chain_in_which_further_removals_are_found)
{
    options.max_bytes = 8192;
    reopen();
    emit(200);
    audit_seal(audit);
    reopen();
    assert_problems("[]");
    assert_read((AuditQuery){.types = "audit.trimmed"}, "reason", "audit-max-size");

    g_autofree char *path = first_segment();
    g_autofree char *expected = g_strdup_printf("[\"record %ld was removed\"]",
                                                g_ascii_strtoll(strrchr(path, '/') + 1, NULL, 10));
    ck_assert(!g_str_has_suffix(path, "0001.jsonl"));
    edit_first_segment("1d");
    assert_problems(expected);
}

START_TEST(a_flood_pushes_out_only_its_own_kind)
{
    options.max_bytes = 8192;
    reopen();
    emit(2);
    emit_for("other", "network.denied", 1);
    emit_for("acme", "network.denied", 500);
    audit_seal(audit);
    assert_read((AuditQuery){.types = "command"}, "n", "1 2");
    assert_read((AuditQuery){.tenant = "other"}, "n", "1");
    assert_read((AuditQuery){.types = "audit"}, "trail", "acme/traffic");
}

START_TEST(events_that_find_no_room_are_counted_and_break_nothing)
{
    struct rlimit usual;

    emit(1);
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){300, usual.rlim_max});
    emit(3);
    audit_seal(audit);
    setrlimit(RLIMIT_FSIZE, &usual);
    audit_seal(audit);
    assert_problems("[]");
    assert_read((AuditQuery){.types = "audit.lost"}, "events", "3");
}

static void assert_lost(const char *trail, int64_t expected)
{
    auto_json json_object *reports = audit_verify(audit, NULL);
    int64_t lost = -1;

    for (size_t i = 0; i < json_object_array_length(reports); i++)
        if (g_str_equal(message_string(json_object_array_get_idx(reports, i), "trail", ""), trail))
            lost = message_int(json_object_array_get_idx(reports, i), "lost", -1);
    ck_assert_int_eq(lost, expected);
}

START_TEST(a_loss_outlives_the_daemon_and_counts_once)
{
    struct rlimit usual;

    emit(1);
    emit_for("acme", "network.denied", 1);
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){256, usual.rlim_max});
    emit(3);
    reopen();
    emit(2);
    emit_for("acme", "network.denied", 7);
    setrlimit(RLIMIT_FSIZE, &usual);
    for (int restarts = 0; restarts < 3; restarts++) {
        assert_lost(TRAIL, 5);
        assert_lost("acme/traffic", 7);
        reopen();
    }
    assert_read((AuditQuery){.types = "audit.lost"}, "events", "5 7");
    assert_problems("[]");
}

START_TEST(a_follower_gets_the_latest_and_then_each_new_record_once)
{
    options.max_bytes = 4096;
    reopen();
    emit(9);

    g_autoptr(AuditReader) reader =
        audit_reader_new(audit, &(AuditQuery){.last = 4, .follow = true});
    g_autofree char *latest = drain(reader, "n");
    emit(5);
    g_autofree char *later = drain(reader, "n");
    emit_for("new", "key.created", 1);
    g_autofree char *elsewhere = drain(reader, "n");

    ck_assert_str_eq(latest, "6 7 8 9");
    ck_assert_str_eq(later, "1 2 3 4 5");
    ck_assert_str_eq(elsewhere, "1");
}

START_TEST(any_text_makes_one_bounded_record)
{
    g_autoptr(GRand) random = test_random();
    char text[3 * RECORD_MAX_TEXT];

    for (int round = 0; round < 200; round++) {
        int length = g_rand_int_range(random, 0, sizeof text);
        ChainLink link = {0}, own, previous;

        for (int i = 0; i < length; i++)
            text[i] = g_rand_int_range(random, 1, 256);
        text[length] = '\0';

        auto_json json_object *details = event_details("path", text, NULL);
        g_autofree char *line =
            record_make(TRAIL, &(Event){"a.b", "", .details = details}, 1, &link);
        ck_assert_uint_eq(strcspn(line, "\n"), strlen(line) - 1);
        ck_assert_uint_lt(strlen(line), 6 * RECORD_MAX_TEXT);
        ck_assert(record_check(line, strlen(line) - 1, &own, &previous));
        ck_assert(chain_link_equal(&own, &link));
    }
}

START_TEST(a_denial_says_what_to_allow_unless_that_would_not_help)
{
    auto_json json_object *details =
        event_with(event_details("host", "2001:db8::1", NULL), "port", 22);
    g_autofree char *plain = event_summary("network.denied", details);

    message_set_string(details, "hint", "it is private");

    g_autofree char *hinted = event_summary("network.denied", details);
    ck_assert_str_eq(plain, "[2001:db8::1]:22 (to permit it: --allow [2001:db8::1]:22)");
    ck_assert_str_eq(hinted, "[2001:db8::1]:22 (it is private)");
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("audit");
    TCase *tests = tcase_create("audit");

    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, tampering_is_named_and_stays_found_after_a_restart, 0,
                        G_N_ELEMENTS(tamperings));
    tcase_add_test(tests, a_cut_off_end_is_found_and_later_records_do_not_hide_it);
    tcase_add_test(tests, a_trail_that_is_gone_altogether_is_missed);
    tcase_add_test(tests, a_chain_that_is_made_anew_does_not_match_the_seal);
    tcase_add_test(tests, any_changed_byte_is_found);
    tcase_add_loop_test(tests, a_power_cut_at_any_byte_past_the_seal_leaves_a_whole_chain, 0, 10);
    tcase_add_test(tests, a_killed_daemon_loses_no_record);
    tcase_add_test(tests, retention_leaves_a_chain_in_which_further_removals_are_found);
    tcase_add_test(tests, a_flood_pushes_out_only_its_own_kind);
    tcase_add_test(tests, events_that_find_no_room_are_counted_and_break_nothing);
    tcase_add_test(tests, a_loss_outlives_the_daemon_and_counts_once);
    tcase_add_test(tests, a_follower_gets_the_latest_and_then_each_new_record_once);
    tcase_add_test(tests, any_text_makes_one_bounded_record);
    tcase_add_test(tests, a_denial_says_what_to_allow_unless_that_would_not_help);
    suite_add_tcase(suite, tests);
    return suite;
}
