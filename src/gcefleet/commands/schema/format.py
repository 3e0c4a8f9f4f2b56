"""The dump's format, into which the output of `terraform providers schema -json` is read too."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any, Literal, TypeAlias

import msgspec

from gcefleet.text import decode

VERSION = 1

Mode: TypeAlias = Literal["required", "optional", "optional+computed", "computed"]
Replaces: TypeAlias = Literal["never", "sometimes", "always"]


class SchemaError(Exception):
    """Its text follows the name of the input."""


class FieldFacts(msgspec.Struct, omit_defaults=True):
    type: str  # Such as "list(string)". The members of an "object" are fields of their own.
    mode: Mode
    block: bool = False
    sensitive: bool = False
    min_items: int = 0
    max_items: int | None = None
    write_only: bool = False
    # Terraform's form has none of the rest.
    default: Any = None
    replaces: Replaces = "never"
    replacing_edits: list[str] = []  # For an enum that sometimes replaces.
    max_length: int | None = None
    choices: list[str] | None = None
    minimum: int | float | None = None
    maximum: int | float | None = None
    pattern: str | None = None
    custom: str | None = None
    suppresses: list[str] = []


class Constraint(msgspec.Struct, omit_defaults=True):
    kind: Literal["at_most_one", "at_least_one", "exactly_one", "custom"]
    block: str = ""
    fields: list[str] = []
    name: str = ""


class TypeFacts(msgspec.Struct, omit_defaults=True, kw_only=True):
    """A resource, a data source or the provider block."""

    version: int = 0
    id: str = ""
    import_forms: list[str] = []
    identity_version: int = 0
    identity: dict[str, FieldFacts] = {}
    fields: dict[str, FieldFacts]  # By dotted path.
    constraints: list[Constraint] = []
    rules: dict[str, Literal["error", "warning"]] = {}


class Dump(msgspec.Struct):
    provider: TypeFacts
    resources: dict[str, TypeFacts]
    data_sources: dict[str, TypeFacts]


class Side(msgspec.Struct):
    """One input of a comparison, and how much it can tell."""

    dump: Dump
    complete: bool = True
    has_identities: bool = True


def joined(block: str, name: str) -> str:
    return f"{block}.{name}" if block else name


def as_text(dump: Dump) -> str:
    """JSON with a line for each field, constraint and rule, so that a version control diff reads well."""
    return _laid_out({"gcefleet_schema": VERSION, **msgspec.to_builtins(dump)}, "") + "\n"


def _laid_out(value: Any, indent: str) -> str:
    deeper = indent + " "
    if isinstance(value, list) and value:
        return "[\n" + ",\n".join(deeper + json.dumps(item) for item in value) + f"\n{indent}]"
    if isinstance(value, dict) and value and not isinstance(value.get("mode"), str):
        lines = (f"{deeper}{json.dumps(key)}: {_laid_out(item, deeper)}" for key, item in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    return json.dumps(value)


MAX_DEPTH = 50
TOO_DEEP = f"is nested too deeply. The limit is {MAX_DEPTH} levels of fields."
_PREFERRED = ("gcefleet", "google", "google-beta")

Fields: TypeAlias = Iterator[tuple[str, FieldFacts]]


class _Attribute(msgspec.Struct):
    type: Any = None
    nested_type: "_Nested | None" = None
    required: bool = False
    required_for_import: bool = False
    optional: bool = False
    computed: bool = False
    sensitive: bool = False
    write_only: bool = False


class _Block(msgspec.Struct):
    attributes: dict[str, _Attribute] = {}
    block_types: "dict[str, _Nested]" = {}


class _Nested(msgspec.Struct):
    """A block type, which has a `block`, or an attribute's nested type, which has `attributes`."""

    nesting_mode: Literal["single", "group", "list", "set", "map"]
    block: _Block = msgspec.field(default_factory=_Block)
    attributes: dict[str, _Attribute] = {}
    min_items: int = 0
    max_items: int = 0


class _Schema(msgspec.Struct):
    version: int = 0
    block: _Block = msgspec.field(default_factory=_Block)
    attributes: dict[str, _Attribute] = {}  # Of an identity.


class _Provider(msgspec.Struct):
    provider: _Schema = msgspec.field(default_factory=_Schema)
    resource_schemas: dict[str, _Schema] = {}
    data_source_schemas: dict[str, _Schema] = {}
    resource_identity_schemas: dict[str, _Schema] | None = None


def _from_terraform(schemas: msgspec.Raw, wanted: str | None) -> Side:
    providers = msgspec.json.decode(schemas, type=dict[str, msgspec.Raw])
    found = msgspec.json.decode(providers[_pick(list(providers), wanted)], type=_Provider)
    resources = {name: _type(schema) for name, schema in found.resource_schemas.items()}
    for name, identity in (found.resource_identity_schemas or {}).items():
        if name in resources:
            resources[name].identity = dict(_fields(_Block(identity.attributes), ""))
            resources[name].identity_version = identity.version
    sources = {name: _type(schema) for name, schema in found.data_source_schemas.items()}
    dump = Dump(_type(found.provider), resources, sources)
    return Side(dump, complete=False, has_identities=found.resource_identity_schemas is not None)


def _pick(addresses: list[str], wanted: str | None) -> str:
    if not addresses:
        raise SchemaError("holds no provider. Run `terraform init` in a folder that requires one, and try again.")
    if len(addresses) == 1 and not wanted:
        return addresses[0]
    for name in (wanted,) if wanted else _PREFERRED:
        matching = [address for address in addresses if f"/{address}".lower().endswith(f"/{name.lower()}")]
        if len(matching) == 1:
            return matching[0]
        if matching:
            break
    listed = ", ".join(address[:100] for address in sorted(addresses)[:20])
    raise SchemaError(f"holds these providers: {listed}. Name one of them with --provider.")


def _type(schema: _Schema) -> TypeFacts:
    return TypeFacts(version=schema.version, fields=dict(_fields(schema.block, "")))


def _fields(block: _Block, above: str) -> Fields:
    _limit_depth(above)
    for name, attribute in block.attributes.items():
        path, mode = joined(above, name), _mode(attribute)
        if nested := attribute.nested_type:
            yield path, _container(nested, mode, sensitive=attribute.sensitive)
            yield from _fields(_Block(nested.attributes), path)
        else:
            yield from typed_fields(path, attribute.type, mode, attribute.sensitive, attribute.write_only)
    for name, nested in block.block_types.items():
        yield joined(above, name), _container(nested, "required" if nested.min_items else "optional", block=True)
        yield from _fields(nested.block, joined(above, name))


def _container(nested: _Nested, mode: Mode, *, block: bool = False, sensitive: bool = False) -> FieldFacts:
    if nested.nesting_mode in ("single", "group"):
        return FieldFacts("object", mode, block, sensitive)
    kind = f"{nested.nesting_mode}(object)"
    return FieldFacts(kind, mode, block, sensitive, nested.min_items, nested.max_items or None)


def _mode(attribute: _Attribute) -> Mode:
    return mode_of(attribute.required or attribute.required_for_import, attribute.optional, attribute.computed)


def mode_of(required: bool, optional: bool, computed: bool) -> Mode:
    if computed:
        return "optional+computed" if optional else "computed"
    return "required" if required else "optional"


def typed_fields(path: str, notation: Any, mode: Mode, sensitive: bool = False, write_only: bool = False) -> Fields:
    """An attribute, and then the members of the object in its type."""
    _limit_depth(path)
    wrappers: list[str] = []
    members: dict[str, Any] = {}
    optional: list[Any] = []
    while not isinstance(notation, str):
        match notation:
            case ["list" | "set" | "map" as wrapper, element]:
                wrappers.append(wrapper)
                notation = element
            case ["object", dict() as members]:
                notation = "object"
            case ["object", dict() as members, list() as optional]:
                notation = "object"
            case ["tuple", list() as elements]:
                notation, members = f"tuple of {len(elements)}", {str(at): each for at, each in enumerate(elements)}
            case _:
                raise SchemaError(f"gives {path[:200]} no type that Terraform knows.")
    kind = "".join(f"{wrapper}(" for wrapper in wrappers) + notation + ")" * len(wrappers)
    yield path, FieldFacts(kind, mode, sensitive=sensitive, write_only=write_only)
    for name, member in members.items():
        # Whoever writes an object must give every member that its type does not mark as optional.
        inner: Mode = "computed" if mode == "computed" else "optional" if name in optional else "required"
        yield from typed_fields(joined(path, name), member, inner)


def _limit_depth(path: str) -> None:
    if path.count(".") >= MAX_DEPTH:
        raise SchemaError(TOO_DEEP)


MAX_BYTES = 128 * 2**20
_HOW = "Give the output of `gcefleet schema dump` or of `terraform providers schema -json`."
_UPGRADE = "Upgrade gcefleet: run `pip install .` in a newer clone."


def read(stream: IO[bytes], provider: str | None = None) -> Side:
    content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise SchemaError(f"is larger than the limit of {MAX_BYTES // 2**20} MiB.")
    text = decode(content)
    if not text.strip():
        raise SchemaError(f"is empty. {_HOW}")
    try:
        return _side(text, provider)
    except RecursionError:
        raise SchemaError(TOO_DEEP) from None
    except msgspec.ValidationError as failure:
        raise SchemaError(f"is not a schema: {str(failure)[:300]}. {_HOW}") from None
    except msgspec.DecodeError as failure:
        raise SchemaError(f"is not JSON, or is damaged: {failure}. {_HOW}") from None


def _side(text: str, provider: str | None) -> Side:
    top = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    if "gcefleet_schema" in top:
        version = msgspec.json.decode(top["gcefleet_schema"], type=int)
        if version != VERSION:
            advice = _UPGRADE if version > VERSION else _HOW
            raise SchemaError(f"is a dump of version {version}, and this gcefleet reads version {VERSION}. {advice}")
        return Side(msgspec.json.decode(text, type=Dump))
    if "provider_schemas" in top or top.keys() == {"format_version"}:
        major = re.match(rb'"(\d{1,4})\.', bytes(top.get("format_version", b"")))
        if major and int(major[1]) > 1:
            raise SchemaError(f"has format_version {int(major[1])}.x, and this gcefleet reads up to 1.x. {_UPGRADE}")
        return _from_terraform(top.get("provider_schemas", msgspec.Raw(b"{}")), provider)
    what = "a plan or a state" if "terraform_version" in top else "JSON"
    raise SchemaError(f"is {what}, but not a schema. {_HOW}")
