"""Code in an isolate that never ends by itself."""

import pytest

from harness import isolate
from harness.worker import Worker


@pytest.fixture
def worker(isolates):
    worker = Worker(isolates.api, "stalls")
    yield worker
    isolates.api.delete(worker.route)


def test_a_loop_past_its_own_time_out_ends_the_isolate_for_that_reason(isolates):
    sandbox = isolate.create(isolates.api)
    assert isolates.cli("code", "--timeout", "100ms", sandbox.id, "for (;;);").status == 124
    sandbox.wait_for("ended")
    assert sandbox.describe()["reason"] == "timeout"
    assert "its own time-out" in sandbox.describe()["detail"]


def test_a_handler_that_hangs_is_logged_and_one_that_answers_500_is_not(worker):
    site = worker.deploy("""let count = 0;
        export default {fetch: () => count++
            ? new Promise(() => {}) : new Response("Internal Server Error", {status: 500})}""")
    assert (site.fetch()[0], worker.log()) == (500, [])
    assert site.fetch()[0] == 500
    assert worker.wait_for_entry("a promise that nothing could settle")["level"] == "error"
