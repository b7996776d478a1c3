#include "guest-agent/fake-ip.h"

#include "common/scope.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

/* There are many more than the table holds, so a forgotten address is not soon another name's. */
#define FIRST_ADDRESS 0xc6130000
#define ADDRESS_COUNT 0x10000

bool fake_ip_assign(FakeIpTable *fake_ips, const char *name, struct in_addr *address)
{
    LOCK_SCOPE(&fake_ips->lock);
    for (size_t i = 0; i < FAKE_IP_ENTRIES && fake_ips->entries[i].name; i++) {
        if (strcmp(fake_ips->entries[i].name, name) == 0) {
            *address = fake_ips->entries[i].address;
            return true;
        }
    }

    char *copy = strdup(name);
    if (!copy)
        return false;

    __auto_type entry = &fake_ips->entries[fake_ips->given++ % FAKE_IP_ENTRIES];
    free(entry->name);
    entry->name = copy;
    entry->address.s_addr = htonl(FIRST_ADDRESS + fake_ips->given % ADDRESS_COUNT);
    *address = entry->address;
    return true;
}

void fake_ip_lookup(FakeIpTable *fake_ips, struct in_addr address, char host[DNS_MAX_NAME + 1])
{
    LOCK_SCOPE(&fake_ips->lock);
    __auto_type entry = &fake_ips->entries[(ntohl(address.s_addr) - 1) % FAKE_IP_ENTRIES];

    if (entry->name && entry->address.s_addr == address.s_addr)
        snprintf(host, DNS_MAX_NAME + 1, "%s", entry->name);
    else
        inet_ntop(AF_INET, &address, host, DNS_MAX_NAME + 1);
}
