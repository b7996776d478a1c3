"""Boots each built-in template of machines once, for the daemons that start later in a test run."""

import time

from .daemon import temporary_daemon

if __name__ == "__main__":
    with temporary_daemon(boots_templates=True) as daemon:
        for template in daemon.api.get("/templates"):
            if "runtime" in template:
                continue
            start = time.monotonic()
            daemon.create(template=template["name"]).run(["true"])
            print(f"{template['name']}: booted in {time.monotonic() - start:.0f} s", flush=True)
