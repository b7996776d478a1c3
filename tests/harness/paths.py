"""Where the built programs, the kernel and the templates are."""

import os
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HUTCH_BUILD_DIR", TOP / "build"))
CACHE = Path(os.environ.get("HUTCH_CACHE_DIR", "/var/cache/hutch"))
HUTCH = BUILD / "hutch"
HUTCHD = BUILD / "hutchd"
INITRAMFS = BUILD / "initramfs.cpio"
SANITIZED = "HUTCH_SANITIZED" in os.environ
