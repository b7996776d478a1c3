/* An IP packet as the agent reads it from the tunnel, with the DNS query that it may hold. */
#include "common/scope.h"
#include "guest-agent/dns.h"
#include "guest-agent/packet.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    auto_free uint8_t *bytes = memcpy(malloc(size ?: 1), data, size);
    uint8_t text[DNS_MAX_ANSWER], answer[PACKET_MAX_ANSWER];
    Packet packet = packet_parse(bytes, size);
    DnsQuery query;

    if (packet.kind == PACKET_IGNORED)
        return 0;
    packet_refuse(&packet, REFUSE_HOST_UNREACHABLE, answer);
    packet_set_ip_id(&packet, 1);
    if (packet.kind == PACKET_DNS_QUERY && dns_parse(packet.payload, packet.payload_length, &query))
        packet_reply(&packet, text, dns_answer(&query, DNS_FOUND, &packet.source, text), answer);
    return 0;
}
