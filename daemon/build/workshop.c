#include "daemon/build/workshop.h"

#include "common/files.h"
#include "common/scope.h"
#include "daemon/guest/files.h"
#include "daemon/sandbox/commands.h"
#include "proto/oci.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
    /* An image's archive, its tree, the layers, and what is sealed. */
    COPIES_ON_DISK = 4,
    BYTES_PER_ENTRY = 8192,
    MIN_ENTRIES = 1000,
    MAX_ANSWER_BYTES = 512 * 1024,
    BLOCK_BYTES = 256 * 1024,
    WATCH_MS = 2000,
    WORTH_A_BOOT_BYTES = 128 * 1024 * 1024,
};

struct Workshop {
    Build *build;
    char *root;  /* the layer that is the sandbox's image */
    char *tools; /* the layer that is the image of BUILDER_TEMPLATE */
    Sandbox *sandbox;
    Session *session;
    GHashTable *present; /* the layers and trees that the guest has */
};

Workshop *workshop_new(Build *build)
{
    Workshop workshop = {build,
                         .present = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};

    return g_memdup2(&workshop, sizeof workshop);
}

void workshop_free(Workshop *workshop)
{
    g_clear_pointer(&workshop->session, session_end);
    if (workshop->sandbox) {
        sandbox_remove(workshop->sandbox, &workshop->build->actor, false, NULL);
        sandbox_unref(workshop->sandbox);
    }
    g_hash_table_unref(workshop->present);
    g_free(workshop->root);
    g_free(workshop->tools);
    g_free(workshop);
}

Build *workshop_build(const Workshop *workshop)
{
    return workshop->build;
}

void workshop_expect(Workshop *workshop, const char *layer)
{
    if (!workshop->sandbox && build_file_size(workshop->build, layer) >= WORTH_A_BOOT_BYTES) {
        g_free(workshop->root);
        workshop->root = g_strdup(layer);
    }
}

/* Whether the guest gets NAME for the first time. */
static bool is_new(Workshop *workshop, const char *name)
{
    return g_hash_table_add(workshop->present, g_strdup(name));
}

static bool explain(Workshop *workshop, GError **error)
{
    session_explain(workshop->session, error);
    return false;
}

static Call *open_file(Workshop *workshop, const char *to, int64_t mode, GError **error)
{
    return guest_write_file(workshop->session->caller, (FileRef){.path = to}, mode, NULL, error);
}

static bool send_path(Workshop *workshop, const char *path, const char *to, int64_t mode,
                      GError **error)
{
    auto_fd int fd = files_open(path, O_RDONLY, error);
    g_autoptr(Call) call = fd < 0 ? NULL : open_file(workshop, to, mode, error);
    g_autofree char *block = g_malloc(BLOCK_BYTES);
    struct stat status = {0};
    int64_t done = 0;
    ssize_t count;

    if (!call)
        return explain(workshop, error);
    fstat(fd, &status);
    while ((count = read(fd, block, BLOCK_BYTES)) > 0) {
        if (!build_check(workshop->build, error) || !call_write(call, block, count, error))
            return explain(workshop, error);
        build_log_progress(workshop->build->log, "sending files to the builder", done += count,
                           status.st_size);
    }
    if (count < 0)
        return fail_errno(error, "cannot read %s", path);
    return call_finish(call, error) || explain(workshop, error);
}

static Output *launch(Workshop *workshop, json_object *request, GError **error)
{
    auto_json json_object *argv = json_tokener_parse("[\"" BUILDER_PROGRAM "\"]");
    Command command = {.argv = argv, .keeps_input = true, .tag = INTERNAL_TAG "build"};
    g_autoptr(Output) output = output_of_new_command(workshop->session, &command, error);
    g_autoptr(Call) input =
        output ? guest_open_input(workshop->session->caller, output->place.pid, true, error) : NULL;
    size_t length;
    const char *text = message_text(request, &length);

    if (!input || !call_write(input, text, length, error) || !call_finish(input, error))
        return NULL;
    return g_steal_pointer(&output);
}

/* Logs how the image grows, until the builder has something to say. */
static bool watch_sealing(Workshop *workshop, Output *output, GError **error)
{
    int ready;

    while ((ready = output_await(output, deadline_after(WATCH_MS), error)) == 0) {
        g_autoptr(FileEntry) image =
            guest_stat(workshop->session->caller, (FileRef){.path = BUILDER_SEALED}, NULL);

        if (!image)
            break;
        build_log_progress(workshop->build->log, "packing the files", image->size, 0);
    }
    return ready >= 0;
}

static bool collect(Workshop *workshop, Output *output, bool seals, GString *answer, GError **error)
{
    OutputEvent event;

    if (seals && !watch_sealing(workshop, output, error))
        return false;
    do {
        if (!build_check(workshop->build, error) || !output_next(output, &event, error))
            return false;
        if (event.kind == OUTPUT_DATA && event.channel == CHANNEL_STDERR)
            build_log_output(workshop->build->log, event.data, event.length);
        else if (event.kind == OUTPUT_DATA)
            g_string_append_len(answer, event.data, event.length);
        if (answer->len > MAX_ANSWER_BYTES)
            return fail(error, ERROR_TOO_LARGE, "the image's configuration is larger than %d KiB",
                        MAX_ANSWER_BYTES / 1024);
    } while (event.kind != OUTPUT_EXIT);

    g_autofree char *exit = exit_describe(&event.exit);
    return answer->len > 0 || fail(error, ERROR_GUEST_FAILED, "the builder ended with %s", exit);
}

static bool check_answer(json_object *answer, GError **error)
{
    json_object *told = message_member(answer, "error", json_type_object);

    if (!answer)
        return fail(error, ERROR_GUEST_FAILED, "the builder's answer is not JSON");
    if (g_str_equal(message_string(told, "code", ""), "too_large"))
        return fail(error, ERROR_TOO_LARGE, "%.1000s", message_string(told, "message", ""));
    return !told || call_fail_from_reply(told, error);
}

static json_object *perform(Workshop *workshop, json_object *request, GError **error)
{
    int64_t max_bytes = workshop->build->owner->options.max_bytes;
    bool seals = g_str_equal(message_string(request, "op", ""), "seal");
    g_autoptr(GString) text = g_string_new(NULL);

    message_set_int(request, "max_bytes", max_bytes);
    message_set_int(request, "max_entries", MAX(max_bytes / BYTES_PER_ENTRY, MIN_ENTRIES));

    g_autoptr(Output) output = launch(workshop, request, error);
    if (!output || !collect(workshop, output, seals, text, error)) {
        explain(workshop, error);
        return NULL;
    }

    auto_json json_object *answer = oci_parse(text->str, text->len);
    return check_answer(answer, error) ? g_steal_pointer(&answer) : NULL;
}

static Sandbox *create_sandbox(const Build *build, const Template *template, GError **error)
{
    const BuildsOptions *options = &build->owner->options;
    auto_json json_object *metadata = event_details(BUILD_MARK, build->id, NULL);
    SandboxSpec spec = {
        .tenant = build_scope(build),
        .actor = build->actor,
        .template = template->version ?: template->name,
        .resources.memory_mb = CLAMP(options->memory_bytes >> 20, MIN_MEMORY_MB, MAX_MEMORY_MB),
        .resources.disk_mb =
            CLAMP(COPIES_ON_DISK * (options->max_bytes >> 20), DEFAULT_DISK_MB, MAX_DISK_MB),
        .timeout_ms = CLAMP(deadline_remaining(build->deadline), 1, MAX_TIMEOUT_MS),
        .metadata = metadata,
        .network = build->network,
        .is_for_build = true,
    };
    bool existed;

    return sandboxes_create(options->sandboxes, &spec, &existed, error);
}

/* Nothing in the root is run, so any image will do. A version without a tag goes with its sandbox.
 */
static Template *find_template(Workshop *workshop, GError **error)
{
    const Build *build = workshop->build;
    Templates *templates = build->owner->options.templates;
    g_autoptr(Template) usual = templates_find(templates, NULL, BUILDER_TEMPLATE, error);

    if (!usual || !build_hold_template(build, usual, error))
        return NULL;
    workshop->tools = g_strdup(usual->image);
    if (!workshop->root) {
        workshop->root = g_strdup(usual->image);
        return g_steal_pointer(&usual);
    }

    g_autofree char *image = files_path(build->directory, "%s", workshop->root);
    auto_json json_object *description = template_describe(usual);
    return templates_add(templates, build_scope(build), BUILDER_TEMPLATE, image, description,
                         error);
}

static bool open_up(Workshop *workshop, GError **error)
{
    Build *build = workshop->build;
    g_autoptr(Template) template = find_template(workshop, error);
    auto_json json_object *request = workshop_request("prepare");
    auto_json json_object *answer = NULL;

    if (!template || !(workshop->sandbox = create_sandbox(build, template, error)) ||
        !(workshop->session =
              session_begin(workshop->sandbox, &build->actor, build->cancel_fd, error)))
        return false;
    workshop->session->ends_at_pause = true;
    is_new(workshop, workshop->root);
    message_set_string(request, "root", workshop->root);
    return send_path(workshop, build->owner->program, BUILDER_PROGRAM, 0700, error) &&
           (answer = perform(workshop, request, error));
}

static bool ensure_open(Workshop *workshop, GError **error)
{
    return workshop->sandbox || open_up(workshop, error) ||
           fail_within(error, "cannot start the builder sandbox");
}

bool workshop_send(Workshop *workshop, const char *name, const char *to, int64_t mode,
                   GError **error)
{
    g_autofree char *path = files_path(workshop->build->directory, "%s", name);

    return ensure_open(workshop, error) && send_path(workshop, path, to, mode, error);
}

bool workshop_write(Workshop *workshop, const char *text, const char *to, GError **error)
{
    if (!ensure_open(workshop, error))
        return false;

    g_autoptr(Call) call = open_file(workshop, to, 0644, error);
    return (call && call_write(call, text, strlen(text), error) && call_finish(call, error)) ||
           explain(workshop, error);
}

json_object *workshop_request(const char *op)
{
    return event_details("op", op, NULL);
}

void workshop_set_texts(json_object *request, const char *key, char *const *texts)
{
    json_object *array = message_add_array(request, key);

    for (char *const *text = texts; text && *text; text++)
        json_object_array_add(array, json_object_new_string(*text));
}

static bool send_layers(Workshop *workshop, json_object *layers, GError **error)
{
    for (size_t i = 0; layers && i < json_object_array_length(layers); i++) {
        const char *layer = json_object_get_string(json_object_array_get_idx(layers, i));
        g_autofree char *to = g_strdup_printf(BUILDER_LAYERS "/%s.erofs", layer);

        if (is_new(workshop, layer) && !workshop_send(workshop, layer, to, -1, error))
            return false;
    }
    return true;
}

json_object *workshop_do(Workshop *workshop, json_object *request, GError **error)
{
    const char *made = message_string(request, "layer", NULL);

    if (!ensure_open(workshop, error) ||
        !send_layers(workshop, message_member(request, "layers", json_type_array), error))
        return NULL;
    if (made)
        is_new(workshop, made);
    return perform(workshop, request, error);
}

bool workshop_extract(Workshop *workshop, const char *archive, GError **error)
{
    g_autofree char *to = g_strdup_printf(BUILDER_ARCHIVES "/%s", archive);
    auto_json json_object *request = workshop_request("extract");
    auto_json json_object *answer = NULL;

    message_set_string(request, "archive", archive);
    return !is_new(workshop, archive) || (workshop_send(workshop, archive, to, -1, error) &&
                                          (answer = perform(workshop, request, error)));
}

static bool receive(Workshop *workshop, Intake *intake, GError **error)
{
    g_autoptr(Call) call =
        guest_read_file(workshop->session->caller, (FileRef){.path = BUILDER_SEALED}, error);
    g_autoptr(FileEntry) file = call ? guest_file_of(call) : NULL;
    const void *data;
    gssize length = -1;

    while (call && (length = call_read(call, &data, error)) > 0) {
        if (!build_check(workshop->build, error) || !intake_write(data, length, intake, error))
            return false;
        build_log_progress(workshop->build->log, "saving the files", intake_length(intake),
                           file->size);
    }
    return length == 0 || explain(workshop, error);
}

bool workshop_seal(Workshop *workshop, const char *layer, GError **error)
{
    auto_json json_object *request = workshop_request("seal");
    auto_json json_object *answer = NULL;
    g_autoptr(Intake) intake = NULL;
    g_autofree char *finished = NULL;

    message_set_string(request, "only", layer);
    workshop_set_texts(request, "layers", (char *[]){workshop->tools, NULL});
    return (answer = workshop_do(workshop, request, error)) &&
           (intake = build_intake(workshop->build, layer, error)) &&
           receive(workshop, intake, error) && (finished = intake_finish(intake, error));
}
