"""The clients reach a daemon that serves TLS, if they trust its certificate."""

import subprocess
import sys

import pytest

from harness import temporary_daemon

from .clients import NODE, environment, run

PYTHON_PROGRAM = """
import e2b
with e2b.Sandbox.create("tiny") as sandbox:
    print(sandbox.files.read("/etc/passwd"))
"""
NODE_PROGRAM = """
require("e2b").Sandbox.create("tiny").then(async (sandbox) => {
  console.log(await sandbox.files.read("/etc/passwd"));
  await sandbox.kill();
});
"""


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """Self-signed, with its key in the same file."""
    path = tmp_path_factory.mktemp("tls") / "hutch.pem"
    request = """req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=hutch
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"""
    subprocess.run(["openssl", *request.split(), "-keyout", path, "-out", path], check=True)
    return path


@pytest.fixture(scope="module")
def tls_env(certificate):
    with temporary_daemon(
        listen="127.0.0.1:0", tls_certificate=certificate, tls_key=certificate
    ) as daemon:
        yield environment(daemon.tenant("customer"), certificate.parent, "https")


@pytest.mark.parametrize(
    ("command", "trust"),
    [
        ([sys.executable, "-c", PYTHON_PROGRAM], "SSL_CERT_FILE"),
        ([NODE, "-e", NODE_PROGRAM], "NODE_EXTRA_CA_CERTS"),
    ],
    ids=["python", "node"],
)
def test_a_client_works_over_tls(tls_env, certificate, command, trust):
    result = run(command, {**tls_env, trust: str(certificate)})

    assert "/home/user" in result.stdout, result.stderr
