"""The agent keeps threads and a cgroup from one request to the next, and nothing else."""

import pytest

from harness import refused

OWN_CGROUP = "cd /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)"


@pytest.mark.parametrize(
    "edit",
    [
        "echo 1 > pids.max",
        "mkdir inner; echo $$ > inner/cgroup.procs; echo +memory > cgroup.subtree_control",
        "echo $$ > ../../cgroup.procs; rmdir $PWD",
        "echo 1 > cgroup.kill",
    ],
)
def test_what_a_command_does_to_its_cgroup_does_not_reach_the_next(box, edit):
    box.exec(f"{OWN_CGROUP}; {edit}", user="root")
    assert box.run(f"{OWN_CGROUP}; echo forked | cat; find . -mindepth 1 -type d") == "forked"


def test_a_request_as_a_user_leaves_the_next_request_its_own_rights(box):
    box.run("echo secret > /root/note; chmod 600 /root/note", user="root")
    for _ in range(5):
        with refused(403, "denied"):
            box.read("/root/note", user="user")
        assert box.run("id -G; cat /root/note", user="root") == "0\nsecret"
