#include "daemon/guest/call.h"

#include <poll.h>

enum {
    CANCEL_CHECK_MS = 200,
    MAX_LIST_ITEMS = 100 * 1000,
    MAX_LIST_BYTES = 24 * 1024 * 1024,
    LIST_ITEM_COST = 2048, /* however short its text, once it is described in a reply */
    MAX_ERROR_TEXT = 1000,
};

struct Call {
    Caller caller;
    Stream *stream;
    Record record;
};

json_object *call_request(const char *op)
{
    json_object *request = json_object_new_object();

    message_set_string(request, "op", op);
    return request;
}

static Deadline answer_deadline(const Call *call)
{
    return deadline_after(guest_timeout(call->caller.guest));
}

static Call *open_on(Link *link, bool resumable, Caller caller, json_object *request,
                     GError **error)
{
    auto_json json_object *owned = request;
    g_autoptr(Call) call = g_new0(Call, 1);

    call->caller = caller;
    guest_ref(caller.guest);
    int status = (resumable ? link_open_resumable
                            : link_open_stream)(link, owned, answer_deadline(call), &call->stream);
    return status == 0 || guest_fail(status, error) ? g_steal_pointer(&call) : NULL;
}

/* Only a caller who can give up may be left waiting for a resume. */
Call *call_open(Caller caller, json_object *request, GError **error)
{
    return open_on(guest_link(caller.guest), caller.cancel_fd >= 0, caller, request, error);
}

/* Takes CALL, which is NULL after a failure. */
static Call *await_answer(Call *call, GError **error)
{
    g_autoptr(Call) owned = call;

    return owned && call_receive_message(owned, error) ? g_steal_pointer(&owned) : NULL;
}

void call_close(Call *call)
{
    stream_close(call->stream);
    record_clear(&call->record);
    guest_unref(call->caller.guest);
    g_free(call);
}

void call_detach(Call *call)
{
    call->caller = INTERNAL_CALLER(call->caller.guest);
}

Stream *call_stream(const Call *call)
{
    return call->stream;
}

json_object *call_strings_of(json_object *message)
{
    json_object *strings = json_object_new_object();

    if (message) {
        json_object_object_foreach (message, key, value)
            if (json_object_is_type(value, json_type_string))
                json_object_object_add(strings, key, json_object_get(value));
    }
    return strings;
}

/* Over the link that carries the call now. While there is none, that fails at once. */
static bool ping(const Call *call, GError **error)
{
    Caller caller = INTERNAL_CALLER(call->caller.guest);
    auto_link Link *link = link_successor(guest_link(caller.guest));
    g_autoptr(Call) answered =
        await_answer(open_on(link, false, caller, call_request("guest.ping"), error), error);

    return answered != NULL;
}

/* After a time-out: a request may take any time, so long as the guest answers pings. */
static bool check_alive(Call *call, GError **error)
{
    g_autoptr(GError) cause = NULL;

    if (call->caller.cancel_fd < 0)
        return guest_fail(-ETIMEDOUT, error);
    if (ping(call, &cause) || !error_is(cause, ERROR_GUEST_SILENT))
        return true;
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

static int poll_once(Call *call, Deadline deadline, GError **error)
{
    struct pollfd watched[] = {
        {.fd = stream_poll_fd(call->stream), .events = POLLIN},
        {.fd = call->caller.cancel_fd, .events = POLLRDHUP},
    };

    if (watched[0].fd < 0) {
        guest_fail(watched[0].fd, error);
        return -1;
    }
    if (poll(watched, 2, deadline_remaining(deadline)) <= 0)
        return 0;
    return !watched[1].revents || fail_caller_gone(error) ? 1 : -1;
}

int call_await(Call *call, Deadline deadline, GError **error)
{
    for (;;) {
        Deadline quiet_until = answer_deadline(call);
        int ready = poll_once(call, MIN(deadline, quiet_until), error);

        if (ready != 0 || deadline <= quiet_until)
            return ready;
        if (!check_alive(call, error))
            return -1;
    }
}

bool call_fail_from_reply(json_object *message, GError **error)
{
    static const ErrorKind allowed[] = {
        ERROR_INVALID,      ERROR_NOT_FOUND,         ERROR_EXISTS,
        ERROR_DENIED,       ERROR_CONFLICT,          ERROR_UNSUPPORTED,
        ERROR_NOT_RUNNABLE, ERROR_COMMAND_NOT_FOUND, ERROR_GUEST_FULL,
    };
    ErrorKind claimed = error_kind_of_code(message_string(message, "code", NULL));
    ErrorKind kind = ERROR_GUEST_FAILED;

    for (size_t i = 0; i < G_N_ELEMENTS(allowed); i++)
        if (allowed[i] == claimed)
            kind = claimed;
    return fail(error, kind, "%.*s", MAX_ERROR_TEXT,
                message_string(message, "message", "the guest gave no reason"));
}

const Record *call_receive(Call *call, GError **error)
{
    int status;

    while ((status = stream_receive(call->stream, &call->record, 0)) == -ETIMEDOUT)
        if (call_await(call, DEADLINE_NEVER, error) < 0)
            return NULL;

    json_object *failure = message_member(call->record.message, "error", json_type_object);
    if (status < 0)
        guest_fail(status, error);
    else if (failure)
        call_fail_from_reply(failure, error);
    else if (call->record.kind == RECORD_END)
        guest_fail(-EPIPE, error);
    else
        return &call->record;
    return NULL;
}

json_object *call_receive_message(Call *call, GError **error)
{
    const Record *record = call_receive(call, error);

    if (record && !record->message)
        fail(error, ERROR_GUEST_FAILED, "the guest sent data in place of an answer");
    return record ? record->message : NULL;
}

json_object *call_last_message(const Call *call)
{
    return call->record.message;
}

gssize call_read(Call *call, const void **data, GError **error)
{
    const Record *record = call_receive(call, error);

    if (!record)
        return -1;
    *data = record->data;
    return record->data ? record->length : 0;
}

/* A guest that closes a request early has said why. */
static bool fail_sending(Call *call, int status, GError **error)
{
    return (status != -EPIPE || call_receive(call, error)) && guest_fail(status, error);
}

static bool await_room(Call *call, GError **error)
{
    struct pollfd caller = {.fd = call->caller.cancel_fd, .events = POLLRDHUP};
    Deadline quiet_until = answer_deadline(call);

    while (stream_await_room(call->stream, deadline_after(CANCEL_CHECK_MS)) == -ETIMEDOUT) {
        if (poll(&caller, 1, 0) > 0)
            return fail_caller_gone(error);
        if (deadline_remaining(quiet_until) > 0)
            continue;
        if (!check_alive(call, error))
            return false;
        quiet_until = answer_deadline(call);
    }
    return true;
}

bool call_write(Call *call, const void *data, size_t length, GError **error)
{
    for (size_t done = 0, count; done < length; done += count) {
        count = MIN(length - done, LINK_MAX_DATA);
        if (!await_room(call, error))
            return false;

        int status = stream_send_data(call->stream, CHANNEL_MAIN, (const char *)data + done, count,
                                      answer_deadline(call));
        if (status < 0)
            return fail_sending(call, status, error);
    }
    return true;
}

bool call_finish(Call *call, GError **error)
{
    int status = stream_send_end(call->stream, answer_deadline(call));

    if (status < 0 && status != -EPIPE)
        return guest_fail(status, error);
    return call_receive_message(call, error) != NULL;
}

Call *call_ask(Caller caller, json_object *request, GError **error)
{
    return await_answer(call_open(caller, request, error), error);
}

Call *call_ask_on_link(Caller caller, json_object *request, GError **error)
{
    return await_answer(open_on(guest_link(caller.guest), false, caller, request, error), error);
}

bool call_once(Caller caller, json_object *request, GError **error)
{
    g_autoptr(Call) call = call_ask(caller, request, error);

    return call != NULL;
}

GPtrArray *call_list(Caller caller, json_object *request, void *(*parse)(json_object *item),
                     GDestroyNotify free_element, GError **error)
{
    g_autoptr(GPtrArray) list = g_ptr_array_new_with_free_func(free_element);
    g_autoptr(Call) call = call_open(caller, request, error);

    for (size_t bytes = 0; call && call_receive_message(call, error);) {
        json_object *items = message_member(call->record.message, "items", json_type_array);
        size_t count = items ? json_object_array_length(items) : 0;

        bytes += call->record.length;
        if (list->len + count > MAX_LIST_ITEMS || bytes > MAX_LIST_BYTES) {
            fail(error, ERROR_TOO_LARGE, "the listing has more than %d entries or %d MiB",
                 MAX_LIST_ITEMS, MAX_LIST_BYTES >> 20);
            return NULL;
        }
        if (!charge_add(caller.charge, call->record.length * BUDGET_GROWTH + count * LIST_ITEM_COST,
                        error))
            return NULL;
        for (size_t i = 0; i < count; i++)
            g_ptr_array_add(list, parse(json_object_array_get_idx(items, i)));
        if (!message_bool(call->record.message, "more", false))
            return g_steal_pointer(&list);
    }
    return NULL;
}
