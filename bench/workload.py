"""What guests run. hutch and the baselines are given the same commands."""

from .client import Client, request

FIRST_COMMAND = ["true"]

BLOCK_MB = 16
READ_MEMORY = ["sh", "-c", "cat /dev/shm/* > /dev/null"]


def write_memory(megabytes: int) -> list[str]:
    """Copies of one random block: an emulated guest draws random bytes slowly."""
    script = f"""
        cd /dev/shm
        dd if=/dev/urandom of=1 bs=1M count={BLOCK_MB} iflag=fullblock
        for n in $(seq 2 {megabytes // BLOCK_MB}); do cp 1 $n; done
    """
    return ["sh", "-ec", script]


def exec_request(sandbox_id: str) -> bytes:
    return request("POST", f"/sandboxes/{sandbox_id}/exec", {"argv": FIRST_COMMAND})


def time_exec(client: Client, prepared: bytes) -> float:
    reply = client.time(prepared)
    assert reply.json["exit"] == {"code": 0}, reply
    return reply.seconds
