/* The IPv4 packets that programs send towards the outside, and the agent's answers to them. */
#pragma once

#include <netinet/in.h>
#include <stddef.h>

enum {
    PACKET_MAX_ANSWER = 576
};

typedef struct {
    enum {
        PACKET_IGNORED,     /* it deserves no answer */
        PACKET_SYN,         /* the first of a TCP connection */
        PACKET_DNS_QUERY,   /* UDP for a name server, whichever that is */
        PACKET_UNSUPPORTED, /* anything else */
    } kind;
    uint8_t *bytes;
    size_t length, header_length;

    struct in_addr source, destination;
    uint16_t source_port, destination_port;
    uint32_t sequence; /* of a SYN: the same each time that it is sent again */

    const uint8_t *payload; /* of a query */
    size_t payload_length;
} Packet;

/* The packet points into BYTES. */
Packet packet_parse(uint8_t *bytes, size_t length);

/* ICMP's codes, by the error that each gives to a program. */
typedef enum {
    REFUSE_HOST_UNREACHABLE = 1,
    REFUSE_CONNECTION_REFUSED = 3,
    REFUSE_NETWORK_UNREACHABLE = 9,
} Refusal;

/* These write a packet of at most PACKET_MAX_ANSWER bytes, and return its length. */
size_t packet_refuse(const Packet *packet, Refusal refusal, uint8_t *answer);
size_t packet_reply(const Packet *query, const void *payload, size_t length, uint8_t *answer);

/* Sets the IP header's identification, which only fragments need. See netfilter.h for its use. */
void packet_set_ip_id(Packet *packet, uint16_t id);
