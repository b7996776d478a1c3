#include "daemon/front/program.h"

#include "common/scope.h"
#include "daemon/build/archives.h"
#include "daemon/service/bundle/bundler.h"

#define DEFAULT_ENTRY "main.js"

static GBytes *decode(const char *text)
{
    size_t digits = strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/");
    size_t padding = strspn(text + digits, "=");
    size_t length;

    if (text[digits + padding] || padding > 2 || (digits + padding) % 4)
        return NULL;

    void *data = g_base64_decode(text, &length);
    return g_bytes_new_take(data, length);
}

GBytes *program_content_of(json_object *file)
{
    const char *encoded = message_string(file, "base64", NULL);

    if (json_object_is_type(file, json_type_string))
        return g_bytes_new(json_object_get_string(file), json_object_get_string_len(file));
    return encoded && json_object_object_length(file) == 1 ? decode(encoded) : NULL;
}

static bool add_files(Sources *sources, json_object *files, GError **error)
{
    if (!json_object_is_type(files, json_type_object))
        return fail(error, ERROR_INVALID, "`files` must be an object of files by their names");
    json_object_object_foreach (files, name, file) {
        g_autoptr(GBytes) content = program_content_of(file);

        if (!content)
            return fail(
                error, ERROR_INVALID,
                "the file '%.200s' must be a string, or {\"base64\": ...} with valid base64", name);
        if (!sources_add(sources, name, content, error))
            return false;
    }
    return true;
}

static bool add_code(Sources *sources, const Program *program, GError **error)
{
    g_autoptr(GBytes) content = g_bytes_new(program->code, strlen(program->code));

    return sources_add(sources, program->entry ?: DEFAULT_ENTRY, content, error);
}

static Bundle *bundle_inline(Context *context, const Program *program, GError **error)
{
    g_autoptr(Sources) sources = sources_new();
    bool added = program->code ? add_code(sources, program, error)
                               : add_files(sources, program->files, error);

    if (!added || !sources_set_entry(sources, program->entry, error))
        return NULL;
    return bundler_build(bundler_of(context->api->sandboxes), context->scope, sources,
                         request_socket(context->request), error);
}

static Bundle *bundle_archive(Context *context, const Program *program, GError **error)
{
    auto_fd int archive =
        builds_open_archive(context->api->builds, context->scope, program->archive, error);

    if (archive < 0)
        return NULL;
    return bundler_build_archive(bundler_of(context->api->sandboxes), context->scope, archive,
                                 program->entry, request_socket(context->request), error);
}

bool program_check(const Program *program, GError **error)
{
    return !!program->code + !!program->files + !!program->archive == 1 ||
           fail(error, ERROR_INVALID, "give the program as one of `code`, `files` and `archive`");
}

const char *program_name(const Program *program)
{
    if (!program->entry && json_object_is_type(program->files, json_type_object)) {
        json_object_object_foreach (program->files, name, file) {
            (void)file;
            return name;
        }
    }
    return program->entry ?: program->archive ?: DEFAULT_ENTRY;
}

Bundle *program_bundle(Context *context, const Program *program, GError **error)
{
    if (!program_check(program, error))
        return NULL;
    return (program->archive ? bundle_archive : bundle_inline)(context, program, error);
}
