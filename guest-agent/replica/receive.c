/* Brings the copy up to the host's version. */
#include "guest-agent/replica/receiver.h"

static ssize_t receive_bytes(const void **data, void *context)
{
    Receiver *receiver = context;

    return request_receive(receiver->request, &receiver->record, data);
}

static int take_path(Receiver *receiver)
{
    const Delta *delta = &receiver->delta;
    Item *item = index_at(receiver->index, delta->path);

    if (!item)
        return -ENOMEM;
    item->named = receiver->is_whole;
    if (delta->kind == DELTA_KEPT)
        return place_settle(receiver, item, item->state);
    if (item->pending ? !receiver->answers : item->token == delta->token && item->token)
        return 0;
    return STAILQ_EMPTY(&receiver->roots) ? place_delta(receiver, item) : unit_add_step(receiver);
}

static int begin_whole(Receiver *receiver)
{
    receiver->is_whole = true;
    for (Item *item = receiver->index->root; item; item = index_next(item))
        item->named = false;
    return 0;
}

static int take(Receiver *receiver)
{
    switch (receiver->delta.kind) {
    case DELTA_WHOLE:
        return begin_whole(receiver);
    case DELTA_UNIT:
        return unit_add_root(receiver);
    case DELTA_UNIT_END:
        return unit_finish(receiver);
    default:
        return receiver->delta.path ? take_path(receiver) : 0;
    }
}

/* While a run is partly applied, the copy matches no version, so its stamp is 0. */
static int receive_all(Receiver *receiver)
{
    const Delta *delta = &receiver->delta;
    int result;

    for (size_t count = 0; (result = delta_read(&receiver->reader, &receiver->delta)) == 0;) {
        if (delta->kind == DELTA_END)
            return receiver->is_whole ? place_unnamed(receiver, receiver->index->root, false) : 0;
        if (count++ % DELTAS_BETWEEN_DRAINS == 0)
            watch_drain(receiver->replica);
        receiver->index->stamp = 0;
        if ((result = take(receiver)) < 0)
            return fail_with(&receiver->request->failure, result, "cannot write %s",
                             delta->path ?: "a database or a repository");
    }
    return result;
}

int replica_receive(Replica *replica, Request *request)
{
    auto_free Receiver *receiver = calloc(1, sizeof *receiver);

    if (!receiver)
        return fail_with(&request->failure, -ENOMEM, "cannot receive changes");
    receiver->replica = replica;
    receiver->index = replica->index;
    receiver->request = request;
    receiver->cursor = (Cursor){.replica = replica, .fd = -1};
    receiver->reader = (DeltaReader){.source = receive_bytes, .context = receiver};
    receiver->answers = message_bool(request->message, "send", false);
    STAILQ_INIT(&receiver->roots);
    STAILQ_INIT(&receiver->steps);

    int result = receive_all(receiver);
    if (result == 0 && receiver->answers)
        replica->unanswered_count = 0;
    if (result == 0 && !receiver->has_gaps)
        replica->index->stamp = receiver->delta.token;
    unit_clear(receiver);
    cursor_leave(&receiver->cursor);
    record_clear(&receiver->record);
    return result;
}
