"""The OpenAPI description, held against the daemon's tables and against a running daemon.

Generated requests name hosts and registries, so the daemon runs where no route leads out.
"""

import os
import re

import api_scenarios
import hypothesis
import pytest
import schemathesis
from contract import JSON, Contract, operations_of
from hypothesis import strategies

from harness import ApiError, RemoteApi, wait_until
from harness.network import temporary_internet
from harness.paths import BUILD, TOP
from harness.routes import read_routes

SEED = int(os.environ.get("HUTCH_TEST_SEED", "1"))
CAPS = {
    "max_sandboxes": 4,
    "max_memory": "2G",
    "max_template_size": "32M",
    "max_dataset_size": "32M",
    "build_memory": "256M",
    "build_timeout": "4m",
}
# These boot, save or pack a guest.
COSTLY = {
    *("createSandbox", "pauseSandbox", "forkSandbox", "takeSnapshot", "exportSnapshot"),
    *("startBuild", "importDataset", "examineHost", "drainHost"),
}


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    prices = tmp_path_factory.mktemp("openapi") / "prices"
    prices.write_text("currency = EUR\nvcpu-hour = 0.05\n")
    with temporary_internet() as internet:
        daemon = internet.daemon(listen="127.0.0.1:0", prices=prices, **CAPS)
        with internet.host.entered():
            yield daemon


@pytest.fixture(scope="module")
def contract(daemon):
    hypothesis.configuration.set_hypothesis_home_dir(BUILD / "hypothesis")
    lengths = strategies.integers(0, len(api_scenarios.ARCHIVE))
    archives = strategies.binary() | lengths.map(lambda length: api_scenarios.ARCHIVE[:length])
    schemathesis.openapi.media_type("application/x-tar", archives, aliases=["application/zstd"])
    return Contract(daemon.api)


def lasting_box(daemon):
    """The running sandbox `box`. A generated lifetime may end the present one at any moment."""

    def renew():
        box = daemon.create(name="box", workspaces=[{"name": "shared"}], secrets=["token"])
        try:
            box.api.call("PATCH", box.route, {"on_timeout": "end", "idle_pause_ms": 0})
            box.resume()
            box.api.post(f"{box.route}/timeout", {"timeout_ms": 3_600_000})
        except ApiError as error:
            if error.status != 410:
                raise
            return None
        return box

    return wait_until(renew, "a sandbox lasts")


def create_resources(daemon):
    """Makes whatever is missing of a thing of each kind. Returns them as parameters."""
    api = daemon.api
    if api.get("/status")["draining"]:
        api.delete("/drain")
    if not any(each["name"] == "shared" for each in api.get("/workspaces")):
        api.post("/workspaces", {"name": "shared"})
        api.put("/workspaces/shared/file", b"text\n", path="file")
    api.put("/tenants/acme", {})
    api.put("/secrets/token", {"value": "words", "host": "api.test"})
    for each in api.get("/sandboxes"):
        if each.get("name") != "box":
            api.delete(f"/sandboxes/{each['id']}")
    box = lasting_box(daemon)
    waiting = [pid for pid, each in box.processes().items() if "exit" not in each]
    hopeless = {"template": "hopeless", "image": "nowhere.test/image", "detach": True}
    return {
        "sandbox": box.id,
        "pid": waiting[0] if waiting else box.start(["cat"], pty={"rows": 9, "cols": 9}),
        "build": (api.get("/builds") or [api.post("/builds", hopeless)])[0]["id"],
        "workspace": "shared",
        "tenant": "acme",
        "secret": "token",
        "template": "tiny",
        "user": "root",
    }


@pytest.fixture
def resources(daemon):
    return create_resources(daemon)


def test_the_daemon_serves_a_valid_description(daemon, contract):
    contract.schema.validate()
    assert len(contract.operations) == len(list(operations_of(contract.document)))
    assert daemon.tenant("reader").get("/openapi.json") == daemon.api.get("/openapi.json")


def test_the_routes_and_who_may_call_them_are_the_tables(contract):
    described = {
        (method, re.sub(r"\{\w+\}", "*", path), operation.get("x-operator-only", False))
        for path, method, operation in operations_of(contract.document)
    }
    rows = read_routes("api/api.c")
    assert described == {(row.method, row.pattern, row.operator_only) for row in rows}


def test_the_error_codes_are_the_tables(contract):
    codes = re.findall(r'\] = \{"(\w+)", \d+', (TOP / "common/errors.c").read_text())
    error = contract.document["components"]["schemas"]["Error"]
    assert set(error["properties"]["code"]["enum"]) == set(codes)


def placeholders(contract, name, resources):
    path = contract.operation(name).path
    return {key: resources.get(key, "1") for key in re.findall(r"\{(\w+)\}", path)}


def complaint(contract, name, resources, place, members):
    """What the daemon says against a request that has these members in its body or its query."""
    case = contract.case(name, members if place == "body" else None)
    case.path_parameters = placeholders(contract, name, resources)
    case.query = members if place == "query" else {}
    status, error = contract.send(case)
    assert status == 400, (name, members, error)
    return error["message"]


def inputs(contract):
    """Yields each operation's query, and its JSON body, with the members' schemas."""
    for name, operation in contract.operations.items():
        parameters = map(contract.follow, operation.get("parameters", []))
        yield name, "query", {each["name"]: each["schema"] for each in parameters}
        if body := operation.get("requestBody", {}).get("content", {}).get(JSON):
            yield name, "body", contract.follow(body["schema"])["properties"]


def test_members_ranges_and_choices_are_those_that_the_daemon_names_in_refusals(
    contract, resources
):
    for name, place, members in inputs(contract):
        taken = complaint(contract, name, resources, place, {"?": 1}).split(" takes ")[1]
        hidden = {"command"} if name == "setSecret" else set()
        assert set(taken.split(", ")) - {"nothing"} - hidden == set(members), name
        for member, schema in members.items():
            schema = contract.follow(schema)
            if schema.get("type") == "integer":
                most = schema.get("maximum", 2**63 - 1)
                expected = f"a whole number from {schema['minimum']} to {most}"
            elif schema.get("type") == "boolean":
                expected = "true or false"
            elif "enum" in schema:
                expected = "one of: " + ", ".join(schema["enum"])
            else:
                continue
            assert complaint(contract, name, resources, place, {member: "?"}).endswith(expected), (
                name
            )


def test_refusals_at_the_listener_are_as_described(daemon, contract):
    tenant = daemon.tenant("outsider")
    stranger = RemoteApi(tenant.address, None)
    for name, operation in contract.operations.items():
        case = contract.case(name, **placeholders(contract, name, {}))
        assert contract.send(case, stranger)[0] == 401
        if operation.get("x-operator-only"):
            assert contract.send(case, tenant)[0] == 403
    tenant.headers = {"Authorization": f"Bearer {tenant.key}"}
    assert contract.send(contract.case("getStatus"), tenant)[1]["tenant"] == "outsider"


@pytest.mark.parametrize("scenario", api_scenarios.QUICK)
def test_successes_are_as_described(contract, resources, scenario):
    scenario(contract, resources["sandbox"])


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_every_operation_can_succeed_as_described(contract, resources):
    contract.succeeded.clear()
    for scenario in api_scenarios.QUICK + api_scenarios.LONG:
        scenario(contract, resources["sandbox"])
    assert contract.succeeded == set(contract.operations)


def try_generated(contract, name, resources, count):
    """Sends requests that fit the description and others that do not, mostly about real objects."""
    operation = contract.operation(name)

    @hypothesis.seed(SEED)
    @hypothesis.settings(
        max_examples=count,
        database=None,
        deadline=None,
        # A request changes the daemon, so a failure cannot be replayed to shrink it.
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(
        strategies.one_of([operation.as_strategy(mode) for mode in schemathesis.GenerationMode]),
        strategies.sampled_from([resources, resources, resources, {}]),
    )
    def attempt(case, real):
        case.path_parameters, case.query = (
            {key: real.get(key, value) for key, value in generated.items() if key != "follow"}
            for generated in (case.path_parameters, case.query)
        )
        if name == "createSandbox" and isinstance(case.body, dict):
            case.body.setdefault("template", "tiny")
        contract.send(case)

    attempt()


def test_generated_requests_get_described_answers(daemon, contract, subtests):
    for name, operation in contract.operations.items():
        if name not in COSTLY and operation.keys() & {"parameters", "requestBody"}:
            with subtests.test(name):
                try_generated(contract, name, create_resources(daemon), 3)


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_many_generated_requests_get_described_answers(daemon, contract, subtests):
    for name in contract.operations:
        with subtests.test(name):
            resources = create_resources(daemon)
            if "{snapshot}" in contract.operation(name).path:
                resources["snapshot"] = daemon.sandbox(resources["sandbox"]).snapshot()["id"]
            try_generated(contract, name, resources, 5 if name in COSTLY else 40)
