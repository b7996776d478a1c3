#include "cli/mcp/use.h"

void use_say(Use *use, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    if (use->text.length > 0 && use->text.last != '\n')
        excerpt_add(&use->text, "\n", 1);
    excerpt_add(&use->text, line, strlen(line));
}

void use_show(Use *use, const char *media_type, const char *data)
{
    if (json_object_array_length(use->images) == USE_MAX_IMAGES ||
        strlen(data) / 4 * 3 > USE_MAX_IMAGE_BYTES) {
        use_say(use, "[an image is left out: the limit is %d, of %d MB each]\n", USE_MAX_IMAGES,
                USE_MAX_IMAGE_BYTES >> 20);
        return;
    }

    json_object *image = json_object_new_object();
    message_set_string(image, "type", "image");
    message_set_string(image, "mimeType", media_type);
    message_set_string(image, "data", data);
    json_object_array_add(use->images, image);
}
