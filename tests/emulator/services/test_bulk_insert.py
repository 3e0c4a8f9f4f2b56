from collections import Counter

import pytest

from tests.emulator.lone_vms import Vm, error_code
from tests.emulator.support import REGION, ZONE, RefusedError, vm_properties


def bulk(api, scope=ZONE, **body):
    body = {"namePattern": "n-##", "count": 3, "instanceProperties": vm_properties()} | body
    return api.wait(api.call("POST", f"{scope}/instances/bulkInsert", body))


def everything(api, collection="instances"):
    return [
        item for scoped in api.get(f"aggregated/{collection}")["items"].values() for item in scoped.get(collection, [])
    ]


def spread(api):
    return Counter(vm["zone"][-1] for vm in everything(api))


def test_numbers_go_on_after_the_highest_and_operations_form_a_group(api):
    Vm.create(api, name="n-07")
    operation = bulk(api)
    assert api.names(f"{ZONE}/instances", filter="status = RUNNING") == ["n-07", "n-08", "n-09", "n-10"]
    status = operation["instancesBulkInsertOperationMetadata"]["perLocationStatus"]
    assert status == {ZONE: {"status": "DONE", "targetVmCount": 3, "createdVmCount": 3}}
    grouped = api.get(f"{ZONE}/operations", filter=f'operationGroupId = "{operation["operationGroupId"]}"')["items"]
    assert Counter(each["operationType"] for each in grouped) == {"bulkInsert": 1, "insert": 3}


def test_names_hostnames_and_overrides_of_a_template(beta):
    bulk(
        beta,
        namePattern=None,
        count=None,
        perInstanceProperties={"a": {"hostname": "a.example.com"}, "b": {}},
        sourceInstanceTemplate=beta.template(labels={"from": "template"}),
        instanceProperties={"labels": {"job": "x"}},
    )
    first, second = everything(beta)
    assert (first["hostname"], second.get("hostname")) == ("a.example.com", None)
    assert second["labels"] == {"from": "template", "job": "x"}


def test_below_the_minimum_nothing_is_left(api, emulator):
    emulator.set_capacity("us-central1-a", "n2", 2)
    assert error_code(bulk(api)) == "ZONE_RESOURCE_POOL_EXHAUSTED"
    assert everything(api) == everything(api, "disks") == []
    assert "error" not in bulk(api, minCount=2)
    assert len(everything(api)) == len(everything(api, "disks")) == 2


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ({}, {"b": 6}),
        ({"targetShape": "ANY"}, {"a": 1, "b": 5}),
        (
            {"targetShape": "BALANCED", "locations": {"zones/us-central1-f": {"preference": "DENY"}}},
            {"a": 1, "b": 3, "c": 2},
        ),
        (
            {"targetShape": "ANY", "locations": {"zones/us-central1-b": {"constraints": {"maxCount": 2}}}},
            {"a": 1, "b": 2, "c": 3},
        ),
        ({"zones": [{"zone": "zones/us-central1-f"}]}, {"f": 6}),
    ],
)
def test_a_region_goes_where_the_room_is(api, emulator, policy, expected):
    emulator.set_capacity("us-central1-a", "n2", 1)
    assert "/regions/us-central1/" in bulk(api, REGION, count=6, locationPolicy=policy)["selfLink"]
    assert spread(api) == expected


def test_flexibility_falls_back_by_rank(api, emulator):
    emulator.set_capacity("us-central1-a", "n2", 1)
    selections = {"spare": {"rank": 2, "machineTypes": ["e2-small"]}, "best": {"machineTypes": ["n2-standard-4"]}}
    bulk(api, REGION, instanceFlexibilityPolicy={"instanceSelections": selections})
    assert [vm["machineType"].rpartition("/")[2] for vm in everything(api)] == ["n2-standard-4", "e2-small", "e2-small"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"namePattern": None}, "resource.namePattern' not specified"),
        ({"namePattern": "a-#-#"}, "one run"),
        ({"namePattern": "(-#"}, "match of regex"),
        ({"namePattern": "a-#", "count": 10}, "too few digits"),
        ({"count": 10**12}, "less than or equal to 5000"),
        ({"minCount": 4}, "resource.minCount"),
        ({"perInstanceProperties": {"a": {}}}, "cannot be combined"),
        ({"instanceProperties": None}, "resource.instanceProperties' not specified"),
        ({"instanceProperties": vm_properties(machineType="n2-standart-2")}, "does not exist"),
        ({"locationPolicy": {"locations": {"zones/us-central1-a": {}}}}, "only in a regional request"),
    ],
)
def test_refusals(api, body, cause):
    with pytest.raises(RefusedError, match=f"400.*{cause}"):
        bulk(api, **body)
    assert everything(api) == []
