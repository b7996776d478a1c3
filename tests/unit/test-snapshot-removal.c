/* Snapshots that are removed or damaged while they are wanted. Nothing boots, so their files are
 * empty. */
#include "common/files.h"
#include "daemon/runtime/vm/qemu/host-paths.h"
#include "daemon/runtime/vm/qemu/memory.h"
#include "daemon/runtime/vm/qemu/snapshot-files.h"
#include "daemon/runtime/vm/qemu/snapshot.h"
#include "daemon/runtime/vm/template-snapshots.h"
#include "tests/unit/suite.h"

enum {
    MORE_THAN_ARE_CACHED = 30
};

static char *directory;
static Hypervisor hypervisor;
static const Resources resources = {1, 128, 64};

static void write_empty(const char *parent, const char *name)
{
    g_autofree char *path = files_path(parent, "%s", name);

    ck_assert(files_write(path, "", 0, NULL));
}

static void set_up(void)
{
    static char *flags[] = {NULL};

    directory = g_dir_make_tmp("hutch state XXXXXX", NULL);
    hypervisor = (Hypervisor){
        .host = {ACCELERATOR_TCG, .transport = TRANSPORT_SERIAL, .cpu_vendor = "", .cpu_model = "",
                 .cpu_flags = flags, .qemu_version = 10000000},
        .images_dir = directory,
        .snapshots_dir = files_path(directory, "snapshots"),
        .kernel = "/dev/null",
        .initramfs = "/dev/null",
        .background = background_new(),
    };
    hypervisor.own_directories = host_paths_pattern(
        &(HypervisorOptions){directory, .kernel = "/boot/vmlinux", .initramfs = "/boot/initramfs"},
        "/run/hutch/0");
}

static void tear_down(void)
{
    files_remove(directory);
}

static void make_snapshot(const char *id)
{
    const char *names[] = {FILE_IMAGE,       FILE_DEVICES,      FILE_MEMORY,
                           FILE_MEMORY_DIFF, FILE_MEMORY_PAGES, "disk-0.qcow2"};
    VmConfig config = {CURRENT_LAYOUT, resources, .layers = 1};
    g_auto(Draft) draft = {0};

    memset(config.image, 'a', ID_LENGTH);
    ck_assert(draft_begin(&draft, &hypervisor, id, NULL));
    draft.durable = false;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        write_empty(draft.directory, names[i]);
    ck_assert(draft_describe(&draft, &config, &hypervisor.host, true, NULL));
    ck_assert(draft_publish(&draft, NULL));
}

static void *check_until_it_fails(void *id)
{
    GError *error = NULL;

    while (snapshot_check(&hypervisor, id, &error))
        continue;
    return error;
}

START_TEST(a_snapshot_that_is_being_removed_is_whole_or_absent)
{
    for (int round = 0; round < 200; round++) {
        make_snapshot("racing");

        GThread *reader = g_thread_new("reader", check_until_it_fails, "racing");
        g_usleep(round);
        snapshot_remove(&hypervisor, "racing");

        g_autoptr(GError) error = g_thread_join(reader);
        ck_assert_msg(error_is(error, ERROR_NOT_FOUND), "%s", error->message);
    }
}

START_TEST(an_error_names_a_damaged_file_but_not_where_it_is)
{
    g_autofree char *devices = files_path(hypervisor.snapshots_dir, "damaged/" FILE_DEVICES);
    g_autoptr(GError) error = NULL;

    make_snapshot("damaged");
    files_remove(devices);
    ck_assert(!snapshot_check(&hypervisor, "damaged", &error));
    ck_assert_str_eq(error->message, "the snapshot is damaged: devices is missing");
}

static const char *const complaints[][2] = {
    {"Could not open '/run/hutch/0/machine/disk-1.qcow2': No", "Could not open 'disk-1.qcow2': No"},
    {"cannot link /a/b/c to /d/e: Input/output error", "cannot link c to e: Input/output error"},
    {"\xff path=/var/lib/libvirt/x,on", "\xff path=x,on"},
    {"read/write 1/2 of a/b/c", "read/write 1/2 of a/b/c"},
};

START_TEST(only_the_directories_are_taken_from_what_qemu_says)
{
    g_autofree char *shown = host_paths_remove(&hypervisor, complaints[_i][0]);

    ck_assert_str_eq(shown, complaints[_i][1]);
}

static char *seed_of(const Template *template, int64_t disk_mb)
{
    g_autofree char *key = hypervisor_boot_key(&hypervisor, NULL);
    g_autofree char *inputs = g_strconcat(key, template->image, template->version, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, inputs, -1);

    return g_strdup_printf("template-%.16s-1-128-%ld", hash, disk_mb);
}

static bool has_template_snapshot(const Template *template, int64_t disk_mb)
{
    g_autofree char *seed = seed_of(template, disk_mb);

    return snapshot_check(&hypervisor, seed, NULL);
}

static void ask_for(TemplateSnapshots *snapshots, Template *template, int64_t disk_mb)
{
    g_autofree char *seed = seed_of(template, disk_mb);

    if (!has_template_snapshot(template, disk_mb))
        make_snapshot(seed);
    ck_assert(template_snapshots_ensure(
        snapshots, &(PoolKey){template, {1, 128, disk_mb}, .tenant = ""}, NULL, NULL));
}

START_TEST(a_template_snapshot_that_is_wanted_again_outlives_its_pending_eviction)
{
    static TemplateSnapshots *snapshots;
    Template template = {.image = "image", .version = "version", .resources = resources};
    Templates *templates =
        templates_open(&(BuiltInPaths){{"/nonexistent"}, "/nonexistent"},
                       store_open(directory, NULL), directory, events_new(), NULL);

    snapshots = template_snapshots_open(
        &(TemplateSnapshotsOptions){.hypervisor = &hypervisor, .templates = templates}, NULL);
    g_thread_pool_set_max_threads(hypervisor.background, 0, NULL);
    for (int64_t disk_mb = 1; disk_mb <= MORE_THAN_ARE_CACHED; disk_mb++)
        ask_for(snapshots, &template, disk_mb);
    ask_for(snapshots, &template, 1);
    g_thread_pool_set_max_threads(hypervisor.background, 1, NULL);
    background_finish(hypervisor.background);

    ck_assert(has_template_snapshot(&template, 1));
    ck_assert(!has_template_snapshot(&template, 2));
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("snapshot-removal");
    TCase *tests = tcase_create("snapshot-removal");

    tcase_set_timeout(tests, 120);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_snapshot_that_is_being_removed_is_whole_or_absent);
    tcase_add_test(tests, an_error_names_a_damaged_file_but_not_where_it_is);
    tcase_add_loop_test(tests, only_the_directories_are_taken_from_what_qemu_says, 0,
                        G_N_ELEMENTS(complaints));
    tcase_add_test(tests, a_template_snapshot_that_is_wanted_again_outlives_its_pending_eviction);
    suite_add_tcase(suite, tests);
    return suite;
}
