#include "guest-agent/identity.h"

#include "proto/scope.h"

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define HOSTNAME_FILE "/etc/hostname"
#define MACHINE_ID_FILE "/etc/machine-id"
#define HOSTS_FILE "/etc/hosts"
#define RESOLVER_FILE "/etc/resolv.conf"
#define OWN_LINE_END " # this sandbox\n"

enum {
    /* The agent's files carry this time, which any other write replaces. */
    OWN_FILE_TIME = 1,
    LARGEST_HOSTS_FILE = 8 * 1024 * 1024,
};

static int open_regular(const char *path, struct stat *status)
{
    auto_fd int fd = open(path, O_RDWR | O_CREAT | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC, 0644);

    if (fd >= 0 && fstat(fd, status) == 0 && S_ISREG(status->st_mode))
        return steal_fd(&fd);
    warnx("cannot open %s as a regular file", path);
    return -1;
}

/* In place and with the space claimed first: a full disk leaves the old text or the new. */
static void overwrite(int fd, const char *path, const char *text, size_t length, bool own)
{
    bool resizes = lseek(fd, 0, SEEK_END) != (off_t)length;
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = OWN_FILE_TIME}};

    if ((resizes && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, length) < 0) ||
        pwrite(fd, text, length, 0) < 0 || (resizes && ftruncate(fd, length) < 0))
        warn("cannot write %s", path);
    if (own)
        futimens(fd, times);
}

static void write_line(const char *path, const char *value)
{
    struct stat status;
    auto_fd int fd = open_regular(path, &status);
    auto_free char *line = NULL;

    if (fd >= 0 && asprintf(&line, "%s\n", value) > 0)
        overwrite(fd, path, line, strlen(line), true);
}

static void print_hosts(FILE *hosts, char *old, const char *hostname)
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

static void write_hosts(const Layers *layers, const char *hostname)
{
    bool untouched = faccessat(layers->upper, &HOSTS_FILE[1], F_OK, AT_SYMLINK_NOFOLLOW) < 0;
    struct stat status;
    auto_fd int fd = open_regular(HOSTS_FILE, &status);

    if (fd < 0 || status.st_size > LARGEST_HOSTS_FILE)
        return;

    auto_free char *old = calloc(1, status.st_size + 1);
    auto_free char *text = NULL;
    size_t length;
    FILE *hosts = old && read(fd, old, status.st_size) >= 0 ? open_memstream(&text, &length) : NULL;
    if (!hosts)
        return;
    print_hosts(hosts, old, hostname);
    if (fclose(hosts) == 0)
        overwrite(fd, HOSTS_FILE, text, length, untouched || identity_owns(HOSTS_FILE, &status));
}

int identity_set_hostname(const Layers *layers, const char *hostname)
{
    if (sethostname(hostname, strlen(hostname)) < 0)
        return -errno;
    write_line(HOSTNAME_FILE, hostname);
    write_hosts(layers, hostname);
    return 0;
}

void identity_set_machine_id(const char *machine_id)
{
    write_line(MACHINE_ID_FILE, machine_id);
}

void identity_set_name_server(const Layers *layers, const char *address)
{
    char line[64];

    if (faccessat(layers->upper, &RESOLVER_FILE[1], F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return;
    unlink(RESOLVER_FILE); /* in many images it is a symlink */
    snprintf(line, sizeof line, "nameserver %s", address);
    write_line(RESOLVER_FILE, line);
}

bool identity_owns(const char *path, const struct stat *status)
{
    return status->st_mtime == OWN_FILE_TIME &&
           (strcmp(path, HOSTNAME_FILE) == 0 || strcmp(path, MACHINE_ID_FILE) == 0 ||
            strcmp(path, HOSTS_FILE) == 0 || strcmp(path, RESOLVER_FILE) == 0);
}
