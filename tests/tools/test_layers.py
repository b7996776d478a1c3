"""The linter `layers`, on small trees."""

import subprocess
import sys

import pytest

from harness.paths import TOP


@pytest.fixture
def lint(tmp_path):
    """Takes the headers that each file includes, and returns the problems."""

    def run(tree):
        for name, headers in tree.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(f'#include "{header}"\n' for header in headers))
        command = [sys.executable, TOP / "scripts/lib/layers.py", *tree]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (bool(result.stdout), "")
        return result.stdout.splitlines()

    return run


def test_includes_may_point_down_or_one_way_along_a_row(lint):
    assert not lint(
        {
            "daemon/main.c": ["daemon/front/api/routes.h", "common/files.h"],
            "daemon/build/dockerfile/a.c": ["daemon/build/a.h", "daemon/sandbox/a.h"],
            "daemon/build/a.c": ["daemon/build/dockerfile/a.h"],
            "daemon/sandbox/a.c": ["daemon/runtime/runtime.h", "daemon/service/tenant/a.h"],
            "daemon/service/secret/a.c": ["daemon/service/network/a.h", "daemon/service/a.h"],
            "tests/unit/test-a.c": ["daemon/daemon.h", "tests/unit/suite.h"],
        }
    )


@pytest.mark.parametrize(
    ("file", "header", "reason"),
    [
        ("common/a.c", "proto/link.h", "proto/ is above common/"),
        ("daemon/front/api/a.h", "daemon/daemon.h", "daemon/* is above daemon/front/api/"),
        ("daemon/service/a.h", "daemon/service/audit/a.h", "is above daemon/service/*"),
        ("helpers/jail/a.c", "daemon/store/store.h", "daemon/store/ is above helpers/jail/"),
        ("daemon/sandbox/a.c", "daemon/runtime/vm/qemu/a.h", "names no runtime"),
        ("daemon/sandbox/a.c", "daemon/service/secret/a.h", "only through its hooks"),
        ("cli/a.c", "daemon/store/store.h", "share only"),
        ("daemon/store/a.c", "guest-agent/a.h", "another program"),
        ("common/a.c", "common/../daemon/daemon.h", "from the top"),
        ("common/a.c", "a.h", "from the top"),
    ],
)
def test_a_forbidden_include_is_named_with_its_line_and_the_reason(lint, file, header, reason):
    (problem,) = lint({file: ["common/files.h", header]})
    assert problem.startswith(f"{file}:2: may not include {header}: ")
    assert reason in problem


def test_a_cycle_within_a_row_is_named_with_each_of_its_includes(lint):
    following = {"secret": "network", "network": "audit", "audit": "secret", "meter": "audit"}
    (problem,) = lint(
        {f"daemon/service/{a}/a.c": [f"daemon/service/{b}/a.h"] for a, b in following.items()}
    )
    for a, b in following.items():
        step = f"daemon/service/{a}/a.c:1 includes daemon/service/{b}/"
        assert (step in problem) == (a != "meter")


def test_a_new_folder_needs_a_row(lint):
    (problem,) = lint({"daemon/cluster/a.c": []})
    assert "no row" in problem


def test_two_folders_may_share_a_name_only_inside_images_and_examples(lint):
    files = [
        "helpers/egress/a.c",
        "daemon/service/egress/a.c",
        "rootfs/base/files/etc/a",
        "rootfs/tiny/files/etc/a",
        "examples/templates/go/Dockerfile",
        "sdk/go/a.go",
    ]
    assert lint({file: [] for file in files}) == [
        "daemon/service/egress/ and helpers/egress/ share a name"
    ]
