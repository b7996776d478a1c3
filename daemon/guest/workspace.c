#include "daemon/guest/workspace.h"

struct Sync {
    Call *call;
    const _Atomic Deadline *limit;
    GError *failure; /* the call's own, on its way past the codec */
    DeltaReader reader;
    DeltaWriter writer;
};

static bool has_time(Sync *sync)
{
    return !sync->failure &&
           (deadline_remaining(*sync->limit) != 0 ||
            fail(&sync->failure, ERROR_TIMED_OUT, "the guest took too long over its files"));
}

static ssize_t receive_bytes(const void **data, void *context)
{
    Sync *sync = context;
    gssize length = has_time(sync) ? call_read(sync->call, data, &sync->failure) : -1;

    return length < 0 ? -EIO : length;
}

static int send_bytes(const void *data, size_t length, void *context)
{
    Sync *sync = context;

    return has_time(sync) && call_write(sync->call, data, length, &sync->failure) ? 0 : -EIO;
}

static bool check(const Sync *sync, ssize_t result, GError **error)
{
    if (result >= 0)
        return true;
    if (!sync->failure)
        return fail(error, ERROR_GUEST_FAILED, "the guest's account of its files is malformed");
    g_propagate_error(error, g_error_copy(sync->failure));
    return false;
}

Sync *sync_open(Guest *guest, const SyncOptions *options, const _Atomic Deadline *limit,
                GError **error)
{
    json_object *request = call_request("workspace.sync");

    message_set_string(request, "name", options->name);
    message_set_string(request, "path", options->path);
    message_set_string(request, "user", options->user);
    message_set_int(request, "exchange", options->id);
    json_object_object_add(request, "resend", json_object_get(options->resend));
    message_set_bool(request, "read_only", options->read_only);
    message_set_bool(request, "send", options->send);
    message_set_bool(request, "mappings", options->mappings);
    message_set_bool(request, "remember", options->remember);

    Call *call = call_open(INTERNAL_CALLER(guest), request, error);
    Sync *sync = call ? g_new0(Sync, 1) : NULL;
    if (sync) {
        sync->call = call;
        sync->limit = limit;
        sync->reader.source = receive_bytes;
        sync->writer.sink = send_bytes;
        sync->reader.context = sync->writer.context = sync;
    }
    return sync;
}

void sync_close(Sync *sync)
{
    call_close(sync->call);
    g_clear_error(&sync->failure);
    g_free(sync);
}

bool sync_receive(Sync *sync, Delta *delta, GError **error)
{
    return check(sync, delta_read(&sync->reader, delta), error);
}

bool sync_send(const Delta *delta, void *context, GError **error)
{
    Sync *sync = context;

    return check(sync, delta_write(&sync->writer, delta), error);
}

gssize sync_read(const void **data, void *context, GError **error)
{
    Sync *sync = context;
    ssize_t length = delta_read_contents(&sync->reader, data);

    return check(sync, length, error) ? length : -1;
}

bool sync_write(const void *data, size_t length, void *context, GError **error)
{
    Sync *sync = context;

    return check(sync, delta_write_contents(&sync->writer, data, length), error);
}

bool sync_finish(Sync *sync, uint64_t stamp, bool *current, GError **error)
{
    if (!sync_send(&(Delta){.kind = DELTA_END, .token = stamp}, sync, error) ||
        !call_receive_message(sync->call, error))
        return false;
    *current = message_bool(call_last_message(sync->call), "current", false);
    return true;
}

bool guest_await_process(Guest *guest, int64_t pid, Deadline deadline, bool *unsaved)
{
    auto_json json_object *request = call_request("workspace.await");
    auto_stream Stream *stream = NULL;
    auto_record Record answer = {0};

    message_set_int(request, "pid", pid);
    if (link_open_stream(guest_link(guest), request, deadline, &stream) < 0 ||
        stream_receive(stream, &answer, deadline) < 0)
        return false;
    *unsaved = message_bool(answer.message, "unsaved", false);
    return true;
}
