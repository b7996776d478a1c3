"""A machine's request that a worker signs and forwards, beside one that gets a secret."""

from collections.abc import Iterator

from harness import Sandbox
from harness.network import Handler, temporary_internet
from harness.worker import Worker

from ..figure import Figure, Series, Target
from ..rig import LIFETIME_MS, Rig

REQUESTS_PER_TURN = 20
TURNS_PER_ROUND = 3
VALUE = "a-key-of-some-length"

FORWARDER = """
export default {
  fetch(request, env) {
    const headers = new Headers(request.headers);
    headers.set("Authorization", `Bearer ${env.KEY}`);
    return fetch(request, { headers });
  },
};
"""


class _Api(Handler):
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.reply(b"", 204 if self.headers["Authorization"] == f"Bearer {VALUE}" else 401)


def _time_requests(sandbox: Sandbox, *, keeps_alive: bool) -> list[float]:
    """By curl's own clock. The first is dropped, since it loads the certificates."""
    closing = "" if keeps_alive else "-H 'Connection: close'"
    printed = sandbox.run(
        f'curl -sSf {closing} -H "Authorization: Bearer $KEY" -w "%{{time_total}} " '
        f"'https://api.test/[0-{REQUESTS_PER_TURN}]'"
    )
    return [float(word) for word in printed.split()[1:]]


def measure(rig: Rig) -> Iterator[Figure]:
    with temporary_internet() as internet:
        internet.serve("api.test", 443, _Api, tls=True)
        daemon = internet.daemon(launcher=rig.launcher)
        daemon.api.put("/secrets/KEY", {"host": "api.test", "value": VALUE})
        Worker(daemon.api, "forwarder").deploy(FORWARDER, secrets=["KEY"])
        sandboxes = [
            daemon.create(template="base", timeout_ms=LIFETIME_MS, **options)
            for options in ({"outbound": {"api.test": "forwarder"}}, {"secrets": ["KEY"]})
        ]
        for keeps_alive, connection in ((True, "an open"), (False, "a new")):
            ours: list[float] = []
            theirs: list[float] = []
            for _ in range(rig.rounds * TURNS_PER_ROUND):
                for samples, sandbox in zip((ours, theirs), sandboxes, strict=True):
                    samples += _time_requests(sandbox, keeps_alive=keeps_alive)
            yield Figure(
                Series(f"a request through a worker, on {connection} connection", ours),
                Series("with a secret", theirs),
                "seconds",
                Target("within", 1.5),
            )
