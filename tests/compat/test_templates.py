"""E2B's template builder, through the Python SDK."""

import httpx
import pytest
from e2b import BuildException, Sandbox, Template, wait_for_port

SHAPE = {"cpu_count": 1, "memory_mb": 128}


def test_a_built_template_has_its_files_its_server_and_its_tags(remote, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/index.html").write_text("hello")
    template = (
        Template(file_context_path=tmp_path)
        .from_template("tiny")
        .copy("site/*", "www")
        .set_envs({"FIRST": 'a "b"'})
        .set_envs({"SECOND": "$FIRST c"})
        .run_cmd('echo "$SECOND" >> www/index.html')
        .set_start_cmd("httpd -f -p 8000 -h www", wait_for_port(8000))
    )
    logs = []
    built = Template.build(template, "site:v1", **SHAPE, on_build_logs=logs.append)
    assert any("RUN echo" in entry.message for entry in logs)
    assert Template.exists("site")

    assert Template.assign_tags("site:v1", "default").build_id == built.build_id
    sandbox = Sandbox.create("site")
    assert sandbox.get_info().memory_mb == 128
    fetch = {"argv": ["wget", "-qO-", "127.0.0.1:8000"]}
    served = remote.post(f"/sandboxes/{sandbox.sandbox_id}/exec", fetch)["stdout"]
    assert served == 'helloa "b" c\n'

    Template.remove_tags("site", "default")
    assert [(t.tag, t.build_id) for t in Template.get_tags("site")] == [("v1", built.build_id)]
    assert Template.get_info("site").names == ["site"]
    assert Template.delete("site")
    assert not Template.exists("site")


def test_builds_and_uploads_are_their_tenants_alone(daemon, remote):
    url = f"http://{remote.address}"
    stranger = daemon.tenant("stranger").headers
    booked = httpx.post(f"{url}/v3/templates", json={"name": "mine"}, headers=remote.headers).json()
    status = f"{url}/templates/mine/builds/{booked['buildID']}/status"
    files = f"{url}/templates/mine/files/{'a' * 64}"

    assert httpx.get(status, headers=remote.headers).json()["status"] == "waiting"
    assert httpx.get(status, headers=stranger).status_code == 404
    assert httpx.get(files, headers=stranger).status_code == 404
    signed = httpx.get(files, headers=remote.headers).json()["url"]
    assert httpx.put(signed.replace("a" * 64, "b" * 64), content=b"").status_code == 401


@pytest.mark.slow
def test_a_step_that_fails_is_named_with_its_output():
    template = Template().from_template("tiny").run_cmd("true").run_cmd("echo oops; exit 9")
    logs = []
    with pytest.raises(BuildException, match=r"step 2.*9"):
        Template.build(template, "broken", **SHAPE, on_build_logs=logs.append)
    assert "oops" in [entry.message for entry in logs]
    assert not Template.exists("broken")
