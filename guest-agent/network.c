#include "guest-agent/network.h"

#include "guest-agent/fake-ip.h"
#include "guest-agent/packet.h"
#include "guest-agent/thread.h"
#include "guest-agent/tunnel.h"
#include "proto/relay.h"

#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/queue.h>

enum {
    /* For a program that has given up while the host connected. */
    HANDSHAKE_TIMEOUT_MS = 10 * 1000,
    /* How the agent learns that a half-closed connection has lost its program. */
    KEEPALIVE_SECONDS = 60,
};

/* A packet that waits for the host, and then the connection that it opened. */
typedef struct Flow {
    LIST_ENTRY(Flow) entry;
    Network *network;
    Packet packet;
    uint8_t bytes[];
} Flow;

struct Network {
    int tunnel;
    FakeIpTable fake_ips;

    pthread_mutex_t lock;
    Link *link;
    LIST_HEAD(, Flow) flows;
};

void network_use_link(Network *network, Link *link)
{
    LOCK_SCOPE(&network->lock);
    link_unref(network->link);
    network->link = link_ref(link);
}

static Link *current_link(Network *network)
{
    LOCK_SCOPE(&network->lock);
    return network->link ? link_ref(network->link) : NULL;
}

/* What the host may say, and what a program is then told. */
typedef struct {
    const char *code;
    DnsOutcome outcome;
    Refusal refusal;
} Answer;

static const Answer granted = {.outcome = DNS_FOUND};
static const Answer failed = {NULL, DNS_FAILED, REFUSE_HOST_UNREACHABLE};
static const Answer refusals[] = {
    {"denied", DNS_NO_SUCH_NAME, REFUSE_NETWORK_UNREACHABLE},
    {"invalid", DNS_NO_SUCH_NAME, REFUSE_HOST_UNREACHABLE},
    {"not_found", DNS_NO_SUCH_NAME, REFUSE_HOST_UNREACHABLE},
    {"conflict", DNS_FAILED, REFUSE_CONNECTION_REFUSED},
};

static const Answer *await_answer(Stream *stream)
{
    auto_record Record record = {0};

    if (stream_receive(stream, &record, DEADLINE_NEVER) < 0 || !record.message)
        return &failed;

    json_object *error = message_member(record.message, "error", json_type_object);
    for (size_t i = 0; i < sizeof refusals / sizeof *refusals; i++)
        if (strcmp(refusals[i].code, message_string(error, "code", "")) == 0)
            return &refusals[i];
    return error ? &failed : &granted;
}

/* Returns NULL while the link has no room: left unanswered, the program soon asks again. */
static const Answer *ask_host(Network *network, const char *op, const char *host, unsigned port,
                              Stream **stream)
{
    auto_json json_object *request = json_object_new_object();
    Link *link = current_link(network);

    message_set_string(request, "op", op);
    message_set_string(request, "host", host);
    if (port)
        message_set_int(request, "port", port);

    int status = link ? link_open_stream(link, request, DEADLINE_NEVER, stream) : -ECONNRESET;
    link_unref(link);
    return status == 0 ? await_answer(*stream) : status == -EMFILE ? NULL : &failed;
}

static bool inject(const Network *network, const uint8_t *packet, size_t length)
{
    return write(network->tunnel, packet, length) > 0;
}

static void refuse(const Network *network, const Packet *packet, Refusal refusal)
{
    uint8_t answer[PACKET_MAX_ANSWER];

    inject(network, answer, packet_refuse(packet, refusal, answer));
}

/* A name has one address and no other records. */
static void answer_query(Network *network, const Packet *packet)
{
    auto_stream Stream *stream = NULL;
    uint8_t text[DNS_MAX_ANSWER], reply[PACKET_MAX_ANSWER];
    struct in_addr address;
    DnsQuery query;

    if (!dns_parse(packet->payload, packet->payload_length, &query)) {
        refuse(network, packet, REFUSE_CONNECTION_REFUSED);
        return;
    }

    const Answer *answer =
        query.wants_address ? ask_host(network, "net.lookup", query.name, 0, &stream) : &granted;
    bool has_address = query.wants_address && answer == &granted;
    if (!answer || (has_address && !fake_ip_assign(&network->fake_ips, query.name, &address)))
        return;

    size_t length = dns_answer(&query, answer->outcome, has_address ? &address : NULL, text);
    inject(network, reply, packet_reply(packet, text, length, reply));
}

/* Hands SYN back to the kernel, redirected to a new listener. Returns the accepted socket, or -1.
 */
static int accept_syn(const Network *network, Packet *syn)
{
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr = {inet_addr(TUNNEL_ADDRESS)}};
    auto_fd int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(listener, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(listener, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_SECONDS}, sizeof(int));
    if (bind(listener, (struct sockaddr *)&own, sizeof own) < 0 || listen(listener, 1) < 0 ||
        getsockname(listener, (struct sockaddr *)&own, &(socklen_t){sizeof own}) < 0)
        return -1;
    packet_set_ip_id(syn, ntohs(own.sin_port));
    if (inject(network, syn->bytes, syn->length))
        poll(&(struct pollfd){listener, POLLIN, 0}, 1, HANDSHAKE_TIMEOUT_MS);
    return accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

static void relay_connection(Network *network, Packet *syn)
{
    auto_stream Stream *stream = NULL;
    char host[DNS_MAX_NAME + 1];

    fake_ip_lookup(&network->fake_ips, syn->destination, host);

    const Answer *answer = ask_host(network, "net.connect", host, syn->destination_port, &stream);
    if (answer != &granted) {
        if (answer)
            refuse(network, syn, answer->refusal);
        return;
    }

    auto_fd int fd = accept_syn(network, syn);
    if (fd >= 0 && !relay_run(&(Relay){.stream = stream, .socket = fd}))
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
}

static bool is_retransmission(const Packet *first, const Packet *second)
{
    return first->kind == PACKET_SYN && second->kind == PACKET_SYN &&
           first->source_port == second->source_port && first->sequence == second->sequence;
}

/* Fails if the flow is under way already, or too many are. */
static bool add_flow(Flow *flow)
{
    Network *network = flow->network;
    const Flow *other;
    size_t count = 0;

    LOCK_SCOPE(&network->lock);
    LIST_FOREACH (other, &network->flows, entry)
        if (is_retransmission(&other->packet, &flow->packet) ||
            ++count >= 2 * (size_t)LINK_MAX_STREAMS)
            return false;
    LIST_INSERT_HEAD(&network->flows, flow, entry);
    return true;
}

static void remove_flow(Flow *flow)
{
    LOCK_SCOPE(&flow->network->lock);
    LIST_REMOVE(flow, entry);
}

static void *run_flow(void *argument)
{
    auto_free Flow *flow = argument;

    if (flow->packet.kind == PACKET_DNS_QUERY)
        answer_query(flow->network, &flow->packet);
    else
        relay_connection(flow->network, &flow->packet);
    remove_flow(flow);
    return NULL;
}

static void start_flow(Network *network, const Packet *packet)
{
    Flow *flow = malloc(sizeof *flow + packet->length);

    if (!flow)
        return;
    memcpy(flow->bytes, packet->bytes, packet->length);
    flow->network = network;
    flow->packet = packet_parse(flow->bytes, packet->length);
    if (add_flow(flow)) {
        if (thread_start(run_flow, flow, NULL) == 0)
            return;
        remove_flow(flow);
    }
    free(flow);
}

static void *read_packets(void *argument)
{
    Network *network = argument;
    uint8_t bytes[TUNNEL_MTU];

    for (ssize_t length; (length = read(network->tunnel, bytes, sizeof bytes)) >= 0;) {
        Packet packet = packet_parse(bytes, length);

        if (packet.kind == PACKET_UNSUPPORTED)
            refuse(network, &packet, REFUSE_NETWORK_UNREACHABLE);
        else if (packet.kind != PACKET_IGNORED)
            start_flow(network, &packet);
    }
    warn("the network is gone");
    return NULL;
}

Network *network_start(void)
{
    Network *network = calloc(1, sizeof *network);

    if (!network)
        err(EXIT_FAILURE, "cannot start the network");
    network->tunnel = tunnel_open();
    if (thread_start(read_packets, network, NULL) < 0)
        errx(EXIT_FAILURE, "cannot start the network's thread");
    return network;
}
