#include "guest-agent/identity.h"

#include "guest-agent/managed-file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define OWN_LINE_END " # this sandbox\n"
#define GENERATION_FILE "/run/hutch/generation"

/* Programs written for E2B look here if they started before their sandbox did. */
#define E2B_DIRECTORY "/run/e2b"

static void print_hosts(FILE *hosts, const char *old, const char *hostname)
{
    if (!strstr(old, "localhost"))
        fputs("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n", hosts);
    for (const char *line = old, *end; *line; line = end + (*end == '\n')) {
        end = strchrnul(line, '\n');
        if (!memmem(line, end + 1 - line, OWN_LINE_END, strlen(OWN_LINE_END)))
            fprintf(hosts, "%.*s\n", (int)(end - line), line);
    }
    fprintf(hosts, "127.0.1.1\t%s" OWN_LINE_END, hostname);
}

int identity_set_hostname(const Layers *layers, const char *hostname)
{
    if (sethostname(hostname, strlen(hostname)) < 0)
        return -errno;
    managed_file_write(HOSTNAME_FILE, "%s\n", hostname);
    managed_file_edit(layers, HOSTS_FILE, print_hosts, hostname);
    return 0;
}

void identity_set_machine_id(const char *machine_id)
{
    managed_file_write(MACHINE_ID_FILE, "%s\n", machine_id);
    if (mkdir(E2B_DIRECTORY, 0755) == 0)
        managed_file_write(E2B_DIRECTORY "/.E2B_SANDBOX", "true");
    managed_file_write(E2B_DIRECTORY "/.E2B_SANDBOX_ID", "%s", machine_id);
}

void identity_begin_generation(void)
{
    uint64_t generation;

    if (getentropy(&generation, sizeof generation) == 0)
        managed_file_write(GENERATION_FILE, "%016" PRIx64 "\n", generation);
}

void identity_set_name_server(const Layers *layers, const char *address)
{
    if (faccessat(layers->upper, &RESOLVER_FILE[1], F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return;
    unlink(RESOLVER_FILE); /* in many images it is a symlink */
    managed_file_write(RESOLVER_FILE, "nameserver %s\n", address);
}
