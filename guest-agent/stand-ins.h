/*
 * The addresses that stand for names, so that a connection tells which name it is for. They are
 * from 198.19.0.0/16, which no real network routes. Any thread may call.
 */
#pragma once

#include "guest-agent/dns.h"

#include <pthread.h>

enum {
    STAND_INS_KEPT = 4096
};

/* Start from zeros. Only the newest names are kept. */
typedef struct {
    pthread_mutex_t lock;
    uint64_t given;
    struct {
        char *name;
        struct in_addr address;
    } entries[STAND_INS_KEPT];
} StandIns;

/* Fails without memory. */
bool stand_ins_assign(StandIns *stand_ins, const char *name, struct in_addr *address);

/* Writes the name that ADDRESS stands for, or else the address itself. */
void stand_ins_host(StandIns *stand_ins, struct in_addr address, char host[DNS_MAX_NAME + 1]);
