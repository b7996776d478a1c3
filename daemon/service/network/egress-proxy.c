#include "daemon/service/network/egress-proxy.h"

#include "common/scope.h"
#include "daemon/service/network/proxy-supervisor.h"
#include "daemon/service/secret/grants.h"

#include <sys/socket.h>

struct EgressProxy {
    Secrets *secrets;
    ProxySupervisor *keeper;
};

struct ProxyConnection {
    int socket, reports;
    bool finished, closed; /* as reported */
    ProxyResult end;
};

/* Answers the questions about one passage, on a thread of its own, until hutch-egress hangs up. */
typedef struct {
    int questions;
    Secrets *secrets;
    GrantsSource source;
    char *text; /* that the keyring was read from */
    SecretGrants *keyring;
    Destination destination;
    char *tenant, *sandbox;
    Actor actor;
} Clerk;

EgressProxy *egress_proxy_start(Secrets *secrets, const char *upstream_ca, GError **error)
{
    EgressProxy gateway = {secrets, proxy_supervisor_start(upstream_ca, error)};

    return gateway.keeper ? g_memdup2(&gateway, sizeof gateway) : NULL;
}

static bool make_pair(int type, int *own, int *other, GError **error)
{
    int pair[2];

    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(error, "cannot make a socket pair");
    *own = pair[0];
    *other = pair[1];
    return true;
}

static void clerk_free(Clerk *clerk)
{
    close_fd_at(&clerk->questions);
    g_clear_pointer(&clerk->keyring, grants_free);
    clerk->source.unref(clerk->source.sandbox);
    g_free(clerk->text);
    g_free(clerk->tenant);
    g_free(clerk->sandbox);
    g_free(clerk);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Clerk, clerk_free)

static bool update_keyring(Clerk *clerk, GError **error)
{
    g_autofree char *text = clerk->source.copy(clerk->source.sandbox);

    if (clerk->keyring && g_strcmp0(text, clerk->text) == 0)
        return true;
    g_clear_pointer(&clerk->keyring, grants_free);
    g_free(clerk->text);
    clerk->text = g_steal_pointer(&text);
    return (clerk->keyring = grants_from_text(clerk->secrets, clerk->tenant, clerk->text, error));
}

static Clerk *clerk_new(const EgressProxy *gateway, const ProxyConnectionSpec *terms,
                        GError **error)
{
    g_autoptr(Clerk) clerk = g_new0(Clerk, 1);

    clerk->questions = -1;
    clerk->tenant = g_strdup(terms->tenant ?: "");
    clerk->sandbox = g_strdup(terms->sandbox);
    clerk->actor = terms->actor;
    clerk->secrets = gateway->secrets;
    clerk->source = terms->keyring;
    clerk->source.ref(clerk->source.sandbox);
    return update_keyring(clerk, error) &&
                   destination_parse(terms->host, terms->port, &clerk->destination, error)
               ? g_steal_pointer(&clerk)
               : NULL;
}

static void *run_clerk(void *argument)
{
    g_autoptr(Clerk) clerk = argument;
    Event about = {.tenant = clerk->tenant, .sandbox = clerk->sandbox, .actor = &clerk->actor};

    for (;;) {
        auto_json json_object *question =
            proxy_message_receive(clerk->questions, DEADLINE_NEVER, NULL);
        auto_json json_object *answer =
            question && update_keyring(clerk, NULL)
                ? grants_answer(clerk->keyring, &clerk->destination, question, about)
                : NULL;

        if (!answer || !proxy_message_send(clerk->questions, answer, NULL))
            return NULL;
    }
}

static bool add_identity(const EgressProxy *gateway, const char *host, json_object *note,
                         GError **error)
{
    g_autofree char *certificate = NULL, *key = NULL;

    if (!authority_issue(secrets_authority(gateway->secrets), host, &certificate, &key, error))
        return false;
    message_set_string(note, "certificate", certificate);
    message_set_string(note, "key", key);
    return true;
}

/* Where the sandbox has secrets for the host, adds what hutch-egress needs to NOTE and SOCKETS. */
static bool arrange_secrets(const EgressProxy *gateway, const ProxyConnectionSpec *terms,
                            json_object *note, int sockets[SOCKET_COUNT], GError **error)
{
    g_autoptr(Clerk) clerk = clerk_new(gateway, terms, error);

    if (!clerk)
        return false;

    bool tls = grants_cover(clerk->keyring, &clerk->destination, true);
    bool cleartext = grants_cover(clerk->keyring, &clerk->destination, false);
    if (!tls && !cleartext)
        return true;
    message_set_bool(note, "cleartext", cleartext);
    if ((tls && !add_identity(gateway, terms->host, note, error)) ||
        !make_pair(SOCK_SEQPACKET, &clerk->questions, &sockets[SOCKET_QUESTIONS], error))
        return false;

    GThread *thread = g_thread_try_new("clerk", run_clerk, clerk, error);
    if (thread) {
        g_thread_unref(thread);
        clerk = NULL;
    }
    return thread != NULL;
}

ProxyConnection *proxy_connection_open(EgressProxy *gateway, const ProxyConnectionSpec *terms,
                                       int upstream, GError **error)
{
    int sockets[SOCKET_COUNT] = {-1, upstream, -1, -1};
    auto_fd int guest = -1;
    auto_fd int reports = -1;
    auto_json json_object *note = json_object_new_object();

    message_set_string(note, "host", terms->host);
    message_set_int(note, "port", terms->port);
    message_set_bool(note, "checks_name", terms->checks_name);

    bool sent = make_pair(SOCK_STREAM | SOCK_NONBLOCK, &guest, &sockets[SOCKET_GUEST], error) &&
                make_pair(SOCK_SEQPACKET, &reports, &sockets[SOCKET_REPORTS], error) &&
                arrange_secrets(gateway, terms, note, sockets, error) &&
                proxy_supervisor_send(gateway->keeper, note, sockets, error);
    proxy_close_sockets(sockets);
    if (!sent)
        return NULL;

    ProxyConnection passage = {.socket = steal_fd(&guest), .reports = steal_fd(&reports)};
    return g_memdup2(&passage, sizeof passage);
}

int proxy_connection_socket(const ProxyConnection *passage)
{
    return passage->socket;
}

static void note_fault(ProxyConnection *passage, int kind, const char *detail)
{
    ProxyResult *end = &passage->end;

    if (end->kind != PASSAGE_DONE)
        return;
    end->kind = kind;
    g_strlcpy(end->detail, detail, sizeof end->detail);
    for (char *at = end->detail; *at; at++)
        *at = g_ascii_isprint(*at) ? *at : '?';
}

static void read_reports(ProxyConnection *passage, Deadline deadline)
{
    while (!passage->closed) {
        auto_json json_object *report = proxy_message_receive(passage->reports, deadline, NULL);
        const char *state = message_string(report, "is", NULL);

        if (!state)
            return;
        if (g_str_equal(state, "finished"))
            passage->finished = true;
        else if (g_str_equal(state, "closed"))
            passage->closed = true;
        else
            note_fault(passage, g_str_equal(state, "refused") ? PASSAGE_REFUSED : PASSAGE_BROKEN,
                       message_string(report, "detail", ""));
    }
}

bool proxy_connection_ended_cleanly(ProxyConnection *passage)
{
    read_reports(passage, 0);
    return passage->finished;
}

static bool has_hung_up(int socket)
{
    return recv(socket, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) == 0;
}

/* The reports close first, or hutch-egress could take the cut for the guest's half-close. */
ProxyResult proxy_connection_close(ProxyConnection *passage, Deadline deadline)
{
    g_autofree ProxyConnection *owned = passage;

    read_reports(passage, deadline);
    if (!passage->closed && has_hung_up(passage->reports))
        note_fault(passage, PASSAGE_BROKEN, "hutch-egress has died");
    else if (!passage->closed)
        note_fault(passage, PASSAGE_CUT, "");
    shutdown(passage->reports, SHUT_RDWR);
    close(passage->reports);
    close(passage->socket);
    return owned->end;
}
