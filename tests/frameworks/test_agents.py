"""examples/agents/, each with its framework's real package, a scripted model and a real guest."""

import shutil
import subprocess
from http.server import ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from scripted_model import ScriptedModel

from compat.clients import NODE, NODE_MODULES, environment
from harness import temporary_daemon
from harness.paths import CACHE

EXAMPLES = Path(__file__).parents[2] / "examples/agents"
RUNNERS = {".py": CACHE / "example-tools/bin/python", ".mjs": NODE}


@pytest.fixture(scope="module")
def daemon():
    with temporary_daemon(listen="127.0.0.1:0") as daemon:
        # Under emulation, a template's first boot takes longer than the clients wait.
        for template in ("base", "code-interpreter"):
            daemon.create(template=template).remove()
        yield daemon


@pytest.fixture(scope="module")
def model():
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel) as server:
        Thread(target=server.serve_forever).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield {
            "MODEL": "scripted",
            "ANTHROPIC_BASE_URL": url,
            "OPENAI_BASE_URL": f"{url}/v1",
            "GOOGLE_GEMINI_BASE_URL": url,
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            **{f"{provider}_API_KEY": "none" for provider in ("ANTHROPIC", "OPENAI", "GEMINI")},
        }
        server.shutdown()


@pytest.mark.parametrize("name", sorted(p.name for p in EXAMPLES.iterdir() if p.suffix in RUNNERS))
def test_the_models_code_runs_in_a_sandbox_that_is_gone_afterwards(daemon, model, name, tmp_path):
    tenant = daemon.tenant(Path(name).stem)
    example = Path(shutil.copy(EXAMPLES / name, tmp_path))
    (tmp_path / "node_modules").symlink_to(NODE_MODULES)

    result = subprocess.run(
        [RUNNERS[example.suffix], example, "What is the answer?"],
        env={**environment(tenant, tmp_path), **model},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    (sandbox,) = tenant.get("/sandboxes", all=True)
    assert f"{sandbox['id'][:12]} 42" in result.stdout
    assert sandbox["state"] == "ended"
