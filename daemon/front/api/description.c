/* The route for the API's own description, which the build makes from openapi/. */
#include "common/paths.h"
#include "daemon/front/api/routes.h"

bool get_description(Context *context, GError **error)
{
    g_autofree char *path = paths_built_or_installed("openapi.json", HUTCH_DATA_DIR);
    g_autofree char *text = NULL;
    gsize length;

    return g_file_get_contents(path, &text, &length, error) &&
           request_reply(context->request, 200, "application/json", text, length);
}
