"""The baseline's guest as libvirt's domain XML."""

from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from .guest import CPUS, LINK_PORT, MEMORY_MB, Guest

NAME = "baseline"


def _node(tag: str, /, *content: Element | str | int | Path, **attributes: object) -> Element:
    element = Element(tag, {key: str(value) for key, value in attributes.items()})
    for item in content:
        if isinstance(item, Element):
            element.append(item)
        else:
            element.text = str(item)
    return element


def _on_mmio(tag: str, /, *content: Element, **attributes: object) -> Element:
    return _node(tag, *content, _node("address", type="virtio-mmio"), **attributes)


def _disk(path: Path, device: str, *extras: Element) -> Element:
    driver, target = _node("driver", type="raw"), _node("target", dev=device, bus="virtio")
    return _on_mmio("disk", driver, _node("source", file=path), target, *extras, type="file")


def _devices(guest: Guest, disk: Path) -> Element:
    return _node(
        "devices",
        _disk(guest.image, "vda", _node("readonly")),
        _disk(disk, "vdb"),
        _on_mmio("rng", _node("backend", model="builtin"), model="virtio"),
        _on_mmio("controller", type="virtio-serial"),
        _node(
            "channel",
            _node("source", mode="bind", path=guest.link_socket),
            _node("target", type="virtio", name=LINK_PORT),
            type="unix",
        ),
        _node("serial", type="null"),
        _node("controller", type="usb", model="none"),
        _node("memballoon", model="none"),
    )


def describe(guest: Guest, disk: Path) -> bytes:
    kvm = guest.accelerator == "kvm"
    domain = _node(
        "domain",
        _node("name", NAME),
        _node("memory", MEMORY_MB, unit="MiB"),
        _node("vcpu", CPUS),
        _node(
            "os",
            _node("type", "hvm", arch="x86_64", machine="microvm"),
            _node("kernel", guest.kernel),
            _node("initrd", guest.initramfs),
            _node("cmdline", guest.kernel_arguments),
        ),
        _node("features", _node("acpi")),
        _node("cpu", mode="host-passthrough" if kvm else "maximum"),
        _devices(guest, disk),
        type="kvm" if kvm else "qemu",
    )
    return tostring(domain, encoding="unicode").encode()
