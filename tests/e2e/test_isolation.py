"""What a sandbox cannot see or reach from inside."""

import uuid

from guest import RAM


def test_a_sandbox_sees_nothing_that_an_earlier_one_wrote(daemon):
    paths = ["/file", "/home/user/file", "/tmp/file", "/run/file", f"{RAM}/file"]
    earlier = daemon.create()
    earlier.run(f"echo secret | tee {' '.join(paths)}; sync", user="root")
    earlier.start(["sleep", "1000"])
    earlier.remove()
    later = daemon.create()
    assert later.processes() == {}
    assert later.exec(["ls", *paths], user="root")["stdout"] == ""
    assert later.exec(["pidof", "sleep"])["stdout"] == ""


def test_a_guest_has_no_network_device_but_loopback_and_the_tunnel_to_its_agent(box):
    assert box.run("ls /sys/class/net").split() == ["hutch0", "lo"]
    assert box.succeeds("test -e /sys/class/net/hutch0/tun_flags")


def test_a_guest_has_only_its_disks_its_link_and_a_source_of_randomness(box):
    block, console, entropy, vsock = 2, 3, 4, 19
    devices = {int(text, 16) for text in box.run("cat /sys/bus/virtio/devices/*/device").split()}
    assert devices <= {block, console, entropy, vsock}


def test_a_guest_cannot_reach_the_hosts_files(box, tmp_path):
    host_file = tmp_path / str(uuid.uuid4())
    host_file.touch()
    assert not box.succeeds(["ls", str(host_file)], user="root")
    assert not {"9p", "virtiofs", "nfs"} & set(box.run("cut -d ' ' -f 3 /proc/mounts").split())
