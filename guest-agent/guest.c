/* The `guest.*` operations, and `link.resume`. */
#include "guest-agent/identity.h"
#include "guest-agent/knob.h"
#include "guest-agent/operations.h"
#include "guest-agent/trust-stores.h"

#include <ctype.h>
#include <fcntl.h>
#include <linux/random.h>
#include <string.h>
#include <sys/statvfs.h>

enum {
    NS_PER_SECOND = 1000 * 1000 * 1000,
    /* Text has at least this much entropy, even if it is hexadecimal. */
    ENTROPY_BITS_PER_BYTE = 4,
};

/* The columns of the first line of /proc/stat. */
enum {
    CPU_IDLE = 3,
    CPU_IO_WAIT = 4,
    CPU_COLUMNS = 8,
};

int op_link_resume(Request *request)
{
    return link_answer_resume(request->stream, request->message);
}

int op_guest_ping(Request *request)
{
    return reply_empty(request);
}

static int renew_clock(Request *request)
{
    int64_t time = message_int(request->message, "time_ns", 0);
    struct timespec now = {time / NS_PER_SECOND, time % NS_PER_SECOND};

    if (time != 0 && clock_settime(CLOCK_REALTIME, &now) < 0)
        return fail_with(&request->failure, -errno, "cannot set the clock");
    return 0;
}

/* New entropy alone would reach the generator's output only at its next scheduled reseed. */
static int renew_entropy(Request *request)
{
    const char *entropy = message_string(request->message, "entropy", NULL);

    if (!entropy)
        return 0;

    size_t length = strlen(entropy);
    auto_free struct rand_pool_info *pool = malloc(sizeof *pool + length);
    if (pool) {
        *pool = (struct rand_pool_info){length * ENTROPY_BITS_PER_BYTE, length};
        memcpy(pool->buf, entropy, length);
    }
    if (!pool || ioctl(request->agent->random, RNDADDENTROPY, pool) < 0 ||
        ioctl(request->agent->random, RNDRESEEDCRNG) < 0)
        return fail_with(&request->failure, -errno, "cannot reseed the random number generator");
    identity_begin_generation();
    return 0;
}

static int check_name(Request *request, const char *key, const char *name)
{
    size_t length = 0;

    if (!name)
        return 0;
    while (name[length] && (isalnum((unsigned char)name[length]) || strchr(".-_", name[length])))
        length++;
    if (length == 0 || length > HOST_NAME_MAX || name[length])
        return fail(&request->failure, "invalid",
                    "%s must be 1 to %d letters, digits, dots, hyphens or underscores", key,
                    HOST_NAME_MAX);
    return 0;
}

static int renew_identity(Request *request)
{
    const char *hostname = message_string(request->message, "hostname", NULL);
    const char *machine_id = message_string(request->message, "machine_id", NULL);
    int result =
        check_name(request, "hostname", hostname) ?: check_name(request, "machine_id", machine_id);

    if (result < 0)
        return result;
    if (hostname && (result = identity_set_hostname(&request->agent->layers, hostname)) < 0)
        return fail_with(&request->failure, result, "cannot set the hostname");
    if (machine_id) {
        identity_set_machine_id(machine_id);
        guest_services_note_identity(request->agent->services);
    }
    return 0;
}

int op_guest_renew(Request *request)
{
    int result = renew_clock(request) ?: renew_entropy(request) ?: renew_identity(request);

    if (message_bool(request->message, "thaw", false))
        cgroups_freeze(request->agent->cgroups, false);
    return result ?: reply(request, guest_services_report(request->agent->services));
}

int op_guest_trust(Request *request)
{
    const char *certificate = message_string(request->message, "certificate", "");
    auto_free char *roots = trust_stores_read(TRUST_ROOTS);

    if (!*certificate)
        return fail(&request->failure, "invalid", "certificate is missing");
    unlink(TRUST_ROOTS);
    return trust_stores_add(request->agent->layers.upper, certificate, roots, &request->failure)
               ?: reply_empty(request);
}

/* A host that has given up on this request may already have sent the thaw that should follow it. */
static void freeze_commands(Request *request)
{
    cgroups_freeze(request->agent->cgroups, true);
    if (stream_check(request->stream) < 0)
        cgroups_freeze(request->agent->cgroups, false);
}

int op_guest_sync(Request *request)
{
    if (message_bool(request->message, "freeze", false))
        freeze_commands(request);
    if (syncfs(request->agent->layers.upper) < 0)
        return fail_with(&request->failure, -errno, "cannot sync the disk");
    return reply_empty(request);
}

static int add_cpu_usage(json_object *usage)
{
    char text[256];
    int64_t total = 0;
    int64_t idle = 0;
    int result = knob_read(AT_FDCWD, "/proc/stat", text, sizeof text);
    char *rest = text + strcspn(text, " ");

    for (int column = 0; column < CPU_COLUMNS; column++) {
        int64_t milliseconds = strtoll(rest, &rest, 10) * 1000 / sysconf(_SC_CLK_TCK);

        total += milliseconds;
        idle += column == CPU_IDLE || column == CPU_IO_WAIT ? milliseconds : 0;
    }
    message_set_int(usage, "cpu_busy_ms", total - idle);
    message_set_int(usage, "cpu_total_ms", total);
    return result;
}

static int add_memory_usage(json_object *usage)
{
    char text[512];
    int result = knob_read(AT_FDCWD, "/proc/meminfo", text, sizeof text);
    int64_t total = knob_field(text, "MemTotal:");

    message_set_int(usage, "memory_used", (total - knob_field(text, "MemAvailable:")) * 1024);
    message_set_int(usage, "memory_cached", knob_field(text, "Cached:") * 1024);
    message_set_int(usage, "memory_total", total * 1024);
    return result;
}

static int add_disk_usage(json_object *usage, int directory)
{
    struct statvfs disk;

    if (fstatvfs(directory, &disk) < 0)
        return -errno;
    message_set_int(usage, "disk_used", (disk.f_blocks - disk.f_bfree) * disk.f_frsize);
    message_set_int(usage, "disk_total", disk.f_blocks * disk.f_frsize);
    return 0;
}

int op_guest_usage(Request *request)
{
    auto_json json_object *usage = json_object_new_object();
    int result = add_cpu_usage(usage)
                     ?: add_memory_usage(usage) ?: add_disk_usage(usage, request->agent->layers.upper);

    if (result < 0)
        return fail_with(&request->failure, result, "cannot measure the guest's usage");
    return reply(request, steal(&usage));
}
