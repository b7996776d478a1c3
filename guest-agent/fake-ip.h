/*
 * The fake IP addresses that DNS answers give to names, so that a connection's destination shows
 * which name it is for. They are from 198.19.0.0/16, which no real network routes. Any thread may
 * call.
 */
#pragma once

#include "guest-agent/dns.h"

#include <pthread.h>

enum {
    FAKE_IP_ENTRIES = 4096
};

/* Zero it before use. Only the newest names are kept. */
typedef struct {
    pthread_mutex_t lock;
    uint64_t given;
    struct {
        char *name;
        struct in_addr address;
    } entries[FAKE_IP_ENTRIES];
} FakeIpTable;

/* Fails only if memory runs out. */
bool fake_ip_assign(FakeIpTable *fake_ips, const char *name, struct in_addr *address);

/* Writes the name that ADDRESS stands for, or else the address itself. */
void fake_ip_lookup(FakeIpTable *fake_ips, struct in_addr address, char host[DNS_MAX_NAME + 1]);
