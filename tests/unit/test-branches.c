/* Branches, keeping, undoing and pruning, on a real repository. Sandboxes are only names here. */
#include "common/files.h"
#include "common/timestamp.h"
#include "daemon/service/workspace/branches.h"
#include "daemon/service/workspace/edits.h"
#include "daemon/service/workspace/revision.h"
#include "tests/unit/suite.h"

static const Author operator_;

static char *directory;
static Store *store;
static GPtrArray *registers; /* one for each start. Like the daemon, a test never closes one */
static Workspace *main_branch;
static GPtrArray *users;
static json_object *notices;

static int64_t plenty(const char *tenant G_GNUC_UNUSED, const char *sandbox G_GNUC_UNUSED,
                      GError **why G_GNUC_UNUSED, void *context G_GNUC_UNUSED)
{
    return INT64_MAX / 2;
}

static GPtrArray *list_users(const Workspace *workspace G_GNUC_UNUSED, void *context G_GNUC_UNUSED,
                             GError **error G_GNUC_UNUSED)
{
    return g_ptr_array_ref(users);
}

static Workspaces *start(void)
{
    Workspaces *workspaces =
        workspaces_open(store, events_new(), directory, plenty, list_users, NULL, NULL);

    ck_assert_ptr_nonnull(workspaces);
    g_ptr_array_add(registers, workspaces);
    return workspaces;
}

static void restart(void)
{
    workspace_unref(main_branch);
    main_branch = workspaces_find(start(), &operator_, "w", NULL);
}

static void set_up(void)
{
    directory = g_dir_make_tmp("hutch-XXXXXX", NULL);
    store = store_open(directory, NULL);
    registers = registers ?: g_ptr_array_new();
    users = g_ptr_array_new_with_free_func(g_free);
    notices = json_object_new_array();
    main_branch = workspaces_create(start(), &operator_, "acme", "w", (WorkspaceLimits){0}, NULL);
}

static void tear_down(void)
{
    workspace_unref(main_branch);
    json_object_put(notices);
    g_ptr_array_unref(users);
    store_close(store);
    files_remove(directory);
    g_free(directory);
}

/* A sandbox that has no branch is on main. The result is the register's. */
static Workspace *branch_of(const char *sandbox)
{
    g_autoptr(Workspace) branch = workspace_get_branch(main_branch, sandbox);

    return branch ?: main_branch;
}

static Author author_of(const char *sandbox)
{
    return (Author){.tenant = "acme", .actor.key = "key", .sandbox = sandbox};
}

static gssize yield_text(const void **data, void *context, GError **error G_GNUC_UNUSED)
{
    const char **text = context;
    size_t length = strlen(*text);

    *data = *text;
    *text += length;
    return length;
}

static void put(const char *sandbox, const char *path, const char *text)
{
    Author author = author_of(sandbox);
    WriteOptions placing = {path, ATTRIBUTES_UNCHANGED, .force = true};

    ck_assert_int_gt(
        workspace_write_file(branch_of(sandbox), &author, &placing, yield_text, &text, NULL), 0);
}

static bool append(const void *data, size_t length, void *text, GError **error G_GNUC_UNUSED)
{
    return g_string_append_len(text, data, length);
}

/* As "a=1 b=2". */
static char *files_of(const char *sandbox)
{
    g_autoptr(View) view = view_open(branch_of(sandbox), &operator_);
    g_autoptr(Version) newest = view_version(view, VERSION_NEWEST, NULL);
    g_autoptr(GPtrArray) entries = view_list(view, newest, "", 1, NULL);
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < entries->len; i++) {
        const Difference *entry = entries->pdata[i];

        g_string_append_printf(text, "%s%s=", i ? " " : "", entry->name);
        ck_assert(view_read(view, &entry->after, append, text, NULL));
    }
    return g_string_free(text, FALSE);
}

#define assert_files(sandbox, expected)             \
    do {                                            \
        g_autofree char *found = files_of(sandbox); \
        ck_assert_str_eq(found, expected);          \
    } while (0)

/* Moments are told apart by the millisecond. */
static int64_t tick(void)
{
    int64_t now = now_ms();

    while (now_ms() == now)
        g_usleep(100);
    return now;
}

static void fork_from(const char *parent, const char *child)
{
    Author author = author_of(child);
    Workspace *from = branch_of(parent);

    workspace_unpin(workspace_make_branch(from, workspace_newest(from), parent, &author, NULL));
}

static int64_t keep(const char *sandbox)
{
    Author author = author_of(sandbox);

    return workspace_keep(branch_of(sandbox), &author, notices, NULL);
}

static void add_user(WorkspaceUser user)
{
    g_ptr_array_add(users, g_memdup2(&user, sizeof user));
}

static void let_live(const char *sandbox)
{
    add_user((WorkspaceUser){(char *)sandbox,
                             .at.branch = (char *)workspace_branch_id(branch_of(sandbox))});
}

static SnapshotPoint snapshot(const char *sandbox)
{
    Workspace *branch = branch_of(sandbox);
    SnapshotPoint moment = {(char *)workspace_branch_id(branch), workspace_newest(branch), tick()};

    add_user((WorkspaceUser){"snapshot", true, moment});
    return moment;
}

static void roll_back(const char *sandbox, SnapshotPoint moment)
{
    Author author = author_of(sandbox);

    ck_assert(workspace_undo(branch_of(sandbox), &author, &moment, notices, NULL));
}

static PruneResult prune(Retention kept)
{
    PruneResult pruned;

    ck_assert(workspace_prune(main_branch, &operator_, kept, &pruned, NULL));
    return pruned;
}

START_TEST(a_branch_is_private_stores_nothing_and_survives_a_restart)
{
    put("parent", "a", "1");

    int64_t stored = workspace_stored_bytes(main_branch);
    fork_from("parent", "one");
    fork_from("parent", "two");
    restart();
    ck_assert_int_eq(workspace_stored_bytes(main_branch), stored);

    put("one", "a", "2");
    put("parent", "b", "3");
    restart();
    assert_files("one", "a=2");
    assert_files("two", "a=1");
    assert_files("parent", "a=1 b=3");
}
END_TEST

START_TEST(keeping_adds_to_what_others_saved_and_can_be_repeated)
{
    fork_from("parent", "one");
    put("one", "a", "1");
    put("parent", "b", "2");
    ck_assert_int_eq(keep("one"), 2);
    assert_files("parent", "a=1 b=2");
    assert_files("one", "a=1");

    put("parent", "a", "3");
    restart();
    ck_assert_int_eq(keep("one"), 3);
    put("one", "c", "4");
    keep("one");
    assert_files("parent", "a=3 b=2 c=4");
    ck_assert_uint_eq(json_object_array_length(notices), 0);
}
END_TEST

START_TEST(in_a_conflict_the_kept_file_has_the_name_and_the_other_is_beside_it)
{
    put("parent", "a", "0");
    fork_from("parent", "one");
    put("one", "a", "1");
    put("parent", "a", "2");
    keep("one");
    assert_files("parent", "a=1 a.conflict-3=2");
    ck_assert_uint_eq(json_object_array_length(notices), 1);
}
END_TEST

static const char *const orders[][3] = {
    {"child", "left", "right"}, {"left", "child", "right"}, {"right", "left", "child"}};

START_TEST(what_forks_of_a_fork_have_in_common_is_kept_once)
{
    fork_from("parent", "child");
    put("child", "common", "1");
    fork_from("child", "left");
    fork_from("child", "right");
    put("child", "c", "c");
    put("left", "l", "l");
    put("right", "r", "r");

    keep(orders[_i][0]);
    put("parent", "common", "2");
    restart();
    keep(orders[_i][1]);
    keep(orders[_i][2]);
    assert_files("parent", "c=c common=2 l=l r=r");
}
END_TEST

START_TEST(a_crash_just_after_a_keeping_s_version_does_not_make_it_happen_twice)
{
    g_autofree char *file =
        files_path(directory, "workspaces/%s/refs/branches/one.json", workspace_id(main_branch));

    fork_from("parent", "one");
    put("one", "a", "1");

    auto_json json_object *before = files_read_json(file, NULL);
    keep("one");
    ck_assert(files_replace_json(file, before, NULL));
    restart();
    put("parent", "a", "2");
    keep("one");
    assert_files("parent", "a=2");
}
END_TEST

START_TEST(keeping_is_refused_whole_by_a_grant_or_a_quota)
{
    fork_from("parent", "one");
    put("one", "a", "1");
    put("one", "b", "2");
    for (Right right = RIGHT_NONE; right < RIGHT_WRITE; right++) {
        ck_assert(workspace_grant(main_branch, &operator_, "key", right, "b", NULL));
        ck_assert_int_eq(keep("one"), -1);
    }
    ck_assert(workspace_grant(main_branch, &operator_, "key", RIGHT_WRITE, "b", NULL));
    ck_assert(workspace_set_limits(main_branch, &operator_, (WorkspaceLimits){.files = 1}, NULL));
    ck_assert_int_eq(keep("one"), -1);
    assert_files("parent", "");

    ck_assert(workspace_set_limits(main_branch, &operator_, (WorkspaceLimits){.files = 2}, NULL));
    keep("one");
    assert_files("parent", "a=1 b=2");
}
END_TEST

/* The second time, the snapshots have no version on record. */
START_TEST(a_rollback_undoes_only_the_sandbox_s_own_changes_in_either_direction)
{
    put("own", "a", "1");

    SnapshotPoint early = snapshot("own");
    put("own", "a", "2");
    put("other", "b", "3");
    put("own", "c", "4");

    SnapshotPoint late = snapshot("own");
    early.version = _i ? -1 : early.version;
    late.version = _i ? -1 : late.version;
    for (int round = 0; round < 2; round++) {
        roll_back("own", early);
        assert_files("own", "a=1 b=3");
        roll_back("own", late);
        assert_files("own", "a=2 b=3 c=4");
    }
    ck_assert_int_eq(workspace_newest(main_branch), 8);
    ck_assert_uint_eq(json_object_array_length(notices), 0);
}
END_TEST

START_TEST(a_rollback_leaves_a_file_that_another_has_changed_since_and_says_so)
{
    SnapshotPoint moment = snapshot("own");

    put("own", "a", "1");
    put("other", "a", "2");
    roll_back("own", moment);
    assert_files("own", "a=2");
    ck_assert_uint_eq(json_object_array_length(notices), 1);
}
END_TEST

START_TEST(a_second_rollback_does_not_take_what_another_wrote_after_the_first)
{
    SnapshotPoint moment = snapshot("own");

    put("own", "a", "1");
    put("other", "b", "2");
    roll_back("own", moment);
    put("other", "a", "1");
    roll_back("own", moment);
    assert_files("own", "a=1 b=2");
}
END_TEST

START_TEST(a_fork_can_go_back_to_before_it_was_forked)
{
    SnapshotPoint moment = snapshot("parent");

    put("parent", "a", "1");
    put("other", "b", "2");
    fork_from("parent", "child");
    put("child", "c", "3");
    fork_from("child", "grandchild");
    put("grandchild", "d", "4");

    SnapshotPoint later = snapshot("grandchild");
    roll_back("grandchild", moment);
    assert_files("grandchild", "b=2");
    assert_files("child", "a=1 b=2 c=3");
    roll_back("grandchild", later);
    assert_files("grandchild", "a=1 b=2 c=3 d=4");
}
END_TEST

START_TEST(pruning_retains_what_a_rollback_needs_until_the_snapshot_goes)
{
    let_live("own");
    put("own", "a", "1");

    SnapshotPoint moment = snapshot("own");
    put("own", "a", "2");
    put("other", "b", "3");
    put("other", "b", "4");
    ck_assert_int_eq(prune((Retention){.count = 1}).versions, 3);
    restart();
    roll_back("own", moment);
    assert_files("own", "a=1 b=4");

    prune((Retention){.count = 1});
    g_ptr_array_set_size(users, 1);
    ck_assert_int_gt(prune((Retention){.count = 1}).bytes, 0);
    assert_files("own", "a=1 b=4");
}
END_TEST

START_TEST(a_rollback_that_pruning_may_have_cut_short_says_so)
{
    SnapshotPoint moment = {.version = -1, .time_ms = tick()};

    put("own", "a", "1");
    put("own", "b", "2");
    prune((Retention){.count = 1});
    roll_back("own", moment);
    ck_assert_uint_eq(json_object_array_length(notices), 1);
}
END_TEST

START_TEST(pruning_removes_only_the_branches_that_nothing_needs)
{
    put("parent", "a", "1");
    fork_from("parent", "gone");
    put("gone", "b", "lost");
    fork_from("parent", "ancestor");
    put("ancestor", "b", "2");
    fork_from("ancestor", "live");
    for (int i = 0; i < 3; i++)
        put("live", "c", (char[]){'1' + i, 0});
    put("parent", "a", "4");
    let_live("live");

    ck_assert_int_eq(prune((Retention){.age_ms = 3600 * 1000}).branches, 0);
    ck_assert_int_eq(prune((Retention){.count = 1}).branches, 1);
    restart();
    ck_assert_ptr_eq(branch_of("gone"), main_branch);
    keep("live");
    assert_files("parent", "a=4 b=2 c=3");

    ck_assert_int_eq(prune((Retention){.count = 1}).branches, 1);
    put("live", "c", "5");
    keep("live");
    assert_files("parent", "a=4 b=2 c=5");
}
END_TEST

START_TEST(a_fork_s_snapshot_keeps_its_version_through_pruning)
{
    Author copy = author_of("copy");

    fork_from("parent", "one");
    put("one", "a", "1");

    SnapshotPoint moment = snapshot("one");
    put("one", "a", "2");
    prune((Retention){.count = 1});
    workspace_unpin(workspace_make_branch(branch_of("one"), moment.version, "one", &copy, NULL));
    assert_files("copy", "a=1");
}
END_TEST

START_TEST(branches_without_changes_or_a_sandbox_do_not_pile_up)
{
    fork_from("parent", "changed");
    put("changed", "a", "1");
    fork_from("parent", "live");
    let_live("live");
    for (int i = 0; i < 1000; i++) {
        g_autofree char *id = g_strdup_printf("%d", i);

        fork_from("parent", id);
    }

    g_autoptr(GPtrArray) left = workspace_list_branches(main_branch, &operator_, "");
    ck_assert_uint_eq(left->len, 4);
    ck_assert_ptr_ne(branch_of("changed"), main_branch);
    ck_assert_ptr_ne(branch_of("live"), main_branch);
}
END_TEST

START_TEST(a_claim_keeps_a_workspace_and_a_new_branch_from_being_removed)
{
    Author author = author_of("one");
    g_autoptr(GError) error = NULL;
    Workspace *branch = workspace_make_branch(main_branch, 0, "parent", &author, NULL);

    ck_assert_int_eq(prune((Retention){.count = 1}).branches, 0);
    ck_assert(!workspace_remove(main_branch, &operator_, &error));
    ck_assert(error_is(error, ERROR_CONFLICT));
    workspace_unpin(branch);
    ck_assert(workspace_remove(main_branch, &operator_, NULL));
    ck_assert(!workspace_pin(main_branch, NULL));
}
END_TEST

START_TEST(a_stamp_names_its_own_branch_s_version_in_any_other)
{
    fork_from("parent", "one");
    put("one", "a", "1");
    put("parent", "b", "2");

    g_autoptr(View) one = view_open(branch_of("one"), &operator_);
    g_autoptr(View) parent = view_open(main_branch, &operator_);
    g_autoptr(Version) meant = view_version(one, 1, NULL);
    g_autoptr(Version) found = view_version_at_stamp(parent, view_stamp(one, 1));
    ck_assert(git_oid_equal(&found->commit, &meant->commit));
    ck_assert_ptr_null(view_version_at_stamp(parent, view_stamp(one, 2)));
}
END_TEST

START_TEST(a_stamp_reaches_no_branch_of_another_tenant)
{
    Author owner = author_of("one"), stranger = {.tenant = "other", .actor.key = "key"};
    g_autoptr(Workspace) shared =
        workspaces_create(start(), &operator_, NULL, "shared", (WorkspaceLimits){0}, NULL);

    ck_assert(workspace_grant(shared, &operator_, "key", RIGHT_WRITE, "**", NULL));
    workspace_unpin(workspace_make_branch(shared, 0, "parent", &owner, NULL));

    g_autoptr(Workspace) branch = workspace_get_branch(shared, "one");
    g_autoptr(View) inside = view_open(branch, &owner);
    g_autoptr(View) own = view_open(shared, &owner), foreign = view_open(shared, &stranger);
    g_autoptr(Version) found = view_version_at_stamp(own, view_stamp(inside, 0));
    ck_assert_ptr_nonnull(found);
    ck_assert_ptr_null(view_version_at_stamp(foreign, view_stamp(inside, 0)));
}
END_TEST

static void add_files(int count)
{
    g_autoptr(Revision) revision = revision_new(main_branch, &operator_);
    Node node = node_new(NODE_FILE);
    const char *text = "";

    ck_assert(revision_store(revision, &node, yield_text, &text, NULL));
    ck_assert(revision_begin(revision, NULL));
    for (int i = 0; i < count; i++) {
        g_autofree char *name = g_strdup_printf("file-%d", i);

        ck_assert(revision_put(revision, name, node, NULL));
    }
    ck_assert_int_gt(revision_commit(revision, "test", NULL), 0);
}

/* Removes the parts of the top folder that have not changed since version 1. */
static void remove_unchanged_trees(void)
{
    g_autofree char *path = files_path(directory, "workspaces/%s", workspace_id(main_branch));
    g_autoptr(View) view = view_open(main_branch, &operator_);
    g_autoptr(Version) first = view_version(view, 1, NULL);
    g_autoptr(Version) newest = view_version(view, VERSION_NEWEST, NULL);
    g_autoptr(Objects) objects = objects_open(path);
    g_autoptr(git_tree) before = NULL, after = NULL;

    git_tree_lookup(&before, objects_repository(objects), &first->root.id);
    git_tree_lookup(&after, objects_repository(objects), &newest->root.id);
    for (size_t i = 0; i < git_tree_entrycount(before); i++) {
        const git_oid *id = git_tree_entry_id(git_tree_entry_byindex(before, i));
        const char *digits = git_oid_tostr_s(id);
        g_autofree char *file = files_path(path, "objects/%.2s/%s", digits, digits + 2);

        if (git_tree_entry_byid(after, id))
            files_remove(file);
    }
}

static size_t count_own_versions(const char *path)
{
    g_autoptr(View) view = view_open(main_branch, &operator_);
    auto_json json_object *log = view_log(view, &(LogQuery){path, .sandbox = "own"}, NULL);

    ck_assert_ptr_nonnull(log);
    return json_object_array_length(log);
}

/* If it read them, each version would cost more as the workspace grew. */
START_TEST(a_path_s_log_reads_no_tree_that_a_version_left_alone)
{
    add_files(1000);
    put("own", "file-1", "1");
    put("own", "folder/a", "2");
    put("own", "file-1", "3");
    remove_unchanged_trees();
    ck_assert_uint_eq(count_own_versions("file-0"), 0);
    ck_assert_uint_eq(count_own_versions("file-1"), 2);
    ck_assert_uint_eq(count_own_versions("folder"), 1);
    ck_assert_uint_eq(count_own_versions("folder/a"), 1);
    ck_assert_uint_eq(count_own_versions("folder/b"), 0);
}
END_TEST

enum {
    WRITERS = 3,
    STEPS = 150,
};

/* The first two write to main, and the last is a fork. Each has one file, named as it is. */
static const char *const writers[WRITERS] = {"a", "b", "c"};

typedef struct {
    int now, saved; /* what its file holds, and held at its snapshot */
    SnapshotPoint moment;
} Writer;

static void put_number(const char *sandbox, int number)
{
    g_autofree char *text = g_strdup_printf("%d", number);

    put(sandbox, sandbox, text);
}

START_TEST(random_writes_rollbacks_keepings_prunings_and_restarts_agree_with_a_model)
{
    g_autoptr(GRand) random = test_random();
    Writer model[WRITERS] = {0};
    int kept = 0;

    for (int i = 0; i < WRITERS; i++)
        put_number(writers[i], 0);
    fork_from("a", "c");
    for (int i = 0; i < WRITERS; i++) {
        let_live(writers[i]);
        model[i].moment = snapshot(writers[i]);
    }
    for (int step = 1; step <= STEPS; step++) {
        int who = g_rand_int_range(random, 0, WRITERS), action = g_rand_int_range(random, 0, 10);
        Writer *writer = &model[who];

        if (action < 4) {
            put_number(writers[who], writer->now = step);
        } else if (action < 6) {
            roll_back(writers[who], writer->moment);
            writer->now = writer->saved;
        } else if (action == 6) {
            writer->moment.version = workspace_newest(branch_of(writers[who]));
            ((WorkspaceUser *)users->pdata[2 * who + 1])->at = writer->moment;
            writer->saved = writer->now;
        } else if (action == 7) {
            keep("c");
            kept = model[2].now;
        } else if (action == 8) {
            prune((Retention){.count = who + 1});
        } else {
            restart();
        }

        g_autofree char *shared =
            g_strdup_printf("a=%d b=%d c=%d", model[0].now, model[1].now, kept);
        g_autofree char *private = g_strdup_printf("a=0 b=0 c=%d", model[2].now);
        assert_files("a", shared);
        assert_files("c", private);
    }
    ck_assert_uint_eq(json_object_array_length(notices), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("branches");
    TCase *tests = tcase_create("branches");

    tcase_set_timeout(tests, 120);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_branch_is_private_stores_nothing_and_survives_a_restart);
    tcase_add_test(tests, keeping_adds_to_what_others_saved_and_can_be_repeated);
    tcase_add_test(tests, in_a_conflict_the_kept_file_has_the_name_and_the_other_is_beside_it);
    tcase_add_loop_test(tests, what_forks_of_a_fork_have_in_common_is_kept_once, 0,
                        G_N_ELEMENTS(orders));
    tcase_add_test(tests, a_crash_just_after_a_keeping_s_version_does_not_make_it_happen_twice);
    tcase_add_test(tests, keeping_is_refused_whole_by_a_grant_or_a_quota);
    tcase_add_loop_test(tests, a_rollback_undoes_only_the_sandbox_s_own_changes_in_either_direction,
                        0, 2);
    tcase_add_test(tests, a_rollback_leaves_a_file_that_another_has_changed_since_and_says_so);
    tcase_add_test(tests, a_second_rollback_does_not_take_what_another_wrote_after_the_first);
    tcase_add_test(tests, a_fork_can_go_back_to_before_it_was_forked);
    tcase_add_test(tests, pruning_retains_what_a_rollback_needs_until_the_snapshot_goes);
    tcase_add_test(tests, a_rollback_that_pruning_may_have_cut_short_says_so);
    tcase_add_test(tests, pruning_removes_only_the_branches_that_nothing_needs);
    tcase_add_test(tests, a_fork_s_snapshot_keeps_its_version_through_pruning);
    tcase_add_test(tests, branches_without_changes_or_a_sandbox_do_not_pile_up);
    tcase_add_test(tests, a_claim_keeps_a_workspace_and_a_new_branch_from_being_removed);
    tcase_add_test(tests, a_stamp_names_its_own_branch_s_version_in_any_other);
    tcase_add_test(tests, a_stamp_reaches_no_branch_of_another_tenant);
    tcase_add_test(tests, a_path_s_log_reads_no_tree_that_a_version_left_alone);
    tcase_add_test(tests,
                   random_writes_rollbacks_keepings_prunings_and_restarts_agree_with_a_model);
    suite_add_tcase(suite, tests);
    return suite;
}
