import io
import json
from pathlib import Path

import pytest

from gcefleet.commands.planned import Converter
from gcefleet.terraform.plans.document import load
from gcefleet.terraform.plans.plan import SavedPlan
from gcefleet.terraform.plans.references import Constants
from gcefleet.terraform.plans.sources import Sources
from gcefleet.terraform.values import UNKNOWN
from tests.commands.check.plans import VM, change, plan


def zone_of(expressions, provider):
    block = {"type": VM, "name": "x", "provider_config_key": "google", "expressions": expressions}
    document = plan(
        change(VM, "create", after={}, after_unknown={"zone": True}),
        variables={"nothing": {"value": None}, "zone": {"value": "us-east1-b"}},
        configuration={"provider_config": {"google": {"expressions": provider}}, "root_module": {"resources": [block]}},
    )
    saved = SavedPlan(load(io.BytesIO(json.dumps(document).encode())))
    return Converter(saved, Constants(saved), Sources(saved, Path())).after(saved.resources[0], {}).raw["zone"]


def zone(*references):
    return {"zone": {"references": references}}


@pytest.mark.parametrize(
    ("expressions", "provider", "expected"),
    [
        ({}, {}, None),
        (zone("var.nothing"), {}, None),
        ({}, zone("var.zone"), "us-east1-b"),
        ({}, {"zone": {"constant_value": "us-west1-a"}}, "us-west1-a"),
        (zone("random_shuffle.zones.result"), zone("var.zone"), UNKNOWN),
        (zone(), {}, UNKNOWN),
    ],
)
def test_an_unknown_that_the_configuration_leaves_out_is_the_providers_or_googles(expressions, provider, expected):
    assert zone_of(expressions, provider) == expected
