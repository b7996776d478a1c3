/* Uploads and downloads. Neither holds more than a block of a file. */
#include "daemon/front/e2b/entry.h"
#include "daemon/front/e2b/routes.h"
#include "daemon/front/http/form.h"
#include "daemon/front/operations.h"
#include "daemon/front/transfer.h"

enum {
    MAX_FILES_AT_ONCE = 10 * 1000
};

typedef struct {
    FileRef file;
    const char *checked; /* by access.c */
} Target;

static bool open_target(Context *context, FileRef *file, GError **error)
{
    static const Field fields[] = {
        {FIELD("path", TEXT, Target, file.path), .may_be_empty = true},
        {FIELD("username", TEXT, Target, file.user), .may_be_empty = true},
        {FIELD("signature", TEXT, Target, checked)},
        {FIELD("signature_expiration", TEXT, Target, checked)},
        {0},
    };
    Target target = {0};

    if (!context_read_query(context, fields, &target, error) ||
        !context_begin_session(context, error))
        return false;
    *file = e2b_file(context, target.file.path, target.file.user);
    return true;
}

static bool check_path(FileRef file, GError **error)
{
    return file.path || fail(error, ERROR_INVALID, "the query has no 'path'");
}

/* All tenants' files come from one origin, so a browser must save them and never show them. */
static void add_disposition(Request *request, const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *escaped = g_uri_escape_string(name, NULL, FALSE);
    g_autofree char *value = g_strconcat("attachment; filename*=UTF-8''", escaped, NULL);

    request_add_header(request, "Content-Disposition", value);
    request_add_header(request, "X-Content-Type-Options", "nosniff");
}

bool e2b_download(Context *context, GError **error)
{
    FileRef file;

    if (!open_target(context, &file, error) || !check_path(file, error))
        return false;

    g_autoptr(Call) call = operation_read_file(context->session, file, error);
    if (!call)
        return false;
    add_disposition(context->request, file.path);
    return transfer_download(context->request, call, "application/octet-stream", error);
}

typedef struct {
    const Context *context;
    FileRef file; /* without a path, each part of a form has its own */
    json_object *metadata;
    Call *call;           /* for the file under way */
    json_object *written; /* those before it */
} Upload;

static void upload_clear(Upload *upload)
{
    g_clear_pointer(&upload->call, call_close);
    json_object_put(upload->metadata);
    json_object_put(upload->written);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Upload, upload_clear)

/* Whoever is given a URL that was signed without a path chooses the name, but not the folder. */
static bool check_form_name(const Context *context, const char *name, GError **error)
{
    return !context->e2b->is_signed || !name ||
           !g_regex_match_simple("^/|(^|/)\\.\\.(/|\\z)", name, G_REGEX_RAW, 0) ||
           fail(error, ERROR_DENIED,
                "a URL that was signed without a path takes files only beneath the user's home: "
                "give '%.200s' a relative name without '..', or sign a URL for that path",
                name);
}

static bool finish_file(Upload *upload, GError **error)
{
    g_autoptr(Call) call = g_steal_pointer(&upload->call);

    if (!call)
        return fail(error, ERROR_INVALID, "the form has no part named 'file'");
    if (!call_finish(call, error))
        return false;

    g_autoptr(FileEntry) entry = guest_file_of(call);
    json_object_array_add(upload->written, entry_upload_info(entry));
    return true;
}

static bool begin_file(const char *name, void *context, GError **error)
{
    Upload *upload = context;
    FileRef file = upload->file;
    bool follows_another = upload->call;

    if (!file.path && !check_form_name(upload->context, name, error))
        return false;
    file.path = file.path ?: name;
    if (follows_another && !finish_file(upload, error))
        return false;
    if (follows_another && upload->file.path)
        return fail(error, ERROR_INVALID, "the query has one 'path', but the form more files");
    if (json_object_array_length(upload->written) == MAX_FILES_AT_ONCE)
        return fail(error, ERROR_TOO_LARGE, "the form has more than %d files", MAX_FILES_AT_ONCE);
    return check_path(file, error) &&
           (upload->call =
                operation_write_file(upload->context->session, file, -1, upload->metadata, error));
}

static bool write_block(const void *data, size_t length, void *upload, GError **error)
{
    return call_write(((Upload *)upload)->call, data, length, error);
}

static bool receive_raw(Upload *upload, Body *body, GError **error)
{
    const void *data;
    gssize length = body_read(&data, body, error);

    /* A body that is refused at its start must not empty the file. */
    if (length < 0 || !begin_file(NULL, upload, error))
        return false;
    for (; length > 0; length = body_read(&data, body, error))
        if (!write_block(data, length, upload, error))
            return false;
    return length == 0;
}

bool e2b_upload(Context *context, GError **error)
{
    /* An isolate has no disk, so any body would only be called too large. */
    if (!sandbox_check_has_guest(context->sandbox, error))
        return false;

    Request *request = context->request;
    g_autoptr(Body) body = body_open(request, e2b_upload_limit(context), error);
    g_auto(Upload) upload = {
        .context = context,
        .metadata = request_headers_with_prefix(request, "X-Metadata-"),
        .written = json_object_new_array(),
    };
    FormHandlers parts = {begin_file, write_block, &upload};

    if (!body || !open_target(context, &upload.file, error))
        return false;
    return (request_has_form(request) ? form_read(request, body, "file", &parts, error)
                                      : receive_raw(&upload, body, error)) &&
           finish_file(&upload, error) && mounts_save_write(context->session, error) &&
           request_reply_json(request, 200, g_steal_pointer(&upload.written));
}
