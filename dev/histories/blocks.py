"""A configuration in Terraform's terms: resource blocks, and the two kinds of expression that they hold."""

from typing import NamedTuple

from gcefleet.terraform.values import UNKNOWN
from tests.support.driver import PREFIX

LATE = "terraform_data.late"


class Ref(NamedTuple):
    address: str
    path: tuple

    def __str__(self):
        return self.address + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)


class Late(NamedTuple):
    """A value that no plan knows, as of a data source that is read during the apply."""

    key: str
    value: object

    def __str__(self):
        return f"{LATE}.output.{self.key}"


class Block(NamedTuple):
    kind: str  # Without "google_compute_".
    name: str
    arguments: dict
    creates_first: bool = False
    ignored: tuple = ()

    @property
    def address(self):
        return f"{PREFIX}{self.kind}.{self.name}"

    @property
    def needs(self):
        return {each.address for each in expressions_in(self.arguments) if isinstance(each, Ref)}

    def ref(self, *path):
        return Ref(self.address, path)


def type_of(address):
    return address.partition(".")[0]


def rewritten(value, rewrite):
    """A copy with what `rewrite` gives for each expression."""
    if isinstance(value, Ref | Late):
        return rewrite(value)
    if isinstance(value, dict):
        return {key: rewritten(item, rewrite) for key, item in value.items()}
    return [rewritten(item, rewrite) for item in value] if isinstance(value, list) else value


def expressions_in(value):
    found = []
    rewritten(value, found.append)
    return found


def evaluated(arguments, values, *, applying):
    def value_of(expression):
        if isinstance(expression, Late):
            return expression.value if applying else UNKNOWN
        value = values[expression.address]
        for step in expression.path:
            value = value if value is UNKNOWN else value[step]
        return value

    return rewritten(arguments, value_of)


def canonical(body, value):
    """With each set in one order, as it is once Terraform has held it."""
    if not isinstance(value, dict):
        return value
    found = dict(value)
    for attribute in body.attributes:
        if attribute.type[0] == "set" and isinstance(found[attribute.name], list):
            found[attribute.name] = sorted(found[attribute.name], key=repr)
    for block in body.blocks:
        if isinstance(items := found[block.name], list):
            items = [canonical(block.body, item) for item in items]
            found[block.name] = sorted(items, key=repr) if block.nesting == "set" else items
    return dict(sorted(found.items()))
