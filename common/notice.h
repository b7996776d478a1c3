/* The `notices` with which the API reports what happened to a sandbox's workspaces. */
#pragma once

#include "common/message.h"

#include <glib.h>

/* Whether the notice says that a write was not saved at the path that the command wrote. */
static inline bool notice_is_failure(json_object *notice)
{
    const char *kind = message_string(notice, "kind", "");

    return g_str_equal(kind, "unsaved") || g_str_equal(kind, "conflict");
}

/* Returns NULL if INDEX is past the last notice in ANSWER. */
static inline json_object *notice_at(json_object *answer, size_t index)
{
    json_object *notices = message_member(answer, "notices", json_type_array);

    return notices ? json_object_array_get_idx(notices, index) : NULL;
}

/* Formats a notice as one line, which the caller frees. */
static inline char *notice_text(json_object *notice)
{
    bool has_path = message_string(notice, "path", NULL);

    return g_strdup_printf("workspace %s: %s%s%s", message_string(notice, "workspace", ""),
                           has_path ? message_string(notice, "kind", "") : "", has_path ? ": " : "",
                           message_string(notice, "message", ""));
}

/* Formats all notices in ANSWER as lines, which the caller frees. Sets *FAILED if any is a
 * failure. */
static inline char *notices_text(json_object *answer, bool *failed)
{
    GString *lines = g_string_new(NULL);

    for (size_t i = 0; notice_at(answer, i); i++) {
        g_autofree char *text = notice_text(notice_at(answer, i));

        g_string_append_printf(lines, "hutch: %s\n", text);
        *failed |= notice_is_failure(notice_at(answer, i));
    }
    return g_string_free(lines, FALSE);
}
