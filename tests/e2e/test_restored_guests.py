"""What every guest is given after a restore: the time, randomness and an identity."""

from functools import partial

from guest import assert_clock_is_right

from harness import wait_until

RANDOM = "head -c 16 /dev/urandom | xxd -p"
SET_CLOCK_BACK = ["date", "-s", "2001-01-01 00:00"]


def test_a_new_sandbox_has_the_right_time(fresh):
    assert_clock_is_right(fresh)


def test_the_clock_is_right_after_every_kind_of_restore(daemon, fresh):
    fresh.run(SET_CLOCK_BACK, user="root")
    snapshot = fresh.snapshot()["id"]
    assert_clock_is_right(daemon.create_from(snapshot))
    fresh.rollback(snapshot)
    assert_clock_is_right(fresh)

    fresh.run(SET_CLOCK_BACK, user="root")
    assert_clock_is_right(fresh.fork()[0])

    fresh.run(SET_CLOCK_BACK, user="root")
    fresh.pause()
    fresh.resume()
    assert_clock_is_right(fresh)


def test_clones_differ_in_random_numbers_and_identity(daemon):
    first, second = daemon.create(), daemon.create()
    clones = [first, second, *first.fork(2)]
    for script in (RANDOM, "hostname", "cat /etc/machine-id"):
        answers = {clone.run(script) for clone in clones}
        assert len(answers - {""}) == len(clones), script


def test_a_running_process_goes_on_only_once_its_fork_has_been_renewed(fresh):
    """Otherwise it would write more lines under the old name in one fork than in another."""
    script = """
        while :; do
            read -r name < /proc/sys/kernel/hostname
            echo "$name"
        done >> /dev/shm/drawn
    """
    fresh.start(script)
    wait_until(lambda: fresh.succeeds("test -s /dev/shm/drawn"), "the loop runs")
    forks = fresh.fork(2)

    for fork in forks:
        drawing = f"grep -q {fork.id[:12]} /dev/shm/drawn"
        wait_until(partial(fork.succeeds, drawing), "the loop goes on in the fork")
    assert len({fork.run(f"grep -c {fresh.id[:12]} /dev/shm/drawn") for fork in forks}) == 1


def test_a_rollback_does_not_replay_random_numbers(fresh):
    snapshot = fresh.snapshot()["id"]
    drawn = set()
    for _ in range(2):
        fresh.rollback(snapshot)
        drawn.add(fresh.run(RANDOM))
    assert len(drawn) == 2


def test_interpreters_draw_different_numbers_in_every_sandbox(daemon):
    sandboxes = [daemon.create(template="base") for _ in range(2)]
    for argv in (
        ["python3", "-c", "import random; print(random.random())"],
        ["node", "-p", "Math.random()"],
    ):
        assert len({sandbox.run(argv) for sandbox in sandboxes}) == 2, argv
