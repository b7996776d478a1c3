/*
 * Streams and their credit windows.
 *
 * A stream stays on its link until both sides have closed it. So every frame has a stream whose
 * window it must fit, and a peer can send only what this side has room for.
 */
#include "proto/link-private.h"
#include "proto/send-buffer.h"

#include <endian.h>
#include <string.h>
#include <sys/eventfd.h>

enum {
    MIN_CREDIT = 128 * 1024
};

struct ReceivedFrame {
    STAILQ_ENTRY(ReceivedFrame) next;
    FrameHeader header;
    char *payload;
};

void stream_set_link(Stream *stream, Link *link, StreamState state)
{
    if (stream->link)
        stream->link->stream_count[stream->id % 2]--;
    if (link)
        link->stream_count[stream->id % 2]++;
    stream->link = link;
    stream->state = state;
}

static Stream *stream_new(const Link *link, uint32_t id, bool resumable)
{
    Stream *stream = malloc(sizeof *stream);

    if (!stream)
        return NULL;
    *stream = (Stream){
        .session = link_session_ref(link->session),
        .id = id,
        .state = STREAM_SUSPENDED,
        .changed = PTHREAD_COND_INITIALIZER,
        .poll_fd = -1,
        .send_window = STREAM_WINDOW,
        .receive_window = STREAM_WINDOW,
        .resumable = resumable,
        .is_host = link->is_host,
    };
    STAILQ_INIT(&stream->received);
    LIST_INSERT_HEAD(&link->session->streams, stream, siblings);
    return stream;
}

static void drop_received(Stream *stream)
{
    for (ReceivedFrame *frame; (frame = STAILQ_FIRST(&stream->received));) {
        STAILQ_REMOVE_HEAD(&stream->received, next);
        free(frame->payload);
        free(frame);
    }
}

static void stream_free(Stream *stream)
{
    drop_received(stream);
    replay_clear(&stream->replay);
    stream_set_link(stream, NULL, STREAM_FAILED);
    LIST_REMOVE(stream, siblings);
    pthread_cond_destroy(&stream->changed);
    free(stream);
}

/* With a NULL LINK, a stream in any state will do. */
static Stream *find(LinkSession *session, const Link *link, uint32_t id)
{
    Stream *stream;

    LIST_FOREACH (stream, &session->streams, siblings)
        if (stream->id == id && (!link || stream->link == link))
            break;
    return stream;
}

/* Returns the error that stops the stream from sending or receiving more, or 0. */
static int stream_error(const Stream *stream)
{
    return stream->cancelled ? -ECANCELED : stream->peer_closed ? -EPIPE : stream->failure;
}

static void update_poll_fd(Stream *stream)
{
    bool ready = !STAILQ_EMPTY(&stream->received) || stream_error(stream);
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

void stream_fail(Stream *stream, int cause)
{
    stream_set_link(stream, NULL, STREAM_FAILED);
    stream->failure = cause;
    if (stream->closed)
        stream_free(stream);
    else
        wake(stream);
}

void stream_rewind_input(Stream *stream)
{
    drop_received(stream);
    update_poll_fd(stream);
    stream->receive_window = STREAM_WINDOW;
    stream->consumed = 0;
    stream->peer_ended = stream->took_end;
}

/* Parsing takes far more memory than the text, and the host parses a guest's requests unprompted
 * and many at once. */
static bool is_oversized_request(const Stream *stream, const FrameHeader *header)
{
    return stream->is_host && stream->id % 2 == 0 && header->type != FRAME_DATA &&
           header->length > LINK_MAX_GUEST_REQUEST;
}

static int deliver_record(Stream *stream, const FrameHeader *header, char **payload)
{
    if (frame_cost(header) > stream->receive_window || is_oversized_request(stream, header))
        return -EPROTO;
    if (stream->peer_ended && (header->type == FRAME_DATA || header->type == FRAME_END))
        return -EPROTO;
    stream->receive_window -= frame_cost(header);
    stream->peer_ended |= header->type == FRAME_END;
    if (stream->closed)
        return 0;

    ReceivedFrame *frame = malloc(sizeof *frame);
    if (!frame)
        return -ENOMEM;
    *frame = (ReceivedFrame){.header = *header, .payload = steal(payload)};
    STAILQ_INSERT_TAIL(&stream->received, frame, next);
    wake(stream);
    return 0;
}

/* Resumed streams are added to a link's own, so a guest allows its host more streams. */
static int deliver_open(Link *link, const FrameHeader *header, char **payload, Stream **opened)
{
    unsigned parity = header->stream % 2;
    unsigned limit = link->is_host ? LINK_MAX_STREAMS : 3 * LINK_MAX_STREAMS;
    bool resumable = header->channel == FRAME_RESUMABLE;

    if (!link->handlers.accept || parity == link->is_host || link->stream_count[parity] >= limit ||
        (resumable && link->is_host))
        return -EPROTO;
    if (!(*opened = stream_new(link, header->stream, resumable)))
        return -ENOMEM;
    stream_set_link(*opened, link, STREAM_FLOWING);
    return deliver_record(*opened, header, payload);
}

static int deliver_credit(Stream *stream, const char *payload)
{
    uint32_t unwritten = stream->replay.end - stream->replay.written;
    uint32_t credit;

    memcpy(&credit, payload, sizeof credit);
    credit = be32toh(credit);
    if (credit < MIN_CREDIT || credit > STREAM_WINDOW - stream->send_window - unwritten)
        return -EPROTO;
    stream->send_window += credit;
    wake(stream);
    return 0;
}

static int deliver_close(Stream *stream)
{
    stream->peer_closed = true;
    if (stream->closed && stream->state == STREAM_FLOWING)
        stream_free(stream);
    else
        wake(stream);
    return 0;
}

int streams_deliver(Link *link, const FrameHeader *header, char **payload, Stream **opened)
{
    Stream *stream = find(link->session, link, header->stream);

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

    while (stream->send_window < cost && !stream_error(stream) && status == 0)
        status = session_wait(stream->session, &stream->changed, deadline);
    return stream_error(stream) ?: status;
}

int stream_await_room(Stream *stream, Deadline deadline)
{
    LOCK_SCOPE(&stream->session->lock);
    return await_window(stream, 2 * LINK_MAX_DATA, deadline);
}

/* Waits until the stream's link is writable, or until the stream stops flowing. Sets *WRITABLE to a
 * reference to that link, or leaves it NULL. */
static int await_writable(Stream *stream, Deadline deadline, Link **writable)
{
    while (stream->state == STREAM_FLOWING) {
        auto_link Link *link = link_ref(stream->link);
        int status = link_await_writable(link, deadline);

        if (!link->failure) {
            *writable = steal(&link);
            return status;
        }
    }
    return stream->failure;
}

/* Charges a record to the window, and stores it if it may have to be resent. */
static int account_for(Stream *stream, const FrameHeader *header, const void *payload)
{
    Replay *replay = &stream->replay;

    if (stream->resumable) {
        replay_forget(replay, replay->end - (STREAM_WINDOW - stream->send_window));
        if (replay_add(replay, header, payload) < 0)
            return -ENOMEM;
    }
    stream->send_window -= frame_cost(header);
    return 0;
}

/* The link must be writable. ROOM is NULL, or the space around PAYLOAD in which to build the frame.
 * A stored record counts as sent, so if the write fails, the link is failed and a later one resends
 * it. */
static int write_record(Stream *stream, Link *link, const FrameHeader *header, const void *payload,
                        uint8_t *room, Deadline deadline)
{
    replay_take(&stream->replay);
    int status = room ? link_write_encoded(link, room, frame_enclose(header, room), deadline)
                      : link_write_frame(link, header, payload, deadline);

    if (status == 0 || !stream->resumable)
        return status;
    link_fail(link, -ECONNRESET);
    return stream->failure;
}

static int send_record(Stream *stream, FrameHeader header, const void *payload, uint8_t *room,
                       Deadline deadline)
{
    auto_link Link *link = NULL;

    header.stream = stream->id;
    LOCK_SCOPE(&stream->session->lock);
    int status = await_window(stream, frame_cost(&header), deadline)
                     ?: await_writable(stream, deadline, &link) ?: account_for(stream, &header, payload);
    return status < 0 || !link ? status
                               : write_record(stream, link, &header, payload, room, deadline);
}

/* The payload of a message, or a negative errno. */
static ssize_t encode_message(bool is_host, json_object *message, const char **text)
{
    size_t length;

    *text = message_text(message, &length);
    if (length > LINK_MAX_MESSAGE)
        return -EMSGSIZE;
    return is_host && frame_safe_length(*text, length) < length ? -EILSEQ : (ssize_t)length;
}

int stream_send_message(Stream *stream, json_object *message, Deadline deadline)
{
    const char *text;
    ssize_t length = encode_message(stream->is_host, message, &text);

    if (length < 0)
        return length;
    return send_record(stream, (FrameHeader){.type = FRAME_MESSAGE, .length = length}, text, NULL,
                       deadline);
}

int stream_send_data(Stream *stream, Channel channel, const void *data, size_t length,
                     Deadline deadline)
{
    for (const char *rest = data; length > 0;) {
        FrameHeader header = {.type = FRAME_DATA, .channel = channel};

        header.length = length < LINK_MAX_DATA ? length : LINK_MAX_DATA;
        if (stream->is_host)
            header.length = frame_safe_length(rest, header.length);

        int status = send_record(stream, header, rest, NULL, deadline);
        if (status < 0)
            return status;
        rest += header.length;
        length -= header.length;
    }
    return 0;
}

int stream_send_buffer(Stream *stream, Channel channel, SendBuffer *send_buffer, size_t length,
                       Deadline deadline)
{
    FrameHeader header = {.type = FRAME_DATA, .channel = channel, .length = length};

    return send_record(stream, header, send_buffer->data, (uint8_t *)send_buffer, deadline);
}

int stream_send_end(Stream *stream, Deadline deadline)
{
    return send_record(stream, (FrameHeader){.type = FRAME_END}, NULL, NULL, deadline);
}

static uint32_t unused_id(const Link *link)
{
    uint32_t id;

    do
        id = 2 * ++link->session->opened - link->is_host;
    while (find(link->session, NULL, id));
    return id;
}

static unsigned count_suspended(const LinkSession *session)
{
    const Stream *stream;
    unsigned count = 0;

    LIST_FOREACH (stream, &session->streams, siblings)
        count += stream->state == STREAM_SUSPENDED;
    return count;
}

/* Finds the link for a new stream of ORIGIN, and waits until it is writable. Sets *WRITABLE to a
 * reference, or leaves it NULL if the stream must start suspended. */
static int await_opening(Link *origin, bool resumable, Deadline deadline, Link **writable)
{
    for (Link *next; (next = resumable ? session_successor(origin) : origin);) {
        auto_link Link *link = link_ref(next);
        int status = link_await_writable(link, deadline);

        if (!resumable || status != -ECONNRESET) {
            *writable = steal(&link);
            return status;
        }
    }
    return origin->session->ended ? origin->failure : 0;
}

static int open_stream(Link *origin, json_object *request, bool resumable, unsigned limit,
                       Deadline deadline, Stream **opened)
{
    auto_link Link *link = NULL;
    const char *text;
    ssize_t length = encode_message(origin->is_host, request, &text);

    if (length < 0)
        return length;

    LOCK_SCOPE(&origin->session->lock);
    int status = await_opening(origin, resumable, deadline, &link);
    if (status < 0)
        return status;
    if ((link ? link->stream_count[link->is_host] : count_suspended(origin->session)) >= limit)
        return -EMFILE;

    Stream *stream = stream_new(origin, unused_id(origin), resumable);
    if (!stream)
        return -ENOMEM;

    FrameHeader header = {FRAME_OPEN, stream->id, resumable ? FRAME_RESUMABLE : 0, length};
    if ((status = account_for(stream, &header, text)) == 0 && link) {
        stream_set_link(stream, link, STREAM_FLOWING);
        status = write_record(stream, link, &header, text, NULL, deadline);
    }
    if (status < 0) {
        stream_free(stream);
        origin->session->references--; /* never the last: the link holds one */
        return status;
    }
    *opened = stream;
    return 0;
}

int link_open_stream(Link *link, json_object *request, Deadline deadline, Stream **opened)
{
    return open_stream(link, request, false, LINK_MAX_STREAMS, deadline, opened);
}

int link_open_resumable(Link *link, json_object *request, Deadline deadline, Stream **opened)
{
    return open_stream(link, request, link->guest_resumes, LINK_MAX_STREAMS, deadline, opened);
}

int stream_open_beyond_limit(Link *link, json_object *request, Deadline deadline, Stream **opened)
{
    return open_stream(link, request, false, UINT_MAX, deadline, opened);
}

static void return_credit(Stream *stream, uint32_t cost)
{
    stream->consumed += cost;
    if (stream->consumed < MIN_CREDIT || stream_error(stream) || !stream->link)
        return;

    auto_link Link *link = link_ref(stream->link);
    uint32_t credit = htobe32(stream->consumed);
    stream->receive_window += stream->consumed;
    stream->consumed = 0;
    link_send_control(link, &(FrameHeader){FRAME_CREDIT, stream->id, .length = sizeof credit},
                      &credit);
}

static int next_frame(Stream *stream, Deadline deadline, ReceivedFrame **frame)
{
    int status = 0;

    LOCK_SCOPE(&stream->session->lock);
    while (STAILQ_EMPTY(&stream->received) && !stream_error(stream) && status == 0)
        status = session_wait(stream->session, &stream->changed, deadline);
    if (STAILQ_EMPTY(&stream->received) || stream->cancelled)
        return stream_error(stream) ?: -ETIMEDOUT;

    *frame = STAILQ_FIRST(&stream->received);
    STAILQ_REMOVE_HEAD(&stream->received, next);
    update_poll_fd(stream);
    stream->taken += frame_cost(&(*frame)->header);
    stream->took_end |= (*frame)->header.type == FRAME_END;
    return_credit(stream, frame_cost(&(*frame)->header));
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
    auto_free ReceivedFrame *frame = NULL;

    record_clear(record);
    int status = next_frame(stream, deadline, &frame);
    if (!frame)
        return status;

    auto_free char *payload = frame->payload;
    const FrameHeader *header = &frame->header;
    record->length = header->length;
    if (header->type == FRAME_END) {
        record->kind = RECORD_END;
    } else if (header->type == FRAME_DATA) {
        record->kind = RECORD_DATA;
        record->channel = header->channel;
        record->data = steal(&payload);
    } else if (!(record->message = message_parse(payload, header->length, NULL))) {
        LOCK_SCOPE(&stream->session->lock);
        if (stream->link)
            link_fail(stream->link, -EPROTO);
        return -EPROTO;
    }
    return 0;
}

int stream_poll_fd(Stream *stream)
{
    LOCK_SCOPE(&stream->session->lock);
    if (stream->poll_fd < 0)
        stream->poll_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (stream->poll_fd < 0)
        return -errno;
    update_poll_fd(stream);
    return stream->poll_fd;
}

int stream_check(Stream *stream)
{
    LOCK_SCOPE(&stream->session->lock);
    return stream_error(stream);
}

void stream_cancel(Stream *stream)
{
    LOCK_SCOPE(&stream->session->lock);
    stream->cancelled = true;
    wake(stream);
}

void stream_send_close(Stream *stream)
{
    auto_link Link *link = link_ref(stream->link);
    FrameHeader header = {.type = FRAME_CLOSE, .stream = stream->id};

    if (stream->peer_closed)
        stream_free(stream);
    link_send_control(link, &header, NULL);
}

/* The stream is released only once the link is writable, so that no OPEN overtakes the CLOSE that
 * freed its slot. */
static void release(Stream *stream)
{
    auto_link Link *link = NULL;

    while (stream->state == STREAM_FLOWING &&
           await_writable(stream, link_control_deadline(stream->link), &link) == -ETIMEDOUT) {
        link_fail(link, -ECONNRESET);
        link_unref(steal(&link));
    }
    drop_received(stream);
    close_fd_at(&stream->poll_fd);
    stream->closed = true;
    if (stream->state == STREAM_FLOWING)
        stream_send_close(stream);
    else if (stream->state == STREAM_FAILED || (stream->is_host && !stream->link))
        stream_free(stream);
}

void stream_close(Stream *stream)
{
    if (!stream)
        return;

    LinkSession *session = stream->session;
    pthread_mutex_lock(&session->lock);
    release(stream);
    pthread_mutex_unlock(&session->lock);
    link_session_unref(session);
}
