#include "guest-agent/stand-ins.h"

#include "common/scope.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

/* There are many more than the table holds, so a forgotten address is not soon another name's. */
#define FIRST_ADDRESS 0xc6130000
#define ADDRESS_COUNT 0x10000

bool stand_ins_assign(StandIns *stand_ins, const char *name, struct in_addr *address)
{
    LOCK_SCOPE(&stand_ins->lock);
    for (size_t i = 0; i < STAND_INS_KEPT && stand_ins->entries[i].name; i++) {
        if (strcmp(stand_ins->entries[i].name, name) == 0) {
            *address = stand_ins->entries[i].address;
            return true;
        }
    }

    char *copy = strdup(name);
    if (!copy)
        return false;

    __auto_type entry = &stand_ins->entries[stand_ins->given++ % STAND_INS_KEPT];
    free(entry->name);
    entry->name = copy;
    entry->address.s_addr = htonl(FIRST_ADDRESS + stand_ins->given % ADDRESS_COUNT);
    *address = entry->address;
    return true;
}

void stand_ins_host(StandIns *stand_ins, struct in_addr address, char host[DNS_MAX_NAME + 1])
{
    LOCK_SCOPE(&stand_ins->lock);
    __auto_type entry = &stand_ins->entries[(ntohl(address.s_addr) - 1) % STAND_INS_KEPT];

    if (entry->name && entry->address.s_addr == address.s_addr)
        snprintf(host, DNS_MAX_NAME + 1, "%s", entry->name);
    else
        inet_ntop(AF_INET, &address, host, DNS_MAX_NAME + 1);
}
