"""The benchmarks on KVM and vsock. Times mean nothing in here, so a missed target is no failure."""

import json

import pytest
from lab_daemon import LOGS, TINY_CACHE
from outer_vm import HERE

pytestmark = pytest.mark.slow

TOP = HERE.parents[1]
RESULTS = "/srv/lab/results.json"


@pytest.mark.parametrize(
    ("launcher", "groups"), [("direct", ["restore", "throughput"]), ("libvirt", ["restore"])]
)
def test_each_group_measures_hutch_and_its_baseline(lab, launcher, groups):
    variables = f"TMPDIR=/srv/lab HUTCH_CACHE_DIR={TINY_CACHE} PYTHONPATH={TOP}:{TOP}/tests"
    options = f"--json --rounds 1 --template tiny --launcher {launcher} {' '.join(groups)}"
    # The daemon's state goes on plain ext4.
    lab.run("mkdir -p /srv/lab/tmp; mountpoint -q /var/tmp || mount --bind /srv/lab/tmp /var/tmp")
    pid = lab.run(f"{variables} python3 -BPm bench {options} >{RESULTS} 2>{LOGS}/bench & echo $!")
    while lab.run(f"sleep 10; test -d /proc/{pid} && echo running || true"):
        pass

    results = json.loads(lab.run(f"cat {RESULTS}"))
    print(lab.run(f"cat {LOGS}/bench"))
    assert (results["accelerator"], results["transport"]) == ("kvm", "vsock")
    assert results["failures"] == []
    assert {figure["group"] for figure in results["figures"]} == set(groups)
