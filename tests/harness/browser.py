"""Headless Chromium, driven by the DevTools protocol over a pair of pipes.

It resolves no name or address but loopback's.
"""

import base64
import json
import os
import select
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count

from .api import TIMEOUT, Json
from .wait import wait_until

FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    "--host-resolver-rules="
    "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE *.localhost, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--no-first-run",
    "--no-sandbox",  # which root cannot have
)


class BrowserError(Exception):
    """A refused command, a failed navigation, or an exception in a script."""


class Browser:
    """One profile: its tabs share their cookies."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self._commands, self._answers = process.stdin, process.stdout
        self._numbers = count(1)
        self._unread = b""
        self.events: list[Json] = []

    def call(self, method: str, session: str | None = None, /, **params: Json) -> Json:
        """Any command of the protocol. Events that come meanwhile are added to `events`."""
        number = next(self._numbers)
        command = {"id": number, "method": method, "params": params}
        self._commands.write(json.dumps(command | _in(session)).encode() + b"\0")
        self._commands.flush()
        while (answer := self._receive()).get("id") != number:
            self.events.append(answer)
        if "error" in answer:
            raise BrowserError(f"{method}: {answer['error']['message']}")
        return answer["result"]

    def _receive(self) -> Json:
        while b"\0" not in self._unread:
            assert select.select([self._answers], [], [], TIMEOUT)[0], "Chromium is silent"
            data = os.read(self._answers.fileno(), 1 << 20)
            assert data, "Chromium has exited"
            self._unread += data
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def open(self, url: str) -> "Tab":
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        session = self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        tab = Tab(self, target, session)
        for domain in ("Log", "Network", "Runtime"):
            tab.call(f"{domain}.enable")
        tab.go(url)
        return tab


@dataclass(frozen=True)
class Tab:
    browser: Browser
    target: str
    session: str

    def call(self, method: str, /, **params: Json) -> Json:
        return self.browser.call(method, self.session, **params)

    def go(self, url: str) -> None:
        """Returns once the page has loaded."""
        if failure := self.call("Page.navigate", url=url).get("errorText"):
            raise BrowserError(f"{url}: {failure}")
        self.wait_for("location.href != 'about:blank' && document.readyState == 'complete'")

    def evaluate(self, script: str) -> Json:
        """The script's value or, if that is a promise, what it resolves to."""
        answer = self.call(
            "Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True
        )
        if details := answer.get("exceptionDetails"):
            raise BrowserError(details["exception"].get("description", details["text"]))
        return answer["result"].get("value")

    def wait_for(self, script: str) -> Json:
        """The script's first true value. It may fail until then, as while a page is loading."""

        def value() -> Json:
            with suppress(BrowserError):
                return self.evaluate(script)

        return wait_until(value, script)

    @property
    def text(self) -> str:
        return str(self.evaluate("document.body.innerText"))

    def wait_for_text(self, text: str) -> None:
        self.wait_for(f"document.body.innerText.includes({json.dumps(text)})")

    def press(self, name: str) -> None:
        """Clicks the link or button with that label or text, once a user could."""
        self.wait_for(f"""{{
            const within = document.querySelector("dialog[open]") ?? document;
            const found = [...within.querySelectorAll("a, button:enabled")].find((element) =>
                (element.ariaLabel ?? element.textContent) === {json.dumps(name)});
            found.click();
            true;
        }}""")

    def type(self, text: str) -> None:
        """Into what has the focus. A newline is the Enter key."""
        for character in text:
            key = {"text": "\r", "windowsVirtualKeyCode": 13} if character == "\n" else {}
            self.call("Input.dispatchKeyEvent", type="keyDown", **({"text": character} | key))

    def resize(self, width: int, height: int, scale: float = 1) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def screenshot(self) -> bytes:
        """A PNG image."""
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def events(self, method: str) -> list[Json]:
        """The parameters of this tab's events of that kind, so far."""
        self.evaluate("0")
        return [
            event["params"]
            for event in self.browser.events
            if (event.get("sessionId"), event.get("method")) == (self.session, method)
        ]

    @property
    def requests(self) -> list[str]:
        return [event["request"]["url"] for event in self.events("Network.requestWillBeSent")]

    @property
    def faults(self) -> list[Json]:
        """Uncaught exceptions, and what the content policy has refused."""
        entries = [event["entry"] for event in self.events("Log.entryAdded")]
        refusals = [entry for entry in entries if entry["source"] == "security"]
        return refusals + self.events("Runtime.exceptionThrown")

    def close(self) -> None:
        self.browser.call("Target.closeTarget", targetId=self.target)


def _in(session: str | None) -> dict[str, str]:
    return {"sessionId": session} if session else {}


@contextmanager
def open_browser() -> Iterator[Browser]:
    with (
        tempfile.TemporaryDirectory(prefix="hutch-browser-", ignore_cleanup_errors=True) as home,
        # The protocol runs on descriptors 3 and 4.
        subprocess.Popen(
            [
                "sh",
                "-c",
                'exec chromium "$@" 3<&0 4>&1 </dev/null >&2',
                "sh",
                *FLAGS,
                f"--user-data-dir={home}",
            ],
            env={"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield Browser(process)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
