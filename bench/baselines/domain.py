"""A sandbox's domain XML, less its jail, for another place."""

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

from .machine import KERNEL, Boot, Place
from .options import split, without_snapshot

QEMU = "{http://libvirt.org/schemas/domain/qemu/1.0}"


def _child(parent: Element, path: str) -> Element:
    child = parent.find(path)
    assert child is not None, f"the domain has no {path}"
    return child


def _add_boot(domain: Element, boot: Boot) -> None:
    arguments = _child(domain, f"{QEMU}commandline")
    options = without_snapshot(split([argument.attrib["value"] for argument in arguments]))
    arguments[:] = [Element(f"{QEMU}arg", value=word) for option in options for word in option]
    files = {"kernel": KERNEL, "initrd": boot.initramfs, "cmdline": boot.kernel_arguments}
    for tag, text in files.items():
        SubElement(_child(domain, "os"), tag).text = str(text)


def _run_qemu_itself(domain: Element, place: Place, kvm: bool) -> None:
    """Undoes what hutch does so that libvirt needs no access to the host's devices."""
    devices, arguments = _child(domain, "devices"), _child(domain, f"{QEMU}commandline")
    devices.remove(_child(devices, "emulator"))
    arguments.remove(_child(arguments, f"{QEMU}env"))
    if kvm:
        domain.set("type", "kvm")
        _child(domain, "cpu").set("mode", "host-passthrough")
    if "vhost-vsock-device" in arguments[-1].attrib["value"]:
        del arguments[-2:]
        vsock = SubElement(devices, "vsock", model="virtio")
        SubElement(vsock, "cid", auto="no", address=str(place.cid))
        SubElement(vsock, "address", type="virtio-mmio")


def describe(status: str, name: str, place: Place, boot: Boot | None, kvm: bool) -> bytes:
    """`status` is libvirt's record of the sandbox's running domain."""
    image = _child(fromstring(status), "domain/devices/disk/source")
    view = Path(image.attrib["file"]).parent
    domain = _child(fromstring(status.replace(f"{view}/", f"{place.directory}/")), "domain")

    _child(domain, "name").text = name
    domain.remove(_child(domain, "uuid"))
    _run_qemu_itself(domain, place, kvm)
    for source in domain.iterfind("devices/channel/source"):
        source.set("path", str(place.link_socket))
    if boot:
        _add_boot(domain, boot)
    return tostring(domain, encoding="unicode").encode()
