/* A machine's description, and the empty layer of its disk. */
#include "common/files.h"
#include "daemon/runtime/vm/qemu/command-line.h"
#include "daemon/runtime/vm/qemu/domain.h"
#include "daemon/runtime/vm/qemu/qcow2.h"
#include "tests/unit/suite.h"

static bool both_say_under(const char *accelerator, int64_t layout, const char *text,
                           const char *in_xml)
{
    Host host = {.accelerator = accelerator};
    VmConfig config = {.layout = layout, .resources = {2, 512, 1024}, .layers = 2};
    Launch launch = {"id", &host, &config, .link_socket = "/link"};
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    command_line_describe(&launch, builder);

    g_auto(GStrv) words = g_strv_builder_end(builder);
    g_autofree char *line = g_strjoinv(" ", words);
    g_autofree char *xml =
        domain_describe(&launch, &(DomainOptions){"name", .directory = "/machine"});
    ck_assert_int_eq(!strstr(line, text), !strstr(xml, in_xml));
    return strstr(line, text);
}

static bool both_say(int64_t layout, const char *text)
{
    return both_say_under(ACCELERATOR_TCG, layout, text, text);
}

START_TEST(only_a_guest_that_booted_with_hardware_counters_has_them)
{
    const char *xml = "<pmu state=\"off\"/>";

    ck_assert(both_say_under(ACCELERATOR_KVM, CURRENT_LAYOUT, "pmu=off", xml));
    ck_assert(!both_say_under(ACCELERATOR_KVM, LAYOUT_WITH_PMU, "pmu=off", xml));
    ck_assert(both_say_under(ACCELERATOR_KVM, LAYOUT_WITH_PMU, "pit=off", "pit=off"));
}

START_TEST(a_snapshot_of_the_first_layout_is_refused)
{
    g_autoptr(GError) error = NULL;

    ck_assert(!vm_config_check_host(&(VmConfig){.layout = 1}, &(Host){0}, NULL, &error));
    ck_assert(error_is(error, ERROR_INCOMPATIBLE));
    ck_assert_ptr_nonnull(strstr(error->message, "older release"));
}

START_TEST(an_emulated_guest_has_neither_the_timer_nor_slow_string_copies)
{
    for (int layout = LAYOUT_WITH_PMU; layout <= CURRENT_LAYOUT; layout++)
        ck_assert(both_say(layout, "pit=off") && both_say(layout, "erms"));
}

static json_object *ask_qemu_img(const char *command, const char *path)
{
    const char *argv[] = {"qemu-img", command, "--output=json", path, NULL};
    g_autofree char *output = NULL;
    int status = -1;

    g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &output, NULL, &status,
                 NULL);
    ck_assert_int_eq(status, 0);
    return message_parse(output, strlen(output), NULL);
}

static const int64_t disk_sizes_mb[] = {1, 512, 513, 4096, 1 << 24};

START_TEST(qemu_finds_an_empty_layer_sound_and_of_its_size)
{
    g_autofree char *directory = g_dir_make_tmp("hutch-XXXXXX", NULL);
    g_autofree char *path = files_path(directory, "layer");

    ck_assert(qcow2_create(path, disk_sizes_mb[_i] << 20, NULL));

    auto_json json_object *info = ask_qemu_img("info", path);
    auto_json json_object *check = ask_qemu_img("check", path);
    ck_assert_str_eq(message_string(info, "format", ""), "qcow2");
    ck_assert_int_eq(message_int(info, "virtual-size", 0), disk_sizes_mb[_i] << 20);
    ck_assert_int_eq(message_int(check, "check-errors", -1), 0);
    files_remove(directory);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("machine");
    TCase *tests = tcase_create("machine");

    tcase_set_timeout(tests, 60);
    tcase_add_test(tests, a_snapshot_of_the_first_layout_is_refused);
    tcase_add_test(tests, an_emulated_guest_has_neither_the_timer_nor_slow_string_copies);
    tcase_add_test(tests, only_a_guest_that_booted_with_hardware_counters_has_them);
    tcase_add_loop_test(tests, qemu_finds_an_empty_layer_sound_and_of_its_size, 0,
                        G_N_ELEMENTS(disk_sizes_mb));
    suite_add_tcase(suite, tests);
    return suite;
}
