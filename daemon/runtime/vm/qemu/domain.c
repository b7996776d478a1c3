#include "daemon/runtime/vm/qemu/domain.h"

#include "common/files.h"
#include "daemon/runtime/vm/qemu/command-line.h"
#include "daemon/runtime/vm/qemu/jail.h"
#include "helpers/emulator/protocol.h"
#include "proto/link.h"

#include <libxml/xmlwriter.h>
#include <sys/stat.h>

typedef xmlTextWriterPtr Xml;

/* Starts an element. The variable arguments are names and values of attributes. */
G_GNUC_NULL_TERMINATED static void start_element(Xml xml, const char *name, ...)
{
    va_list args;

    xmlTextWriterStartElement(xml, BAD_CAST name);
    va_start(args, name);
    for (const char *attribute; (attribute = va_arg(args, const char *));)
        xmlTextWriterWriteAttribute(xml, BAD_CAST attribute, BAD_CAST va_arg(args, const char *));
    va_end(args);
}

#define begin(xml, ...) start_element(xml, __VA_ARGS__, NULL)
#define end(xml) xmlTextWriterEndElement(xml)
#define empty(xml, ...) (begin(xml, __VA_ARGS__), end(xml))
#define text(xml, value, ...) \
    (begin(xml, __VA_ARGS__), xmlTextWriterWriteString(xml, BAD_CAST(value)), end(xml))
#define number(xml, value, ...) \
    (begin(xml, __VA_ARGS__), xmlTextWriterWriteFormatString(xml, "%ld", (long)(value)), end(xml))

static void write_os(Xml xml, const Launch *launch, const DomainOptions *options)
{
    begin(xml, "os");
    text(xml, "hvm", "type", "arch", "x86_64", "machine", "microvm");
    if (launch->boots) {
        g_autofree char *kernel = files_path(options->directory, FILE_KERNEL);
        g_autofree char *initramfs = files_path(options->directory, FILE_INITRAMFS);
        g_autofree char *arguments = launch_kernel_arguments(launch);

        text(xml, kernel, "kernel");
        text(xml, initramfs, "initrd");
        text(xml, arguments, "cmdline");
    }
    end(xml);
    text(xml, "destroy", "on_reboot");
}

/* libvirt accepts a KVM domain only if it can open /dev/kvm, which the embedded driver cannot.
 * emulator.c switches such a machine to KVM afterwards. */
static bool is_kvm_domain(const Launch *launch, const DomainOptions *options)
{
    return !host_is_emulating(launch->host) && !options->emulator;
}

static void write_cpu(Xml xml, const Launch *launch, const DomainOptions *options)
{
    const char *mode = is_kvm_domain(launch, options) ? "host-passthrough" : "maximum";
    g_auto(GStrv) omissions = launch_cpu_omissions(launch);

    number(xml, launch->config->resources.cpus, "vcpu");
    begin(xml, "cpu", "mode", mode, "check", "none");
    for (char **feature = omissions; *feature; feature++)
        empty(xml, "feature", "policy", "disable", "name", *feature);
    end(xml);

    begin(xml, "features");
    empty(xml, "acpi");
    if (launch_hides_pmu(launch))
        empty(xml, "pmu", "state", "off");
    if (host_is_emulating(launch->host)) {
        begin(xml, "tcg");
        number(xml, TRANSLATION_CACHE_MB, "tb-cache", "unit", "MiB");
        end(xml);
    }
    end(xml);
}

static void write_limits(Xml xml, const Resources *resources)
{
    begin(xml, "memtune");
    number(xml, jail_memory_limit_mb(resources), "hard_limit", "unit", "MiB");
    end(xml);
    begin(xml, "cputune");
    number(xml, PRIVILEGED_CPU_PERIOD_US, "global_period");
    number(xml, resources->cpus * PRIVILEGED_CPU_PERIOD_US, "global_quota");
    end(xml);
}

/* Each layer's format and backing file are stated, so that nothing is read from a file's header. */
static void write_layers(Xml xml, const char *directory, int64_t layers)
{
    for (int64_t layer = layers - 1; layer >= 0; layer--) {
        g_autofree char *path = disk_layer_path(directory, layer);

        if (layer < layers - 1) {
            begin(xml, "backingStore", "type", "file");
            empty(xml, "format", "type", "qcow2");
        }
        empty(xml, "source", "file", path);
    }
    empty(xml, "backingStore");
    for (int64_t layer = 1; layer < layers; layer++)
        end(xml);
}

static void end_virtio_device(Xml xml)
{
    empty(xml, "address", "type", "virtio-mmio");
    end(xml);
}

/* A running machine does not outlive its host, so the guest's flushes need not reach the disk. A
 * snapshot is synced as a whole. When the host's disk is full the machine stops, since a guest that
 * was told of the error would drop the data. */
static void write_disks(Xml xml, const Launch *launch, const DomainOptions *options)
{
    g_autofree char *image = files_path(options->directory, FILE_IMAGE);

    begin(xml, "disk", "type", "file", "device", "disk");
    empty(xml, "driver", "name", "qemu", "type", "raw");
    empty(xml, "source", "file", image);
    empty(xml, "target", "dev", "vda", "bus", "virtio");
    empty(xml, "readonly");
    end_virtio_device(xml);

    begin(xml, "disk", "type", "file", "device", "disk");
    empty(xml, "driver", "name", "qemu", "type", "qcow2", "cache", "unsafe", "error_policy",
          "enospace");
    write_layers(xml, options->directory, launch->config->layers);
    empty(xml, "target", "dev", "vdb", "bus", "virtio");
    end_virtio_device(xml);
}

static void write_vsock(Xml xml, const Launch *launch)
{
    g_autofree char *cid = g_strdup_printf("%u", launch->uid);

    begin(xml, "vsock", "model", "virtio");
    empty(xml, "cid", "auto", "no", "address", cid);
    end_virtio_device(xml);
}

static void write_serial_link(Xml xml, const Launch *launch)
{
    begin(xml, "controller", "type", "virtio-serial", "index", "0", "ports", "2");
    end_virtio_device(xml);
    begin(xml, "channel", "type", "unix");
    empty(xml, "source", "mode", "bind", "path", launch->link_socket);
    empty(xml, "target", "type", "virtio", "name", LINK_SERIAL_PORT_NAME);
    end(xml);
}

static void write_console(Xml xml, const Launch *launch, const DomainOptions *options)
{
    g_autofree char *log = files_path(options->directory, FILE_CONSOLE);

    begin(xml, "serial", "type", launch->logs_console ? "file" : "null");
    if (launch->logs_console)
        empty(xml, "source", "path", log);
    empty(xml, "target", "type", "isa-serial", "port", "0");
    end(xml);
}

static void write_devices(Xml xml, const Launch *launch, const DomainOptions *options)
{
    begin(xml, "devices");
    if (options->emulator)
        text(xml, options->emulator, "emulator");
    write_disks(xml, launch, options);
    if (!launch->config->vsock)
        write_serial_link(xml, launch);
    else if (!options->emulator)
        write_vsock(xml, launch);
    write_console(xml, launch, options);
    begin(xml, "rng", "model", "virtio");
    text(xml, "/dev/urandom", "backend", "model", "random");
    end_virtio_device(xml);
    empty(xml, "controller", "type", "usb", "model", "none");
    empty(xml, "memballoon", "model", "none");
    end(xml);
}

/* QEMU's group is the one that may open /dev/kvm, and grants nothing else. */
static void write_identity(Xml xml, const Launch *launch)
{
    struct stat kvm;
    bool needs_group =
        !host_is_emulating(launch->host) && stat("/dev/kvm", &kvm) == 0 && kvm.st_gid != 0;
    g_autofree char *label =
        g_strdup_printf("+%u:+%u", launch->uid, needs_group ? kvm.st_gid : launch->uid);

    begin(xml, "seclabel", "type", "static", "model", "dac", "relabel", "no");
    text(xml, label, "label");
    end(xml);
}

/* libvirt would allow QEMU only the files that the XML names. It has no words for the memory file,
 * nor for the descriptors that carry the devices' state. */
static void write_no_profile(Xml xml, const char *security_model)
{
    empty(xml, "seclabel", "type", "none", "model", security_model);
}

/* For a vsock element, libvirt would open /dev/vhost-vsock itself. The device must come last to get
 * the same address, so it is in JSON like libvirt's own: QEMU creates all other devices first. */
static void write_vsock_argument(Xml xml, const Launch *launch)
{
    g_autofree char *device =
        g_strdup_printf("{\"driver\":\"vhost-vsock-device\",\"guest-cid\":%u,\"vhostfd\":\"%d\"}",
                        launch->uid, QEMU_LINK_FD);

    empty(xml, "qemu:arg", "value", "-device");
    empty(xml, "qemu:arg", "value", device);
}

static void write_qemu_arguments(Xml xml, const Launch *launch, const DomainOptions *options)
{
    g_auto(GStrv) arguments = launch_board_options(launch, options->directory);

    begin(xml, "qemu:commandline");
    for (char **argument = arguments; *argument; argument++)
        empty(xml, "qemu:arg", "value", *argument);
    if (options->emulator && launch->config->vsock)
        write_vsock_argument(xml, launch);
    if (options->emulator)
        empty(xml, "qemu:env", "name", EMULATOR_SOCKET_VARIABLE, "value", options->emulator_socket);
    end(xml);
}

/* With this capability, libvirt reads each of the CPU's several hundred properties by a QMP command
 * of its own, which is most of a start. Without it, libvirt reads all the CPUID words at once. */
static void write_capabilities(Xml xml)
{
    begin(xml, "qemu:capabilities");
    empty(xml, "qemu:del", "capability", "cpu-unavailable-features");
    end(xml);
}

char *domain_describe(const Launch *launch, const DomainOptions *options)
{
    xmlBufferPtr buffer = xmlBufferCreate();
    Xml xml = xmlNewTextWriterMemory(buffer, 0);

    begin(xml, "domain", "type", is_kvm_domain(launch, options) ? "kvm" : "qemu", "xmlns:qemu",
          "http://libvirt.org/schemas/domain/qemu/1.0");
    text(xml, options->name, "name");
    number(xml, launch->config->resources.memory_mb, "memory", "unit", "MiB");
    write_cpu(xml, launch, options);
    write_os(xml, launch, options);
    write_devices(xml, launch, options);
    if (!options->emulator)
        write_limits(xml, &launch->config->resources);
    if (!options->emulator && launch->host->jails)
        write_identity(xml, launch);
    if (options->security_model)
        write_no_profile(xml, options->security_model);
    write_qemu_arguments(xml, launch, options);
    write_capabilities(xml);
    end(xml);
    xmlFreeTextWriter(xml);

    char *description = g_strdup((const char *)xmlBufferContent(buffer));
    xmlBufferFree(buffer);
    return description;
}
