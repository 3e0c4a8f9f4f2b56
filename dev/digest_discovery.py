"""Digest Compute Engine's discovery documents into src/gcefleet/emulator/discovery/.

Run it after upgrading google-api-python-client, which ships the documents. The notation is described in
gcefleet.emulator.discovery.
"""

import json
from importlib.resources import files
from pathlib import Path
from typing import Any

Json = dict[str, Any]

DESTINATION = Path(__file__).resolve().parent.parent / "src" / "gcefleet" / "emulator" / "discovery"


class Digest:
    def __init__(self, document: Json) -> None:
        self.document = document
        self.schemas: dict[str, dict[str, str]] = {}

    def shape(self, node: Json, name: str) -> str:
        """The notation for a type. An inline object becomes a schema called `name`."""
        if "$ref" in node:
            return self.schema(node["$ref"], self.document["schemas"][node["$ref"]])
        if "properties" in node:
            return self.schema(name, node)
        if "items" in node:
            return "[]" + self.shape(node["items"], name)
        if "additionalProperties" in node:
            return "{}" + self.shape(node["additionalProperties"], name)
        if "enum" in node:
            return "=" + "|".join(node["enum"])
        return str(node.get("format", node["type"]))

    def schema(self, name: str, node: Json) -> str:
        if name not in self.schemas:
            fields = self.schemas[name] = {}
            for key, field in sorted(node.get("properties", {}).items()):
                fields[key] = "!" * field.get("readOnly", False) + self.shape(field, f"{name}.{key}")
        return name

    def method(self, method: Json) -> Json:
        route = {"verb": method["httpMethod"], "path": method.get("flatPath", method["path"])}
        query = {key: node for key, node in sorted(method["parameters"].items()) if node["location"] == "query"}
        details = {
            "query": {key: self.shape(node, key) for key, node in query.items()},
            "required": [key for key, node in query.items() if node.get("required")],
            "request": "request" in method and self.shape(method["request"], ""),
            "response": "response" in method and self.shape(method["response"], ""),
        }
        return route | {key: value for key, value in details.items() if value}

    def text(self) -> str:
        methods = {
            f"{service}.{name}": self.method(method)
            for service, resource in self.document["resources"].items()
            for name, method in resource["methods"].items()
        }
        return (
            f'{{"revision":{compact(self.document["revision"])},\n'
            f'"common_query":{compact(sorted(self.document["parameters"]))},\n'
            f'"methods":{entry_a_line(methods)},\n'
            f'"schemas":{entry_a_line(self.schemas)}}}\n'
        )


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def entry_a_line(table: Json) -> str:
    """Small, yet a new revision gives a readable diff."""
    return "{\n" + ",\n".join(f"{compact(key)}:{compact(table[key])}" for key in sorted(table)) + "\n}"


def main() -> None:
    for version in ("v1", "beta"):
        source = files("googleapiclient") / "discovery_cache" / "documents" / f"compute.{version}.json"
        (DESTINATION / f"{version}.json").write_text(Digest(json.loads(source.read_bytes())).text())


if __name__ == "__main__":
    main()
