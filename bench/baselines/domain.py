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


def describe(status: str, name: str, place: Place, boot: Boot | None) -> bytes:
    """`status` is libvirt's record of the sandbox's running domain."""
    image = _child(fromstring(status), "domain/devices/disk/source")
    view = Path(image.attrib["file"]).parent
    domain = _child(fromstring(status.replace(f"{view}/", f"{place.directory}/")), "domain")

    _child(domain, "name").text = name
    for tag in ("uuid", "seclabel", "resource"):
        domain.remove(_child(domain, tag))
    for source in domain.iterfind("devices/channel/source"):
        source.set("path", str(place.link_socket))
    for cid in domain.iterfind("devices/vsock/cid"):
        cid.set("address", str(place.cid))
    if boot:
        _add_boot(domain, boot)
    return tostring(domain, encoding="unicode").encode()
