import pytest

from tests.emulator.support import FLEX_START, NO_REPAIRS, REGION, ZONE, ManagedGroup, RefusedError

SINGLE_ZONE = {"distributionPolicy": {"targetShape": "ANY_SINGLE_ZONE"}}


def queueing_group(api, scope=ZONE, template=None, **manager):
    template = template or api.template(scheduling=FLEX_START)
    return ManagedGroup.create(api, scope, template, **{"instanceLifecyclePolicy": NO_REPAIRS} | manager)


def ask(group, **body):
    return group.api.insert(f"{group.path}/resizeRequests", name="burst", **body)


def test_a_request_waits_until_all_its_vms_fit(api, emulator):
    emulator.set_capacity("us-central1-a", "n2", 2)
    group = queueing_group(api)
    request = ask(group, resizeBy=3, requestedRunDuration={"seconds": 7200})
    assert (group.vms(), group.get()["targetSize"], api.get(request)["state"]) == ({}, 3, "ACCEPTED")
    assert api.get(request)["status"]["lastAttempt"]["error"]["errors"][0]["code"] == "ZONE_RESOURCE_POOL_EXHAUSTED"
    emulator.set_capacity("us-central1-a", "n2", 3)
    assert [api.get(request)["state"] for _ in range(2)] == ["ACCEPTED", "SUCCEEDED"]
    assert [vm["scheduling"]["maxRunDuration"] for vm in group.vms().values()] == [{"seconds": "7200"}] * 3


def test_a_finished_request_is_deleted_not_cancelled_and_leaves_its_vms(api):
    group = queueing_group(api)
    request = ask(group, instances=[{"name": "a"}, {"name": "b"}])
    group.settled()
    with pytest.raises(RefusedError, match="final state"):
        api.write("POST", f"{request}/cancel")
    api.write("DELETE", request)
    assert list(group.vms()) == ["a", "b"]


def test_an_accepted_request_freezes_the_group_until_it_is_cancelled(api, emulator):
    emulator.set_capacity("us-central1-a", "n2", 0)
    group = queueing_group(api)
    request = ask(group, instances=[{"name": "a"}])
    with pytest.raises(RefusedError, match="cannot be resized"):
        group.resize(5)
    with pytest.raises(RefusedError, match="waiting for"):
        group.do("deleteInstances", instances=["a"])
    with pytest.raises(RefusedError, match="final state"):
        api.write("DELETE", request)
    api.write("POST", f"{request}/cancel")
    assert (api.get(request)["state"], group.settled()["targetSize"], group.members()) == ("CANCELLED", 0, {})


def test_a_request_whose_vms_cannot_be_made_fails_and_gives_the_size_back(api):
    group = queueing_group(
        api, template=api.template(machineType="e2-medium", scheduling={"onHostMaintenance": "TERMINATE"})
    )
    request = ask(group, resizeBy=2)
    assert (group.settled()["targetSize"], api.get(request)["state"]) == (0, "FAILED")
    assert "e2 instances" in api.get(request)["status"]["error"]["errors"][0]["message"]


def test_a_regional_request_goes_where_room_appears(api, emulator):
    for zone in "bcf":
        emulator.set_capacity(f"us-central1-{zone}", "n2", 1)
    group = queueing_group(api, REGION, **SINGLE_ZONE)
    ask(group, resizeBy=2)
    assert not group.vms()
    emulator.set_capacity("us-central1-c", "n2", 2)
    assert [vm["zone"][-1] for vm in group.vms().values()] == ["c", "c"]


def test_requests_go_with_their_group(api, emulator):
    emulator.set_capacity("us-central1-a", "n2", 0)
    group = queueing_group(api)
    ask(group, resizeBy=1)
    api.write("DELETE", group.path)
    assert api.names(f"{queueing_group(api).path}/resizeRequests") == []


@pytest.mark.parametrize(
    ("manager", "body", "refusal"),
    [
        ({}, {"resizeBy": 1, "instances": [{"name": "a"}]}, "resizeBy"),
        ({}, {"resizeBy": -1}, "resizeBy"),
        ({}, {"resizeBy": 10**9}, "targetSize"),
        ({}, {"resizeBy": 1, "requestedRunDuration": {"seconds": 599}}, "10 minutes"),
        ({"instanceLifecyclePolicy": {}}, {"resizeBy": 1}, "DO_NOTHING"),
        ({"targetSizePolicy": {"mode": "BULK"}}, {"resizeBy": 1}, "BULK"),
        ({"scope": REGION}, {"resizeBy": 1}, "ANY_SINGLE_ZONE"),
    ],
)
def test_a_request_is_refused(api, manager, body, refusal):
    group = queueing_group(api, template=api.template(scheduling={"onHostMaintenance": "TERMINATE"}), **manager)
    with pytest.raises(RefusedError, match=f"400 .*{refusal}"):
        ask(group, **body)
