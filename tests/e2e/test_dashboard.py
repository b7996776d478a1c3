"""The dashboard in Chromium. The browser and the daemon are in a network with no way out."""

import json
from urllib.parse import urlsplit

import pytest

from harness import Sandbox, wait_until
from harness.browser import BrowserError, open_browser
from harness.network import temporary_internet

MARKUP = "<img src=x onerror=alert(1)>"
SMALL = {"template": "tiny", "timeout_ms": 3_600_000}
# Moves the cursor and asks where it is. The shell asks such questions too.
PROBE = r"""
stty -icanon
printf '\033[17;9H\033[6n'
until [ "${answer##*[}" = '17;9' ]; do read -r -d R answer; done
echo "$1" >"$1"
"""


@pytest.fixture(scope="module")
def daemon():
    with temporary_internet() as internet:
        daemon = internet.daemon(listen="127.0.0.1:0")
        with internet.host.entered():
            yield daemon


@pytest.fixture(scope="module")
def tenant(daemon):
    return daemon.tenant("acme")


@pytest.fixture(scope="module")
def own(daemon):
    """The operator's."""
    return daemon.create(name="own", **SMALL)


@pytest.fixture(scope="module")
def hostile(tenant, own):
    """The tenant's, with markup wherever it or its guest can put some."""
    tenant.post("/workspaces", {"name": "notes"})
    options = {"metadata": {MARKUP: MARKUP}, "workspaces": [{"name": "notes"}], **SMALL}
    sandbox = Sandbox(tenant, tenant.post("/sandboxes", {"name": "hostile", **options})["id"])
    sandbox.run(f"echo '{MARKUP}' | tee '/workspace/{MARKUP}' ~/'{MARKUP}\u202etxt'")
    assert not sandbox.succeeds("wget http://denied.test/")
    return sandbox


@pytest.fixture(scope="module")
def browser(daemon):
    with open_browser() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens tabs, none of which may have a fault, or ask anything of another origin."""
    opened = []

    def visit(url):
        opened.append((browser.open(url), urlsplit(url).netloc))
        return opened[-1][0]

    yield visit
    for tab, address in opened:
        assert tab.faults == []
        assert {urlsplit(url).netloc for url in tab.requests} == {address}
        tab.close()


@pytest.fixture
def tab(daemon, hostile, visit):
    return visit(daemon.cli.ok("dashboard"))


def wait_for_row(tab, *texts):
    tab.wait_for(f"""[...document.querySelectorAll("tr")].some((row) =>
        {json.dumps(texts)}.every((text) => row.innerText.includes(text)))""")


def open_terminal(tab):
    tab.press("own")
    tab.press("Terminal")
    tab.wait_for_text("The shell ends when")


def running_shells(sandbox):
    return [p for p in sandbox.processes().values() if p["pty"] and "exit" not in p]


def wait_for_file(sandbox, path):
    wait_until(lambda: sandbox.succeeds(f"test -s {path}"), f"{path} is written")
    return sandbox.run(f"cat {path}")


def converse(tab, sandbox, word):
    """Types a command that keeps `word` once the terminal has answered its output."""
    sandbox.write("probe", PROBE.encode())
    tab.type(f"sh probe {word}\n")
    return wait_for_file(sandbox, word)


def test_the_operator_sees_the_host_and_every_tenant(daemon, tab):
    wait_for_row(tab, "own", "operator", "running")
    wait_for_row(tab, "hostile", "acme", "running")
    assert f"2 of {daemon.api.get('/status')['capacity']['sandboxes']:,}" in tab.text
    assert "Warm pool" in tab.text
    assert tab.evaluate("[location.hash, document.cookie, localStorage.length]") == ["#/", "", 0]

    tab.evaluate("document.querySelector('[type=search]').focus()")
    tab.type("ACME")
    tab.wait_for("!document.querySelector('[aria-label=\"Pause own\"]')")
    wait_for_row(tab, "hostile", "running")


def test_what_a_guest_wrote_is_shown_as_text(tab):
    def shows(text):
        tab.wait_for_text(text)
        assert tab.evaluate("document.querySelectorAll('main img').length") == 0

    tab.press("hostile")
    shows(f"{MARKUP}\n{MARKUP}")
    wait_for_row(tab, "command.started", MARKUP)
    tab.press("Files changed")
    shows(f"{MARKUP}\\u202etxt")
    tab.press("Workspaces")
    tab.press("notes")
    shows(f"added {MARKUP}")
    shows(f"+{MARKUP}")


def test_denials_and_usage_name_their_sandbox(tab):
    tab.press("hostile")
    tab.press("Network denials")
    wait_for_row(tab, "not allowed", "--allow denied.test")
    tab.press("Network")
    wait_for_row(tab, "hostile", "acme", "denied.test")
    tab.press("Usage")
    tab.press("sandbox")
    tab.wait_for_text("By sandbox")
    wait_for_row(tab, "hostile", "acme")


def test_a_tenants_key_shows_only_its_own(tenant, hostile, visit):
    tab = visit(f"http://{tenant.address}/dashboard/")
    tab.type("wrong\n")
    tab.wait_for("document.querySelector('[role=alert]').innerText.includes('key')")
    tab.type(f" {tenant.key} \n")

    wait_for_row(tab, "hostile", "running")
    assert tab.evaluate("document.querySelectorAll('[data-sandbox]').length") == 1
    assert "Warm pool" not in tab.text
    assert list(tenant.get("/samples")) == [hostile.id]

    tab.press("Sign out")
    tab.wait_for_text("API key")
    assert tab.evaluate("sessionStorage.length") == 0


def test_the_terminal_is_a_shell_that_ends_with_its_page(own, tab):
    open_terminal(tab)
    assert converse(tab, own, "hello") == "hello"

    assert running_shells(own)
    tab.press("Sign out")
    wait_until(lambda: not running_shells(own), "the shell has ended")


def test_the_graphs_show_what_the_guest_reports(own, tab):
    tab.press("own")
    (sample,) = wait_until(lambda: own.api.get(f"{own.route}/samples", last=1), "it is sampled")

    assert 0 < sample["memory_used_bytes"] < sample["memory_total_bytes"] <= 512 << 20
    tab.wait_for("document.querySelectorAll('.chart path').length >= 2")
    tab.wait_for_text(f"{round(sample['memory_total_bytes'] / 2**20)} MB")


def test_the_buttons_pause_resume_and_remove(daemon, tab):
    sandbox = daemon.create(name="brief", **SMALL)
    tab.press("Sandboxes")

    tab.press("Pause brief")
    wait_for_row(tab, "brief", "paused")
    tab.press("Remove brief")
    tab.press("Cancel")
    tab.press("Resume brief")
    wait_for_row(tab, "brief", "running")
    tab.press("Remove brief")
    tab.press("Remove")
    ended = sandbox.wait_for("ended")

    tab.press("Ended")
    wait_for_row(tab, "brief", "tiny", "removed", ended.get("detail", ""))
    with daemon.api.open("GET", "/events", sandbox=sandbox.id, type="sandbox.paused") as events:
        assert json.load(events)["key"] == "dashboard"


def test_the_policy_stops_markup_from_strings_and_other_origins(daemon, browser, tenant):
    tab = browser.open(daemon.cli.ok("dashboard"))

    with pytest.raises(BrowserError, match="TrustedHTML"):
        tab.evaluate("document.body.innerHTML = '<b>'")
    with pytest.raises(BrowserError, match="Failed to fetch"):
        tab.evaluate(f"fetch('http://{tenant.address}/v1/ping', {{mode: 'no-cors'}})")
    assert tab.faults
    tab.close()


def test_a_revoked_token_leads_back_to_the_sign_in(daemon, tab):
    tab.wait_for_text("Warm pool")
    daemon.cli.ok("dashboard", "--revoke")
    tab.evaluate("location.hash = '/ended'")
    tab.wait_for_text("expired or revoked")


@pytest.mark.slow
def test_a_shell_lasts_through_a_pause_and_follows_the_window(own, tab):
    open_terminal(tab)
    tab.type("kept=42; stty size >before\n")
    before = wait_for_file(own, "before")
    own.pause()
    own.resume()

    tab.resize(1400, 900)
    tab.type(f"while [ \"$(stty size)\" = '{before}' ]; do sleep 1; done; echo $kept >after\n")
    assert wait_for_file(own, "after") == "42"
    tab.type("exit 3\n")
    tab.wait_for_text("ended with status 3")


@pytest.mark.slow
def test_more_terminals_than_a_browser_has_connections_all_work(daemon, own, visit):
    tabs = []
    for _ in range(8):
        tabs.append(visit(daemon.cli.ok("dashboard")))
        open_terminal(tabs[-1])

    for number, tab in enumerate(tabs):
        tab.call("Page.bringToFront")
        assert converse(tab, own, f"tab{number}") == f"tab{number}"
