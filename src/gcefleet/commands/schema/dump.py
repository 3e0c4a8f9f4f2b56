"""Our own schema: what Terraform is told, and what only the declarations know."""

from collections.abc import Iterator
from itertools import permutations

from gcefleet.commands.schema.format import (
    Constraint,
    Dump,
    FieldFacts,
    Fields,
    TypeFacts,
    joined,
    mode_of,
    typed_fields,
)
from gcefleet.compute.catalog import DATA_SOURCES, RESOURCES
from gcefleet.compute.resource import Managed
from gcefleet.compute.rules.check import rules_for
from gcefleet.model import Block, Enum, Many, One, Resource
from gcefleet.model.blocks import Nested
from gcefleet.model.checks import facts_of
from gcefleet.model.diff import Chain, chains
from gcefleet.model.effects import how_often_replaces
from gcefleet.model.schema import identity_schema, resource_schema
from gcefleet.provider.config import ProviderConfig, provider_schema
from gcefleet.terraform.values import Body, Schema


def dump() -> Dump:
    return Dump(
        _described(ProviderConfig, provider_schema()),
        {name: _resource(RESOURCES[name]) for name in sorted(RESOURCES)},
        {name: _top_level(DATA_SOURCES[name]) for name in sorted(DATA_SOURCES)},
    )


def _top_level(resource: type[Resource]) -> TypeFacts:
    facts = _described(resource, resource_schema(resource))
    facts.id = resource.id_forms[0] if resource.id_forms else ""
    for action, minutes in resource.timeouts.items():
        if limit := facts.fields.get(f"timeouts.{action}"):
            limit.default = f"{minutes}m"
    return facts


def _resource(resource: type[Managed]) -> TypeFacts:
    facts = _top_level(resource)
    facts.import_forms = list(resource.id_forms)
    if resource.identity:
        identity = identity_schema(resource)
        facts.identity_version = identity.version
        for part in sorted(identity.attributes):
            facts.identity |= typed_fields(part.name, part.type, "required" if part.required else "optional")
    rules = rules_for(resource)  # type: ignore[arg-type]  # mypy takes the class for unhashable.
    for rule in sorted(rules, key=lambda rule: rule.id):
        facts.rules[rule.id] = rule.severity_on(resource)
    for path, chain in _settable(resource, facts):
        field, known = chain[-1], facts.fields[path]
        known.replaces = how_often_replaces(resource, chain)
        known.suppresses = sorted([*field.wire.suppressions(), *["pinned"] * field.pinned])
        if known.replaces == "sometimes" and isinstance(field, Enum) and callable(field.replace):
            edits = permutations(sorted(["", *field.choices]), 2)
            known.replacing_edits = [f"{a or 'unset'} to {b or 'unset'}" for a, b in edits if field.replace(a, b)]
    return facts


def _described(block: type[Block], schema: Schema) -> TypeFacts:
    facts = TypeFacts(version=schema.version, fields=dict(sorted(_told_to_terraform(schema.body, ""))))
    facts.constraints += _constraints(block, "")
    for path, chain in _settable(block, facts):
        field, known = chain[-1], facts.fields[path]
        known.default = field.default
        for key, value in (facts_of(field.check) if field.check else {}).items():
            if key != "meaning":
                setattr(known, key, sorted(value) if key == "choices" else value)
        if isinstance(field, Nested):
            known.mode = "optional+computed" if field.mode == "server" else known.mode
            facts.constraints += _constraints(field.block, path)
        if isinstance(field, One) and not field.max_items:
            known.max_length = 1
        if isinstance(field, Many) and field.keyed_by:
            facts.constraints.append(Constraint("custom", path, name=f"distinct_{field.keyed_by.name}"))
    facts.constraints.sort(key=lambda each: (each.block, each.kind, each.fields, each.name))
    return facts


def _told_to_terraform(body: Body, above: str) -> Fields:
    for each in body.attributes:
        mode = mode_of(each.required, each.optional, each.computed)
        yield from typed_fields(joined(above, each.name), each.type, mode, each.sensitive, each.write_only)
    for block in body.blocks:
        path = joined(above, block.name)
        kind = "object" if block.nesting == "single" else f"{block.nesting}(object)"
        mode = "required" if block.min_items else "optional"
        yield path, FieldFacts(kind, mode, block=True, min_items=block.min_items, max_items=block.max_items or None)
        yield from _told_to_terraform(block.body, path)


def _settable(block: type[Block], facts: TypeFacts) -> Iterator[tuple[str, Chain]]:
    for chain in chains(block):
        path = ".".join(field.name for field in chain)
        if facts.fields[path].mode != "computed":
            yield path, chain


def _constraints(block: type[Block], path: str) -> Iterator[Constraint]:
    for rule in (*block.rules, *block.creation_rules):
        facts = facts_of(rule)
        if "custom" in facts:
            yield Constraint("custom", path, name=facts["custom"])
        elif facts["kind"] == "all_or_none":  # Earlier releases refuse a dump with a kind that they do not know.
            yield Constraint("custom", path, sorted(field.name for field in facts["fields"]), facts["kind"])
        else:
            yield Constraint(facts["kind"], path, sorted(field.name for field in facts["fields"]))
