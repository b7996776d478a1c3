/* One of the `notices` with which the API tells what became of a sandbox's workspaces. */
#pragma once

#include "common/message.h"

#include <glib.h>

/* Whether it says that a write is not where its command put it. */
static inline bool notice_is_failure(json_object *notice)
{
    const char *kind = message_string(notice, "kind", "");

    return g_str_equal(kind, "unsaved") || g_str_equal(kind, "conflict");
}

/* NULL past the last of those in ANSWER. */
static inline json_object *notice_at(json_object *answer, size_t index)
{
    json_object *notices = message_member(answer, "notices", json_type_array);

    return notices ? json_object_array_get_idx(notices, index) : NULL;
}

/* A line for a person, which the caller frees. */
static inline char *notice_text(json_object *notice)
{
    bool has_path = message_string(notice, "path", NULL);

    return g_strdup_printf("workspace %s: %s%s%s", message_string(notice, "workspace", ""),
                           has_path ? message_string(notice, "kind", "") : "", has_path ? ": " : "",
                           message_string(notice, "message", ""));
}

/* All of ANSWER's as lines, which the caller frees. Sets *FAILED if one is a failure. */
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
