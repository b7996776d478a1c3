"""The hosts that get_host() gives, and the options that govern them."""

import pytest
from e2b import Sandbox, SandboxException

from harness.preview import Preview

TELL_HOST = r"""#!/bin/sh
printf 'Content-Type: text/plain\r\n\r\n%s' "$HTTP_HOST"
"""


def site_of(sandbox):
    return Preview(f"http://{sandbox.get_host(8080)}")


def test_a_port_needs_the_traffic_token_until_it_is_exposed(daemon):
    sandbox = Sandbox.create("tiny")
    site, token = site_of(sandbox), {"E2B-Traffic-Access-Token": sandbox.traffic_access_token}
    daemon.sandbox(sandbox.sandbox_id).run("echo hello >index.html; httpd -p 8080")

    assert site.fetch()[0] == 403
    assert site.fetch("/", token) == (200, b"hello\n")
    assert daemon.cli.ok("expose", "--public", sandbox.sandbox_id, 8080) == f"{site.url}/"
    assert site.fetch() == (200, b"hello\n")


def test_public_traffic_and_a_masked_host_hold_for_forks_too(daemon):
    network = {"allow_public_traffic": True, "mask_request_host": "app.test:${PORT}"}
    sandbox = Sandbox.create("tiny", network=network)
    sandbox.files.write("cgi-bin/host", TELL_HOST)
    daemon.sandbox(sandbox.sandbox_id).run("chmod +x cgi-bin/host; httpd -p 8080")
    (fork,) = sandbox.fork()

    assert sandbox.get_info().network["allow_public_traffic"]
    for each in sandbox, fork:
        assert site_of(each).fetch("/cgi-bin/host") == (200, b"app.test:8080")
    daemon.cli.ok("unexpose", sandbox.sandbox_id, "all")
    assert site_of(sandbox).fetch()[0] == 403


def test_a_mask_that_is_not_a_valid_host_is_refused():
    with pytest.raises(SandboxException, match="not a valid host"):
        Sandbox.create("tiny", network={"mask_request_host": "a b"})
