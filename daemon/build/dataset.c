#include "daemon/build/dataset.h"

#include "common/files.h"
#include "common/quantity.h"
#include "common/scope.h"
#include "daemon/build/private.h"
#include "daemon/guest/datasets.h"
#include "daemon/guest/processes.h"
#include "daemon/service/session.h"
#include "daemon/store/dataset-mounts.h"

/* In the guest. */
#define TREE "/dataset"
#define IMAGE "/dataset.erofs"

/* The image is not compressed, so that the guests read and map its blocks as they are. */
#define MKFS "[\"/usr/bin/mkfs.erofs\", \"--quiet\", \"-x-1\", \"" IMAGE "\", \"" TREE "\"]"

enum {
    /* The tree, the image, and the blocks that small files leave partly empty. */
    COPIES_ON_DISK = 3,
    /* Other work may take the tenant's room meanwhile. */
    ROOM_CHECK_BYTES = 64 * 1024 * 1024,
};

typedef struct {
    const BuildsOptions *options;
    Datasets *datasets;
    const DatasetSpec *spec;
    DatasetRow draft;
    char *path; /* of the image, on the host */
    Sandbox *sandbox;
    Session *session;
} Import;

static void import_clear(Import *import)
{
    g_clear_pointer(&import->session, session_end);
    if (import->sandbox) {
        sandbox_remove(import->sandbox, &import->spec->actor, false, NULL);
        sandbox_unref(import->sandbox);
    }
    unlink(import->path);
    g_free(import->path);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Import, import_clear)

static bool check_limit(const Import *import, int64_t bytes, GError **error)
{
    if (bytes <= datasets_max_bytes(import->datasets))
        return true;

    g_autofree char *limit = quantity_format_size(datasets_max_bytes(import->datasets));
    return fail(error, ERROR_TOO_LARGE, "it is larger than %s, the setting max-dataset-size",
                limit);
}

/* Whether the owner's quota and the host's disk have room for that many more BYTES. */
static bool check_room(const Import *import, int64_t bytes, GError **error)
{
    g_autoptr(GError) why = NULL;

    if (!check_limit(import, bytes, error))
        return false;
    if (bytes <= sandboxes_room_left(import->options->sandboxes, import->draft.tenant, NULL, &why))
        return true;
    g_propagate_error(error, g_steal_pointer(&why));
    return false;
}

static bool start_builder(Import *import, GError **error)
{
    const BuildsOptions *options = import->options;
    auto_json json_object *metadata = event_details(BUILD_MARK, import->draft.name, NULL);
    SandboxSpec spec = {
        .tenant = import->spec->tenant,
        .actor = import->spec->actor,
        .template = BUILDER_TEMPLATE,
        .resources.memory_mb = CLAMP(options->memory_bytes >> 20, MIN_MEMORY_MB, MAX_MEMORY_MB),
        .resources.disk_mb = CLAMP(COPIES_ON_DISK * (datasets_max_bytes(import->datasets) >> 20),
                                   DEFAULT_DISK_MB, MAX_DISK_MB),
        .timeout_ms = MIN(options->timeout_ms, MAX_TIMEOUT_MS),
        .metadata = metadata,
        .is_for_build = true,
    };
    bool existed;

    if ((import->sandbox = sandboxes_create(options->sandboxes, &spec, &existed, error)))
        import->session =
            session_begin(import->sandbox, &spec.actor, import->spec->cancel_fd, error);
    return import->session != NULL;
}

static bool unpack(const Import *import, GError **error)
{
    g_autoptr(Call) call =
        guest_write_tree(import->session->caller, (FileRef){.path = TREE}, error);
    int64_t total = 0, checked_at = 0;
    const void *data;
    gssize length = -1;

    while (call && (length = import->spec->source(&data, import->spec->context, error)) > 0) {
        bool is_due = (total += length) - checked_at > ROOM_CHECK_BYTES;

        if (!(is_due ? check_room : check_limit)(import, total, error) ||
            !call_write(call, data, length, error))
            return false;
        checked_at = is_due ? total : checked_at;
    }
    return length == 0 && call_finish(call, error);
}

static bool pack(Import *import, GError **error)
{
    Caller caller = import->session->caller;
    auto_json json_object *argv = json_tokener_parse(MKFS);
    TreeSize size;
    Exit exit;

    /* Sparse files are larger than their archive. */
    if (!guest_prepare_dataset(caller, TREE, &size, error) ||
        !check_room(import, size.bytes, error) ||
        !guest_run(caller, &(Command){.argv = argv, .tag = INTERNAL_TAG "dataset"}, &exit, error))
        return false;
    import->draft.files = size.files;
    if (g_strcmp0(exit.cause, "out_of_memory") == 0)
        return fail(error, ERROR_TOO_LARGE,
                    "its %" G_GINT64_FORMAT " files are too many for the setting build-memory",
                    size.files);

    g_autofree char *how = exit_describe(&exit);
    return (!exit.code && !exit.signal) ||
           fail(error, ERROR_GUEST_FAILED, "mkfs.erofs ended with %s", how);
}

static bool fetch(Import *import, GError **error)
{
    g_autoptr(Call) call =
        guest_read_file(import->session->caller, (FileRef){.path = IMAGE}, error);
    g_autoptr(FileEntry) image = call ? guest_file_of(call) : NULL;
    auto_fd int fd =
        call && check_room(import, image->size, error) ? files_create(import->path, error) : -1;
    int64_t *size = &import->draft.size_bytes;
    const void *data;
    gssize length = -1;

    for (; fd >= 0 && (length = call_read(call, &data, error)) > 0; *size += length) {
        if (length > image->size - *size)
            return fail(error, ERROR_GUEST_FAILED, "the builder sent more than its image");
        if (!files_write_at(fd, data, length, *size, error))
            return false;
    }
    return length == 0 && files_sync(import->path, error);
}

static bool make_image(Import *import, GError **error)
{
    if (!start_builder(import, error))
        return fail_within(error, "cannot start the builder sandbox");
    import->session->ends_at_pause = true;
    if (unpack(import, error) && pack(import, error) && fetch(import, error))
        return true;
    session_explain(import->session, error);
    return false;
}

/* Imports take turns here, so that two cannot both have the last of a quota. The image is on the
 * host's disk already. */
static DatasetRow *publish(Builds *builds, const Import *import, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&builds->lock);
    g_autoptr(GError) why = NULL;

    if (check_room(import, import->draft.size_bytes, &why) || !error_is(why, ERROR_QUOTA))
        return datasets_add(import->datasets, &import->spec->actor, &import->draft, import->path,
                            error);
    g_propagate_error(error, g_steal_pointer(&why));
    return NULL;
}

static void prepare_first_use(const Import *import, const DatasetRow *row)
{
    Runtime *runtime = sandboxes_options(import->options->sandboxes)->runtimes[0];
    g_autofree char *path = g_strconcat(DATASETS_FOLDER, row->name, NULL);
    DatasetMounts mounts = {0};

    dataset_mounts_add(&mounts, row->name, row->id, path);

    g_autofree char *datasets = dataset_mounts_format(&mounts);
    runtime->prepare_datasets(runtime, datasets);
}

/* The builder lasts until the version is stored, and so keeps its tenant from being removed. */
DatasetRow *builds_import_dataset(Builds *builds, Datasets *datasets, const DatasetSpec *spec,
                                  GError **error)
{
    g_autofree char *id = id_new();
    g_auto(Import) import = {
        &builds->options,
        datasets,
        spec,
        {.tenant = (char *)spec->tenant ?: "", (char *)spec->name, spec->is_shared},
        .path = files_path(builds->scratch, "%s", id),
    };
    DatasetRow *row = NULL;

    datasets_collect(datasets);
    if (!datasets_check_new(datasets, &import.draft, error) ||
        !templates_check_installed(builds->options.templates, BUILDER_TEMPLATE, error))
        return NULL;
    if (!check_room(&import, spec->expected_bytes, error) || !make_image(&import, error) ||
        !(row = publish(builds, &import, error)))
        fail_within(error, "cannot import the dataset");
    else
        prepare_first_use(&import, row);
    return row;
}
