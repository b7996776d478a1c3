/*
 * Streams and their credit windows.
 *
 * A stream stays in its link's list until both sides have closed it. So every frame has a stream
 * whose window it must fit, and a peer can send nothing that this side has not made room for.
 */
#include "proto/link-private.h"
#include "proto/parcel.h"

#include <endian.h>
#include <string.h>
#include <sys/eventfd.h>

enum {
    WINDOW = 512 * 1024,
    FRAME_COST = 64,
    LEAST_CREDIT = 128 * 1024,
    /* A guest that takes no CLOSE or CREDIT for this long has lost its link. */
    CONTROL_TIMEOUT_MS = 30 * 1000,
};

typedef struct Arrival {
    STAILQ_ENTRY(Arrival) next;
    FrameHeader header;
    char *payload;
} Arrival;

struct Stream {
    LIST_ENTRY(Stream) siblings;
    Link *link;
    uint32_t id;
    pthread_cond_t changed;
    int poll_fd;
    bool poll_fd_ready;

    STAILQ_HEAD(, Arrival) arrivals;
    uint32_t send_window;
    uint32_t receive_window;
    uint32_t consumed; /* credit not yet returned */

    bool cancelled;
    bool closed; /* by this side: nobody holds it any more */
    bool peer_ended;
    bool peer_closed;
};

static Stream *stream_new(Link *link, uint32_t id)
{
    Stream *stream = malloc(sizeof *stream);

    if (!stream)
        return NULL;
    *stream = (Stream){
        .link = link_ref(link),
        .id = id,
        .changed = PTHREAD_COND_INITIALIZER,
        .poll_fd = -1,
        .send_window = WINDOW,
        .receive_window = WINDOW,
    };
    STAILQ_INIT(&stream->arrivals);
    LIST_INSERT_HEAD(&link->streams, stream, siblings);
    link->stream_count[id % 2]++;
    return stream;
}

static void drop_arrivals(Stream *stream)
{
    for (Arrival *arrival; (arrival = STAILQ_FIRST(&stream->arrivals));) {
        STAILQ_REMOVE_HEAD(&stream->arrivals, next);
        free(arrival->payload);
        free(arrival);
    }
}

static void stream_free(Stream *stream)
{
    drop_arrivals(stream);
    LIST_REMOVE(stream, siblings);
    stream->link->stream_count[stream->id % 2]--;
    pthread_cond_destroy(&stream->changed);
    free(stream);
}

static Stream *find(Link *link, uint32_t id)
{
    Stream *stream;

    LIST_FOREACH (stream, &link->streams, siblings)
        if (stream->id == id)
            break;
    return stream;
}

/* Why nothing more can be sent or will arrive, or 0. */
static int obstacle(const Stream *stream)
{
    return stream->cancelled ? -ECANCELED : stream->peer_closed ? -EPIPE : stream->link->failure;
}

static void update_poll_fd(Stream *stream)
{
    bool ready = !STAILQ_EMPTY(&stream->arrivals) || obstacle(stream);
    eventfd_t count;

    if (stream->poll_fd < 0 || ready == stream->poll_fd_ready)
        return;
    stream->poll_fd_ready = ready;
    if (ready)
        eventfd_write(stream->poll_fd, 1);
    else
        eventfd_read(stream->poll_fd, &count);
}

static void wake(Stream *stream)
{
    pthread_cond_broadcast(&stream->changed);
    update_poll_fd(stream);
}

void streams_abandon(Link *link)
{
    for (Stream *stream = LIST_FIRST(&link->streams), *next; stream; stream = next) {
        next = LIST_NEXT(stream, siblings);
        if (stream->closed)
            stream_free(stream);
        else
            wake(stream);
    }
}

/* Parsing takes far more memory than the text, and these would be parsed unasked, many at once. */
static bool is_oversized_request(const Stream *stream, const FrameHeader *header)
{
    return stream->link->is_host && stream->id % 2 == 0 && header->type != FRAME_DATA &&
           header->length > LINK_MAX_GUEST_REQUEST;
}

static int deliver_record(Stream *stream, const FrameHeader *header, char **payload)
{
    if (header->length + FRAME_COST > stream->receive_window ||
        is_oversized_request(stream, header))
        return -EPROTO;
    if (stream->peer_ended && (header->type == FRAME_DATA || header->type == FRAME_END))
        return -EPROTO;
    stream->receive_window -= header->length + FRAME_COST;
    stream->peer_ended |= header->type == FRAME_END;
    if (stream->closed)
        return 0;

    Arrival *arrival = malloc(sizeof *arrival);
    if (!arrival)
        return -ENOMEM;
    *arrival = (Arrival){.header = *header, .payload = steal(payload)};
    STAILQ_INSERT_TAIL(&stream->arrivals, arrival, next);
    wake(stream);
    return 0;
}

static int deliver_open(Link *link, const FrameHeader *header, char **payload, Stream **opened)
{
    unsigned parity = header->stream % 2;

    if (!link->handlers.accept || parity == link->is_host ||
        link->stream_count[parity] >= LINK_MAX_STREAMS)
        return -EPROTO;
    *opened = stream_new(link, header->stream);
    return *opened ? deliver_record(*opened, header, payload) : -ENOMEM;
}

static int deliver_credit(Stream *stream, const char *payload)
{
    uint32_t credit;

    memcpy(&credit, payload, sizeof credit);
    credit = be32toh(credit);
    if (credit < LEAST_CREDIT || credit > WINDOW - stream->send_window)
        return -EPROTO;
    stream->send_window += credit;
    wake(stream);
    return 0;
}

static int deliver_close(Stream *stream)
{
    stream->peer_closed = true;
    if (stream->closed)
        stream_free(stream);
    else
        wake(stream);
    return 0;
}

int streams_deliver(Link *link, const FrameHeader *header, char **payload, Stream **opened)
{
    Stream *stream = find(link, header->stream);

    if (header->type == FRAME_OPEN)
        return stream ? -EPROTO : deliver_open(link, header, payload, opened);
    if (!stream || stream->peer_closed)
        return -EPROTO;
    if (header->type == FRAME_CREDIT)
        return deliver_credit(stream, *payload);
    if (header->type == FRAME_CLOSE)
        return deliver_close(stream);
    return deliver_record(stream, header, payload);
}

static int await_window(Stream *stream, uint32_t cost, Deadline deadline)
{
    int status = 0;

    while (stream->send_window < cost && !obstacle(stream) && status == 0)
        status = link_wait(stream->link, &stream->changed, deadline);
    return obstacle(stream) ?: status;
}

int stream_await_room(Stream *stream, Deadline deadline)
{
    LOCK_SCOPE(&stream->link->lock);
    return await_window(stream, 2 * LINK_MAX_DATA, deadline);
}

/* Takes a record's share of the window, and the turn to write it. */
static int prepare_record(Stream *stream, FrameHeader *header, Deadline deadline)
{
    uint32_t cost = header->length + FRAME_COST;
    int status = await_window(stream, cost, deadline) ?: link_await_turn(stream->link, deadline);

    if (status == 0)
        stream->send_window -= cost;
    header->stream = stream->id;
    return status;
}

static int send_record(Stream *stream, FrameHeader header, const void *payload, Deadline deadline)
{
    LOCK_SCOPE(&stream->link->lock);
    return prepare_record(stream, &header, deadline)
               ?: link_write_frame(stream->link, &header, payload, deadline);
}

/* The payload of a message, or a negative errno. */
static ssize_t encode_message(const Link *link, json_object *message, const char **text)
{
    size_t length;

    *text = message_text(message, &length);
    if (length > LINK_MAX_MESSAGE)
        return -EMSGSIZE;
    return link->is_host && frame_safe_length(*text, length) < length ? -EILSEQ : (ssize_t)length;
}

int stream_send_message(Stream *stream, json_object *message, Deadline deadline)
{
    const char *text;
    ssize_t length = encode_message(stream->link, message, &text);

    if (length < 0)
        return length;
    return send_record(stream, (FrameHeader){.type = FRAME_MESSAGE, .length = length}, text,
                       deadline);
}

int stream_send_data(Stream *stream, Channel channel, const void *data, size_t length,
                     Deadline deadline)
{
    for (const char *rest = data; length > 0;) {
        FrameHeader header = {.type = FRAME_DATA, .channel = channel};

        header.length = length < LINK_MAX_DATA ? length : LINK_MAX_DATA;
        if (stream->link->is_host)
            header.length = frame_safe_length(rest, header.length);

        int status = send_record(stream, header, rest, deadline);
        if (status < 0)
            return status;
        rest += header.length;
        length -= header.length;
    }
    return 0;
}

int stream_send_parcel(Stream *stream, Channel channel, Parcel *parcel, size_t length,
                       Deadline deadline)
{
    FrameHeader header = {.type = FRAME_DATA, .channel = channel, .length = length};
    uint8_t *frame = (uint8_t *)parcel;

    LOCK_SCOPE(&stream->link->lock);
    return prepare_record(stream, &header, deadline)
               ?: link_write_encoded(stream->link, frame, frame_enclose(&header, frame), deadline);
}

int stream_send_end(Stream *stream, Deadline deadline)
{
    return send_record(stream, (FrameHeader){.type = FRAME_END}, NULL, deadline);
}

static Deadline control_deadline(const Link *link)
{
    return link->is_host ? deadline_after(CONTROL_TIMEOUT_MS) : DEADLINE_NEVER;
}

int link_open_stream(Link *link, json_object *request, Deadline deadline, Stream **opened)
{
    const char *text;
    ssize_t length = encode_message(link, request, &text);

    if (length < 0)
        return length;

    LOCK_SCOPE(&link->lock);
    int status = link_await_turn(link, deadline);
    if (status < 0)
        return status;
    if (link->stream_count[link->is_host] >= LINK_MAX_STREAMS)
        return -EMFILE;
    do
        link->last_id += 2;
    while (find(link, link->last_id));

    Stream *stream = stream_new(link, link->last_id);
    if (!stream)
        return -ENOMEM;
    stream->send_window -= length + FRAME_COST;

    FrameHeader header = {.type = FRAME_OPEN, .stream = stream->id, .length = length};
    status = link_write_frame(link, &header, text, deadline);
    if (status < 0) {
        stream_free(stream);
        link->references--; /* never the last: the caller holds one */
        return status;
    }
    *opened = stream;
    return 0;
}

/* The other side waits for this frame, so the link cannot go on without it. */
static void send_control(Link *link, const FrameHeader *header, const void *payload)
{
    Deadline deadline = control_deadline(link);

    if ((link_await_turn(link, deadline) ?: link_write_frame(link, header, payload, deadline)) < 0)
        link_fail(link, -ECONNRESET);
}

static void return_credit(Stream *stream, uint32_t cost)
{
    stream->consumed += cost;
    if (stream->consumed < LEAST_CREDIT || obstacle(stream))
        return;

    uint32_t credit = htobe32(stream->consumed);
    stream->receive_window += stream->consumed;
    stream->consumed = 0;
    send_control(stream->link, &(FrameHeader){FRAME_CREDIT, stream->id, .length = sizeof credit},
                 &credit);
}

static int next_arrival(Stream *stream, Deadline deadline, Arrival **arrival)
{
    int status = 0;

    LOCK_SCOPE(&stream->link->lock);
    while (STAILQ_EMPTY(&stream->arrivals) && !obstacle(stream) && status == 0)
        status = link_wait(stream->link, &stream->changed, deadline);
    if (STAILQ_EMPTY(&stream->arrivals) || stream->cancelled)
        return obstacle(stream) ?: -ETIMEDOUT;

    *arrival = STAILQ_FIRST(&stream->arrivals);
    STAILQ_REMOVE_HEAD(&stream->arrivals, next);
    update_poll_fd(stream);
    return_credit(stream, (*arrival)->header.length + FRAME_COST);
    return 0;
}

void record_clear(Record *record)
{
    json_object_put(record->message);
    free(record->data);
    *record = (Record){0};
}

int stream_receive(Stream *stream, Record *record, Deadline deadline)
{
    auto_free Arrival *arrival = NULL;

    record_clear(record);
    int status = next_arrival(stream, deadline, &arrival);
    if (!arrival)
        return status;

    auto_free char *payload = arrival->payload;
    const FrameHeader *header = &arrival->header;
    record->length = header->length;
    if (header->type == FRAME_END) {
        record->kind = RECORD_END;
    } else if (header->type == FRAME_DATA) {
        record->kind = RECORD_DATA;
        record->channel = header->channel;
        record->data = steal(&payload);
    } else if (!(record->message = message_parse(payload, header->length, NULL))) {
        LOCK_SCOPE(&stream->link->lock);
        link_fail(stream->link, -EPROTO);
        return -EPROTO;
    }
    return 0;
}

int stream_poll_fd(Stream *stream)
{
    LOCK_SCOPE(&stream->link->lock);
    if (stream->poll_fd < 0)
        stream->poll_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (stream->poll_fd < 0)
        return -errno;
    update_poll_fd(stream);
    return stream->poll_fd;
}

int stream_check(Stream *stream)
{
    LOCK_SCOPE(&stream->link->lock);
    return obstacle(stream);
}

void stream_cancel(Stream *stream)
{
    LOCK_SCOPE(&stream->link->lock);
    stream->cancelled = true;
    wake(stream);
}

static void release(Stream *stream)
{
    drop_arrivals(stream);
    close_fd_at(&stream->poll_fd);
    stream->closed = true;
    if (stream->peer_closed || stream->link->failure)
        stream_free(stream);
}

void stream_close(Stream *stream)
{
    if (!stream)
        return;

    Link *link = stream->link;
    FrameHeader header = {.type = FRAME_CLOSE, .stream = stream->id};

    /* Released only once it is this thread's turn, so no OPEN overtakes the CLOSE that made room.
     */
    pthread_mutex_lock(&link->lock);
    if (link_await_turn(link, control_deadline(link)) < 0)
        link_fail(link, -ECONNRESET);
    release(stream);
    send_control(link, &header, NULL);
    pthread_mutex_unlock(&link->lock);
    link_unref(link);
}
