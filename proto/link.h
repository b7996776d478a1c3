/*
 * The link between the host and a guest: one byte stream that carries many streams.
 * proto/README.md is the specification.
 *
 * Functions that return int give 0 or a negative errno:
 *
 *   -ETIMEDOUT    the deadline passed
 *   -EPIPE        the other side closed the stream
 *   -ECONNRESET   the link is gone
 *   -EPROTO       the link is gone because the other side broke the protocol
 *   -ECANCELED    stream_cancel() was called
 */
#pragma once

#include "common/deadline.h"
#include "common/message.h"
#include "common/scope.h"

#include <stddef.h>

enum {
    LINK_VERSION = 2,
    LINK_FIRST_RESUMING_VERSION = 2,
    LINK_VSOCK_PORT = 1024,
    LINK_LAST_HOST_PORT = 1023, /* binding one up to here takes CAP_NET_BIND_SERVICE */
    LINK_MAX_STREAMS = 256,
    LINK_MAX_DATA = 64 * 1024,
    LINK_MAX_MESSAGE = 256 * 1024,
    LINK_MAX_GUEST_REQUEST = 2048, /* of a message from the guest on a stream that it opened */
};

#define LINK_SERIAL_PORT_NAME "hutch.link"

typedef struct Link Link;
typedef struct Stream Stream;

/*
 * A session is the series of links between one host and one guest. When a link is lost, its
 * resumable streams are suspended: calls on them block until the host resumes them on a later link.
 */
typedef struct LinkSession LinkSession;

/* The link's reading thread calls these, so they must not block or send. Each may be NULL. */
typedef struct {
    /* A link is up. Take a reference to keep it. */
    void (*connected)(Link *link, void *context);
    /* The other side opened STREAM. Hand it to a thread, which must close it. Without this
     * handler, opening a stream breaks the protocol. */
    void (*accept)(Stream *stream, void *context);
    /* The link is gone, with -ECONNRESET or -EPROTO. Not called after link_shutdown(). */
    void (*lost)(int cause, void *context);
    void *context;
    /* The session that the link belongs to, or NULL for a new one. */
    LinkSession *session;
} LinkHandlers;

/* The host's side. Takes FD, greets the guest, and starts a thread that reads the link. */
int link_dial(int fd, const LinkHandlers *handlers, Deadline deadline, Link **dialled);

/* The guest's side. Reads FD on the calling thread, and starts a new link at each greeting.
 * Returns when a socket's host hangs up; on a port, it waits for the next. FD stays the caller's,
 * and is made non-blocking. */
int link_serve(int fd, const LinkHandlers *handlers);

/* For a dialled link: fails or suspends its streams, and waits for its reading thread. Call it
 * once. */
void link_shutdown(Link *link);

/* Any thread may call the rest. */
Link *link_ref(Link *link);
void link_unref(Link *link);

static inline void link_unref_at(Link **link)
{
    link_unref(*link);
}

#define auto_link __attribute__((cleanup(link_unref_at)))

/* Creates a guest's session, which serves each host in turn. Returns NULL if out of memory. */
LinkSession *link_session_new(void);

/* The result is borrowed from LINK. */
LinkSession *link_session(const Link *link);
LinkSession *link_session_ref(LinkSession *session);
void link_session_unref(LinkSession *session);

/* Fails the suspended streams with -ECONNRESET. No stream is suspended after this. */
void link_session_end(LinkSession *session);

/* The host's side: moves the session's suspended streams to LINK, and tells the guest to end those
 * that the host no longer wants. Later calls for the same link do nothing. If this fails, so does
 * the link. */
int link_resume_streams(Link *link, Deadline deadline);

/* The guest's side of link_resume_streams(). REQUEST is the first message of STREAM. */
int link_answer_resume(Stream *stream, json_object *request);

/* Returns a reference to the link on which a lost LINK's streams were resumed, or else to LINK. */
Link *link_successor(Link *link);

/* Opens a stream and sends REQUEST on it. Fails with -EMFILE at LINK_MAX_STREAMS, and with
 * -EMSGSIZE past LINK_MAX_MESSAGE. */
int link_open_stream(Link *link, json_object *request, Deadline deadline, Stream **opened);

/* For the host: as link_open_stream(), but the stream is resumable if the guest supports that. If
 * LINK is lost, the stream starts on its successor, or starts suspended. */
int link_open_resumable(Link *link, json_object *request, Deadline deadline, Stream **opened);

typedef enum {
    CHANNEL_MAIN,
    CHANNEL_STDERR,
} Channel;

typedef enum {
    RECORD_MESSAGE,
    RECORD_DATA,
    RECORD_END,
} RecordKind;

/* What a stream delivers. Start from `Record record = {0}`; record_clear() frees its contents. */
typedef struct {
    RecordKind kind;
    json_object *message; /* RECORD_MESSAGE */
    Channel channel;      /* RECORD_DATA: 1 to LINK_MAX_DATA bytes */
    char *data;
    size_t length; /* of the data, or of the message's text */
} Record;

void record_clear(Record *record);
#define auto_record __attribute__((cleanup(record_clear)))

/*
 * On one stream, one thread may send while another receives. Sending waits while the other side
 * has a full window unread. Data of any length is split as needed.
 */
int stream_send_message(Stream *stream, json_object *message, Deadline deadline);
int stream_send_data(Stream *stream, Channel channel, const void *data, size_t length,
                     Deadline deadline);
int stream_send_end(Stream *stream, Deadline deadline);

/* Waits until LINK_MAX_DATA bytes could be sent at once, or sending would fail. */
int stream_await_room(Stream *stream, Deadline deadline);

/* Clears RECORD and fills it with the next one. What arrived before the other side closed the
 * stream, or before the link was lost, is delivered first. */
int stream_receive(Stream *stream, Record *record, Deadline deadline);

/* Returns a descriptor for poll(), which is readable while stream_receive() would not block. The
 * stream owns it. */
int stream_poll_fd(Stream *stream);

/* 0 while the stream is open on both sides, else the error that sending would give. */
int stream_check(Stream *stream);

/* Fails all present and later calls on STREAM. Any thread may call it before the stream is closed.
 */
void stream_cancel(Stream *stream);

/* Tells the other side, and frees STREAM, which may be NULL. */
void stream_close(Stream *stream);

static inline void stream_close_at(Stream **stream)
{
    stream_close(*stream);
}

#define auto_stream __attribute__((cleanup(stream_close_at)))
