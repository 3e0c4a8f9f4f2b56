import asyncio
from itertools import count
from types import SimpleNamespace

import pytest

from tests.emulator.lone_vms import error_code, vm_body
from tests.emulator.support import FLEX_START, NO_REPAIRS, ZONE, ManagedGroup, RefusedError, relative

VMS = f"{ZONE}/instances"
SPOT = {"provisioningModel": "SPOT", "automaticRestart": False, "onHostMaintenance": "TERMINATE"}
HERE = "us-central1-a"
NO_RESERVATION = {"consumeReservationType": "NO_RESERVATION"}


def insert(api, name, **fields):
    return api.wait(api.call("POST", VMS, vm_body(name, **fields)))


def running(api):
    return api.names(VMS, filter="status = RUNNING")


def test_a_manual_clock_moves_only_when_advanced(emulator, api):
    emulator.control("clock", mode="manual")
    operation = api.call("POST", VMS, vm_body())
    assert [api.wait(operation)["status"], api.get(f"{VMS}/vm")["status"]] == ["RUNNING", "STAGING"]
    emulator.control("advance", by="24s")
    assert api.wait(operation)["status"] == "RUNNING"
    assert emulator.control("advance", to="2026-01-01T00:01:00Z")["now"] == "2026-01-01T00:01:00Z"
    assert (api.wait(operation)["status"], running(api)) == ("DONE", ["vm"])


def test_a_real_clock_follows_the_wall_at_its_speed(emulator, api, monkeypatch):
    wall = SimpleNamespace(seconds=0)
    monkeypatch.setattr("gcefleet.emulator.api.time", SimpleNamespace(monotonic=lambda: wall.seconds))
    emulator.control("clock", mode="real", speed=60)
    operation = api.call("POST", VMS, vm_body())
    assert api.get(relative(operation["selfLink"]))["status"] == "RUNNING"
    wall.seconds = 2
    assert api.wait(operation)["status"] == "DONE"
    assert emulator.control("status")["now"] == "2026-01-01T00:02:00.001Z"


def test_a_wait_under_a_real_clock_is_one_call_that_lasts_until_the_end(emulator, api, monkeypatch):
    wall = count()  # Each look at it lets a second pass.
    monkeypatch.setattr("gcefleet.emulator.api.time", SimpleNamespace(monotonic=lambda: next(wall)))
    emulator.control("clock", mode="real", speed=5)
    emulator.control("fault", method="*.wait", status=503, skip=1)
    assert insert(api, "vm")["status"] == "DONE"
    assert [call.method_id for call in emulator.calls] == ["instances.insert", "zoneOperations.wait"]


def test_a_wait_under_a_real_clock_gives_up_at_its_limit(emulator, api, monkeypatch):
    monkeypatch.setattr("gcefleet.emulator.http.MAX_WAIT_SECONDS", 0.01)
    emulator.control("scenario", clock={"mode": "real"}, timing={"operation": "1d"})
    assert insert(api, "vm")["status"] == "RUNNING"


def test_the_operation_time_also_lengthens_slow_operations(emulator, api):
    emulator.control("timing", operation="10m")
    api.template()
    assert emulator.control("status")["now"].startswith("2026-01-01T00:10:00")
    insert(api, "vm")
    assert emulator.control("status")["now"].startswith("2026-01-01T00:20:00")


def test_the_round_trip_delays_each_call(emulator, api, monkeypatch):
    delays, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: delays.append(seconds) or sleep(0))
    emulator.control("timing", round_trip="150ms")
    api.get(VMS)
    api.get(VMS)
    assert delays == [0.15, 0.15]


def test_overlapping_stockouts_end_one_by_one_and_leave_the_capacity_as_it_was(emulator, api):
    emulator.control("capacity", location="us-central1", family="N2", vms=2)
    emulator.control("stockout", location=HERE, family="n2", after="1h", lasts="2h")
    emulator.control("stockout", location="us-central1", at="2026-01-01T02:00:00Z", lasts="2h")
    outcomes = []
    for hour in range(6):
        outcomes.append("error" not in insert(api, f"vm-{hour}"))
        emulator.control("advance", by="1h")
    assert outcomes == [True, False, False, False, True, False]
    emulator.control("capacity", location=HERE, family="n2", vms="unlimited")
    assert "error" not in insert(api, "last")


def test_a_stockout_of_one_provisioning_model_spares_the_others(emulator, api):
    status = emulator.control("stockout", location=HERE, provisioning_model="STANDARD", lasts="1h")
    assert status["stockouts"] == [{"location": HERE, "family": None, "provisioning_model": "STANDARD"}]
    assert ["error" in each for each in (insert(api, "usual"), insert(api, "spot", scheduling=SPOT))] == [True, False]
    emulator.control("advance", by="1h")
    assert "error" not in insert(api, "usual")


def test_a_group_starts_when_the_stockout_ends_not_when_the_advance_does(emulator, api):
    emulator.control("stockout", location=HERE, lasts="3h")
    ManagedGroup.create(api, targetSize=1)
    emulator.control("advance", by="3000d")
    [vm] = api.get(VMS)["items"]
    assert vm["lastStartTimestamp"].startswith("2025-12-31T19:00:30")


def test_a_jumping_clock_takes_a_waiting_group_to_the_end_of_a_stockout(emulator, api):
    emulator.control("stockout", location=HERE, lasts="2d")
    group = ManagedGroup.create(
        api,
        template=api.template(scheduling=FLEX_START, reservationAffinity=NO_RESERVATION),
        targetSize=2,
        instanceLifecyclePolicy=NO_REPAIRS,
    )
    assert [group.get()["status"]["isStable"] for _ in range(3)] == [False, False, True]
    assert emulator.control("status")["now"].startswith("2026-01-03T00:00")


@pytest.mark.parametrize(("lasts", "starts"), [("1h", True), ("30d", False)])
def test_one_wait_takes_a_queueing_vm_to_its_capacity_or_its_deadline(emulator, api, lasts, starts):
    emulator.control("stockout", location=HERE, lasts=lasts)
    params = {"requestValidForDuration": {"seconds": 7200}}
    operation = insert(api, "vm", scheduling=FLEX_START, reservationAffinity=NO_RESERVATION, params=params)
    assert (operation["status"], "error" not in operation) == ("DONE", starts)
    assert emulator.control("status")["now"].startswith("2026-01-01T01:0" if starts else "2026-01-01T02:0")


def test_only_a_jumping_clock_goes_to_a_calendar_window(emulator, api):
    machines = {"totalCount": 1, "instanceProperties": {"machineType": "n2-standard-2"}}
    window = {"startTime": "2026-02-01T00:00:00Z", "endTime": "2026-02-09T00:00:00Z"}
    terms = {"planningStatus": "SUBMITTED", "reservationName": "r", "specificReservationRequired": True}
    future = api.insert(
        f"{ZONE}/futureReservations", name="f", specificSkuProperties=machines, timeWindow=window, **terms
    )
    emulator.control("clock", mode="manual")
    affinity = {"consumeReservationType": "SPECIFIC_RESERVATION", "key": "compute.googleapis.com/reservation-name"}
    operation = api.call("POST", VMS, vm_body(reservationAffinity=affinity | {"values": ["r"]}))
    assert emulator.control("settle")["now"].startswith("2026-01-01")
    assert "error" in api.get(relative(operation["selfLink"]))
    emulator.control("advance", to="2026-02-02T00:00:00Z")
    with pytest.raises(RefusedError, match="before its end time"):
        api.call("DELETE", future)


def test_a_quota_is_raised_on_time(emulator, api):
    limits = [{"limit": 0}, {"limit": 2, "after": "1h"}]
    emulator.control("scenario", quota=[{"location": "us-central1", "metric": "N2_CPUS"} | each for each in limits])
    assert error_code(insert(api, "early")) == "QUOTA_EXCEEDED"
    emulator.control("advance", by="1h")
    assert "error" not in insert(api, "late")


def test_preemption_takes_only_the_spot_vms_that_are_meant(emulator, api):
    for name in ("spot-1", "spot-2", "spot-3", "other"):
        insert(api, name, scheduling=SPOT)
    insert(api, "spot-in-name-only")
    ManagedGroup.create(api, template=api.template(), targetSize=0)
    for elsewhere in ({"location": "europe-west1"}, {"project": "q"}, {"group": "g"}):
        assert emulator.control("preempt", **elsewhere)["preempted"] == []
    assert len(emulator.control("preempt", name="spot-*", count=2)["preempted"]) == 2
    emulator.control("preempt", name="spot-*", after="1h")
    assert len(running(api)) == 3
    emulator.control("advance", by="1h")
    assert running(api) == ["other", "spot-in-name-only"]


def test_a_group_repairs_its_preempted_member(emulator, api):
    group = ManagedGroup.create(api, template=api.template(scheduling=SPOT), targetSize=2)
    emulator.control("settle")
    emulator.control("preempt", group="g", count=1)
    assert not group.get()["status"]["isStable"]
    emulator.control("advance", by="5m")
    assert len(running(api)) == 2


def test_clearing_ends_what_is_in_force_and_calls_off_what_is_to_come(emulator, api):
    emulator.control("stockout", location=HERE, lasts="1h")
    emulator.control("fault", status=503, after="1h")
    status = emulator.control("clear", only="stockout")
    assert (status["stockouts"], status["scheduled"]) == ([], {"fault": 1})
    emulator.control("clear")
    emulator.control("advance", by="2h")
    assert "error" not in insert(api, "vm")
