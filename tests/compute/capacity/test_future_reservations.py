"""Future reservations, and the VMs that are bound to one in calendar mode."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.e2e.official.samples_capacity import shared_with
from tests.support.cloud import IN_ZONE
from tests.support.group_site import summaries
from tests.support.template_configs import GLOBAL, template
from tests.support.terraform import PROJECT, ZONE

PATH = f"{IN_ZONE}/futureReservations/launch"


def in_days(days):
    return f"{datetime.now(UTC) + timedelta(days=days):%Y-%m-%dT%H}:00:00Z"


def vms(count, machine_type="n2-standard-4"):
    return [{"total_count": str(count), "instance_properties": [{"machine_type": machine_type}]}]


WEEK = [{"start_time": in_days(10), "duration": [{"seconds": str(7 * 86400)}]}]
DRAFT = {"name": "launch", "name_prefix": "launch", "time_window": WEEK, "specific_sku_properties": vms(2)}


@pytest.fixture
def draft(driver):
    return driver.create("future_reservation", **DRAFT)


def test_life_cycle(draft, cloud):
    assert (draft.plan().action, draft["status"][0]["procurement_status"]) == ("no-op", "DRAFTING")
    draft.destroy()
    assert cloud.get(PATH) is None


@pytest.mark.parametrize(
    ("edit", "key"),
    [
        ({"description": "Launch"}, "description"),
        ({"name_prefix": "other"}, "namePrefix"),
        ({"specific_sku_properties": vms(3)}, "specificSkuProperties"),
        ({"time_window": [{"start_time": in_days(11), "end_time": in_days(30)}]}, "timeWindow"),
        ({"time_window": [WEEK[0] | {"duration": [{"seconds": str(9 * 86400)}]}]}, "timeWindow"),
        ({"planning_status": "SUBMITTED"}, "planningStatus"),
        ({"specific_reservation_required": True}, "specificReservationRequired"),
    ],
)
def test_an_edit_is_made_in_place(draft, cloud, edit, key):
    before = cloud.get(PATH)
    assert (draft.edit(**edit).action, draft.plan().action) == ("update", "no-op")
    after = cloud.get(PATH)
    assert (after["id"], after[key] != before.get(key)) == (before["id"], True)


def test_what_is_not_read_back_is_sent_and_kept(draft, cloud):
    for wanted in (True, False):
        assert draft.edit(auto_delete_auto_created_reservations=wanted).action == "update"
        assert (
            cloud.calls("futureReservations.update")[-1].body.get("autoDeleteAutoCreatedReservations", False) is wanted
        )
        assert draft.plan().action == "no-op"


def test_a_shape_from_a_template_follows_it(driver, cloud):
    draft = driver.resource("future_reservation")
    small, large = (driver.create(GLOBAL, **template(name=f"n{n}", machine_type=f"n2-standard-{n}")) for n in (2, 8))
    for count, source in (("1", small), ("2", small), ("2", large)):
        wanted = [{"total_count": count, "source_instance_template": source["self_link"]}]
        draft.apply(DRAFT | {"specific_sku_properties": wanted})
        assert draft.plan().action == "no-op"
        sent = cloud.get(PATH)["specificSkuProperties"]
        assert (sent["totalCount"], sent["instanceProperties"]["machineType"]) == (count, source["machine_type"])


def test_drift_is_undone(draft, cloud):
    cloud.write("PATCH", f"{PATH}?updateMask=description", {"name": "launch", "description": "By hand"})
    assert (draft.apply().action, cloud.get(PATH).get("description", "")) == ("update", "")


def test_a_replacement_needs_consent(draft):
    edit = {"share_settings": shared_with("team-a")}
    assert summaries(draft.edit(check=False, **edit).errors) == ["This would release reserved capacity"]
    assert (draft.edit(deletion_policy="DELETE", **edit).action, draft.plan().action) == ("replace", "no-op")


def test_import(driver, draft):
    forms = (draft["self_link"], f"{PROJECT}/{ZONE}/launch", f"{ZONE}/launch", "launch")
    for way in [*((form,) for form in forms), ("", draft.stored.identity)]:
        imported = driver.resource("future_reservation")
        imported.import_(*way)
        assert imported.plan(DRAFT).action == "no-op"
        assert imported.plan(DRAFT | {"params": [{"resource_manager_tags": {"k": "v"}}]}).action == "update"


def test_a_bound_vm_consumes_a_calendar_reservation(driver, emulator, cloud):
    calendar = driver.create(
        "future_reservation",
        name="launch",
        reservation_mode="CALENDAR",
        reservation_name="block",
        planning_status="SUBMITTED",
        deployment_type="DENSE",
        specific_reservation_required=True,
        auto_delete_auto_created_reservations=True,
        time_window=WEEK,
        specific_sku_properties=vms(1, "a3-ultragpu-8g"),
    )
    emulator.advance(11 * 86400)
    assert (calendar.plan().action, calendar["status"][0]["procurement_status"]) == ("no-op", "FULFILLED")

    target = {"key": "compute.googleapis.com/reservation-name", "values": [calendar["reservation_name"]]}
    trainer = driver.create(
        "instance",
        name="trainer",
        machine_type="a3-ultragpu-8g",
        boot_disk=[{"initialize_params": [{"image": "debian-cloud/debian-12"}]}],
        network_interface=[{"network": "default"}],
        scheduling=[{"provisioning_model": "RESERVATION_BOUND", "instance_termination_action": "DELETE"}],
        reservation_affinity=[{"type": "SPECIFIC_RESERVATION", "specific_reservation": [target]}],
    )
    assert (trainer["current_status"], trainer.plan().action) == ("RUNNING", "no-op")
    block = driver.data("reservation", name="block", zone=ZONE).state
    assert block["specific_reservation"][0]["in_use_count"] == 1
