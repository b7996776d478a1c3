/* A link's life cycle: the greeting, the reading loop, and the serialisation of writers. */
#include "proto/link-private.h"

#include <string.h>

enum {
    /* The limit on stale bytes before the guest's greeting. It is far more than any transport
     * buffers. */
    MAX_NOISE = 4 * 1024 * 1024,
    READER_STACK_SIZE = 256 * 1024,
    /* The link is lost if the guest accepts no CLOSE or CREDIT for this long. */
    CONTROL_TIMEOUT_MS = 30 * 1000,
};

static Link *link_new(Wire wire, const LinkHandlers *handlers, LinkSession *session, bool is_host)
{
    Link *link = malloc(sizeof *link);

    if (link)
        *link = (Link){
            .references = 1,
            .session = link_session_ref(session),
            .wire = wire,
            .handlers = *handlers,
            .is_host = is_host,
            .write_done = PTHREAD_COND_INITIALIZER,
        };
    return link;
}

static LinkSession *session_of(const LinkHandlers *handlers)
{
    return handlers->session ? link_session_ref(handlers->session) : link_session_new();
}

static void session_unref_at(LinkSession **session)
{
    link_session_unref(*session);
}

#define auto_session __attribute__((cleanup(session_unref_at)))

Link *link_ref(Link *link)
{
    link->references++;
    return link;
}

void link_unref(Link *link)
{
    if (!link || --link->references > 0)
        return;
    link_session_unref(link->session);
    pthread_cond_destroy(&link->write_done);
    free(link);
}

void link_fail(Link *link, int cause)
{
    if (link->failure)
        return;
    link->failure = cause;
    wire_hang_up(link->wire);
    pthread_cond_broadcast(&link->write_done);
    session_lose_link(link->session, link);
}

int link_await_writable(Link *link, Deadline deadline)
{
    int status = 0;

    while (link->writing && !link->failure && status == 0)
        status = session_wait(link->session, &link->write_done, deadline);
    return link->failure ?: link->writing ? status : 0;
}

/* Returns 0 or an error, and in either case counts what went out in *WRITTEN. */
static int write_all(Wire wire, const void *data, size_t size, Deadline deadline, size_t *written)
{
    for (*written = 0; *written < size;) {
        ssize_t count = wire_write(wire, (const char *)data + *written, size - *written, deadline);
        if (count < 0)
            return count;
        *written += count;
    }
    return 0;
}

int link_write_encoded(Link *link, const void *frame, size_t size, Deadline deadline)
{
    size_t written;

    link->writing = true;
    pthread_mutex_unlock(&link->session->lock);
    int status = write_all(link->wire, frame, size, deadline, &written);
    pthread_mutex_lock(&link->session->lock);
    link->writing = false;
    pthread_cond_broadcast(&link->write_done);

    /* After a partly written frame, the link is unusable. */
    if (status == -ECONNRESET || (status < 0 && written > 0))
        link_fail(link, -ECONNRESET);
    return status == -ECONNRESET ? link->failure : status;
}

int link_write_frame(Link *link, const FrameHeader *header, const void *payload, Deadline deadline)
{
    size_t size;
    auto_free uint8_t *frame = frame_encode(header, payload, &size);

    return frame ? link_write_encoded(link, frame, size, deadline) : -ENOMEM;
}

Deadline link_control_deadline(const Link *link)
{
    return link->is_host ? deadline_after(CONTROL_TIMEOUT_MS) : DEADLINE_NEVER;
}

void link_send_control(Link *link, const FrameHeader *header, const void *payload)
{
    Deadline deadline = link_control_deadline(link);

    if ((link_await_writable(link, deadline) ?: link_write_frame(link, header, payload, deadline)) <
        0)
        link_fail(link, -ECONNRESET);
}

static int greet(Wire wire, const Greeting *greeting, Deadline deadline)
{
    size_t written;

    return write_all(wire, greeting, sizeof *greeting, deadline, &written);
}

/* Reads once. Returns the decoder's result, or a negative errno. */
static int read_more(Wire wire, FrameDecoder *decoder, bool is_guest, Deadline deadline)
{
    size_t length;
    void *space = frame_decoder_space(decoder, &length);
    ssize_t count = wire_read(wire, space, length, deadline);

    return count < 0 ? (int)count : (int)frame_decoder_advance(decoder, count, is_guest);
}

static int dispatch(Link *link, FrameDecoder *decoder)
{
    Stream *opened = NULL;

    pthread_mutex_lock(&link->session->lock);
    int status =
        link->failure ?: streams_deliver(link, &decoder->header, &decoder->payload, &opened);
    pthread_mutex_unlock(&link->session->lock);
    if (opened)
        link->handlers.accept(opened, link->handlers.context);
    return status;
}

/* Ends the link from its reading thread. Afterwards no thread touches the wire. */
static void end_link(Link *link, int cause)
{
    pthread_mutex_lock(&link->session->lock);
    link_fail(link, cause);
    while (link->writing)
        session_wait(link->session, &link->write_done, DEADLINE_NEVER);
    bool report = link->handlers.lost && !link->shut_down;
    pthread_mutex_unlock(&link->session->lock);
    if (report)
        link->handlers.lost(link->failure, link->handlers.context);
}

static void *read_as_host(void *argument)
{
    Link *link = argument;
    FrameDecoder decoder = {.state = DECODING_HEADER};
    int status;

    do {
        status = read_more(link->wire, &decoder, false, DEADLINE_NEVER);
        if (status == DECODED_FRAME)
            status = dispatch(link, &decoder);
        else if (status == DECODED_GARBAGE)
            status = -EPROTO;
    } while (status >= 0);

    frame_decoder_reset(&decoder);
    end_link(link, status == -EPROTO ? -EPROTO : -ECONNRESET);
    close(link->wire.fd);
    return NULL;
}

/* Returns the guest's version. A guest opens no stream until the host has, so nothing follows its
 * answer yet. */
static int await_answer(Wire wire, const Greeting *sent, Deadline deadline)
{
    FrameDecoder decoder = FRAME_DECODER_INIT;

    for (size_t noise = 0; noise < MAX_NOISE;) {
        size_t length;
        void *space = frame_decoder_space(&decoder, &length);
        ssize_t count = wire_read(wire, space, length, deadline);

        if (count < 0)
            return count;
        if (frame_decoder_advance(&decoder, count, false) == DECODED_GREETING &&
            memcmp(decoder.tail.nonce, sent->nonce, sizeof sent->nonce) == 0)
            return decoder.tail.version;
        frame_decoder_reset(&decoder);
        noise += count;
    }
    return -EPROTO;
}

static int start_reader(Link *link)
{
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, READER_STACK_SIZE);
    int status = -pthread_create(&link->reader, &attributes, read_as_host, link);
    pthread_attr_destroy(&attributes);
    return status;
}

int link_dial(int fd, const LinkHandlers *handlers, Deadline deadline, Link **dialled)
{
    auto_fd int owned = fd;
    Wire wire = wire_of(fd);
    auto_session LinkSession *session = session_of(handlers);
    uint8_t nonce[GREETING_NONCE_SIZE];

    if (!session)
        return -ENOMEM;
    if (!handlers->session)
        arc4random_buf(session->id, sizeof session->id);
    arc4random_buf(nonce, sizeof nonce);
    memcpy(nonce, session->id, sizeof session->id);

    Greeting greeting = greeting_make(nonce);
    int version = greet(wire, &greeting, deadline) ?: await_answer(wire, &greeting, deadline);
    if (version < 0)
        return version;

    Link *link = link_new(wire, handlers, session, true);
    if (!link)
        return -ENOMEM;
    link->guest_resumes = version >= LINK_FIRST_RESUMING_VERSION;
    link->follows_another = link->guest_resumes && handlers->session;

    int status = start_reader(link);
    if (status < 0) {
        link_unref(link);
        return status;
    }
    steal_fd(&owned);
    if (handlers->connected)
        handlers->connected(link, handlers->context);
    *dialled = link;
    return 0;
}

void link_shutdown(Link *link)
{
    pthread_mutex_lock(&link->session->lock);
    link->shut_down = true;
    link_fail(link, -ECONNRESET);
    pthread_mutex_unlock(&link->session->lock);
    pthread_join(link->reader, NULL);
}

static void drop(Link **link, int cause)
{
    if (*link)
        end_link(*link, cause);
    link_unref(steal(link));
}

/* A different session id means a different host, or that this guest is a fork of the one that had
 * the session. */
static void join_session(LinkSession *session, const Greeting *greeting)
{
    LOCK_SCOPE(&session->lock);
    if (memcmp(session->id, greeting->nonce, sizeof session->id) != 0)
        session_fail_suspended(session);
    memcpy(session->id, greeting->nonce, sizeof session->id);
}

static Link *answer(Wire wire, const Greeting *greeting, const LinkHandlers *handlers,
                    LinkSession *session)
{
    Greeting reply = greeting_make(greeting->nonce);

    join_session(session, greeting);
    if (greet(wire, &reply, DEADLINE_NEVER) < 0)
        return NULL;

    Link *link = link_new(wire, handlers, session, false);
    if (link && handlers->connected)
        handlers->connected(link, handlers->context);
    return link;
}

int link_serve(int fd, const LinkHandlers *handlers)
{
    Wire wire = wire_of(fd);
    FrameDecoder decoder = FRAME_DECODER_INIT;
    auto_session LinkSession *session = session_of(handlers);
    Link *link = NULL;
    int decoded;

    if (!session)
        return -ENOMEM;
    while ((decoded = read_more(wire, &decoder, true, DEADLINE_NEVER)) >= 0) {
        if (decoded == DECODED_GREETING) {
            drop(&link, -ECONNRESET);
            link = answer(wire, &decoder.tail, handlers, session);
        } else if (decoded == DECODED_GARBAGE ||
                   (decoded == DECODED_FRAME && link && dispatch(link, &decoder) < 0)) {
            /* The host never sends garbage, so this is a truncated frame. */
            drop(&link, -ECONNRESET);
        }
    }
    drop(&link, -ECONNRESET);
    frame_decoder_reset(&decoder);
    if (!handlers->session)
        link_session_end(session);
    return 0;
}
