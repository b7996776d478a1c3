#include "daemon/front/http/form.h"

#include "daemon/front/http/exchange.h"

enum {
    /* Holds a part's header line, or a block of its data. */
    FORM_BUFFER = 64 * 1024
};

typedef struct {
    const char *field;
    const FormHandlers *handlers;
    bool part_is_empty; /* one has begun, and had no data yet */
    char *file_name;
    GError *error;
} Form;

bool request_has_form(const Request *request)
{
    const char *type = request_header(request, MHD_HTTP_HEADER_CONTENT_TYPE) ?: "";
    const char *wanted = MHD_HTTP_POST_ENCODING_MULTIPART_FORMDATA;

    return g_ascii_strncasecmp(type, wanted, strlen(wanted)) == 0;
}

/* The library may announce a part without data, and then again with its first. */
static bool begin_part(Form *form, const char *file_name)
{
    if (form->part_is_empty && g_strcmp0(file_name, form->file_name) == 0)
        return true;
    g_free(form->file_name);
    form->file_name = g_strdup(file_name);

    /* The library leaves a backslash as the sender has doubled it. */
    g_autoptr(GString) name = g_string_new(file_name);
    g_string_replace(name, "\\\\", "\\", 0);
    return form->handlers->begin_part(name->len ? name->str : NULL, form->handlers->context,
                                      &form->error);
}

static enum MHD_Result on_data(void *context, enum MHD_ValueKind kind G_GNUC_UNUSED,
                               const char *field, const char *file_name,
                               const char *type G_GNUC_UNUSED, const char *encoding G_GNUC_UNUSED,
                               const char *data, uint64_t offset, size_t length)
{
    Form *form = context;

    if (g_strcmp0(field, form->field) != 0)
        return MHD_YES;
    if (form->error || (offset == 0 && !begin_part(form, file_name)))
        return MHD_NO;
    form->part_is_empty = offset + length == 0;
    return form->handlers->write(data, length, form->handlers->context, &form->error) ? MHD_YES
                                                                                      : MHD_NO;
}

bool form_read(Request *request, Body *body, const char *field, const FormHandlers *handlers,
               GError **error)
{
    Form form = {.field = field, .handlers = handlers};
    struct MHD_PostProcessor *parser =
        MHD_create_post_processor(request->connection, FORM_BUFFER, on_data, &form);
    const void *data;
    gssize length;

    if (!parser)
        return fail(error, ERROR_INVALID, "the form's Content-Type names no usable boundary");
    while ((length = body_read(&data, body, &form.error)) > 0 &&
           MHD_post_process(parser, data, length) == MHD_YES)
        continue;

    bool complete = MHD_destroy_post_processor(parser) == MHD_YES && length == 0;
    g_free(form.file_name);
    if (form.error) {
        g_propagate_error(error, form.error);
        return false;
    }
    return complete || fail(error, ERROR_INVALID, "the multipart form is malformed or cut short");
}
