"""Real projects hold what the emulator would never make."""

import pytest

from gcefleet.emulator.background import BackgroundEmulator
from gcefleet.emulator.errors import not_found
from gcefleet.emulator.links import Link
from gcefleet.standin import RunError
from tests.commands.rehearsal.live import SKU, copy, frozen, intercept, tamper, vm_ids
from tests.emulator.lone_vms import vm_body
from tests.emulator.support import BOOT_DISK, REGION, ZONE, Client, ManagedGroup, relative

CATALOG = """
version = 1
zones = ["mars-north1-a", "us-central1-ai1a"]
accelerator_type = [{ name = "nvidia-z9", max_per_vm = 2 }]
machine_type = [{ name = "n2-giant-6", cpus = 6, memory_gb = 9, accelerator = "nvidia-z9" }]
disk_type = [{ name = "hyperdisk-next", min_gb = 5 }]
"""


def test_zones_and_types_are_learnt(copied, tmp_path):
    (tmp_path / "catalog.toml").write_text(CATALOG)
    with BackgroundEmulator(catalog=tmp_path / "catalog.toml") as source, Client(source) as live:
        source.within(lambda world: world.catalog.regions.update({"us-west1": ("us-west1-a", "us-west1-c")}))
        disk = BOOT_DISK | {"initializeParams": BOOT_DISK["initializeParams"] | {"diskType": "hyperdisk-next"}}
        template = live.template(machineType="n2-giant-6", disks=[disk], scheduling={"onHostMaintenance": "TERMINATE"})
        group = ManagedGroup.create(live, "zones/mars-north1-a", template, targetSize=1)
        group.settled()
        copy(live, copied)

        assert copied.names("zones") == live.names("zones")
        for kind in ("machineTypes/n2-giant-6", "diskTypes/hyperdisk-next", "acceleratorTypes/nvidia-z9"):
            assert copied.get(f"zones/mars-north1-a/{kind}") == live.get(f"zones/mars-north1-a/{kind}")
    twin = ManagedGroup(copied, group.path)
    twin.resize(2)
    assert [vm["status"] for vm in twin.vms().values()] == ["RUNNING"] * 2


def test_a_real_external_ip_can_move_to_another_vm(live, copied):
    tamper(live, live.insert(f"{REGION}/addresses", name="ip"), lambda address: address.update(address="203.0.113.7"))
    live.emulator.within(
        lambda world: world.external_ips.hold("203.0.113.7", Link(f"projects/p/{REGION}/addresses/ip"))
    )
    copy(live, copied)

    vm = copied.insert(
        f"{ZONE}/instances", **vm_body(networkInterfaces=[{"accessConfigs": [{"natIP": "203.0.113.7"}]}])
    )

    assert [*map(relative, copied.get(f"{REGION}/addresses/ip")["users"])] == [f"projects/p/{vm}"]


def test_the_project_s_id_is_not_taken_for_its_number(live, copied, monkeypatch):
    real = {"id": "17966956004057981335", "vmDnsSetting": "ZONAL_ONLY"}
    real["defaultServiceAccount"] = "77-compute@developer.gserviceaccount.com"
    intercept(live, monkeypatch, lambda path, answer: answer.update(real) if path.endswith("/projects/p") else None)

    copy(live, copied)

    assert copied.get("projects/p") == live.get("projects/p")
    assert copied.emulator.within(lambda world: world.project_number("p")) == "77"


def test_unknown_fields_and_values_do_no_harm(live, copied, monkeypatch):
    group = ManagedGroup.create(live, targetSize=1, autoHealingPolicies=[{"healthCheck": health_check(live)}])
    (name,) = group.vms()
    tamper(live, live.insert(f"{ZONE}/instances", **vm_body()), lambda vm: vm.update(status="DREAMING"))

    def change(path, answer):
        for member in answer.get("managedInstances", ()):
            member.update(currentAction="PONDERING", novelty={"a": [1]})
            member["instanceHealth"][0]["detailedHealthState"] = "TIMEOUT"

    intercept(live, monkeypatch, change)
    copy(live, copied)

    assert vm_ids(copied) == vm_ids(live)
    assert copied.get(f"{ZONE}/instances/vm")["status"] == "DREAMING"
    twin = ManagedGroup(copied, group.path)
    assert twin.settled()["status"]["isStable"]
    assert twin.members()[name]["instanceHealth"][0]["detailedHealthState"] == "TIMEOUT"
    twin.do("recreateInstances", instances=[f"{ZONE}/instances/{name}"])
    twin.settled()
    assert twin.members()[name]["instanceHealth"][0]["detailedHealthState"] == "HEALTHY"


def health_check(api):
    return api.insert("global/healthChecks", name="up", type="TCP", tcpHealthCheck={"port": 80})


def test_a_member_outlives_its_template(live, copied):
    old = live.template()
    group = ManagedGroup.create(live, ZONE, old, targetSize=2, updatePolicy={"replacementMethod": "RECREATE"})
    first, second = group.vms()
    group.patch(instanceTemplate=live.template(machineType="e2-small"))
    live.write("DELETE", old)

    copy(live, copied)

    twin = ManagedGroup(copied, group.path)
    assert twin.members() == group.members()
    copied.write("DELETE", f"{ZONE}/instances/{first}")
    twin.do("applyUpdatesToInstances", instances=[f"{ZONE}/instances/{second}"])
    machines = {name: vm["machineType"].rpartition("/")[2] for name, vm in twin.vms().items()}
    assert machines == {first: "n2-standard-2", second: "e2-small"}


def test_a_vm_that_was_too_new_for_the_lists_is_fetched(live, copied, monkeypatch):
    ManagedGroup.create(live, targetSize=2).settled()
    lists = ("aggregated/instances", "aggregated/disks")
    intercept(live, monkeypatch, lambda path, answer: answer.update(items={}) if path.endswith(lists) else None)

    copy(live, copied)

    assert vm_ids(copied) == vm_ids(live)
    assert copied.get(f"{ZONE}/disks") == live.get(f"{ZONE}/disks")


def test_vms_that_do_not_name_their_reservation_take_the_seats_in_use(live, copied):
    reservation = live.insert(f"{ZONE}/reservations", name="r", specificReservation=SKU | {"count": 2})
    for name in "abc":
        vm = live.insert(f"{ZONE}/instances", **vm_body(name, "c2-standard-4"))
        tamper(live, vm, lambda vm: vm["resourceStatus"].pop("reservationConsumptionInfo", None))
    live.write("DELETE", f"{ZONE}/instances/a")

    copy(live, copied)

    assert copied.get(reservation)["specificReservation"]["inUseCount"] == "1"
    copied.write("DELETE", f"{ZONE}/instances/b")
    assert copied.get(reservation)["specificReservation"]["inUseCount"] == "0"


def test_vms_in_passing_states_come_to_rest(live, copied):
    outcomes = {
        "PROVISIONING": "RUNNING",
        "REPAIRING": "RUNNING",
        "PENDING_STOP": "TERMINATED",
        "SUSPENDING": "SUSPENDED",
    }
    paths = {status: live.insert(f"{ZONE}/instances", **vm_body(f"vm-{n}")) for n, status in enumerate(outcomes)}
    for status, path in paths.items():
        tamper(live, path, lambda vm, status=status: vm.update(status=status))
    with frozen(live, copied):
        copy(live, copied)
        assert [copied.get(path)["status"] for path in paths.values()] == [*outcomes]

    copied.emulator.settle()

    assert {status: copied.get(path)["status"] for status, path in paths.items()} == outcomes


def test_an_autoscaler_outlives_its_group(live, copied):
    group = ManagedGroup.create(live)
    scaler = live.insert(f"{ZONE}/autoscalers", name="a", target=group.path, autoscalingPolicy={"maxNumReplicas": 1})
    tamper(live, scaler, lambda scaler: scaler.update(target=scaler["target"].parent / "gone"))

    copy(live, copied)

    assert copied.get(scaler)["target"].endswith("/gone")
    copied.write("DELETE", scaler)


def test_a_template_keeps_the_spelling_of_its_disk(live, copied):
    disk = {"source": f"projects/p/{REGION}/disks/shared", "mode": "READ_ONLY"}
    template = live.template(disks=[BOOT_DISK, disk])

    copy(live, copied)

    assert copied.get(template) == live.get(template)


def test_a_member_that_is_about_to_be_recreated_gets_its_new_template(live, copied):
    group = ManagedGroup.create(live, targetSize=1, updatePolicy={"replacementMethod": "RECREATE"})
    (name,) = group.vms()
    group.patch(instanceTemplate=live.template(machineType="e2-small", canIpForward=True))
    with frozen(live):
        live.call("POST", f"{group.path}/applyUpdatesToInstances", {"allInstances": True})
        tamper(live, f"{ZONE}/instances/{name}", lambda vm: vm.update(status="RUNNING"))
        copy(live, copied)

    assert ManagedGroup(copied, group.path).vms()[name]["canIpForward"]


def test_a_group_that_is_deleted_during_the_copy_is_left_out(live, copied, monkeypatch):
    ManagedGroup.create(live)
    gone = 404, not_found("g").as_response()
    intercept(live, monkeypatch, lambda path, _: gone if "/instanceGroupManagers/g" in path else None)

    copy(live, copied)

    assert copied.names(f"{ZONE}/instanceGroupManagers") == []


def test_a_vm_of_a_legacy_network_can_be_restarted(live, copied, capsys):
    vm = live.insert(f"{ZONE}/instances", **vm_body())
    live.insert("global/networks", name="legacy", autoCreateSubnetworks=False)
    nic = {"name": "nic0", "network": Link("projects/p/global/networks/legacy"), "networkIP": "10.240.0.2"}
    tamper(live, vm, lambda vm: vm.update(networkInterfaces=[nic]))

    copy(live, copied)
    copied.write("POST", f"{vm}/stop")
    copied.write("POST", f"{vm}/start")

    assert copied.get(vm)["networkInterfaces"][0]["networkIP"] == "10.240.0.2"
    assert "subnetworks/legacy, so the copy has a substitute" in capsys.readouterr().err


def test_a_resource_that_makes_no_sense_is_an_error(live, copied):
    tamper(live, live.insert(f"{ZONE}/instances", **vm_body()), lambda vm: vm.update(machineType=None))
    with pytest.raises(RunError, match=r"cannot be copied.*machineType"):
        copy(live, copied)
