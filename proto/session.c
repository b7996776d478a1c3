/*
 * Streams that outlive a link.
 *
 * Each side keeps what it has sent on a resumable stream until the peer returns credit for it,
 * which is at most one window. When the link fails, the stream is suspended. To resume it on the
 * session's next link, each side discards what it has not consumed and reports its position, and
 * the peer resends the rest. The stream's users notice only the delay.
 */
#include "proto/link-private.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    KEY_SIZE = sizeof "4294967295"
};

/* Sets `stream` to each stream in turn. The loop's body may free it. */
#define FOR_EACH_STREAM(session)                                   \
    for (Stream *stream = LIST_FIRST(&(session)->streams), *next_; \
         stream && (next_ = LIST_NEXT(stream, siblings), true); stream = next_)

LinkSession *link_session_new(void)
{
    LinkSession *session = malloc(sizeof *session);

    if (session)
        *session = (LinkSession){.references = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    return session;
}

LinkSession *link_session_ref(LinkSession *session)
{
    session->references++;
    return session;
}

void link_session_unref(LinkSession *session)
{
    if (!session || --session->references > 0)
        return;
    session_fail_suspended(session);
    pthread_mutex_destroy(&session->lock);
    free(session);
}

LinkSession *link_session(const Link *link)
{
    return link->session;
}

void link_session_end(LinkSession *session)
{
    LOCK_SCOPE(&session->lock);
    session->ended = true;
    session_fail_suspended(session);
}

int session_wait(LinkSession *session, pthread_cond_t *condition, Deadline deadline)
{
    if (deadline == DEADLINE_NEVER)
        return -pthread_cond_wait(condition, &session->lock);

    struct timespec until = {.tv_sec = deadline / 1000, .tv_nsec = deadline % 1000 * 1000000};
    return -pthread_cond_clockwait(condition, &session->lock, CLOCK_MONOTONIC, &until);
}

/* A stream that the guest has closed may still have records to deliver. One that the host has
 * closed is no longer needed. */
static bool may_suspend(const Stream *stream, int cause)
{
    return stream->resumable && cause == -ECONNRESET && !stream->session->ended &&
           !stream->peer_closed && !(stream->closed && stream->is_host);
}

void session_lose_link(LinkSession *session, const Link *link)
{
    if (session->resumed == link)
        session->resumed = NULL;
    FOR_EACH_STREAM (session) {
        if (stream->link != link)
            continue;
        if (may_suspend(stream, link->failure))
            stream_set_link(stream, NULL, STREAM_SUSPENDED);
        else
            stream_fail(stream, link->failure);
    }
}

void session_fail_suspended(LinkSession *session)
{
    FOR_EACH_STREAM (session)
        if (stream->state == STREAM_SUSPENDED)
            stream_fail(stream, -ECONNRESET);
}

Link *session_successor(Link *link)
{
    return link->failure ? link->session->resumed : link;
}

Link *link_successor(Link *link)
{
    LOCK_SCOPE(&link->session->lock);
    return link_ref(session_successor(link) ?: link);
}

/* Positions travel as an object, whose keys are the streams' ids. */
static void put_position(json_object *positions, const Stream *stream)
{
    char key[KEY_SIZE];

    snprintf(key, sizeof key, "%" PRIu32, stream->id);
    message_set_int(positions, key, stream->taken);
}

/* Returns -1 if the other side has no such stream. */
static int64_t get_position(json_object *message, const Stream *stream)
{
    char key[KEY_SIZE];

    snprintf(key, sizeof key, "%" PRIu32, stream->id);
    return message_int(message_member(message, "streams", json_type_object), key, -1);
}

static void attach(Stream *stream, Link *link, json_object *positions)
{
    stream_set_link(stream, link, STREAM_RESUMING);
    stream_rewind_input(stream);
    put_position(positions, stream);
}

static int rewind_output(Stream *stream, uint64_t position)
{
    Replay *replay = &stream->replay;

    if (!replay_rewind(replay, position) || replay->end - position > STREAM_WINDOW)
        return -EPROTO;
    stream->send_window = STREAM_WINDOW - (replay->end - position);
    pthread_cond_broadcast(&stream->changed);
    return 0;
}

static Stream *find_resuming(const Link *link)
{
    FOR_EACH_STREAM (link->session)
        if (stream->link == link && stream->state == STREAM_RESUMING)
            return stream;
    return NULL;
}

/* Call link_await_writable() first. */
static int replay_next(Stream *stream, Deadline deadline)
{
    const KeptFrame *frame = stream->peer_closed ? NULL : replay_take(&stream->replay);

    if (frame)
        return link_write_frame(stream->link, &frame->header, frame->payload, deadline);
    stream->state = STREAM_FLOWING;
    if (stream->closed)
        stream_send_close(stream);
    return 0;
}

/* A write releases the lock, so the stream is looked up again for each frame. All frames share one
 * deadline, or a guest that reads slowly could block its host for hours. */
static int link_replay(Link *link, Deadline deadline)
{
    int status;

    for (Stream *stream;
         (status = link_await_writable(link, deadline)) == 0 && (stream = find_resuming(link));) {
        status = deadline_remaining(deadline) == 0 ? -ETIMEDOUT : replay_next(stream, deadline);
        if (status < 0)
            break;
    }
    return status;
}

/* After a frame was skipped, the link is unusable. */
static int fail_link_if(Link *link, int status)
{
    if (status < 0)
        link_fail(link, status == -EPROTO ? -EPROTO : -ECONNRESET);
    return status;
}

/* The streams are attached before the guest is asked, since its frames may precede its answer. */
static json_object *attach_all(Link *link)
{
    LOCK_SCOPE(&link->session->lock);
    if (!link->follows_another || link->failure)
        return NULL;
    link->follows_another = false;

    json_object *request = json_object_new_object();
    message_set_string(request, "op", "link.resume");

    json_object *positions = message_add_object(request, "streams");
    FOR_EACH_STREAM (link->session)
        if (stream->state == STREAM_SUSPENDED)
            attach(stream, link, positions);
    link->session->resumed = link;
    return request;
}

/* If the guest has the stream, it has received the OPEN. If not, the OPEN must be resent. */
static int rewind_as_answered(Stream *stream, json_object *answer)
{
    int64_t position = get_position(answer, stream);
    KeptFrame *first = stream->replay.first;
    bool has_open = first && first->header.type == FRAME_OPEN;

    if (position < 0 && (!has_open || stream->taken > 0)) {
        stream_fail(stream, -ECONNRESET);
        return 0;
    }
    if (position >= 0 && has_open)
        first->header = (FrameHeader){FRAME_MESSAGE, stream->id, .length = first->header.length};
    return rewind_output(stream, position < 0 ? 0 : position);
}

static int ask_guest(Link *link, json_object *request, Deadline deadline, Record *answer)
{
    auto_stream Stream *stream = NULL;
    int status = stream_open_beyond_limit(link, request, deadline, &stream)
                     ?: stream_receive(stream, answer, deadline);

    return status ?: message_member(answer->message, "streams", json_type_object) ? 0 : -EPIPE;
}

int link_resume_streams(Link *link, Deadline deadline)
{
    auto_json json_object *request = attach_all(link);
    auto_record Record answer = {0};

    if (!request)
        return 0;

    int status = ask_guest(link, request, deadline, &answer);
    LOCK_SCOPE(&link->session->lock);
    FOR_EACH_STREAM (link->session)
        if (status == 0 && stream->link == link && stream->state == STREAM_RESUMING)
            status = rewind_as_answered(stream, answer.message);
    return fail_link_if(link, status ?: link_replay(link, deadline));
}

/* Returns a reference to the link that ASKING came on, or NULL if that has failed since. */
static Link *attach_wanted(Stream *asking, json_object *request, json_object *positions)
{
    LOCK_SCOPE(&asking->session->lock);
    if (!asking->link)
        return NULL;
    FOR_EACH_STREAM (asking->session) {
        int64_t position = get_position(request, stream);

        if (stream->state == STREAM_SUSPENDED && position >= 0 &&
            rewind_output(stream, position) == 0)
            attach(stream, asking->link, positions);
    }
    session_fail_suspended(asking->session);
    return link_ref(asking->link);
}

int link_answer_resume(Stream *stream, json_object *request)
{
    auto_json json_object *answer = json_object_new_object();
    auto_link Link *link = attach_wanted(stream, request, message_add_object(answer, "streams"));

    if (!link)
        return -ECONNRESET;

    int status = stream_send_message(stream, answer, DEADLINE_NEVER);
    LOCK_SCOPE(&stream->session->lock);
    return status ?: fail_link_if(link, link_replay(link, DEADLINE_NEVER));
}
