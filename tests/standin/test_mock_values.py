"""The value maker, over every type that the official provider has."""

import asyncio
import json
import os

import pytest

from gcefleet.standin.members import UNKNOWN, members_of
from gcefleet.standin.mocks.forms import BY_TYPE
from gcefleet.standin.mocks.values import Maker, Site
from gcefleet.standin.official import Launch, Official
from gcefleet.terraform.plugin import handshake
from gcefleet.terraform.plugin import protocol_pb2 as pb
from tests.support import tools

SITE = Site("demo", "123", "us-central1", "us-central1-a")
PRIMITIVES = {"string": (str,), "number": (int, float), "bool": (bool,)}
BETA_ONLY = {"project_service_identity"}


async def official_types():
    environment = os.environ | {handshake.COOKIE_NAME: handshake.COOKIE, "TF_LOG_SDK": "off"}
    official = Official(Launch(tools.official_provider(), environment))
    try:
        index = (await official.schemas()).index
    finally:
        await official.close()
    sides = (index.resources, index.data_sources, index.ephemerals)
    return [(name, pb.Schema.FromString(schema).body) for side in sides for name, schema in side.items()]


def type_of(body):
    """Not through `Member`, which the maker itself goes by."""
    attributes = {each.name: json.loads(each.type) for each in body.attributes}
    for block in body.blocks:
        inner = type_of(block.body)
        attributes[block.name] = inner if block.nesting == pb.NestedBlock.SINGLE else ["list", inner]
    return ["object", attributes]


def planned(body):
    """With one of every block."""
    values = {
        each.name: UNKNOWN if each.computed else "given" if each.required and each.type == b'"string"' else None
        for each in body.attributes
    }
    for block in body.blocks:
        values[block.name] = planned(block.body) if block.nesting == pb.NestedBlock.SINGLE else [planned(block.body)]
    return values


def misfits(value, type_, path):
    if value is None:
        return
    if isinstance(type_, str):
        yield from [] if type(value) in PRIMITIVES[type_] else [f"{path} = {value!r}"]
    elif type_[0] == "object" and isinstance(value, dict) and value.keys() == type_[1].keys():
        for name, each in value.items():
            yield from misfits(each, type_[1][name], f"{path}.{name}")
    elif type(value) is {"list": list, "set": list, "map": dict}.get(type_[0]):
        for each in value.values() if isinstance(value, dict) else value:
            yield from misfits(each, type_[1], path)
    else:
        yield f"{path} = {value!r}"


@pytest.mark.long
def test_every_output_of_every_type_gets_a_value_of_its_type():
    types, faults = asyncio.run(official_types()), []
    for name, body in types:
        members = members_of(body)
        made = Maker(name, members, planned(body), SITE, {}).made()
        faults += misfits(made, type_of(body), name)
        faults += [f"{name}.{key} is null" for key, each in members.items() if each.computed and made[key] is None]
    assert faults == []
    assert len(types) > 1500
    assert BY_TYPE.keys() - {name.removeprefix("google_") for name, _ in types} <= BETA_ONLY
