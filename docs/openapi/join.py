#!/usr/bin/python3
"""join.py VERSION OUTPUT ROOT TOPIC...: joins the YAML files into one OpenAPI document.

docs/openapi.md lists the abbreviations that are spelled out here.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

import yaml

Json = Any

FOR_THE_OPERATOR = "For the operator only, at the management socket."


def spell_out_body(body: Json) -> Json:
    if "schema" in body:
        body["content"] = {"application/json": {"schema": body.pop("schema")}}
    return body


def spell_out_operation(operation: Json, tag: str, errors: list[int]) -> None:
    operation["tags"] = [tag]
    for parameter in operation.get("parameters", []):
        if "$ref" not in parameter:
            parameter["in"] = "query"
    spell_out_body(operation.get("requestBody", {}))
    for response in operation["responses"].values():
        spell_out_body(response)
    for status in sorted({*errors, *operation.pop("errors", [])}):
        operation["responses"][status] = {"$ref": f"Error{status}"}
    if operation.get("x-operator-only"):
        operation["security"] = []
        operation["description"] = f"{operation.get('description', '')} {FOR_THE_OPERATOR}".strip()


def add_new(target: Json, members: Json) -> None:
    if twice := target.keys() & members.keys():
        raise ValueError(f"defined twice: {', '.join(sorted(twice))}")
    target.update(members)


def add_topic(document: Json, topic: Json, errors: list[int]) -> None:
    document["tags"].append(topic["tag"])
    for path, item in topic["paths"].items():
        for operation in item.values():
            spell_out_operation(operation, topic["tag"]["name"], errors + topic.get("errors", []))
        names = [*re.findall(r"\{(\w+)\}", path), "Hutch-Task", "Hutch-Step"]
        item["parameters"] = [{"$ref": name} for name in names]
    add_new(document["paths"], topic["paths"])
    for kind, members in topic.get("components", {}).items():
        add_new(document["components"][kind], members)


def resolve(value: Json, pointers: dict[str, str], key: object = None) -> Json:
    """A copy in which each $ref is a whole pointer."""
    if isinstance(value, dict):
        return {name: resolve(member, pointers, name) for name, member in value.items()}
    if isinstance(value, list):
        return [resolve(item, pointers) for item in value]
    if value is None:
        raise ValueError(f"'{key}' has no value: quote a text that has a comma")
    return pointers[value] if key == "$ref" else value


def main(version: str, output: str, *sources: str) -> None:
    document, *topics = (yaml.safe_load(Path(source).read_bytes()) for source in sources)
    document["info"]["version"] = version
    errors = document.pop("errors")
    for topic in topics:
        add_topic(document, topic, errors)

    pointers: dict[str, str] = {}
    for kind, members in document["components"].items():
        add_new(pointers, {name: f"#/components/{kind}/{name}" for name in members})
    Path(output).write_text(json.dumps(resolve(document, pointers), indent=1) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
