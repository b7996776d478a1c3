"""A download through a preview URL, beside the API's own download of the same file."""

from collections.abc import Iterator

from harness import wait_until
from harness.preview import expose

from ..figure import MB, Figure, Series, Target
from ..rig import Rig

SIZE = 32 * MB


def measure(rig: Rig) -> Iterator[Figure]:
    sandbox = rig.create()
    sandbox.run(f"head -c {SIZE} /dev/zero >file")
    sandbox.start("python3 -m http.server 8000 || exec httpd -f -p 8000")
    preview = expose(sandbox, 8000)
    wait_until(lambda: preview.fetch("/file")[0] == 200, "the server listens")

    def by_preview() -> None:
        assert len(preview.fetch("/file")[1]) == SIZE

    def by_api() -> None:
        assert len(sandbox.read("file")) == SIZE

    rounds = [(rig.time(by_preview), rig.time(by_api)) for _ in range(rig.rounds)]
    measured, baseline = zip(*rounds, strict=True)
    yield Figure(
        Series("32 MB through a preview URL", measured),
        Series("through the file route", baseline),
        "seconds",
        Target("within", 2),
    )
