"""Promises that hold for every method of the API."""

import re
import runpy
import uuid

import pytest

from gcefleet.emulator.api import Emulator
from gcefleet.emulator.discovery import VERSIONS, load
from gcefleet.emulator.services import handlers
from gcefleet.emulator.world import World
from tests.emulator.support import ZONE, vm_properties
from tests.support.tools import ROOT

SERVED = handlers(World()).keys()


def call(emulator, version, method):
    places = {"project": "p", "zone": "us-central1-a", "region": "us-central1"}
    path = re.sub(r"\{\+?(\w+)\}", lambda name: places.get(name[1], "x"), method.path)
    query = dict.fromkeys(method.required, "1")
    return emulator.handle(method.verb, f"/compute/{version}/{path}", query, b"{}" if method.request else b"")


def test_the_coverage_page_is_current():
    page = runpy.run_path(ROOT / "dev" / "generate_coverage.py")["page"]()
    assert (ROOT / "docs/reference/emulator/coverage.md").read_text() == page, "Run `make docs`"


@pytest.mark.parametrize("version", VERSIONS)
def test_a_method_is_served_or_answers_501_with_its_name(version):
    emulator, methods = Emulator(strict=True), load(version).methods
    assert len(SERVED & methods.keys()) >= 220
    for method in methods.values():
        status, answer = call(emulator, version, method)
        if method.id in SERVED:
            assert status in (200, 400, 404), (method.id, answer)
        else:
            assert status == 501, (method.id, answer)
            assert f"compute.{method.id}." in answer["error"]["message"]


def test_every_aggregated_list_of_a_served_collection_is_served():
    collections = {method.partition(".")[0] for method in SERVED & load("v1").methods.keys()}
    assert {f"{name}.aggregatedList" for name in collections} & load("v1").methods.keys() <= SERVED


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (f"{ZONE}/instances/bulkInsert", {"count": 1, "namePattern": "n-#", "instanceProperties": vm_properties()}),
        ("global/addresses", {"name": "a"}),
        ("setCommonInstanceMetadata", {"fingerprint": "42WmSpB8rSM=", "items": [{"key": "k"}]}),
    ],
)
def test_a_repeated_request_id_gets_the_first_operation(api, path, body):
    request_id = str(uuid.uuid4())
    first, again = (api.call("POST", path, body, requestId=request_id) for _ in range(2))
    assert (again["name"], again["clientOperationId"]) == (first["name"], request_id)
