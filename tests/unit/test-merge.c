/* Merges on a real repository, with copies that behave as a guest's does. */
#include "common/files.h"
#include "daemon/service/workspace/merge.h"
#include "daemon/service/workspace/private.h"
#include "tests/unit/suite.h"

enum {
    PAGE = 512
};

static char *directory;
static Workspace *workspace;
static Store *store;
static int conflicts;

static int64_t room_left(const char *tenant G_GNUC_UNUSED, const char *sandbox G_GNUC_UNUSED,
                         GError **why, void *context G_GNUC_UNUSED)
{
    (fail)(why, ERROR_QUOTA, "no room");
    return INT32_MAX;
}

static GPtrArray *list_users(const Workspace *used G_GNUC_UNUSED, void *context G_GNUC_UNUSED,
                             GError **error G_GNUC_UNUSED)
{
    return g_ptr_array_new();
}

static void set_up(void)
{
    static Workspaces *workspaces;

    directory = g_dir_make_tmp("hutch-XXXXXX", NULL);
    store = store_open(directory, NULL);
    workspaces = workspaces_open(store, events_new(), directory, room_left, list_users, NULL, NULL);
    workspace = workspaces_create(workspaces, &(Author){0}, "", "w", (WorkspaceLimits){0}, NULL);
    ck_assert_ptr_nonnull(workspace);
}

static void tear_down(void)
{
    files_remove(directory);
}

typedef struct {
    char text[2 * PAGE]; /* "" for a file that is not there. One that begins with "#" is a page */
    uint64_t token;
    bool is_changed, is_open, is_held;
} File;

/* It has no pointers, so that a snapshot of it is an assignment. */
typedef struct {
    const char *sandbox;
    bool is_old; /* it cannot name its exchanges */
    uint64_t stamp, unanswered[256];
    size_t unanswered_count, count;
    char paths[24][64];
    File files[24], *receiving;
    int deltas_left; /* before the link is cut */
} Copy;

static File *file_at(Copy *copy, const char *path)
{
    for (size_t i = 0; i < copy->count; i++)
        if (g_str_equal(copy->paths[i], path))
            return &copy->files[i];
    ck_assert_uint_lt(copy->count, G_N_ELEMENTS(copy->files));
    g_strlcpy(copy->paths[copy->count], path, sizeof *copy->paths);
    return &copy->files[copy->count++];
}

static void add_to(Copy *copy, const char *path, const char *text)
{
    File *file = file_at(copy, path);

    ck_assert_uint_lt(g_strlcat(file->text, text, sizeof file->text), sizeof file->text);
    file->is_changed = true;
}

static void put(Copy *copy, const char *path, const char *text)
{
    *file_at(copy, path)->text = '\0';
    add_to(copy, path, text);
}

static gssize read_once(const void **data, void *context, GError **error G_GNUC_UNUSED)
{
    GString *contents = context;
    gssize length = contents->len;

    *data = contents->str;
    contents->len = 0;
    return length;
}

static void take(Merge *merge, Delta delta, const char *text)
{
    g_autoptr(GString) contents = g_string_new(text);

    while (*text == '#' && contents->len % PAGE)
        g_string_append_c(contents, '\0');
    delta.size = contents->len;
    ck_assert(merge_take(merge, &delta, read_once, contents, NULL));
}

static void offer(Copy *copy, Merge *merge, bool everything)
{
    for (size_t i = 0; i < copy->count; i++) {
        const File *file = &copy->files[i];
        Delta delta = {*file->text ? DELTA_FILE : DELTA_GONE, 0644, .token = file->token,
                       .path = copy->paths[i]};

        if (file->is_changed || everything)
            take(merge, delta, file->text);
        else if (file->is_held && copy->is_old)
            take(merge, (Delta){DELTA_GONE, .path = delta.path}, "");
        else if (file->is_held)
            take(merge, (Delta){DELTA_HELD, .token = file->token, .path = delta.path}, "");
    }
    copy->unanswered[copy->unanswered_count++] = merge_id(merge);
    for (size_t i = 0; !copy->is_old && i < copy->unanswered_count; i++)
        take(merge, (Delta){DELTA_UNANSWERED, .token = copy->unanswered[i]}, "");
    take(merge, (Delta){DELTA_END, .token = copy->stamp}, "");
}

static bool receive(const Delta *delta, void *context, GError **error)
{
    Copy *copy = context;
    bool is_about_file =
        delta->kind == DELTA_FILE || delta->kind == DELTA_GONE || delta->kind == DELTA_KEPT;
    File *file = is_about_file ? file_at(copy, delta->path) : NULL;

    ck_assert(!copy->is_old || delta->kind <= DELTA_BUSY);
    if (copy->deltas_left-- == 0)
        return (fail)(error, ERROR_GUEST_LOST, "cut");
    copy->stamp = 0;
    copy->receiving = NULL;
    if (!file)
        return true;
    if (delta->kind == DELTA_KEPT) {
        file->token = delta->token;
        file->is_changed = file->is_held = false;
    } else if (file->is_open) {
        file->is_held = file->is_changed || file->is_held || file->token != delta->token;
    } else {
        *(copy->receiving = file) = (File){.token = delta->token};
    }
    return true;
}

static bool receive_contents(const void *data, size_t length, void *context,
                             GError **error G_GNUC_UNUSED)
{
    File *file = ((Copy *)context)->receiving;

    if (file)
        strncat(file->text, data, MIN(length, sizeof file->text - strlen(file->text) - 1));
    return true;
}

static void count_conflict(const Notice *notice, void *context G_GNUC_UNUSED)
{
    conflicts += g_str_equal(notice->kind, "conflict");
}

enum {
    UNCOMMITTED = -2,
    UNCUT = -1,
};

/* CUT is one of those two, or the number of the host's deltas that arrive. */
static void exchange(Copy *copy, int cut)
{
    Author author = {.sandbox = copy->sandbox};
    auto_json json_object *resent = json_object_new_array();
    _Atomic Deadline limit = DEADLINE_NEVER;
    CatchUpResult catch_up;

    for (int round = 0;; round++) {
        g_autoptr(Merge) merge = merge_new(workspace, &author, false, count_conflict, NULL);
        g_autoptr(GError) error = NULL;

        offer(copy, merge, round > 0);
        if (cut == UNCOMMITTED)
            return;
        if (!merge_commit(merge, "command", &limit, resent, &error)) {
            ck_assert_msg(merge_needs_more(merge) && round < 3, "%s", error->message);
            continue;
        }
        copy->deltas_left = cut;
        if (merge_catch_up(merge, &(DeltaSink){receive, receive_contents, copy}, &catch_up, NULL)) {
            copy->stamp = catch_up.stamp;
            copy->unanswered_count = 0;
        }
        return;
    }
}

static void save(Copy *copy)
{
    exchange(copy, UNCUT);
}

/* EXPECTED is "PATH=TEXT " for each file of the newest version. */
static void assert_files(const char *expected)
{
    Copy fresh = {.sandbox = "fresh"};
    g_autoptr(GString) listing = g_string_new(NULL);

    save(&fresh);
    for (size_t i = 0; i < fresh.count; i++)
        g_string_append_printf(listing, "%s=%s ", fresh.paths[i], fresh.files[i].text);
    ck_assert_str_eq(listing->str, expected);
}

static Copy a = {.sandbox = "a"}, b = {.sandbox = "b"};

static void share(const char *path, const char *text)
{
    put(&a, path, text);
    save(&a);
    save(&b);
}

START_TEST(edits_to_different_lines_merge_and_those_to_the_same_are_both_kept)
{
    share("f", "1\n2\n3\n");
    share("g", "1\n");
    put(&a, "f", "a\n2\n3\n");
    put(&a, "g", "a\n");
    put(&b, "f", "1\n2\nb\n");
    put(&b, "g", "b\n");
    save(&a);
    save(&b);
    assert_files("f=a\n2\nb\n g=a\n g.conflict-4=b\n ");
    ck_assert_int_eq(conflicts, 1);
}
END_TEST

/* Three writers append the same few lines, some through files that they keep open. */
START_TEST(every_append_arrives_once_wherever_exchanges_are_cut)
{
    g_autoptr(GRand) random = test_random();
    Copy copies[] = {a, b, {.sandbox = "c", .is_old = _i}};
    int written = 0;

    for (int step = 0; step < 400; step++) {
        Copy *copy = &copies[g_rand_int_range(random, 0, G_N_ELEMENTS(copies))];

        if (g_rand_int_range(random, 0, 6) == 0)
            file_at(copy, "r.log")->is_open ^= true;
        if (g_rand_boolean(random)) {
            add_to(copy, "r.log", g_rand_boolean(random) ? "x\n" : "y\n");
            written++;
        }
        exchange(copy, g_rand_int_range(random, UNCOMMITTED, 4));
    }
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(copies); i++) {
        file_at(&copies[i % 3], "r.log")->is_open = false;
        save(&copies[i % 3]);
    }
    ck_assert_int_eq(conflicts, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(copies); i++)
        ck_assert_uint_eq(strlen(file_at(&copies[i], "r.log")->text), 2 * (size_t)written);
}
END_TEST

START_TEST(a_lone_sandbox_never_conflicts_with_itself)
{
    static const char *const paths[] = {"f", "r.log", ".git/HEAD", "a.db", "a.db-wal"};
    g_autoptr(GRand) random = test_random();
    Copy copy = {.sandbox = "a", .is_old = _i}, snapshot = copy;

    for (int step = 0; step < 300; step++) {
        const char *path = paths[g_rand_int_range(random, 0, G_N_ELEMENTS(paths))];
        g_autofree char *text = g_strdup_printf("%s%d\n", *path == 'a' ? "#" : "", step);

        put(&copy, path, g_rand_int_range(random, 0, 5) ? text : "");
        if (g_rand_int_range(random, 0, 10) == 0)
            snapshot = copy;
        exchange(&copy, g_rand_int_range(random, UNCOMMITTED, 3));
        if (g_rand_int_range(random, 0, 10) == 0)
            copy = snapshot;
        ck_assert_msg(conflicts == 0, "at step %d", step);
    }
    put(&copy, "f", "last\n");
    save(&copy);
    save(&b);
    ck_assert_str_eq(file_at(&b, "f")->text, "last\n");
}
END_TEST

START_TEST(a_fork_does_not_repeat_what_its_parent_was_never_answered_for)
{
    add_to(&a, "r.log", "1\n");
    exchange(&a, 0);
    b = a;
    b.sandbox = "b";
    add_to(&a, "r.log", "a\n");
    add_to(&b, "r.log", "b\n");
    save(&a);
    save(&b);
    assert_files("r.log=1\na\nb\n ");
}
END_TEST

START_TEST(a_file_that_was_made_and_removed_across_a_cut_is_gone)
{
    put(&a, "f", "1\n");
    exchange(&a, 0);
    put(&a, "f", "");
    save(&a);
    assert_files("");
}
END_TEST

/* The sides have changed different files. With _i, the loser's stamp means nothing. */
START_TEST(a_repository_is_put_aside_whole_and_only_once)
{
    share("r/.git/HEAD", "h");
    share("r/.git/main", "0");
    put(&a, "r/.git/main", "a");
    put(&a, "r/a", "a");
    put(&b, "r/.git/topic", "b");
    put(&b, "r/b", "b");
    b.stamp = _i ? 0 : b.stamp;
    save(&a);
    exchange(&b, 0);
    save(&b);
    assert_files("r/.git/HEAD=h r/.git/main=a r/.git.conflict-4/HEAD=h r/.git.conflict-4/main=0 "
                 "r/.git.conflict-4/topic=b r/a=a r/b=b ");
    ck_assert_int_eq(conflicts, 1);
    ck_assert_str_eq(file_at(&b, "r/.git/topic")->text, "");
}
END_TEST

START_TEST(a_database_is_put_aside_with_side_files_that_its_copy_can_use)
{
    share("a.db", "#0");
    put(&a, "a.db", "#a");
    put(&b, "a.db-wal", "#b");
    save(&a);
    save(&b);
    assert_files("a.db=#a a.db.conflict-3=#0 a.db.conflict-3-wal=#b ");
}
END_TEST

START_TEST(a_folder_that_is_a_database_is_not_mixed)
{
    share("db/CURRENT", "1\n");
    share("db/LOCK", "l");
    put(&a, "db/3.log", "a\n");
    put(&b, "db/3.log", "b\n");
    save(&a);
    save(&b);
    assert_files("db/3.log=a\n db/CURRENT=1\n db/LOCK=l db.conflict-4/3.log=b\n "
                 "db.conflict-4/CURRENT=1\n db.conflict-4/LOCK=l ");
}
END_TEST

START_TEST(texts_that_are_only_named_like_side_files_still_merge)
{
    share("notes", "n\n");
    share("notes-journal", "j\n");
    add_to(&a, "notes", "a\n");
    add_to(&b, "notes-journal", "b\n");
    save(&a);
    save(&b);
    assert_files("notes=n\na\n notes-journal=j\nb\n ");
}
END_TEST

static void apply(int64_t from, int64_t to, MergeMode mode)
{
    Author author = {0};
    g_autoptr(Revision) revision = revision_new(workspace, &author);

    ck_assert_ptr_nonnull(revision_begin(revision, NULL));

    g_autoptr(Version) first = view_version(revision_view(revision), from, NULL);
    g_autoptr(Version) second = view_version(revision_view(revision), to, NULL);
    ck_assert(merge_versions(revision, first, second, mode, count_conflict, NULL, NULL));
    ck_assert_int_gt(revision_commit(revision, "test", NULL), 0);
}

START_TEST(between_versions_the_mode_says_which_side_stays)
{
    static const char *const results[] = {
        [MERGE_PRESENT_WINS] = "a.db=#3 a.db.conflict-4=#1 f=3\n f.conflict-4=1\n ",
        [MERGE_INCOMING_WINS] = "a.db=#1 a.db.conflict-4=#3 f=1\n f.conflict-4=3\n ",
        [MERGE_UNDO] = "a.db=#3 f=3\n ",
    };

    for (char text[] = "#1"; text[1] <= '3'; text[1]++) {
        put(&a, "a.db", text);
        share("f", (char[]){text[1], '\n', '\0'});
    }
    apply(2, 1, _i);
    assert_files(results[_i]);
    ck_assert_int_eq(conflicts, 2);
}
END_TEST

START_TEST(to_undo_the_making_of_a_file_leaves_what_others_appended)
{
    share("f", "a\n");
    add_to(&b, "f", "b\n");
    save(&b);
    apply(1, 0, MERGE_UNDO);
    assert_files("f=b\n ");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("merge");
    TCase *tests = tcase_create("merge");

    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, edits_to_different_lines_merge_and_those_to_the_same_are_both_kept);
    tcase_add_loop_test(tests, every_append_arrives_once_wherever_exchanges_are_cut, 0, 2);
    tcase_add_loop_test(tests, a_lone_sandbox_never_conflicts_with_itself, 0, 2);
    tcase_add_test(tests, a_fork_does_not_repeat_what_its_parent_was_never_answered_for);
    tcase_add_test(tests, a_file_that_was_made_and_removed_across_a_cut_is_gone);
    tcase_add_loop_test(tests, a_repository_is_put_aside_whole_and_only_once, 0, 2);
    tcase_add_test(tests, a_database_is_put_aside_with_side_files_that_its_copy_can_use);
    tcase_add_test(tests, a_folder_that_is_a_database_is_not_mixed);
    tcase_add_test(tests, texts_that_are_only_named_like_side_files_still_merge);
    tcase_add_loop_test(tests, between_versions_the_mode_says_which_side_stays, 0, MERGE_UNDO + 1);
    tcase_add_test(tests, to_undo_the_making_of_a_file_leaves_what_others_appended);
    suite_add_tcase(suite, tests);
    return suite;
}
