#include "daemon/front/preview/read-ahead.h"

enum {
    PIECE_OVERHEAD_BYTES = 128
};

struct ReadAhead {
    Upstream upstream;
    GThread *thread;     /* NULL once it has been joined */
    GAsyncQueue *pieces; /* of GBytes; an empty one is the thread's last */
    GBytes *piece;       /* that was last returned */
    _Atomic bool is_wanted, is_over_limit;

    /* The thread's, until it is joined. */
    Charge charge;
    GError *error;
};

static bool hold(ReadAhead *ahead, const void *data, size_t length)
{
    if (!charge_add(&ahead->charge, length + PIECE_OVERHEAD_BYTES, NULL) ||
        ahead->charge.bytes > MAX_READ_AHEAD_BYTES) {
        ahead->is_over_limit = true;
        ahead->upstream.type->cancel(ahead->upstream.connection);
        return false;
    }
    g_async_queue_push(ahead->pieces, g_bytes_new(data, length));
    return true;
}

static void *run(void *argument)
{
    ReadAhead *ahead = argument;
    const void *data;
    gssize length;

    do
        length = ahead->upstream.type->read(&data, ahead->upstream.connection, &ahead->error);
    while (length > 0 && hold(ahead, data, length) && !ahead->is_wanted);
    g_async_queue_push(ahead->pieces, g_bytes_new(NULL, 0));
    return NULL;
}

ReadAhead *read_ahead_start(Upstream upstream)
{
    ReadAhead *ahead = g_new0(ReadAhead, 1);

    ahead->upstream = upstream;
    ahead->charge.budget = upstream.budget;
    ahead->pieces = g_async_queue_new_full((GDestroyNotify)g_bytes_unref);
    ahead->thread = g_thread_new("read-ahead", run, ahead);
    return ahead;
}

/* Returns 0 once the thread has ended, and all that it read has been returned. */
static gsize next_held(ReadAhead *ahead, const void **data)
{
    gsize length = 0;

    g_clear_pointer(&ahead->piece, g_bytes_unref);
    if (ahead->thread)
        *data = g_bytes_get_data(ahead->piece = g_async_queue_pop(ahead->pieces), &length);
    if (ahead->thread && length == 0)
        g_thread_join(g_steal_pointer(&ahead->thread));
    return length;
}

gssize read_ahead_next(const void **data, void *context, GError **error)
{
    ReadAhead *ahead = context;

    ahead->is_wanted = true;

    gsize length = next_held(ahead, data);
    if (ahead->is_over_limit) {
        fail(error, ERROR_TOO_LARGE,
             "too much of the reply came before the request's body had ended: the limit is %d MiB",
             MAX_READ_AHEAD_BYTES >> 20);
        return -1;
    }
    if (length > 0)
        return length;
    if (!ahead->error)
        return ahead->upstream.type->read(data, ahead->upstream.connection, error);
    g_propagate_error(error, g_error_copy(ahead->error));
    return -1;
}

bool read_ahead_is_running(const ReadAhead *ahead)
{
    return ahead->thread != NULL;
}

void read_ahead_free(ReadAhead *ahead)
{
    if (ahead->thread) {
        ahead->upstream.type->cancel(ahead->upstream.connection);
        g_thread_join(ahead->thread);
    }
    charge_release(&ahead->charge);
    g_clear_pointer(&ahead->piece, g_bytes_unref);
    g_async_queue_unref(ahead->pieces);
    g_clear_error(&ahead->error);
    g_free(ahead);
}
