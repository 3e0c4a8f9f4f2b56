"""One plan from either plugin, reduced to what a user would see of it."""

from typing import NamedTuple

from gcefleet.terraform.plugin.interface import Stored
from gcefleet.terraform.values import UNKNOWN
from tests.support.plugin_client import complete, proposed


class Verdict(NamedTuple):
    action: str  # refuse, keep, update or replace
    values: dict
    replacing: frozenset


def verdict(plugin, plan, body, type_name, prior, config):
    config = complete(body, config)
    refusal = Verdict("refuse", {}, frozenset())
    if any(each.severity == "error" for each in plugin.validate_resource(type_name, config)):
        return refusal
    outcome = plan(type_name, prior, proposed(body, prior.state, config), config)
    if any(each.severity == "error" for each in outcome.diagnostics):
        return refusal
    before, after = dict(leaves(body, prior.state or {})), dict(leaves(body, outcome.stored.state))
    replacing = frozenset(str(path[0]) for path in outcome.requires_replace) - {"id"} if prior.state else frozenset()
    # Terraform ignores a replacement path at which nothing changes.
    replacing = frozenset(name for name in replacing if prior.state[name] != outcome.stored.state[name])
    return Verdict("replace" if replacing else "keep" if before == after else "update", after, replacing)


def leaves(body, value, above=""):
    """The paths and values that are not zero, null or empty."""
    for attribute in body.attributes:
        if leaf := value.get(attribute.name):
            is_set = attribute.type[0] == "set" and leaf is not UNKNOWN
            yield above + attribute.name, sorted(leaf, key=repr) if is_set else leaf
    for block in body.blocks:
        items = value.get(block.name)
        if items is UNKNOWN:
            yield above + block.name, UNKNOWN
        elif block.nesting == "set" and items:
            yield above + block.name, sorted(repr(sorted(leaves(block.body, item))) for item in items)
        elif block.nesting == "list":
            for index, item in enumerate(items or ()):
                yield from leaves(block.body, item, f"{above}{block.name}[{index}].")


def as_official(official_plugin, type_name, version, stored):
    return Stored(official_plugin.upgrade_state(type_name, version, stored.state), b"", stored.identity)
