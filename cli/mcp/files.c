/* The tools for files. */
#include "cli/mcp/tool-run.h"
#include "cli/table.h"

enum {
    /* With room for the note that follows it. */
    PAGE_BYTES = 2 * EXCERPT_HALF - 200
};

static const struct {
    const char *extension, *media_type;
} image_formats[] = {
    {".png", "image/png"}, {".jpg", "image/jpeg"},  {".jpeg", "image/jpeg"},
    {".gif", "image/gif"}, {".webp", "image/webp"},
};

static const char *image_type(const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(image_formats); i++)
        if (g_ascii_strcasecmp(strrchr(path, '.') ?: "", image_formats[i].extension) == 0)
            return image_formats[i].media_type;
    return NULL;
}

static Request request_for(const ToolRun *tool_run, const char *what)
{
    return (Request){
        .route = {"sandboxes", tool_run->sandbox, what},
        .query = {{"path", message_string(tool_run->arguments, "path", NULL)}},
        .cancel_fd = tool_run->cancel_fd,
    };
}

/* Stops once PART has more than MOST bytes. */
static bool fetch(const ToolRun *tool_run, int64_t skip, size_t most, GString *part, GError **error)
{
    Request request = request_for(tool_run, "file");
    g_autoptr(Call) call = call_new(tool_run->client, &request);
    const void *data;
    ssize_t length = 0;

    while (part->len <= most && (length = call_receive(call, &data, error)) > 0) {
        int64_t skipped = MIN(skip, length);

        g_string_append_len(part, (const char *)data + skipped, length - skipped);
        skip -= skipped;
    }
    return length >= 0;
}

static bool read_image(ToolRun *tool_run, const char *media_type, GError **error)
{
    g_autoptr(GString) image = g_string_new(NULL);

    if (!fetch(tool_run, 0, TOOL_MAX_IMAGE_BYTES, image, error))
        return false;

    g_autofree char *encoded = g_base64_encode((guchar *)image->str, image->len);
    tool_print(tool_run, "%s", message_string(tool_run->arguments, "path", NULL));
    tool_add_image(tool_run, media_type, encoded);
    return true;
}

bool read_file(ToolRun *tool_run, GError **error)
{
    const char *media_type = image_type(message_string(tool_run->arguments, "path", NULL));
    int64_t offset = MAX(0, message_int(tool_run->arguments, "offset", 0));
    g_autoptr(GString) page = g_string_new(NULL);

    if (media_type)
        return read_image(tool_run, media_type, error);
    if (!fetch(tool_run, offset, PAGE_BYTES, page, error))
        return false;

    /* A page ends between characters. */
    const char *end = page->str + page->len;
    if (page->len > PAGE_BYTES)
        end = g_utf8_find_prev_char(page->str + PAGE_BYTES - 4, page->str + PAGE_BYTES)
                  ?: page->str + PAGE_BYTES;
    excerpt_add(&tool_run->text, page->str, end - page->str);
    if (page->len > PAGE_BYTES)
        tool_print(tool_run, "[the file goes on at offset %ld]", offset + (end - page->str));
    return true;
}

bool write_file(ToolRun *tool_run, GError **error)
{
    json_object *content = json_object_object_get(tool_run->arguments, "content");
    int length = json_object_get_string_len(content);
    Request request = request_for(tool_run, "file");

    request.method = "PUT";
    request.streamed = true;

    g_autoptr(Call) call = call_new(tool_run->client, &request);
    auto_json json_object *entry = call_send(call, json_object_get_string(content), length, error)
                                       ? call_answer(call, error)
                                       : NULL;
    if (entry)
        tool_print(tool_run, "wrote %d bytes to %s", length, message_string(entry, "path", ""));
    return entry != NULL;
}

bool list_files(ToolRun *tool_run, GError **error)
{
    Request request = request_for(tool_run, "directory");
    auto_json json_object *entries = client_ask(tool_run->client, &request, error);

    for (size_t i = 0; i < list_length(entries); i++) {
        json_object *entry = json_object_array_get_idx(entries, i);

        tool_print(tool_run, "%-9s %12ld  %s\n", message_string(entry, "type", ""),
                   message_int(entry, "size", 0), message_string(entry, "name", ""));
    }
    return entries != NULL;
}
