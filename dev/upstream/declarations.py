"""A first draft of the declaration of an attribute, from its Terraform schema and the discovery documents."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple, TypeAlias

from dev.upstream.releases import Fields
from gcefleet.model import Block, Resource
from gcefleet.model.blocks import Nested

Json: TypeAlias = dict[str, Any]

_KINDS = {"string": "Str", "bool": "Bool", "number": "Int", "list(string)": "StrList", "set(string)": "StrSet"}
_KINDS |= {"map(string)": "Map", "list(object)": "Many", "set(object)": "SetOf", "object": "One"}
_MODES = {"required": "required", "optional+computed": "server", "computed": "output"}
# By the end of a type's name, where no collection of its own tells the schema.
_SCHEMAS = {
    "bulk_per_instance_config": "InstanceGroupManagersCreateInstancesRequest",
    "per_instance_config": "PerInstanceConfig",
    "resize_request": "InstanceGroupManagerResizeRequest",
    "attached_disk": "AttachedDisk",
    "machine_types": "MachineTypeList",
}


@cache
def _document(version: str) -> Json:
    source = files("googleapiclient") / "discovery_cache" / "documents" / f"compute.{version}.json"
    document: Json = json.loads(source.read_bytes())
    return document


class Node(NamedTuple):
    """One place in the JSON of a resource, in both versions of the API. Each is empty where the version lacks it."""

    v1: Json
    beta: Json

    def at(self, *keys: str) -> "Node":
        node = self
        for key in filter(None, keys):
            node = Node(*(_members(each, version).get(key, {}) for version, each in node._asdict().items()))
        return node

    def find(self, name: str) -> tuple[str, ...]:
        """The path of the member that the attribute most likely stands for: here, or else one object further in."""
        plain = name.replace("_", "")
        inner = [(key,) for key, member in _members(self.beta, "beta").items() if "$ref" in member]
        for above in ((), *inner):
            keys = {key.lower(): key for key in _members(self.at(*above).beta, "beta")}
            for spelling in (plain, f"{plain}s", f"{plain}es", re.sub("y$", "ies", plain)):
                if spelling in keys:
                    return (*above, keys[spelling])
        return ()


def _members(node: Json, version: str) -> Json:
    """Those of an object, or of the objects in a list or a map."""
    node = node.get("items") or node.get("additionalProperties") or node
    members: Json = (_document(version)["schemas"].get(node["$ref"], {}) if "$ref" in node else node).get(
        "properties", {}
    )
    return members


def _root(resource: type[Resource]) -> Node:
    name = next((schema for end, schema in _SCHEMAS.items() if resource.terraform.endswith(end)), "")
    service = _document("beta")["resources"].get(resource.collection)
    node = {"$ref": name} if name else service["methods"]["get"]["response"] if service else {}
    return Node(node, node)


def draft(resource: type[Resource], path: str, fields: Fields) -> tuple[str, list[str]]:
    """The class that is to hold the attribute, and lines of Python. We must have the blocks above it."""
    block: type[Block] = resource
    node = _root(resource)
    for name in path.split(".")[:-1]:
        field = next((each for each in block.fields if each.name == name), None)
        if not isinstance(field, Nested):
            return block.__name__, [f"# {path} is not in a block of fields."]
        block, node = field.block, node.at(*field.api)
    return block.__name__, [*_classes(path, fields, node), _line(path, fields, node)]


def _classes(path: str, fields: Fields, parent: Node) -> Iterator[str]:
    """Each after those that it uses."""
    if inner := [each for each in fields if each.rpartition(".")[0] == path]:
        api = parent.find(_name(path))
        node = parent.at(*api) if api else Node({}, {})
        for each in inner:
            yield from _classes(each, fields, node)
        yield f"class {_camel(_name(path), capital=True)}(Block):"
        yield from (f"    {_line(each, fields, node)}" for each in inner)
        yield ""


def _line(path: str, fields: Fields, parent: Node) -> str:
    name, facts = _name(path), fields[path]
    if facts.type not in _KINDS:
        return f"# {name}: no kind of field holds a {facts.type}."
    api = parent.find(name)
    node = parent.at(*api) if api else Node({}, {})
    kind, arguments = _KINDS[facts.type], ['""']
    if "object" in facts.type:
        arguments.insert(0, _camel(name, capital=True))
        if facts.max_items == 1 and kind == "Many" and "items" not in node.beta:
            kind = "One"
        elif facts.max_items and kind != "One":
            arguments.append(f"max_items={facts.max_items}")
    elif kind == "Str" and (choices := _choices(node.beta.get("enum", ()))):
        kind, arguments = "Enum", [*arguments, choices]
    elif kind == "Int" and node.beta.get("type") == "number":
        kind = "Float"
    if facts.mode in _MODES:
        arguments.append(f'mode="{_MODES[facts.mode]}"')
    if api != (_camel(name),):
        arguments.append(f'api="{".".join(api)}"' if api else "api=None")
    flags = {
        "sensitive": facts.sensitive,
        "input_only": bool(re.match(r"(Optional\. )?\[?input only", node.beta.get("description", ""), re.IGNORECASE)),
        "beta": bool(node.beta and parent.v1 and not node.v1),
    }
    arguments += [f"{flag}=True" for flag, is_set in flags.items() if is_set]
    return f"{name} = {kind}({', '.join(arguments)})" + ("" if api else "  # The API has no such name here.")


def _choices(values: Sequence[str]) -> str:
    meant = tuple(value for value in values if not value.endswith("UNSPECIFIED"))
    return repr(meant).replace("'", '"') if meant else ""


def _name(path: str) -> str:
    return path.rpartition(".")[2]


def _camel(name: str, *, capital: bool = False) -> str:
    return "".join(word.capitalize() if index or capital else word for index, word in enumerate(name.split("_")))
