/* The life cycle with a runtime that is no VM, and a service that records its hooks. */
#include "common/files.h"
#include "daemon/runtime/instance.h"
#include "daemon/sandbox/sandboxes.h"
#include "daemon/sandbox/snapshots.h"
#include "daemon/service/session.h"
#include "tests/unit/suite.h"

#include <sys/socket.h>

static char *directory;
static Sandboxes *sandboxes;
static GString *calls;
static const char *failing_hook;
static _Atomic int instances;
static const Actor actor;

/* The runtime. Its guest is a thread that agrees to every request. */

static void *answer(void *argument)
{
    auto_stream Stream *stream = argument;
    auto_record Record request = {0};
    auto_json json_object *reply = json_object_new_object();

    if (stream_receive(stream, &request, DEADLINE_NEVER) == 0)
        stream_send_message(stream, reply, DEADLINE_NEVER);
    return NULL;
}

static void accept_request(Stream *stream, void *context G_GNUC_UNUSED)
{
    g_thread_unref(g_thread_new("request", answer, stream));
}

static void *run_guest(void *fd)
{
    link_serve(GPOINTER_TO_INT(fd), &(LinkHandlers){.accept = accept_request});
    close(GPOINTER_TO_INT(fd));
    return NULL;
}

static int connect_guest(Instance *instance G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    int fds[2];

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    g_thread_unref(g_thread_new("guest", run_guest, GINT_TO_POINTER(fds[1])));
    return fds[0];
}

static Instance *restore(Runtime *runtime, const char *snapshot G_GNUC_UNUSED,
                         const char *datasets G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    Instance instance = {runtime, .id = "instance"};

    instances++;
    return g_atomic_rc_box_dup(sizeof instance, &instance);
}

static Instance *create(Runtime *runtime, const PoolKey *key G_GNUC_UNUSED, char **id,
                        GError **error)
{
    Instance *instance = restore(runtime, NULL, NULL, error);

    *id = id_new();
    ck_assert(instance_start(instance, *id, START_TIMEOUT_MS, error));
    return instance;
}

static void remove_instance(Instance *instance G_GNUC_UNUSED)
{
    instances--;
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)
// clang-format off
static void open_runtime(Runtime *runtime, GHashTable *keep, RuntimeLimits limits) {}
static bool run(Instance *instance, GError **error) { return true; }
static bool save(Instance *instance, const char *id, bool goes_on, GError **error) { return true; }
static void set_deadline(Instance *instance, int64_t expires_at_ms, int64_t cpu_limit_ms) {}
static void ignore(Instance *instance) {}
static int64_t usage(Instance *instance, UsageKind kind) { return 0; }
static bool await_exit(Instance *instance, Deadline deadline) { return false; }
static bool can_leave_stall(Instance *instance) { return false; }
static bool check_room(Runtime *runtime, GError **error) { return true; }
static void optimize(Runtime *runtime, const char *id, int64_t restores) {}
static SnapshotSize size(Runtime *runtime, const char *id, GHashTable *seen) { return (SnapshotSize){0}; }
static void remove_snapshot(Runtime *runtime, const char *id, bool in_background) {}
static void collect_templates(Runtime *runtime, Template *discarded) {}
// clang-format on

static Runtime runtime = {
    .boot_id = "boot",
    .open = open_runtime,
    .create = create,
    .restore = restore,
    .run = run,
    .connect = connect_guest,
    .save = save,
    .set_deadline = set_deadline,
    .kill = ignore,
    .remove = remove_instance,
    .clear = ignore,
    .usage = usage,
    .await_exit = await_exit,
    .can_leave_stall = can_leave_stall,
    .check_room = check_room,
    .new_transient_id = id_new,
    .optimize = optimize,
    .optimize_later = optimize,
    .snapshot_size = size,
    .remove_snapshot = remove_snapshot,
    .collect_templates = collect_templates,
};

/* The service. */

static bool record(const char *hook, GError **error)
{
    g_string_append_printf(calls, "%s%s", calls->len ? " " : "", hook);
    return g_strcmp0(hook, failing_hook) != 0 || (fail)(error, ERROR_FAILED, "%s failed", hook);
}

static bool prepare(void *context, const SandboxSpec *spec, const SnapshotRow *origin,
                    SandboxRow *row, GError **error)
{
    return record("prepare", error);
}

static bool admit(void *context, const SandboxRow *row, bool is_new, GError **error)
{
    return record(is_new ? "admit" : "readmit", error);
}

static bool provision(void *context, const SandboxRow *row, Guest *guest, GError **error)
{
    return record("provision", error);
}

static bool claim(void *context, const SandboxRow *row, void **result, GError **error)
{
    *result = context;
    return record("claim", error);
}

static bool assign(void *claimed, const SandboxSpec *spec, const SnapshotRow *parent,
                   SandboxRow *row, GError **error)
{
    return record(parent ? "assign-fork" : "assign", error);
}

static void release(void *claimed, bool was_stored)
{
    record(was_stored ? "release" : "release-unused", NULL);
}

static void *open_sandbox(void *context, Sandbox *sandbox, const SandboxRow *row)
{
    record("open", NULL);
    return sandbox;
}

static bool created(void *state, const SandboxSpec *spec, GError **error)
{
    return record("created", error);
}

static void attached(void *state, Guest *guest)
{
    record(guest ? "attached" : "detached", NULL);
}

static void *begin_session(void *state, Session *session)
{
    record("session-begin", NULL);
    return session;
}

static void end_session(void *state)
{
    record("session-end", NULL);
}

static bool holds_work(void *state)
{
    return true;
}

static bool before_save(void *state, SaveReason reason, GError **error)
{
    return record("before-save", error);
}

static void after_save(void *state)
{
    record("after-save", NULL);
}

static bool roll_back(void *state, const Actor *who, const SnapshotRow *snapshot, GError **error)
{
    return record(snapshot->id ? "roll-back" : "roll-forward", error);
}

static void ended(void *state, const SandboxRow *row)
{
    record("ended", NULL);
}
// NOLINTEND(misc-unused-parameters)
#pragma GCC diagnostic pop

static const Service service = {
    .prepare = prepare,
    .admit = admit,
    .provision = provision,
    .claim = claim,
    .assign = assign,
    .release = release,
    .open = open_sandbox,
    .created = created,
    .attached = attached,
    .session_begin = begin_session,
    .session_end = end_session,
    .holds_work = holds_work,
    .before_save = before_save,
    .after_save = after_save,
    .roll_back = roll_back,
    .ended = ended,
};

static char *write_template(void)
{
    char *built_in = files_path(directory, "built-in");
    g_autofree char *base = files_path(built_in, DEFAULT_TEMPLATE);
    g_autofree char *description = files_path(base, "template.json");
    g_autofree char *image = files_path(base, "root.erofs");
    g_autofree char *images = files_path(directory, "images");
    char superblock[4096] = {[1024] = '\xe2', '\xe1', '\xf5', '\xe0'};

    g_mkdir_with_parents(base, 0700);
    g_mkdir_with_parents(images, 0700);
    ck_assert(files_write(description, "{}", 2, NULL));
    ck_assert(files_write(image, superblock, sizeof superblock, NULL));
    return built_in;
}

static void set_up(void)
{
    directory = g_dir_make_tmp("hutch-XXXXXX", NULL);
    calls = g_string_new(NULL);

    g_autofree char *built_in = write_template();
    Store *store = store_open(directory, NULL);
    Events *events = events_new();
    sandboxes = sandboxes_new(&(SandboxesOptions){
        .store = store,
        .runtimes = {&runtime},
        .templates = templates_open(&(BuiltInPaths){{built_in}, "/nonexistent"}, store, directory,
                                    events, NULL),
        .tenants = tenants_open(store, NULL, NULL),
        .events = events,
        .limits = {.max_sandboxes = 10, .max_memory = INT64_MAX, .state_dir = directory},
        .guest_timeout_ms = START_TIMEOUT_MS,
    });
    sandboxes_add_service(sandboxes, &service, calls);
    ck_assert(sandboxes_start(sandboxes, NULL));
}

static void tear_down(void)
{
    files_remove(directory);
}

#define expect_calls(expected)                  \
    do {                                        \
        ck_assert_str_eq(calls->str, expected); \
        g_string_truncate(calls, 0);            \
    } while (0)

static Sandbox *try_create(GError **error)
{
    return sandboxes_create(sandboxes, &(SandboxSpec){0}, &(bool){false}, error);
}

static Sandbox *create_quietly(void)
{
    Sandbox *sandbox = try_create(NULL);

    ck_assert_ptr_nonnull(sandbox);
    g_string_truncate(calls, 0);
    return sandbox;
}

START_TEST(a_service_meets_a_sandbox_at_each_step_of_its_life)
{
    g_autoptr(Sandbox) sandbox = try_create(NULL);

    expect_calls("prepare claim admit provision assign open attached release created");
    session_end(session_begin(sandbox, &actor, -1, NULL));
    expect_calls("session-begin session-end");
    ck_assert(sandbox_pause(sandbox, &actor, false, NULL));
    expect_calls("before-save detached after-save");
    ck_assert_int_eq(instances, 0);
    ck_assert(sandbox_resume(sandbox, &actor, 0, false, NULL));
    expect_calls("readmit detached detached attached");
    ck_assert(sandbox_remove(sandbox, &actor, false, NULL));
    expect_calls("before-save ended detached after-save");
    ck_assert_int_eq(instances, 0);
}
END_TEST

static const char *const hooks_of_a_create[] = {"prepare", "claim", "admit", "provision", "assign"};

START_TEST(a_create_that_a_service_refuses_leaves_nothing)
{
    g_autoptr(GError) error = NULL;

    failing_hook = hooks_of_a_create[_i];
    ck_assert_ptr_null(try_create(&error));
    ck_assert(g_str_has_prefix(error->message, failing_hook));
    ck_assert_int_eq(g_str_has_suffix(calls->str, "release-unused"), _i >= 2);
    ck_assert_int_eq(instances, 0);
    ck_assert_int_eq(sandboxes_usage(sandboxes, NULL).running.sandboxes, 0);
}
END_TEST

START_TEST(a_sandbox_whose_work_cannot_be_saved_is_kept_until_it_is_forced)
{
    g_autoptr(Sandbox) sandbox = create_quietly();
    g_autoptr(GError) error = NULL;

    failing_hook = "before-save";
    ck_assert(!sandbox_remove(sandbox, &actor, false, &error));
    ck_assert(error_is(error, ERROR_UNSAVED));
    expect_calls("before-save detached after-save");
    ck_assert_int_eq(sandboxes_count_paused(sandboxes, NULL), 1);
    ck_assert(sandbox_remove(sandbox, &actor, true, NULL));
    ck_assert_int_eq(sandboxes_count_paused(sandboxes, NULL), 0);
}
END_TEST

START_TEST(forks_share_one_claim)
{
    g_autoptr(Sandbox) sandbox = create_quietly();
    g_autoptr(GPtrArray) forks = sandbox_fork(sandbox, &(SandboxSpec){0}, 2, NULL);

    ck_assert_uint_eq(forks->len, 2);
    expect_calls("admit claim before-save after-save assign-fork assign-fork "
                 "open attached open attached release");
    ck_assert_int_eq(instances, 3);
}
END_TEST

START_TEST(a_rollback_that_fails_takes_the_services_forward_again)
{
    g_autoptr(Sandbox) sandbox = create_quietly();
    g_autoptr(SnapshotRow) snapshot = snapshots_take(sandbox, &actor, NULL, NULL);

    expect_calls("claim before-save after-save release");
    failing_hook = "roll-back";
    ck_assert(!sandbox_rollback(sandbox, &actor, snapshot->id, false, NULL));
    expect_calls("readmit before-save provision roll-back roll-forward after-save");
    ck_assert_int_eq(instances, 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("services");
    TCase *tests = tcase_create("services");

    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_service_meets_a_sandbox_at_each_step_of_its_life);
    tcase_add_loop_test(tests, a_create_that_a_service_refuses_leaves_nothing, 0,
                        G_N_ELEMENTS(hooks_of_a_create));
    tcase_add_test(tests, a_sandbox_whose_work_cannot_be_saved_is_kept_until_it_is_forced);
    tcase_add_test(tests, forks_share_one_claim);
    tcase_add_test(tests, a_rollback_that_fails_takes_the_services_forward_again);
    suite_add_tcase(suite, tests);
    return suite;
}
