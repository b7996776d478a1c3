#include "guest-agent/request.h"

#include "guest-agent/path.h"

#include <string.h>

enum {
    LIST_BATCH_SIZE = 32 * 1024
};

const char *request_text(json_object *value)
{
    if (!json_object_is_type(value, json_type_string))
        return NULL;

    const char *text = json_object_get_string(value);
    return strlen(text) == (size_t)json_object_get_string_len(value) ? text : NULL;
}

int request_path(Request *request, const char *key, char **path)
{
    const char *given = message_string(request->message, key, "");

    if (!*given)
        return fail(&request->failure, "invalid", "%s is missing or empty", key);
    if (!(*path = path_resolve(request->account.home, given)))
        return fail_with(&request->failure, -ENOMEM, "cannot resolve %s", given);
    if (strlen(*path) >= PATH_MAX)
        return fail_with(&request->failure, -ENAMETOOLONG, "cannot resolve %s", given);
    return 0;
}

ssize_t request_receive(Request *request, Record *record, const void **data)
{
    if (record->kind == RECORD_END)
        return 0;

    int result = stream_receive(request->stream, record, DEADLINE_NEVER);
    if (result < 0)
        return result;
    if (record->kind == RECORD_MESSAGE)
        return fail(&request->failure, "invalid", "a message came where data was expected");
    *data = record->data;
    return record->length;
}

int reply(Request *request, json_object *message)
{
    int result = stream_send_message(request->stream, message, DEADLINE_NEVER);

    json_object_put(message);
    return result;
}

int reply_empty(Request *request)
{
    return reply(request, json_object_new_object());
}

int reply_failure(Stream *stream, const Failure *failure)
{
    auto_json json_object *message = json_object_new_object();
    json_object *error = message_add_object(message, "error");

    message_set_string(error, "code", failure->code);
    message_set_string(error, "message", failure->message);
    return stream_send_message(stream, message, DEADLINE_NEVER);
}

static int list_send(List *list, bool more)
{
    json_object *message = json_object_new_object();

    json_object_object_add(message, "items", steal(&list->items) ?: json_object_new_array());
    message_set_bool(message, "more", more);
    list->size = 0;
    return reply(list->request, message);
}

int list_add(List *list, json_object *item)
{
    size_t size;

    message_text(item, &size);
    int result = list->items && list->size + size > LIST_BATCH_SIZE ? list_send(list, true) : 0;
    list->items = list->items ?: json_object_new_array();
    json_object_array_add(list->items, item);
    list->size += size + 1;
    return result;
}

int list_finish(List *list)
{
    return list_send(list, false);
}
