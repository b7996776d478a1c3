"""Runs code in isolates. The fixture `isolates` is a daemon for that, which boots no machine."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from .api import Api, Json
from .sandbox import Sandbox

# A program is the text of main.js, or files by name. The first of those is its entry.
Program = str | Mapping[str, str | bytes]

# (module (func (export "add") (param i32 i32) (result i32) local.get 0 local.get 1 i32.add))
ADD_WASM = bytes.fromhex(
    "0061736d0100000001070160027f7f017f030201000707010361646400000a09010700200020016a0b"
)


@dataclass(frozen=True)
class Outcome:
    exit: Json
    stdout: str
    stderr: str

    @property
    def text(self) -> str:
        """The stripped output of a program that must have succeeded."""
        assert self.exit.get("code") == 0, self
        return self.stdout.strip()


def members(program: Program) -> dict[str, Json]:
    """Those that give the program in a request."""
    if isinstance(program, str):
        return {"code": program}
    files = {
        name: {"base64": base64.b64encode(body).decode()} if isinstance(body, bytes) else body
        for name, body in program.items()
    }
    return {"files": files, "entry": next(iter(program))}


def create(api: Api, **options: Json) -> Sandbox:
    return Sandbox(api, api.post("/sandboxes", {"template": "isolate", **options})["id"])


def run(api: Api, program: Program, *args: str, **options: Json) -> Outcome:
    """In a new isolate that is created with `options`, and removed."""
    return _outcome(api.post("/run", {**members(program), "args": args, "sandbox": options}))


def run_in(sandbox: Sandbox, program: Program, *args: str, **options: Json) -> Outcome:
    """`options` are the program's own: `env` and `timeout_ms`."""
    body = {**members(program), "args": args, **options}
    return _outcome(sandbox.api.post(f"/sandboxes/{sandbox.id}/run", body))


def write_files(directory: Path, files: Mapping[str, str | bytes]) -> Path:
    """Returns the path of the first."""
    for name, body in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(body if isinstance(body, bytes) else body.encode())
    return directory / next(iter(files))


def _outcome(reply: Json) -> Outcome:
    return Outcome(reply["exit"], reply["stdout"], reply["stderr"])
