#include "cli/notices.h"

#include "cli/display.h"
#include "cli/table.h"
#include "common/errors.h"

bool notices_show(json_object *answer, bool succeeded, GError **error)
{
    json_object *notices = message_member(answer, "notices", json_type_array);
    bool is_well = true;

    for (size_t i = 0; i < list_length(notices); i++) {
        json_object *notice = json_object_array_get_idx(notices, i);
        const char *kind = message_string(notice, "kind", "");
        const char *name = message_string(notice, "workspace", "");
        const char *message = message_string(notice, "message", "");

        if (is_well && succeeded && g_str_equal(kind, "unsaved"))
            is_well = fail(error, ERROR_FAILED, "workspace %s: %s", name, message);
        else if (message_string(notice, "path", NULL))
            display_notice("workspace %s: %s: %s", name, kind, message);
        else
            display_notice("workspace %s: %s", name, message);
    }
    return is_well;
}
