from datetime import UTC, datetime, timedelta

import pytest

from tests.emulator.lone_vms import Vm
from tests.emulator.support import NO_REPAIRS, REGION, ZONE, ManagedGroup, RefusedError, relative

DAY = 86400
N2 = {"machineType": "n2-standard-2"}
BOUND = {"provisioningModel": "RESERVATION_BOUND", "instanceTerminationAction": "DELETE"}


def in_days(days):
    return (datetime.now(UTC) + timedelta(days=days)).strftime("%Y-%m-%dT00:00:00Z")


def naming(name):
    key = "compute.googleapis.com/reservation-name"
    return {"consumeReservationType": "SPECIFIC_RESERVATION", "key": key, "values": [name]}


def reserve(api, count=2, name="pool", **body):
    sku = {"count": count, "instanceProperties": N2}
    return api.insert(f"{ZONE}/reservations", name=name, **{"specificReservation": sku} | body)


def request_future(api, **body):
    defaults = {
        "name": "later",
        "specificSkuProperties": {"totalCount": 2, "instanceProperties": N2},
        "timeWindow": {"startTime": in_days(10), "duration": {"seconds": 2 * DAY}},
    }
    return api.insert(f"{ZONE}/futureReservations", **defaults | body)


def book_calendar(api):
    terms = {"reservationMode": "CALENDAR", "specificReservationRequired": True, "reservationName": "block"}
    return request_future(api, planningStatus="SUBMITTED", **terms)


def fleet(api, size, name="g", **properties):
    group = ManagedGroup.create(api, template=api.template(**properties), name=name, targetSize=size)
    group.settled()
    return group


def in_use(api, reservation):
    return int(api.get(reservation)["specificReservation"]["inUseCount"])


def failures(group):
    return [m["lastAttempt"]["errors"]["errors"][0]["message"] for m in group.members().values() if "lastAttempt" in m]


def state(api, future):
    return api.get(future)["status"]["procurementStatus"]


def test_a_new_reservation_reads_as_recorded(api):
    reservation = api.get(reserve(api))
    assert reservation["specificReservation"] == {
        "count": "2",
        "assuredCount": "2",
        "inUseCount": "0",
        "instanceProperties": N2,
    }
    assert (reservation["status"], reservation["shareSettings"]) == ("READY", {"shareType": "LOCAL"})
    assert reservation["resourceStatus"] == {"specificSkuAllocation": {}}


def test_a_reservation_takes_its_shape_from_a_template(api):
    template = api.template(minCpuPlatform="Intel Ice Lake")
    reservation = api.get(reserve(api, specificReservation={"count": 1, "sourceInstanceTemplate": template}))
    assert reservation["specificReservation"]["instanceProperties"] == N2 | {"minCpuPlatform": "Intel Ice Lake"}
    assert reservation["resourceStatus"]["specificSkuAllocation"]["sourceInstanceTemplateId"] == api.get(template)["id"]


def test_reserved_machines_are_kept_from_others_in_a_stockout(api, emulator):
    emulator.set_capacity("us-central1-a", "n2", 2)
    reservation = reserve(api)
    assert not fleet(api, 1, "spot", scheduling={"provisioningModel": "SPOT"}).vms()
    assert len(fleet(api, 3).vms()) == in_use(api, reservation) == 2
    failed = api.wait(api.call("POST", f"{reservation}/resize", {"specificSkuCount": 3}))
    assert failed["error"]["errors"][0]["code"] == "ZONE_RESOURCE_POOL_EXHAUSTED"


def test_an_automatic_reservation_gathers_running_vms_and_leaves_them_running(api, emulator):
    emulator.set_capacity("us-central1-a", "n2", 3)
    group = fleet(api, 3)
    reservation = reserve(api)
    assert in_use(api, reservation) == 2
    api.write("POST", f"{reservation}/resize", {"specificSkuCount": 1})
    assert in_use(api, reservation) == 1
    api.write("DELETE", reservation)
    group.resize(4)
    assert [vm["resourceStatus"].get("reservationConsumptionInfo") for vm in group.vms().values()] == [None] * 3


def test_a_specific_reservation_serves_only_those_that_name_it(api):
    reservation = reserve(api, specificReservationRequired=True)
    fleet(api, 1, "other")
    assert in_use(api, reservation) == 0
    group = fleet(api, 3, reservationAffinity=naming("pool"))
    assert in_use(api, reservation) == 2
    assert "'pool' does not have available resources" in failures(group)[0]
    with pytest.raises(RefusedError, match="resourceInUse"):
        api.write("DELETE", reservation)
    with pytest.raises(RefusedError, match="less than the number of VMs"):
        api.write("POST", f"{reservation}/resize", {"specificSkuCount": 1})
    api.write("DELETE", group.path)
    api.write("DELETE", reservation)


def test_a_lone_vm_gives_its_place_up_while_it_is_stopped(api):
    reservation = reserve(api, 1, specificReservationRequired=True)
    vm = Vm.create(api, reservationAffinity=naming("pool"))
    assert vm["resourceStatus"]["reservationConsumptionInfo"]["consumedReservation"].endswith("/pool")
    vm.do("stop")
    assert in_use(api, reservation) == 0
    Vm.create(api, name="rival", reservationAffinity=naming("pool"))
    assert "not have available" in api.wait(api.call("POST", f"{vm.path}/start"))["error"]["errors"][0]["message"]


def test_a_reservation_has_no_blocks(api):
    assert api.names(f"{reserve(api)}/reservationBlocks") == []
    with pytest.raises(RefusedError, match="404"):
        api.get(f"{ZONE}/reservations/missing/reservationBlocks")


def test_an_automatic_reservation_cannot_be_named(api):
    reserve(api)
    assert "specificReservationRequired is not set" in failures(fleet(api, 1, reservationAffinity=naming("pool")))[0]


def test_sharing_is_changed_project_by_project(api):
    sharing = {"shareType": "SPECIFIC_PROJECTS", "projectMap": {"stranger": {}}}
    body = {"specificReservation": {"count": 1, "instanceProperties": N2}, "shareSettings": sharing}
    reservation = api.insert(
        f"projects/owner/{ZONE}/reservations", name="pool", specificReservationRequired=True, **body
    )
    group = fleet(api, 1, reservationAffinity=naming("projects/owner/reservations/pool"))
    assert not group.vms()
    paths = ["shareSettings.projectMap.p", "shareSettings.projectMap.stranger"]
    api.write("PATCH", reservation, {"shareSettings": {"projectMap": {"p": {}}}}, paths=paths)
    assert list(api.get(reservation)["shareSettings"]["projectMap"]) == [api.get("projects/p")["id"]]
    assert len(group.vms()) == 1


def test_a_reservation_ends_at_its_latest_delete_time(api, emulator):
    reservation = reserve(api, deleteAfterDuration={"seconds": DAY})
    api.write("PATCH", reservation, {"deleteAfterDuration": {"seconds": 3 * DAY}}, updateMask="deleteAfterDuration")
    emulator.settle()
    emulator.advance(2 * DAY)
    assert "deleteAtTime" in api.get(reservation)
    emulator.advance(2 * DAY)
    assert api.names(f"{ZONE}/reservations") == []


def test_a_compact_policy_serves_one_specific_reservation(api):
    policy = api.insert(f"{REGION}/resourcePolicies", name="close", groupPlacementPolicy={"collocation": "COLLOCATED"})
    with pytest.raises(RefusedError, match="needs specificReservationRequired"):
        reserve(api, resourcePolicies={"policy": policy})
    reserve(api, resourcePolicies={"policy": policy}, specificReservationRequired=True)
    with pytest.raises(RefusedError, match="Another reservation"):
        reserve(api, name="second", resourcePolicies={"policy": policy}, specificReservationRequired=True)


def test_a_draft_is_updated_as_recorded(api):
    future = request_future(api)
    assert (state(api, future), api.get(future)["timeWindow"]["endTime"]) == ("DRAFTING", in_days(12))
    body = {"autoDeleteAutoCreatedReservations": True, "timeWindow": {"duration": {"seconds": DAY}}}
    api.write("PATCH", future, body, updateMask="auto_delete_auto_created_reservations,time_window.duration")
    updated = api.get(future)
    assert updated["timeWindow"] == {"startTime": in_days(10), "endTime": in_days(11)}
    assert updated["autoCreatedReservationsDeleteTime"] == in_days(11)
    assert "autoDeleteAutoCreatedReservations" not in updated


def test_a_submitted_draft_is_delivered_at_its_start_and_not_before(api, emulator):
    future = request_future(api, namePrefix="batch")
    api.write("PATCH", future, {"planningStatus": "SUBMITTED"}, updateMask="planningStatus")
    emulator.settle()
    assert (state(api, future), api.names(f"{ZONE}/reservations")) == ("APPROVED", [])
    emulator.advance(11 * DAY)
    (delivered,) = api.get(future)["status"]["autoCreatedReservations"]
    assert api.get(relative(delivered))["name"].startswith("batch-")


def test_a_cancelled_or_declined_request_delivers_nothing(api, emulator):
    future = book_calendar(api)
    api.write("POST", f"{future}/cancel")
    emulator.set_capacity("us-central1-a", "n2", 1)
    declined = request_future(api, name="too-many", planningStatus="SUBMITTED")
    emulator.advance(11 * DAY)
    assert (state(api, future), state(api, declined)) == ("CANCELLED", "DECLINED")
    assert api.names(f"{ZONE}/reservations") == []


def test_a_calendar_window_opens_for_the_vms_that_name_it_and_takes_them_when_it_closes(api, emulator):
    future = book_calendar(api)
    template = api.template(scheduling=BOUND, reservationAffinity=naming("block"))
    group = ManagedGroup.create(api, template=template, targetSize=2, instanceLifecyclePolicy=NO_REPAIRS)
    assert len(group.vms()) == in_use(api, f"{ZONE}/reservations/block") == 2
    assert state(api, future) == "FULFILLED"
    with pytest.raises(RefusedError, match="before its end time"):
        api.write("DELETE", future)
    emulator.advance(2 * DAY)
    assert (group.vms(), api.names(f"{ZONE}/reservations")) == ({}, [])


def test_deleting_an_idle_fulfilled_request_waits_out_its_window(api):
    future = book_calendar(api)
    api.write("DELETE", Vm.create(api, scheduling=BOUND, reservationAffinity=naming("block")).path)
    assert api.write("DELETE", future)["endTime"] > in_days(11)
    assert api.names(f"{ZONE}/reservations") == []


@pytest.mark.parametrize(
    "window",
    [
        {"startTime": "2001-01-01T00:00:00Z", "duration": {"seconds": DAY}},
        {"startTime": "soon", "duration": {"seconds": DAY}},
        {"startTime": in_days(5), "endTime": in_days(4)},
        {"startTime": in_days(5), "duration": {"seconds": 2**62}},
        {"startTime": in_days(5)},
    ],
)
def test_a_bad_time_window_is_refused(api, window):
    with pytest.raises(RefusedError, match=r"400 .*timeWindow"):
        request_future(api, timeWindow=window)


@pytest.mark.parametrize("kind", ["promised", "delivered", "dense"])
def test_a_vm_must_be_bound_to_a_calendar_or_dense_reservation(emulator, api, kind):
    if kind == "dense":
        reserve(api, name="block", specificReservationRequired=True, deploymentType="DENSE")
    else:
        future = book_calendar(api)
    if kind == "delivered":
        emulator.control("advance", {"to": api.get(future)["timeWindow"]["startTime"]})
    affinity = naming("block")
    with pytest.raises(RefusedError, match=r"400 invalid: .*'STANDARD'\. Instances consuming DENSE reservations"):
        Vm.create(api, reservationAffinity=affinity)
    assert "must use provisioningModel RESERVATION_BOUND" in failures(fleet(api, 1, reservationAffinity=affinity))[0]
