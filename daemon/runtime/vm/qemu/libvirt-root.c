#include "daemon/runtime/vm/qemu/libvirt-root.h"

#include "common/files.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define SETTINGS                      \
    "stdio_handler = \"file\"\n"      \
    "security_driver = \"none\"\n"    \
    "security_default_confined = 0\n" \
    "seccomp_sandbox = 1\n"           \
    "cgroup_controllers = []\n"

enum {
    /* How much of a domain's name libvirt puts into the name of its directory. */
    SHORT_NAME_LENGTH = 20
};

static json_object *ask(Launcher *direct, const char *id, const char *text)
{
    auto_json json_object *command = message_parse(text, strlen(text), NULL);

    return direct->qmp(direct, id, command, -1, NULL);
}

/* An earlier release let libvirt start QEMU itself, and such a QEMU outlasts its guest. */
static void exit_with_guest(Launcher *direct, const char *id)
{
    auto_json json_object *set =
        ask(direct, id, "{\"execute\":\"set-action\",\"arguments\":{\"shutdown\":\"poweroff\"}}");
    auto_json json_object *reply = ask(direct, id, "{\"execute\":\"query-status\"}");
    json_object *status = message_member(reply, "return", json_type_object);

    if (g_str_equal(message_string(status, "status", ""), "shutdown"))
        privileged_kill(direct->privileged, id);
}

static void move_monitor(const char *root, const char *name, const char *to)
{
    g_autofree char *domains = files_path(root, "lib/qemu");
    g_autofree char *short_name = g_strndup(name, SHORT_NAME_LENGTH);
    g_auto(GStrv) entries = files_list(domains);

    for (char **entry = entries; *entry; entry++) {
        if (g_str_has_suffix(*entry, short_name)) {
            g_autofree char *monitor = files_path(domains, "%s/monitor.sock", *entry);

            rename(monitor, to);
        }
    }
}

static void hand_over(const char *root, const char *id, Launcher *direct)
{
    g_autofree char *name = launch_name(id);
    g_autofree char *pid_file = files_path(root, "run/qemu/%s.pid", name);
    g_autofree char *monitor = launcher_direct_monitor(direct, id);
    g_autofree char *number = NULL;

    if (!g_file_get_contents(pid_file, &number, NULL, NULL))
        return;
    move_monitor(root, name, monitor);

    pid_t tracked = g_ascii_strtoll(number, NULL, 10);
    JailedProcess qemu = privileged_adopt(direct->privileged, id, tracked);
    if (qemu.pidfd >= 0 && qemu.pid == tracked)
        exit_with_guest(direct, id);
    jailed_process_clear(&qemu);
}

/* Asking QEMU what it can do takes seconds, so all daemons share libvirt's answers. libvirt would
 * keep them when QEMU changes, since hutch-emulator does not, so each version has its own. */
static bool link_cache(const char *root, unsigned long qemu_version, GError **error)
{
    g_autofree char *link = files_path(root, "cache");
    g_autofree char *caches = g_canonicalize_filename("../../libvirt-cache", root);
    g_autofree char *cache = files_path(caches, "%lu", qemu_version);

    return files_make_directory(cache, 0700, error) &&
           (symlink(cache, link) == 0 || fail_errno(error, "cannot link %s", link));
}

bool libvirt_root_prepare(const char *root, char **ids, Launcher *direct, GError **error)
{
    g_autofree char *etc = files_path(root, "etc");
    g_autofree char *settings = files_path(etc, "qemu.conf");

    for (char **id = ids; *id; id++)
        hand_over(root, *id, direct);
    files_remove(root);
    return files_make_directory(etc, 0700, error) &&
           files_write(settings, SETTINGS, strlen(SETTINGS), error) &&
           link_cache(root, direct->qemu_version, error);
}
