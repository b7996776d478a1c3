#include "helpers/egress/serve.h"

#include "helpers/egress/hello.h"
#include "helpers/egress/mediate.h"
#include "helpers/egress/screen.h"

#include <poll.h>
#include <unistd.h>

/* What it reads, the guest's peer yields again. */
static Opening examine(Conduit *conduit, GError **error)
{
    bool checks_name = message_bool(conduit->terms, "checks_name", true);
    const char *host = message_string(conduit->terms, "host", "");
    g_autoptr(GByteArray) seen = g_byte_array_new();
    Opening opening =
        hello_examine(peer_read, &conduit->guest, checks_name ? host : NULL, seen, error);

    g_byte_array_prepend(conduit->guest.unread, seen->data, seen->len);
    return opening;
}

static void *relay_inbound(void *argument)
{
    Conduit *conduit = argument;
    g_autoptr(GError) error = NULL;

    if (peer_pump(&conduit->upstream, peer_write, &conduit->guest, &error))
        conduit_finish_guest(conduit);
    else
        conduit_break(conduit, error);
    return NULL;
}

static bool pump_outbound(Conduit *conduit, bool examines, GError **error)
{
    Origin origin = {message_string(conduit->terms, "host", ""),
                     message_int(conduit->terms, "port", 0), false};

    if (!examines)
        return peer_pump(&conduit->guest, peer_write, &conduit->upstream, error);
    return examine(conduit, error) != OPENING_FAILED &&
           screen_pump(&conduit->guest, &conduit->upstream, &origin, error);
}

/* An upstream that has stopped listening may have said why, which the guest is still to hear. */
static void relay_outbound(Conduit *conduit, bool examines)
{
    g_autoptr(GError) error = NULL;

    if (pump_outbound(conduit, examines, &error))
        peer_finish(&conduit->upstream);
    else if (conduit->upstream.deaf)
        conduit_note_fault(conduit, error);
    else
        conduit_break(conduit, error);
}

/* The upstream's bytes flow from the start, as in some protocols the server speaks first. */
static void relay(Conduit *conduit, bool examines)
{
    GThread *inbound = conduit_start_thread(conduit, relay_inbound, conduit);

    if (inbound) {
        relay_outbound(conduit, examines);
        g_thread_join(inbound);
    }
}

static bool guest_speaks_first(const Conduit *conduit)
{
    struct pollfd waits[] = {
        {conduit->guest.fd, POLLIN, 0},
        {conduit->upstream.fd, POLLIN, 0},
        {conduit->guest.stop_fd, POLLIN, 0},
    };

    return TEMP_FAILURE_RETRY(poll(waits, G_N_ELEMENTS(waits), -1)) > 0 && waits[0].revents;
}

void serve(Conduit *conduit)
{
    g_autoptr(GError) error = NULL;

    if (conduit->sockets[SOCKET_QUESTIONS] < 0 || !guest_speaks_first(conduit)) {
        relay(conduit, message_bool(conduit->terms, "checks_name", true));
        return;
    }

    Opening opening = examine(conduit, &error);
    bool cleartext = message_bool(conduit->terms, "cleartext", false);
    if (opening == OPENING_OTHER && !cleartext && conduit->guest.unread->len > 0)
        fail(&error, ERROR_DENIED, "this port of a secret's host takes only TLS");
    if (error)
        conduit_break(conduit, error);
    else if (opening == OPENING_TLS && message_string(conduit->terms, "certificate", NULL))
        mediate(conduit, true);
    else if (opening == OPENING_OTHER && cleartext)
        mediate(conduit, false);
    else
        relay(conduit, false);
}
