"""Container images and contexts, made from nothing but this host's BusyBox."""

import gzip
import hashlib
import io
import json
import subprocess
import tarfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

BUSYBOX = Path("/bin/busybox")
MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
INDEX_TYPE = "application/vnd.oci.image.index.v1+json"
LAYER_TYPE = "application/vnd.oci.image.layer.v1.tar"
MTIME = 1_600_000_000


def file(name, content=b"", **attributes):
    """An entry for `tar`. The attributes are TarInfo's, and `xattrs`."""
    info = tarfile.TarInfo(name)
    data = content.encode() if isinstance(content, str) else content
    info.size, info.mtime = len(data), MTIME
    xattrs = attributes.pop("xattrs", {})
    info.pax_headers = {f"SCHILY.xattr.{key}": value for key, value in xattrs.items()}
    for key, value in attributes.items():
        setattr(info, key, value)
    return info, data


def directory(name, **attributes):
    return file(name, **{"type": tarfile.DIRTYPE, "mode": 0o755, **attributes})


def symlink(name, target):
    return file(name, type=tarfile.SYMTYPE, linkname=target)


def hard_link(name, target):
    return file(name, type=tarfile.LNKTYPE, linkname=target)


def tar(*entries):
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for info, data in entries:
            archive.addfile(info, io.BytesIO(data))
    return output.getvalue()


def compress(data, how):
    if how == "zstd":
        return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout
    return gzip.compress(data, 1, mtime=0) if how == "gzip" else data


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def busybox_layer():
    applets = subprocess.check_output([BUSYBOX, "--list"], text=True).split()
    return tar(
        directory("tmp", mode=0o1777),
        file("etc/passwd", "root:x:0:0::/root:/bin/sh\napp:x:1001:1002::/home/app:/bin/sh\n"),
        file("etc/group", "root:x:0:\napp:x:1002:\nstaff:x:50:app\n"),
        file("usr/bin/busybox", BUSYBOX.read_bytes(), mode=0o755),
        symlink("bin", "usr/bin"),
        *(symlink(f"usr/bin/{name}", "busybox") for name in applets if name != "busybox"),
    )


@dataclass
class Image:
    """`layers` are tar archives. They take their compressions in turn."""

    layers: list[bytes]
    config: dict[str, object] = field(default_factory=dict)
    compressions: tuple[str, ...] = ("gzip",)
    architecture: str = "amd64"

    def configuration(self):
        rootfs = {"type": "layers", "diff_ids": [digest(layer) for layer in self.layers]}
        platform = {"os": "linux", "architecture": self.architecture}
        return json.dumps({**platform, "config": self.config, "rootfs": rootfs}).encode()

    def store(self, blobs):
        """Adds its parts to `blobs`, by their digests, and returns its manifest's descriptor."""
        layers = []
        for index, layer in enumerate(self.layers):
            how = self.compressions[index % len(self.compressions)]
            kind = LAYER_TYPE if how == "none" else f"{LAYER_TYPE}+{how}"
            layers.append(_store(blobs, compress(layer, how), kind))
        config = _store(blobs, self.configuration(), "application/vnd.oci.image.config.v1+json")
        descriptor = _store_document(blobs, MANIFEST_TYPE, config=config, layers=layers)
        return {**descriptor, "platform": {"os": "linux", "architecture": self.architecture}}


@dataclass
class Platforms:
    """One image in several variants."""

    variants: Iterable[Image]

    def store(self, blobs):
        manifests = [variant.store(blobs) for variant in self.variants]
        return _store_document(blobs, INDEX_TYPE, manifests=manifests)


def _store(blobs, data, kind):
    blobs[digest(data)] = data
    return {"mediaType": kind, "digest": digest(data), "size": len(data)}


def _store_document(blobs, kind, **members):
    text = json.dumps({"schemaVersion": 2, "mediaType": kind, **members})
    return _store(blobs, text.encode(), kind)


def layout_files(**images):
    """The files of an OCI layout, by their paths, with each image under its keyword."""
    blobs = {}
    manifests = [
        {**image.store(blobs), "annotations": {"org.opencontainers.image.ref.name": name}}
        for name, image in images.items()
    ]
    return {
        "oci-layout": b'{"imageLayoutVersion": "1.0.0"}',
        "index.json": json.dumps({"schemaVersion": 2, "manifests": manifests}).encode(),
        **{"blobs/" + name.replace(":", "/"): data for name, data in blobs.items()},
    }


def archive_of(files):
    return tar(*(file(name, data) for name, data in files.items()))


def write_layout(path, **images):
    for name, data in layout_files(**images).items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(data)
    return path


def docker_archive(image, scratch, name="app:v1"):
    """What `docker save` would write, by way of skopeo."""
    layout, saved = write_layout(scratch / "layout", image=image), scratch / "saved.tar"
    skopeo("copy", f"oci:{layout}:image", f"docker-archive:{saved}:{name}")
    return saved.read_bytes()


def skopeo(*words):
    subprocess.run(["skopeo", "--insecure-policy", *words], capture_output=True, check=True)
