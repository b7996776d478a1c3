#include "cli/mcp/tool-run.h"

void tool_print(ToolRun *tool_run, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    if (tool_run->text.length > 0 && tool_run->text.last != '\n')
        excerpt_add(&tool_run->text, "\n", 1);
    excerpt_add(&tool_run->text, line, strlen(line));
}

void tool_add_image(ToolRun *tool_run, const char *media_type, const char *data)
{
    if (json_object_array_length(tool_run->images) == TOOL_MAX_IMAGES ||
        strlen(data) / 4 * 3 > TOOL_MAX_IMAGE_BYTES) {
        tool_print(tool_run, "[an image is left out: the limit is %d, of %d MB each]\n",
                   TOOL_MAX_IMAGES, TOOL_MAX_IMAGE_BYTES >> 20);
        return;
    }

    json_object *image = json_object_new_object();
    message_set_string(image, "type", "image");
    message_set_string(image, "mimeType", media_type);
    message_set_string(image, "data", data);
    json_object_array_add(tool_run->images, image);
}
