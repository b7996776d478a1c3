"""An isolate on a host with cgroup v2."""

import re

import pytest
from lab_daemon import TINY_CACHE, cgroup_of, running_daemon
from outer_vm import CACHE

pytestmark = pytest.mark.slow

MB = 1024 * 1024


def test_a_cgroup_caps_an_isolate_and_its_kill_counts_as_out_of_memory(lab):
    lab.run(f"cp -rL {CACHE}/templates/isolate {TINY_CACHE}/templates/isolate")
    with running_daemon(lab, "isolates", "--accelerator", "none") as daemon:
        sandbox = daemon.hutch("create", "-t", "isolate", "--timeout", "1h")
        cgroup = cgroup_of(lab, daemon.machine(sandbox)["pid"])
        assert re.fullmatch(r"/sys/fs/cgroup/hutch/[^/]+", cgroup)
        limits = lab.run(f"cd {cgroup}; cat cpu.max memory.max pids.max")
        quota, period, memory, tasks = map(int, limits.split())
        assert (quota, tasks) == (period, 256)
        assert 128 * MB < memory <= 256 * MB

        # hutchd would end an isolate that grows before the kernel does.
        lab.run(f"echo 1M >{cgroup}/memory.max")
        lab.wait_until(f"! test -d {cgroup}")
        assert "memory" in daemon.json("inspect", sandbox)["detail"]
    lab.run(f"rm -r {TINY_CACHE}/templates/isolate")
