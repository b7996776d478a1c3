#include "daemon/runtime/vm/qemu/command-line.h"

#include "proto/link.h"

/* Every value is a number, an id or a name of hutch's own, so none holds a comma. */
G_GNUC_PRINTF(3, 4)
static void option(GStrvBuilder *words, const char *name, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *value = g_strdup_vprintf(format, args);
    va_end(args);
    g_strv_builder_add_many(words, name, value, NULL);
}

static void describe_process(const Launch *launch, GStrvBuilder *words)
{
    g_autofree char *name = launch_name(launch->id);

    option(words, "-name", "guest=%s,debug-threads=on", name);
    g_strv_builder_add_many(words, "-S", "-nodefaults", "-no-user-config", "-no-reboot", NULL);
    option(words, "-display", "none");
    option(words, "-sandbox",
           "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
    option(words, "-chardev", "socket,id=monitor,fd=%d,server=on,wait=off", QEMU_MONITOR_FD);
    option(words, "-mon", "chardev=monitor,mode=control");
}

static void describe_cpus(const Launch *launch, GStrvBuilder *words)
{
    int64_t count = launch->config->resources.cpus;
    bool emulated = host_is_emulating(launch->host);
    g_auto(GStrv) omissions = launch_cpu_omissions(launch);
    g_autofree char *omitted = g_strjoinv("=off,", omissions);

    if (emulated)
        option(words, "-accel", "tcg,tb-size=%d", TRANSLATION_CACHE_MB);
    else
        option(words, "-accel", "kvm");
    option(words, "-cpu", "%s,%s=off%s", emulated ? "max" : "host", omitted,
           launch_hides_pmu(launch) ? ",pmu=off" : "");
    option(words, "-smp", "%ld,sockets=%ld,cores=1,threads=1", count, count);
}

static void describe_board(const Launch *launch, GStrvBuilder *words)
{
    g_auto(GStrv) options = launch_board_options(launch, ".");

    option(words, "-machine", "microvm,usb=off,dump-guest-core=off,acpi=on");
    option(words, "-m", "%ldM", launch->config->resources.memory_mb);
    g_strv_builder_addv(words, (const char **)options);
}

static void describe_boot(const Launch *launch, GStrvBuilder *words)
{
    g_autofree char *arguments = launch_kernel_arguments(launch);

    g_strv_builder_add_many(words, "-kernel", FILE_KERNEL, "-initrd", FILE_INITRAMFS, "-append",
                            arguments, NULL);
}

/* Each layer's format and backing file are stated, so that nothing is read from a file's header. */
static void describe_layer(const Launch *launch, int64_t layer, GStrvBuilder *words)
{
    g_autofree char *path = disk_layer_path("", layer);
    g_autofree char *name = g_strdup_printf("layer%ld", layer);
    g_autofree char *below = g_strdup_printf("layer%ld", layer - 1);
    auto_json json_object *node = json_object_new_object();
    json_object *file = message_add_object(node, "file");

    message_set_string(file, "driver", "file");
    message_set_string(file, "filename", path);
    message_set_string(node, "driver", "qcow2");
    message_set_string(node, "node-name", name);
    json_object_object_add(node, "backing", layer > 0 ? json_object_new_string(below) : NULL);
    message_set_bool(node, "read-only", layer < launch->config->layers - 1);
    message_set_bool(message_add_object(node, "cache"), "no-flush", true);
    option(words, "-blockdev", "%s", message_text(node, NULL));
}

/* domain.c has the reasons for the cache and the policy on errors. */
static void describe_disks(const Launch *launch, GStrvBuilder *words)
{
    int64_t layers = launch->config->layers;

    option(words, "-blockdev", "driver=file,node-name=image,read-only=on,filename=" FILE_IMAGE);
    option(words, "-device", "virtio-blk-device,drive=image");
    for (int64_t layer = 0; layer < layers; layer++)
        describe_layer(launch, layer, words);
    option(words, "-device", "virtio-blk-device,drive=layer%ld,write-cache=on,werror=enospc",
           layers - 1);
}

static void describe_console(const Launch *launch, GStrvBuilder *words)
{
    if (launch->logs_console) {
        option(words, "-add-fd", "fd=%d,set=0", QEMU_CONSOLE_FD);
        option(words, "-chardev", "file,id=console,path=/dev/fdset/0,append=on");
    } else {
        option(words, "-chardev", "null,id=console");
    }
    option(words, "-device", "isa-serial,chardev=console,index=0");
}

static void describe_serial_link(GStrvBuilder *words)
{
    option(words, "-device", "virtio-serial-device,max_ports=2");
    option(words, "-chardev", "socket,id=link,fd=%d,server=on,wait=off", QEMU_LINK_FD);
    option(words, "-device", "virtserialport,nr=1,chardev=link,name=" LINK_SERIAL_PORT_NAME);
}

/* Each virtio device takes the next free address, so they come in libvirt's order. */
static void describe_devices(const Launch *launch, GStrvBuilder *words)
{
    if (!launch->config->vsock)
        describe_serial_link(words);
    describe_disks(launch, words);
    describe_console(launch, words);
    option(words, "-object", "rng-random,id=entropy,filename=/dev/urandom");
    option(words, "-device", "virtio-rng-device,rng=entropy");
    if (launch->config->vsock)
        option(words, "-device", "vhost-vsock-device,guest-cid=%u,vhostfd=%d", launch->uid,
               QEMU_LINK_FD);
}

void command_line_describe(const Launch *launch, GStrvBuilder *words)
{
    describe_process(launch, words);
    describe_cpus(launch, words);
    describe_board(launch, words);
    if (launch->boots)
        describe_boot(launch, words);
    describe_devices(launch, words);
}
