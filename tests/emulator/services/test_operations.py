"""Operations as evidence: what a client that lost its answer can learn from them later."""

from uuid import uuid4

import pytest

from tests.emulator.lone_vms import Vm, vm_body
from tests.emulator.support import REGION, ZONE, ManagedGroup, RefusedError, vm_properties

IDENTITY = ("operationType", "targetLink", "clientOperationId")


def writes(api):
    zonal = ManagedGroup.create(api).path
    regional = ManagedGroup.create(api, REGION, updatePolicy={"instanceRedistributionType": "NONE"}).path
    vm, disk = Vm.create(api).path, api.insert(f"{ZONE}/disks", name="d")
    template = {"name": "t", "properties": vm_properties()}
    manager = {"name": "h", "targetSize": 0, "instanceTemplate": api.template()}
    named, of_groups = {"instances": [{"name": "a"}]}, "compute.instanceGroupManagers"
    return [
        ("insert", "POST", f"{ZONE}/instances", vm_body("other")),
        ("stop", "POST", f"{vm}/stop", None),
        ("delete", "DELETE", disk, None),
        ("compute.instanceTemplates.insert", "POST", "global/instanceTemplates", template),
        (f"{of_groups}.insert", "POST", f"{REGION}/instanceGroupManagers", manager),
        (f"{of_groups}.createInstances", "POST", f"{zonal}/createInstances", named),
        (f"{of_groups}.createInstances", "POST", f"{regional}/createInstances", named),
        ("patch", "PATCH", regional, {"description": "new"}),
        (f"{of_groups}.delete", "DELETE", zonal, None),
    ]


def test_an_injected_failure_looks_like_the_operation_that_succeeds(emulator, api):
    for kind, verb, path, body in writes(api):
        first, second = str(uuid4()), str(uuid4())
        emulator.fail(None, 403, "quotaExceeded", when="operation")
        failed = api.wait(api.call(verb, path, body, requestId=first))
        assert api.call(verb, path, body, requestId=first) == failed
        done = api.write(verb, path, body, requestId=second)
        assert [failed[key] for key in IDENTITY] == [kind, done["targetLink"], first]
        assert [done[key] for key in IDENTITY] == [kind, done["targetLink"], second]
        assert failed.keys() - done.keys() == {"error", "httpErrorStatusCode", "httpErrorMessage"}
        assert (failed["targetId"] == done["targetId"]) == (not kind.endswith("insert"))
        assert failed["insertTime"] < failed["endTime"] <= done["insertTime"]
        scoped = api.get("aggregated/operations", filter=f'clientOperationId eq "{first[:8]}.*"')["items"].values()
        assert [operation for scope in scoped for operation in scope.get("operations", [])] == [failed]


def test_a_failed_insert_never_has_the_id_of_a_namesake(emulator, api):
    vm = Vm.create(api)
    emulator.fail("instances.insert", when="operation")
    assert api.call("POST", f"{ZONE}/instances", vm_body())["targetId"] != vm["id"]


def test_a_repeat_of_a_call_that_worked_is_not_failed(emulator, api):
    request_id = str(uuid4())
    done = api.write("POST", f"{ZONE}/disks", {"name": "d"}, requestId=request_id)
    emulator.fail("disks.insert", when="operation")
    assert api.call("POST", f"{ZONE}/disks", {"name": "d"}, requestId=request_id) == done


@pytest.mark.parametrize("request_id", ["mine", "00000000-0000-0000-0000-000000000000", uuid4().hex], ids=range(3))
def test_a_request_id_must_be_a_uuid_even_for_a_call_that_is_to_fail(emulator, api, request_id):
    emulator.fail("disks.insert", when="operation")
    with pytest.raises(RefusedError, match="valid UUID"):
        api.call("POST", f"{ZONE}/disks", {"name": "d"}, requestId=request_id)


def test_operations_are_found_by_their_target(api):
    vm, _ = Vm.create(api), Vm.create(api, name="vm2")
    vm.do("stop")
    for wanted in ('targetLink eq ".*/vm"', f"targetId = {vm['id']}"):
        found = api.get(f"{ZONE}/operations", filter=wanted)["items"]
        assert [operation["operationType"] for operation in found] == ["insert", "stop"]


def test_expiry_takes_finished_operations_and_their_request_ids(emulator, api):
    request_id = str(uuid4())
    api.write("POST", f"{ZONE}/disks", {"name": "old"}, requestId=request_id)
    emulator.advance(7200)
    recent = api.write("POST", f"{ZONE}/disks", {"name": "new"})
    running = api.call("POST", f"{ZONE}/instances", vm_body())
    emulator.control("expire", {"older_than": "1h"})
    assert api.names(f"{ZONE}/operations") == [recent["name"], running["name"]]
    emulator.control("expire", {})
    assert api.names(f"{ZONE}/operations") == [running["name"]]
    with pytest.raises(RefusedError, match="already exists"):
        api.call("POST", f"{ZONE}/disks", {"name": "old"}, requestId=request_id)
