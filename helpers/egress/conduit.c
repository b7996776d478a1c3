#include "helpers/egress/conduit.h"

#include <sys/socket.h>

Conduit *conduit_new(json_object *terms, const int sockets[SOCKET_COUNT], Trust *trust)
{
    Conduit conduit = {
        .terms = terms,
        .guest = peer_of("the guest", sockets[SOCKET_GUEST], sockets[SOCKET_REPORTS]),
        .upstream = peer_of("the upstream", sockets[SOCKET_UPSTREAM], sockets[SOCKET_REPORTS]),
        .trust = trust,
    };

    memcpy(conduit.sockets, sockets, sizeof conduit.sockets);
    return g_memdup2(&conduit, sizeof conduit);
}

static void report(const Conduit *conduit, const char *state, const char *detail)
{
    auto_json json_object *note = json_object_new_object();

    message_set_string(note, "is", state);
    message_set_string(note, "detail", detail);
    proxy_message_send(conduit->sockets[SOCKET_REPORTS], note, NULL);
}

void conduit_close(Conduit *conduit)
{
    /* An upstream must not take a cut upload for a whole one. */
    if (conduit->faulty)
        setsockopt(conduit->upstream.fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    report(conduit, "closed", NULL);
    proxy_close_sockets(conduit->sockets);
    peer_clear(&conduit->guest);
    peer_clear(&conduit->upstream);
    g_clear_pointer(&conduit->identity, gnutls_certificate_free_credentials);
    json_object_put(conduit->terms);
    g_free(conduit);
}

void conduit_note_fault(Conduit *conduit, const GError *fault)
{
    bool refused = error_is(fault, ERROR_DENIED) || error_is(fault, ERROR_INVALID);
    g_autofree char *detail = g_utf8_make_valid(fault->message, -1);

    if (g_atomic_int_compare_and_exchange(&conduit->faulty, false, true))
        report(conduit, refused ? "refused" : "broken", detail);
}

void conduit_break(Conduit *conduit, const GError *fault)
{
    conduit_note_fault(conduit, fault);
    shutdown(conduit->sockets[SOCKET_REPORTS], SHUT_RD);
}

void conduit_finish_guest(Conduit *conduit)
{
    report(conduit, "finished", NULL);
    peer_finish(&conduit->guest);
}

GThread *conduit_start_thread(Conduit *conduit, GThreadFunc run, void *argument)
{
    g_autoptr(GError) error = NULL;
    GThread *thread = g_thread_try_new("inbound", run, argument, &error);

    if (!thread)
        conduit_break(conduit, error);
    return thread;
}
