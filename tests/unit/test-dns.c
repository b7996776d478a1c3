/* The agent's DNS, against the C library's resolver. */
#include "guest-agent/fake-ip.h"
#include "guest-agent/packet.h"
#include "tests/unit/suite.h"

#include <arpa/inet.h>
#include <resolv.h>

static char *random_name(GRand *random)
{
    static const char letters[] = "abcXYZ019-_";
    GString *name = g_string_new(NULL);

    for (int left = g_rand_int_range(random, 1, DNS_MAX_NAME + 1), id = 0; left > 0; left--) {
        bool ends_label = id == NS_MAXLABEL || (id > 0 && g_rand_double(random) < 0.05);

        if (ends_label && left == 1)
            break;
        g_string_append_c(name, ends_label ? '.' : letters[g_rand_int_range(random, 0, 11)]);
        id = ends_label ? 0 : id + 1;
    }
    return g_string_free(name, FALSE);
}

static size_t make_query(const char *name, int type, uint8_t bytes[NS_PACKETSZ])
{
    int length = res_mkquery(ns_o_query, name, ns_c_in, type, NULL, 0, NULL, bytes, NS_PACKETSZ);

    ck_assert_int_gt(length, 0);
    return length;
}

START_TEST(a_resolver_reads_the_address_of_any_name_that_it_asks_for)
{
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 2000; round++) {
        g_autofree char *name = random_name(random), *lower = g_ascii_strdown(name, -1);
        struct in_addr address = {g_rand_int(random)};
        uint8_t asked[NS_PACKETSZ], answer[DNS_MAX_ANSWER];
        DnsQuery query;
        ns_msg message = {0};
        ns_rr record = {0};

        ck_assert(dns_parse(asked, make_query(name, ns_t_a, asked), &query) && query.wants_address);
        ck_assert_str_eq(query.name, lower);

        int length = (int)dns_answer(&query, DNS_FOUND, &address, answer);
        ck_assert(ns_initparse(answer, length, &message) == 0 &&
                  ns_parserr(&message, ns_s_an, 0, &record) == 0);
        ck_assert_int_eq(ns_msg_id(message), ns_get16(asked));
        ck_assert_str_eq(ns_rr_name(record), name);
        ck_assert_int_eq(memcmp(ns_rr_rdata(record), &address, sizeof address), 0);
    }
}
END_TEST

START_TEST(an_answer_without_an_address_carries_its_outcome)
{
    uint8_t asked[NS_PACKETSZ], answer[DNS_MAX_ANSWER];
    DnsQuery query;
    ns_msg message;

    ck_assert(dns_parse(asked, make_query("a.test", ns_t_aaaa, asked), &query));
    ck_assert(!query.wants_address);

    size_t length = dns_answer(&query, DNS_NO_SUCH_NAME, NULL, answer);
    ck_assert_int_eq(ns_initparse(answer, (int)length, &message), 0);
    ck_assert_int_eq(ns_msg_getflag(message, ns_f_rcode), ns_r_nxdomain);
    ck_assert_int_eq(ns_msg_count(message, ns_s_an), 0);
    ck_assert(!dns_parse(answer, length, &query));
}
END_TEST

START_TEST(a_damaged_query_is_refused_or_read_as_a_resolver_reads_it)
{
    g_autoptr(GRand) random = test_random();

    for (int round = 0; round < 5000; round++) {
        g_autofree char *name = random_name(random);
        uint8_t whole[NS_PACKETSZ];
        size_t length = make_query(name, ns_t_a, whole) - g_rand_int_range(random, 0, 2);
        g_autofree uint8_t *damaged = g_memdup2(whole, length);
        char theirs[NS_MAXDNAME];
        DnsQuery query;

        damaged[g_rand_int_range(random, 0, (int)length)] = g_rand_int(random);
        if (!dns_parse(damaged, length, &query))
            continue;
        ck_assert_int_eq(
            dn_expand(damaged, damaged + length, damaged + NS_HFIXEDSZ, theirs, sizeof theirs),
            query.length - NS_HFIXEDSZ - NS_QFIXEDSZ);
        ck_assert(strchr(theirs, '\\') || g_ascii_strcasecmp(theirs, query.name) == 0);
    }
}
END_TEST

static unsigned checksum_of(const uint8_t *bytes, size_t length)
{
    unsigned sum = 0;

    for (size_t i = 0; i < length; i += 2)
        sum += ns_get16(bytes + i);
    return sum % UINT16_MAX;
}

START_TEST(whatever_deserves_an_answer_gets_a_sound_refusal_that_gets_none)
{
    static const uint8_t protocols[] = {IPPROTO_TCP, IPPROTO_UDP, IPPROTO_ICMP};
    g_autoptr(GRand) random = test_random();
    int answered = 0;

    for (int round = 0; round < 5000; round++) {
        int length = g_rand_int_range(random, 10, 100);
        g_autofree uint8_t *bytes = g_malloc0(length);
        uint8_t answer[PACKET_MAX_ANSWER];

        for (int i = 0; i < length; i++)
            bytes[i] = g_rand_int(random);
        bytes[0] = 0x40 | (bytes[0] & 0xf); /* IPv4, with a header of any length */
        bytes[6] = bytes[7] = 0;            /* no fragment */
        bytes[9] = protocols[round % 3];

        Packet packet = packet_parse(bytes, length);
        if (packet.kind == PACKET_IGNORED)
            continue;

        size_t size = packet_refuse(&packet, REFUSE_HOST_UNREACHABLE, answer);
        ck_assert(checksum_of(answer, 20) == 0 && checksum_of(answer + 20, size - 20) == 0);
        ck_assert_int_eq(packet_parse(answer, size).kind, PACKET_IGNORED);
        packet_set_ip_id(&packet, round);
        ck_assert_int_eq(checksum_of(bytes, packet.header_length), 0);
        answered++;
    }
    ck_assert_int_gt(answered, 100);
}
END_TEST

START_TEST(a_fake_ip_belongs_to_one_name_until_it_is_forgotten)
{
    static FakeIpTable fake_ips;
    struct in_addr first, other;
    char host[DNS_MAX_NAME + 1];

    ck_assert(fake_ip_assign(&fake_ips, "first.test", &first));
    for (int i = 0; i < FAKE_IP_ENTRIES; i++) {
        g_autofree char *name = g_strdup_printf("%d.test", i);

        ck_assert(fake_ip_assign(&fake_ips, "first.test", &other));
        ck_assert_int_eq(other.s_addr, first.s_addr);
        ck_assert(fake_ip_assign(&fake_ips, name, &other));
        fake_ip_lookup(&fake_ips, other, host);
        ck_assert_str_eq(host, name);
    }
    fake_ip_lookup(&fake_ips, first, host);
    ck_assert_str_eq(host, "198.19.0.1");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("dns");
    TCase *tests = tcase_create("dns");

    tcase_set_timeout(tests, 120);
    tcase_add_test(tests, a_resolver_reads_the_address_of_any_name_that_it_asks_for);
    tcase_add_test(tests, an_answer_without_an_address_carries_its_outcome);
    tcase_add_test(tests, a_damaged_query_is_refused_or_read_as_a_resolver_reads_it);
    tcase_add_test(tests, whatever_deserves_an_answer_gets_a_sound_refusal_that_gets_none);
    tcase_add_test(tests, a_fake_ip_belongs_to_one_name_until_it_is_forgotten);
    suite_add_tcase(suite, tests);
    return suite;
}
