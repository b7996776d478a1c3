/*
 * The calling thread carries requests and a second thread replies, so that both can stream at once.
 * Only the second writes to the guest. A request waits until the reply before it is complete.
 *
 * hutchd is asked about every request. So a value that was rotated or removed is not used again,
 * however long the connection lasts.
 */
#include "helpers/egress/mediate.h"

#include "helpers/egress/reply.h"
#include "helpers/egress/request.h"

#include <sys/socket.h>

enum {
    /* Past this a connection ends, as it can forget no value that it has sent. */
    MAX_MASK_BYTES = 256 * 1024
};

typedef enum {
    PHASE_IDLE,
    PHASE_ASKED,
    PHASE_SWITCHED,
    PHASE_OVER,
} Phase;

typedef struct {
    Conduit *conduit;
    Origin origin;

    GMutex lock;
    GCond changed;
    Phase phase;

    /* The first thread writes these while the phase is idle, and the second reads them later. */
    Asked asked;
    Masks *masks; /* of every value that this connection has known */

    GError *refusal; /* under the lock: why the first thread gave up */
} Dialogue;

/* Nothing follows PHASE_OVER. Returns the phase as it was. */
static Phase enter_phase(Dialogue *dialogue, Phase phase)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&dialogue->lock);
    Phase earlier = dialogue->phase;

    if (earlier != PHASE_OVER)
        dialogue->phase = phase;
    g_cond_signal(&dialogue->changed);
    return earlier;
}

static Phase await_reply(Dialogue *dialogue)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&dialogue->lock);

    while (dialogue->phase == PHASE_ASKED)
        g_cond_wait(&dialogue->changed, &dialogue->lock);
    return dialogue->phase;
}

/* Replies */

static bool is_asked(Dialogue *dialogue)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&dialogue->lock);

    return dialogue->phase == PHASE_ASKED;
}

static bool carry_frames(Dialogue *dialogue, HttpReader *reader, GError **error)
{
    g_auto(Masker) masker = {.masks = dialogue->masks,
                             .sink = peer_write,
                             .context = &dialogue->conduit->guest,
                             .keeps_length = true};

    enter_phase(dialogue, PHASE_SWITCHED);
    return http_read_rest(reader, masker_write, &masker, error) && masker_finish(&masker, error);
}

/* An upstream that hangs up between replies is passed on as just that, since clients know to try
 * again then. Returns whether the guest is left at the end of a reply. */
static bool carry_replies(Dialogue *dialogue, GError **error)
{
    Conduit *conduit = dialogue->conduit;
    g_autoptr(HttpReader) reader =
        http_reply_reader(peer_read, &conduit->upstream, PROXY_HTTP_LIMITS);

    while (http_reader_wait(reader, NULL) > 0 && is_asked(dialogue)) {
        ReplyOutcome outcome = reply_forward(reader, dialogue->asked, dialogue->masks, peer_write,
                                             &conduit->guest, error);

        if (outcome == REPLY_SWITCHED)
            return carry_frames(dialogue, reader, error);
        if (outcome == REPLY_SENT)
            enter_phase(dialogue, PHASE_IDLE);
        else if (outcome != REPLY_INTERIM)
            return outcome != REPLY_CUT;
    }
    return true;
}

static GError *take_refusal(Dialogue *dialogue)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&dialogue->lock);

    return g_steal_pointer(&dialogue->refusal);
}

static void *run_replies(void *argument)
{
    Dialogue *dialogue = argument;
    Conduit *conduit = dialogue->conduit;
    g_autoptr(GError) cause = NULL;
    bool in_order = carry_replies(dialogue, &cause);

    enter_phase(dialogue, PHASE_OVER);

    g_autoptr(GError) fault = take_refusal(dialogue);
    if (!fault && cause)
        fail(&fault, ERROR_FAILED, "cannot pass on the reply: %s", cause->message);
    if (!in_order) {
        conduit_break(conduit, fault);
        return NULL;
    }
    if (fault) {
        conduit_note_fault(conduit, fault);
        reply_refuse(fault, peer_write, &conduit->guest);
    }
    conduit_finish_guest(conduit);
    return NULL;
}

/* Requests */

static json_object *ask_daemon(const Dialogue *dialogue, const HttpHead *head, GError **error)
{
    int questions = dialogue->conduit->sockets[SOCKET_QUESTIONS];
    auto_json json_object *question = request_describe(head, &dialogue->origin);
    auto_json json_object *answer = proxy_message_send(questions, question, NULL)
                                        ? proxy_message_receive(questions, DEADLINE_NEVER, NULL)
                                        : NULL;

    if (message_member(answer, "headers", json_type_object) &&
        message_member(answer, "hidden", json_type_object))
        return g_steal_pointer(&answer);
    fail(error, ERROR_FAILED, "%s", message_string(answer, "error", "hutchd does not answer"));
    return NULL;
}

static bool carry_request(Dialogue *dialogue, HttpHead *head, HttpReader *reader, GError **error)
{
    auto_json json_object *answer =
        request_check(head, &dialogue->origin, error) ? ask_daemon(dialogue, head, error) : NULL;

    if (!answer)
        return false;
    json_object_object_foreach (json_object_object_get(answer, "hidden"), value, placeholder)
        masks_add(dialogue->masks, value, json_object_get_string(placeholder));
    if (masks_size(dialogue->masks) > MAX_MASK_BYTES)
        head->keeps_alive = false;
    dialogue->asked = (Asked){g_str_equal(head->method, "HEAD"), head->is_http_1_0,
                              request_is_last(head), head->wants_websocket};
    return enter_phase(dialogue, PHASE_ASKED) == PHASE_OVER ||
           request_forward(head, &dialogue->origin, json_object_object_get(answer, "headers"),
                           reader, peer_write, &dialogue->conduit->upstream, error);
}

static bool carry_requests(Dialogue *dialogue, GError **error)
{
    Conduit *conduit = dialogue->conduit;
    g_autoptr(HttpReader) reader =
        http_request_reader(peer_read, &conduit->guest, PROXY_HTTP_LIMITS);
    gssize length;

    while ((length = http_reader_wait(reader, error)) > 0) {
        Phase phase = await_reply(dialogue);

        if (phase != PHASE_IDLE)
            return phase == PHASE_OVER ||
                   http_read_rest(reader, peer_write, &conduit->upstream, error);

        g_autoptr(HttpHead) head = http_read_head(reader, false, error);
        if (!head || !carry_request(dialogue, head, reader, error))
            return false;
    }
    return length == 0;
}

/* Makes the second thread stop, and give REFUSAL as the reason. */
static void give_up(Dialogue *dialogue, const GError *refusal)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&dialogue->lock);

    if (dialogue->phase == PHASE_OVER)
        return;
    dialogue->refusal = g_error_copy(refusal);
    shutdown(dialogue->conduit->upstream.fd, SHUT_RDWR);
}

/* Closing on bytes that were not read would reset the guest, which could then miss its reply. */
static void converse(Dialogue *dialogue)
{
    Conduit *conduit = dialogue->conduit;
    GThread *replies = conduit_start_thread(conduit, run_replies, dialogue);
    g_autoptr(GError) error = NULL;

    if (!replies)
        return;
    if (carry_requests(dialogue, &error))
        peer_finish(&conduit->upstream);
    else if (!conduit->upstream.deaf)
        give_up(dialogue, error);
    peer_drain(&conduit->guest);
    g_thread_join(replies);
}

/* Tells the guest's program, in the only way that it will show to its user. */
static void refuse_first_request(Conduit *conduit, const GError *cause)
{
    const void *ignored;

    conduit_note_fault(conduit, cause);
    if (peer_read(&ignored, &conduit->guest, NULL) > 0)
        reply_refuse(cause, peer_write, &conduit->guest);
    conduit_finish_guest(conduit);
    peer_drain(&conduit->guest);
}

static bool start_tls(Conduit *conduit, const char *host)
{
    g_autoptr(GError) error = NULL;

    conduit->identity = tls_load_identity(message_string(conduit->terms, "certificate", ""),
                                          message_string(conduit->terms, "key", ""), &error);
    if (!conduit->identity || !tls_answer(&conduit->guest, conduit->identity, &error))
        conduit_break(conduit, error);
    else if (!tls_dial(&conduit->upstream, host, conduit->trust, &error))
        refuse_first_request(conduit, error);
    return !error;
}

void mediate(Conduit *conduit, bool tls)
{
    g_autoptr(Masks) masks = masks_new();
    Dialogue dialogue = {
        .conduit = conduit,
        .origin = {message_string(conduit->terms, "host", ""),
                   message_int(conduit->terms, "port", 0), tls},
        .masks = masks,
    };

    if (!tls || start_tls(conduit, dialogue.origin.host))
        converse(&dialogue);
}
