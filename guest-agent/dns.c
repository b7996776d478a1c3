/* The format is RFC 1035's. */
#include "guest-agent/dns.h"

#include <arpa/nameser.h>
#include <ctype.h>
#include <string.h>

enum {
    TIME_TO_LIVE_SECONDS = 60
};

/* Returns the offset behind the name, or 0. A lone question has nothing before it to point at. */
static size_t read_name(const uint8_t *bytes, size_t length, char *name)
{
    size_t at = NS_HFIXEDSZ, written = 0;

    for (size_t id; at < length && (id = bytes[at]) != 0;) {
        if (id > NS_MAXLABEL || ++at + id > length || written + (written > 0) + id > DNS_MAX_NAME)
            return 0;
        if (written > 0)
            name[written++] = '.';
        for (; id > 0; id--, at++) {
            if (!isgraph(bytes[at]) || bytes[at] == '.')
                return 0;
            name[written++] = (char)tolower(bytes[at]);
        }
    }
    name[written] = '\0';
    return at < length ? at + 1 : 0;
}

bool dns_parse(const uint8_t *bytes, size_t length, DnsQuery *query)
{
    static const uint8_t address_question[NS_QFIXEDSZ] = {0, ns_t_a, 0, ns_c_in};
    HEADER header;

    if (length < sizeof header)
        return false;
    memcpy(&header, bytes, sizeof header);
    if (header.qr || header.opcode != ns_o_query || ntohs(header.qdcount) != 1)
        return false;

    size_t name_end = read_name(bytes, length, query->name);
    if (name_end == 0 || name_end + NS_QFIXEDSZ > length)
        return false;
    query->wants_address = memcmp(bytes + name_end, address_question, NS_QFIXEDSZ) == 0;
    query->bytes = bytes;
    query->length = name_end + NS_QFIXEDSZ;
    return true;
}

size_t dns_answer(const DnsQuery *query, DnsOutcome outcome, const struct in_addr *address,
                  uint8_t *answer)
{
    /* A pointer to the question's name, the type, the class, the time to live and the length. */
    static const uint8_t record[] = {
        NS_CMPRSFLGS,         NS_HFIXEDSZ, 0,           ns_t_a, 0, ns_c_in, 0, 0, 0,
        TIME_TO_LIVE_SECONDS, 0,           NS_INADDRSZ,
    };
    HEADER asked;

    memcpy(&asked, query->bytes, sizeof asked);
    HEADER header = {
        .id = asked.id,
        .qr = 1,
        .rd = asked.rd,
        .ra = 1,
        .rcode = outcome,
        .qdcount = htons(1),
        .ancount = htons(address != NULL),
    };
    uint8_t *end = mempcpy(answer, query->bytes, query->length);

    memcpy(answer, &header, sizeof header);
    if (address)
        end = mempcpy(mempcpy(end, record, sizeof record), address, sizeof *address);
    return end - answer;
}
