"""What a build can reach: its RUN steps, and the daemon on its behalf."""

import hashlib

import pytest

from harness import refused
from harness.builds import attempt
from harness.images import Image, busybox_layer, symlink, tar
from harness.network import PRIVATE, Handler, temporary_internet

# As in images with systemd, the resolver's file is a symlink to nothing.
IMAGE = Image([busybox_layer(), tar(symlink("etc/resolv.conf", "../run/resolv.conf"))])
BLOBS = {}
MANIFEST = IMAGE.store(BLOBS)["digest"]
START = "FROM registry.test/app\n"


class Registry(Handler):
    def do_GET(self):
        version = self.path.rpartition("/")[2]
        self.reply(BLOBS[MANIFEST if version == "latest" else version])


class Site(Handler):
    def do_GET(self):
        self.reply(b"served\n")


@pytest.fixture(scope="module")
def internet():
    with temporary_internet() as internet:
        internet.serve("registry.test", 443, Registry, tls=True)
        internet.serve("allowed.test", 80, Site)
        internet.serve("other.test", 80, Site)
        yield internet


@pytest.fixture(scope="module")
def daemon(internet):
    return internet.daemon(max_template_size="32M", build_memory="256M", listen="127.0.0.1:0")


def test_a_command_reaches_what_the_build_allows_and_nothing_else(internet, daemon):
    script = "wget -qO- allowed.test && wget -qO- other.test"
    outcome = attempt(daemon.api, "x", f"{START}RUN {script}", allow=["allowed.test"])
    assert outcome.output.count("served") == 1 and "exit status 1" in outcome.error["message"]
    assert "other.test" not in internet.lookups


@pytest.mark.slow
@pytest.mark.parametrize(("flag", "allow"), [("", []), ("--network=none", ["allowed.test"])])
def test_a_command_has_no_network_unless_it_asks(daemon, flag, allow):
    outcome = attempt(daemon.api, "x", f"{START}RUN {flag} wget -qO- allowed.test", allow=allow)
    assert "served" not in outcome.output and "exit status 1" in outcome.error["message"]


@pytest.mark.slow
def test_add_downloads_a_file_and_checks_its_sum(daemon):
    add = "ADD --checksum=sha256:{} http://allowed.test/a/page?x=1 /in/\n"
    right = add.format(hashlib.sha256(b"served\n").hexdigest())
    show = "RUN stat -c '%n %a' /in/*; cat /in/*\n"
    dockerfile = START + right + show + add.format("0" * 64)
    outcome = attempt(daemon.api, "x", dockerfile, allow=["allowed.test"])
    assert outcome.output[-2:] == ["/in/page 600", "served"]
    assert outcome.error["message"].startswith("line 4: the download has the checksum")


def test_a_download_obeys_the_builds_paths(daemon):
    outcome = attempt(daemon.api, "x", f"{START}ADD http://allowed.test/b /", allow=["*.test/a"])
    assert "GET allowed.test:80/b is denied" in outcome.error["message"]


def test_a_registry_needs_a_public_address_and_its_own_certificate(internet, daemon):
    internet.address_of("inside.test", PRIVATE)
    internet.records["impostor.test"] = internet.records["registry.test"]
    assert attempt(daemon.api, "x", image="inside.test/app").error["code"] == "denied"
    assert "certificate" in attempt(daemon.api, "x", image="impostor.test/app").error["message"]


def test_a_tenant_builds_within_its_cap(internet, daemon):
    tenant = daemon.tenant("capped")
    daemon.api.put("/tenants/capped/network", {"allow": ["allowed.test"]})
    with internet.host.entered():
        with refused(403, "denied"):
            attempt(tenant, "x", START, allow=["other.test"])
        assert attempt(tenant, "x", image="beyond.test/app").error["code"] == "denied"
    assert "beyond.test" not in internet.lookups
