#include "guest-agent/packet.h"

#include <netinet/ip.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <stdbool.h>
#include <string.h>

enum {
    DNS_PORT = 53,
    /* Of a refused packet, past its header: enough to find its socket. */
    QUOTED_BYTES = 8,
};

/* Copies the start of what follows the IP header, if there is that much. */
static bool read_transport(const Packet *packet, void *header, size_t size)
{
    if (packet->length - packet->header_length < size)
        return false;
    memcpy(header, packet->bytes + packet->header_length, size);
    return true;
}

static void parse_tcp(Packet *packet)
{
    struct tcphdr tcp;

    if (!read_transport(packet, &tcp, sizeof tcp) || !tcp.syn || tcp.ack)
        return;
    packet->kind = PACKET_SYN;
    packet->source_port = ntohs(tcp.source);
    packet->destination_port = ntohs(tcp.dest);
    packet->sequence = ntohl(tcp.seq);
}

static void parse_udp(Packet *packet)
{
    struct udphdr udp;

    if (!read_transport(packet, &udp, sizeof udp))
        return;
    packet->source_port = ntohs(udp.source);
    packet->destination_port = ntohs(udp.dest);
    packet->kind = packet->destination_port == DNS_PORT ? PACKET_DNS_QUERY : PACKET_UNSUPPORTED;
    packet->payload = packet->bytes + packet->header_length + sizeof udp;
    packet->payload_length = packet->length - packet->header_length - sizeof udp;
}

static void parse_icmp(Packet *packet)
{
    struct icmphdr icmp;

    if (read_transport(packet, &icmp, sizeof icmp) && icmp.type == ICMP_ECHO)
        packet->kind = PACKET_UNSUPPORTED;
}

Packet packet_parse(uint8_t *bytes, size_t length)
{
    Packet packet = {.kind = PACKET_IGNORED, .bytes = bytes, .length = length};
    struct ip ip;

    if (length < sizeof ip)
        return packet;
    memcpy(&ip, bytes, sizeof ip);
    packet.header_length = ip.ip_hl * sizeof(uint32_t);
    packet.source = ip.ip_src;
    packet.destination = ip.ip_dst;
    if (ip.ip_v != IPVERSION || packet.header_length < sizeof ip || packet.header_length > length ||
        (ntohs(ip.ip_off) & IP_OFFMASK) || ntohl(ip.ip_dst.s_addr) >= INADDR_UNSPEC_GROUP)
        return packet;
    if (ip.ip_p == IPPROTO_TCP)
        parse_tcp(&packet);
    else if (ip.ip_p == IPPROTO_UDP)
        parse_udp(&packet);
    else if (ip.ip_p == IPPROTO_ICMP)
        parse_icmp(&packet);
    return packet;
}

static void put_16(uint8_t *place, uint16_t value)
{
    place[0] = value >> 8;
    place[1] = value;
}

/* Fills in the Internet checksum of an even number of bytes, which has its place AT among them. */
static void set_checksum(uint8_t *bytes, size_t length, size_t at)
{
    uint32_t sum = 0;

    put_16(bytes + at, 0);
    for (size_t i = 0; i < length; i += 2)
        sum += bytes[i] << 8 | bytes[i + 1];
    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    put_16(bytes + at, ~sum);
}

/* Puts a header before the LENGTH bytes that ANSWER has behind the room for one. */
static size_t add_reply_header(const Packet *packet, uint8_t protocol, size_t length,
                               uint8_t *answer)
{
    struct ip ip = {
        .ip_v = IPVERSION,
        .ip_hl = sizeof ip / sizeof(uint32_t),
        .ip_len = htons(sizeof ip + length),
        .ip_ttl = IPDEFTTL,
        .ip_p = protocol,
        .ip_src = packet->destination,
        .ip_dst = packet->source,
    };

    memcpy(answer, &ip, sizeof ip);
    set_checksum(answer, sizeof ip, offsetof(struct ip, ip_sum));
    return sizeof ip + length;
}

size_t packet_refuse(const Packet *packet, Refusal refusal, uint8_t *answer)
{
    struct icmphdr icmp = {.type = ICMP_DEST_UNREACH, .code = refusal};
    size_t quoted = packet->header_length + QUOTED_BYTES;
    uint8_t *body = answer + sizeof(struct ip);

    memcpy(mempcpy(body, &icmp, sizeof icmp), packet->bytes, quoted);
    set_checksum(body, sizeof icmp + quoted, offsetof(struct icmphdr, checksum));
    return add_reply_header(packet, IPPROTO_ICMP, sizeof icmp + quoted, answer);
}

size_t packet_reply(const Packet *query, const void *payload, size_t length, uint8_t *answer)
{
    /* Over IPv4, UDP may go without a checksum. */
    struct udphdr udp = {
        .source = htons(query->destination_port),
        .dest = htons(query->source_port),
        .len = htons(sizeof udp + length),
    };

    memcpy(mempcpy(answer + sizeof(struct ip), &udp, sizeof udp), payload, length);
    return add_reply_header(query, IPPROTO_UDP, sizeof udp + length, answer);
}

void packet_set_ip_id(Packet *packet, uint16_t id)
{
    put_16(packet->bytes + offsetof(struct ip, ip_id), id);
    set_checksum(packet->bytes, packet->header_length, offsetof(struct ip, ip_sum));
}
