#include "cli/notices.h"

#include "cli/display.h"
#include "common/errors.h"
#include "common/notice.h"

bool notices_show(json_object *answer, bool succeeded, GError **error)
{
    bool ok = true;

    for (size_t i = 0; notice_at(answer, i); i++) {
        json_object *notice = notice_at(answer, i);
        g_autofree char *text = notice_text(notice);

        if (ok && succeeded && notice_is_failure(notice))
            ok = fail(error, ERROR_FAILED, "%s", text);
        else
            display_notice("%s", text);
    }
    return ok;
}
