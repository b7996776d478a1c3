/* DNS queries, and answers that hold one IPv4 address at most. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>

enum {
    DNS_MAX_NAME = 253,
    DNS_MAX_ANSWER = 512,
};

typedef struct {
    char name[DNS_MAX_NAME + 1]; /* in lower case, without a final dot */
    bool wants_address;          /* of IPv4 */
    const uint8_t *bytes;
    size_t length; /* up to the end of the question */
} DnsQuery;

/* Takes a standard query with one question, whose labels are printable ASCII. The query points into
 * BYTES. */
bool dns_parse(const uint8_t *bytes, size_t length, DnsQuery *query);

typedef enum {
    DNS_FOUND = 0,
    DNS_FAILED = 2,
    DNS_NO_SUCH_NAME = 3,
} DnsOutcome;

/* ADDRESS may be NULL. Writes at most DNS_MAX_ANSWER bytes, and returns their count. */
size_t dns_answer(const DnsQuery *query, DnsOutcome outcome, const struct in_addr *address,
                  uint8_t *answer);
