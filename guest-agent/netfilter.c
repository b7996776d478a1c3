/*
 * An image need not have `nft`, so the rules go to the kernel as one batch of netlink messages.
 * They are encoded here because the agent is static, and Debian 12 has no static libmnl, on which
 * libnftnl depends.
 */
#include "guest-agent/netfilter.h"

#include "common/scope.h"

#include <assert.h>
#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>
#include <stddef.h>
#include <string.h>

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>

#define TABLE "hutch"

enum {
    PRIORITY_RAW = -300,
    PRIORITY_BEFORE_NAT = -110,
    TCP_FLAGS_OFFSET = 13,
};

typedef struct {
    _Alignas(struct nlmsghdr) char bytes[4096];
    size_t length;
    struct nlmsghdr *message; /* the last one */
    struct nlattr *nests[4];  /* those that are open */
    size_t depth;
} Batch;

/* Adds to the last message, and to each attribute that is open. */
static void *append(Batch *batch, const void *data, size_t size)
{
    void *place = batch->bytes + batch->length;
    size_t room = NLA_ALIGN(size);

    assert(batch->length + room <= sizeof batch->bytes);
    memcpy(place, data, size);
    batch->length += room;
    batch->message->nlmsg_len += room;
    for (size_t i = 0; i < batch->depth; i++)
        batch->nests[i]->nla_len += room;
    return place;
}

static void begin_message(Batch *batch, uint16_t type, uint16_t flags)
{
    struct nlmsghdr header = {.nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST | flags};
    struct nfgenmsg family = {NFPROTO_IPV4, NFNETLINK_V0, htons(NFNL_SUBSYS_NFTABLES)};

    batch->depth = 0;
    batch->message = (struct nlmsghdr *)(batch->bytes + batch->length);
    append(batch, &header, sizeof header);
    append(batch, &family, sizeof family);
}

static void begin_creation(Batch *batch, uint16_t what)
{
    begin_message(batch, NFNL_SUBSYS_NFTABLES << 8 | what, NLM_F_CREATE | NLM_F_APPEND);
}

static void put(Batch *batch, uint16_t type, const void *data, size_t size)
{
    append(batch, &(struct nlattr){NLA_HDRLEN + size, type}, NLA_HDRLEN);
    append(batch, data, size);
}

static void put_text(Batch *batch, uint16_t type, const char *text)
{
    put(batch, type, text, strlen(text) + 1);
}

static void put_number(Batch *batch, uint16_t type, uint32_t number)
{
    put(batch, type, &(uint32_t){htonl(number)}, sizeof number);
}

static void nest(Batch *batch, uint16_t type)
{
    struct nlattr *opened =
        append(batch, &(struct nlattr){NLA_HDRLEN, NLA_F_NESTED | type}, NLA_HDRLEN);

    batch->nests[batch->depth++] = opened;
}

static void put_value(Batch *batch, uint16_t type, const void *data, size_t size)
{
    nest(batch, type);
    put(batch, NFTA_DATA_VALUE, data, size);
    batch->depth--;
}

static void add_chain(Batch *batch, const char *name, const char *type, uint32_t hook, int priority)
{
    begin_creation(batch, NFT_MSG_NEWCHAIN);
    put_text(batch, NFTA_CHAIN_TABLE, TABLE);
    put_text(batch, NFTA_CHAIN_NAME, name);
    put_text(batch, NFTA_CHAIN_TYPE, type);
    nest(batch, NFTA_CHAIN_HOOK);
    put_number(batch, NFTA_HOOK_HOOKNUM, hook);
    put_number(batch, NFTA_HOOK_PRIORITY, priority);
}

static void begin_rule(Batch *batch, const char *chain)
{
    begin_creation(batch, NFT_MSG_NEWRULE);
    put_text(batch, NFTA_RULE_TABLE, TABLE);
    put_text(batch, NFTA_RULE_CHAIN, chain);
    nest(batch, NFTA_RULE_EXPRESSIONS);
}

/* A rule's expressions hand their values on in one register. */
static void begin_expression(Batch *batch, const char *name)
{
    batch->depth = 1;
    nest(batch, NFTA_LIST_ELEM);
    put_text(batch, NFTA_EXPR_NAME, name);
    nest(batch, NFTA_EXPR_DATA);
}

static void load_meta(Batch *batch, uint32_t key)
{
    begin_expression(batch, "meta");
    put_number(batch, NFTA_META_KEY, key);
    put_number(batch, NFTA_META_DREG, NFT_REG_1);
}

static void load_bytes(Batch *batch, uint32_t header, uint32_t offset, uint32_t size)
{
    begin_expression(batch, "payload");
    put_number(batch, NFTA_PAYLOAD_BASE, header);
    put_number(batch, NFTA_PAYLOAD_OFFSET, offset);
    put_number(batch, NFTA_PAYLOAD_LEN, size);
    put_number(batch, NFTA_PAYLOAD_DREG, NFT_REG_1);
}

static void load_next_device(Batch *batch)
{
    begin_expression(batch, "fib");
    put_number(batch, NFTA_FIB_FLAGS, NFTA_FIB_F_DADDR);
    put_number(batch, NFTA_FIB_RESULT, NFT_FIB_RESULT_OIF);
    put_number(batch, NFTA_FIB_DREG, NFT_REG_1);
}

static void mask_byte(Batch *batch, uint8_t mask)
{
    begin_expression(batch, "bitwise");
    put_number(batch, NFTA_BITWISE_SREG, NFT_REG_1);
    put_number(batch, NFTA_BITWISE_DREG, NFT_REG_1);
    put_number(batch, NFTA_BITWISE_LEN, 1);
    put_value(batch, NFTA_BITWISE_MASK, &mask, 1);
    put_value(batch, NFTA_BITWISE_XOR, &(uint8_t){0}, 1);
}

static void require(Batch *batch, uint32_t comparison, const void *value, size_t size)
{
    begin_expression(batch, "cmp");
    put_number(batch, NFTA_CMP_SREG, NFT_REG_1);
    put_number(batch, NFTA_CMP_OP, comparison);
    put_value(batch, NFTA_CMP_DATA, value, size);
}

static void require_byte(Batch *batch, uint8_t value)
{
    require(batch, NFT_CMP_EQ, &value, 1);
}

static void require_device(Batch *batch, uint32_t which, uint32_t comparison, uint32_t device)
{
    load_meta(batch, which);
    require(batch, comparison, &device, sizeof device);
}

static void require_protocol(Batch *batch, uint8_t protocol)
{
    load_meta(batch, NFT_META_L4PROTO);
    require_byte(batch, protocol);
}

static void require_syn(Batch *batch)
{
    require_protocol(batch, IPPROTO_TCP);
    load_bytes(batch, NFT_PAYLOAD_TRANSPORT_HEADER, TCP_FLAGS_OFFSET, 1);
    mask_byte(batch, TH_SYN | TH_ACK);
    require_byte(batch, TH_SYN);
}

static void untrack_sent_syns(Batch *batch, uint32_t tunnel)
{
    add_chain(batch, "sent", "filter", NF_INET_LOCAL_OUT, PRIORITY_RAW);
    begin_rule(batch, "sent");
    require_device(batch, NFT_META_OIF, NFT_CMP_EQ, tunnel);
    require_syn(batch);
    begin_expression(batch, "notrack");
}

static void untrack_forwarded_syns(Batch *batch, uint32_t tunnel)
{
    add_chain(batch, "arrived", "filter", NF_INET_PRE_ROUTING, PRIORITY_RAW);
    begin_rule(batch, "arrived");
    require_syn(batch);
    require_device(batch, NFT_META_IIF, NFT_CMP_NEQ, tunnel);
    load_next_device(batch);
    require(batch, NFT_CMP_EQ, &tunnel, sizeof tunnel);
    begin_expression(batch, "notrack");

    /* Connection tracking would mark the ICMP refusal of an untracked SYN as invalid, and container
     * engines drop invalid packets. */
    begin_rule(batch, "arrived");
    require_device(batch, NFT_META_IIF, NFT_CMP_EQ, tunnel);
    require_protocol(batch, IPPROTO_ICMP);
    load_bytes(batch, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct icmp, icmp_ip.ip_p), 1);
    require_byte(batch, IPPROTO_TCP);
    begin_expression(batch, "notrack");
}

static void redirect_returned_syns(Batch *batch, uint32_t tunnel)
{
    add_chain(batch, "returned", "nat", NF_INET_PRE_ROUTING, PRIORITY_BEFORE_NAT);
    begin_rule(batch, "returned");
    require_device(batch, NFT_META_IIF, NFT_CMP_EQ, tunnel);
    require_protocol(batch, IPPROTO_TCP);
    load_bytes(batch, NFT_PAYLOAD_NETWORK_HEADER, offsetof(struct ip, ip_id), sizeof(uint16_t));
    begin_expression(batch, "redir");
    put_number(batch, NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1);
}

/* The kernel has dealt with a batch when send() returns, and answers only what failed. */
static int submit(const Batch *batch)
{
    auto_fd int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);
    struct {
        struct nlmsghdr header;
        struct nlmsgerr report;
    } answer;

    if (fd < 0 || send(fd, batch->bytes, batch->length, 0) < 0)
        return -errno;
    return recv(fd, &answer, sizeof answer, MSG_DONTWAIT) > 0 ? answer.report.error : 0;
}

int netfilter_install(uint32_t tunnel)
{
    Batch batch = {0};

    begin_message(&batch, NFNL_MSG_BATCH_BEGIN, 0);
    begin_creation(&batch, NFT_MSG_NEWTABLE);
    put_text(&batch, NFTA_TABLE_NAME, TABLE);
    untrack_sent_syns(&batch, tunnel);
    untrack_forwarded_syns(&batch, tunnel);
    redirect_returned_syns(&batch, tunnel);
    begin_message(&batch, NFNL_MSG_BATCH_END, 0);
    return submit(&batch);
}
