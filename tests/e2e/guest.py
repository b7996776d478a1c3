"""State to leave in a `tiny` guest, and ways to look at it."""

import re
import time

from harness import wait_until

MB = 1 << 20

# The smallest size. Tests keep to few sizes, since each costs a boot.
SMALL = {"cpus": 1, "memory_mb": 128, "disk_mb": 64}

# A memory file system: what is written there lives in the guest's memory alone.
RAM = "/dev/shm"


def fill(sandbox, path, megabytes):
    """Writes random bytes, and returns their checksum."""
    sandbox.run(f"dd if=/dev/urandom of={path} bs=1M count={megabytes} iflag=fullblock")
    return checksum(sandbox, path)


def checksum(sandbox, path):
    return sandbox.run(f"md5sum < {path}").split()[0]


def mark(sandbox, word):
    """Appends a word to a file in memory and to one on disk."""
    sandbox.run(f"echo {word} >> {RAM}/marks && echo {word} >> marks && sync")


def marks(sandbox):
    """The words marked so far. Caches are dropped first, so that the disk itself is read."""
    script = f"echo 3 > /proc/sys/vm/drop_caches; cat {RAM}/marks; echo /; cat /home/user/marks"
    in_memory, on_disk = sandbox.run(script, user="root").split("/")
    assert in_memory.split() == on_disk.split()
    return on_disk.split()


def count_processes(sandbox, name):
    return len(sandbox.exec(["pidof", name])["stdout"].split())


def wait_for_processes(sandbox, name, count):
    wait_until(lambda: count_processes(sandbox, name) == count, f"{count} of {name} run")


def assert_clock_is_right(sandbox):
    """To within a second."""
    before = time.time()
    report = sandbox.run(["adjtimex"])
    seconds, micros = (int(re.search(rf"tv_{u}: *(\d+)", report)[1]) for u in ("sec", "usec"))
    assert before - 1 < seconds + micros / 1e6 < time.time() + 1


class Echo:
    """A process that numbers the lines that it is sent, to show that it is still the same one."""

    SCRIPT = 'n=0; while read -r line; do n=$((n + 1)); echo "$n:$line"; done'

    def __init__(self, sandbox, **options):
        self.pid = sandbox.start(self.SCRIPT, stdin=True, **options)

    def assert_answers(self, sandbox, word, number):
        sandbox.send(self.pid, f"{word}\n".encode())
        with sandbox.output(self.pid, follow=True) as stream:
            stream.read_until(f":{word}".encode())
        assert f"{number}:{word}".encode() in stream.stdout
