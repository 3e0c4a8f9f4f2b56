"""Making, starting, stopping and deleting VMs that stand alone."""

import pytest

from tests.emulator.lone_vms import SCRATCH, TERMINATE, Vm, error_code, gpus, machine, vm_body
from tests.emulator.support import BOOT_DISK, FLEX_START, REGION, ZONE, RefusedError, metadata_of, relative

INSTANCES = f"{ZONE}/instances"


def queued(api, seconds, **fields):
    params = {"requestValidForDuration": {"seconds": seconds}}
    return api.call("POST", INSTANCES, vm_body(shape="g2-standard-4", scheduling=FLEX_START, params=params, **fields))


def test_new_vm_has_the_recorded_defaults(api):
    vm = Vm.create(api, shape="n1-standard-1", serviceAccounts=[{"email": "default"}], params={}).get()
    assert vm["status"] == "RUNNING"
    assert vm["scheduling"] == {
        "automaticRestart": True,
        "onHostMaintenance": "MIGRATE",
        "preemptible": False,
        "provisioningModel": "STANDARD",
    }
    assert vm["serviceAccounts"][0]["email"] == api.get("projects/p")["defaultServiceAccount"]
    assert not {"params", "canIpForward", "reservationAffinity"} & vm.keys()
    (disk,) = vm["disks"]
    assert (disk["deviceName"], disk["interface"]) == ("persistent-disk-0", "SCSI")
    assert disk["source"].endswith("/disks/vm")
    assert "initializeParams" not in disk


def test_reading_a_booting_vm_shows_it_at_work_and_then_running(api):
    api.call("POST", INSTANCES, vm_body())
    assert [api.get(f"{INSTANCES}/vm")["status"] for _ in range(2)] == ["STAGING", "RUNNING"]


def test_machine_type_brings_its_gpus_and_local_ssds(api):
    vm = Vm.create(api, shape="a3-highgpu-8g", scheduling=TERMINATE).get()
    (gpu,) = vm["guestAccelerators"]
    assert (relative(gpu["acceleratorType"]), gpu["acceleratorCount"]) == (
        f"projects/p/{ZONE}/acceleratorTypes/nvidia-h100-80gb",
        8,
    )
    ssds = [(disk["deviceName"], disk["interface"], disk["diskSizeGb"]) for disk in vm["disks"][1:]]
    assert ssds == [(f"local-ssd-{number}", "NVME", "375") for number in range(16)]


@pytest.mark.parametrize(
    ("fields", "refusal"),
    [
        ({"machineType": "n2-standard-2"}, "URL is malformed"),
        ({"machineType": "zones/us-east1-b/machineTypes/e2-small"}, "same zone"),
        ({"shape": "a2-highgpu-1g"}, "do not support live migration"),
        ({"shape": "e2-small", "scheduling": TERMINATE}, "e2 instances"),
        ({"guestAccelerators": gpus("nvidia-tesla-t4"), "scheduling": TERMINATE}, "not compatible"),
        ({"scheduling": {"preemptible": True, "automaticRestart": True}}, "preemptible be false"),
        ({"scheduling": FLEX_START | {"onHostMaintenance": ""}}, "But was MIGRATE"),
        ({"scheduling": {"provisioningModel": "RESERVATION_BOUND"}}, "SPECIFIC_RESERVATION"),
        ({"params": {"requestValidForDuration": {"seconds": 90}}}, "Only a FLEX_START"),
        ({"scheduling": FLEX_START, "params": {"requestValidForDuration": {"seconds": 89}}}, "between 90 and 7200"),
        ({"hostname": "bare"}, "fully qualified"),
        ({"disks": [{"initializeParams": {}}]}, "must be a boot disk"),
        ({"disks": [BOOT_DISK, {"source": f"{ZONE}/disks/none"}]}, "404"),
        ({"networkInterfaces": [{"vlan": 5}]}, "follow its parent"),
    ],
)
def test_refused_vm_leaves_nothing(api, fields, refusal):
    with pytest.raises(RefusedError, match=refusal):
        Vm.create(api, **fields)
    assert api.names(INSTANCES) == api.names(f"{ZONE}/disks") == []


def test_what_only_deserves_a_warning_is_accepted(api):
    assert Vm.create(api, name="a", scheduling=FLEX_START)["status"] == "RUNNING"
    assert Vm.create(api, name="b", shape="a4-highgpu-8g", scheduling=TERMINATE)["status"] == "RUNNING"
    spot = {"provisioningModel": "SPOT", "preemptible": False}
    assert Vm.create(api, name="c", scheduling=spot)["scheduling"]["onHostMaintenance"] == "TERMINATE"


@pytest.mark.parametrize("scope", ["global", REGION])
def test_request_is_laid_over_its_template(api, scope):
    template = api.template(
        scope,
        labels={"a": "1"},
        tags={"items": ["old"]},
        metadata={"items": [{"key": "k", "value": "v"}]},
        scheduling={"automaticRestart": False},
        serviceAccounts=[{"email": "robot@example.com"}],
    )
    by_id = f"{scope}/instanceTemplates/{api.get(template)['id']}"
    body = {"name": "vm", "machineType": machine("e2-small"), "labels": {"b": "2"}, "tags": {"items": ["new"]}}
    api.write("POST", INSTANCES, body | {"serviceAccounts": []}, sourceInstanceTemplate=by_id)
    vm = api.get(f"{INSTANCES}/vm")
    assert vm["machineType"].endswith("/e2-small")
    assert (vm["labels"], vm["tags"]["items"], metadata_of(vm)) == ({"b": "2"}, ["new"], {"k": "v"})
    assert vm["scheduling"]["automaticRestart"] is False
    assert "serviceAccounts" not in vm
    assert api.get(template)["properties"]["labels"] == {"a": "1"}


def test_stockout_fails_the_operation_and_spares_only_existing_disks(emulator, api):
    emulator.set_capacity("us-central1-a", "n2", 0)
    data = api.insert(f"{ZONE}/disks", name="data")
    body = vm_body(disks=[BOOT_DISK | {"autoDelete": False}, {"source": data, "autoDelete": True}])
    assert error_code(api.wait(api.call("POST", INSTANCES, body))) == "ZONE_RESOURCE_POOL_EXHAUSTED"
    assert (api.names(INSTANCES), api.names(f"{ZONE}/disks")) == ([], ["data"])


def test_flex_start_vm_queues_until_there_is_room(emulator, api):
    emulator.set_capacity("us-central1-a", "g2", 0)
    operation = queued(api, 3600)
    assert api.wait(operation)["status"] == "RUNNING"
    assert api.get(f"{INSTANCES}/vm")["status"] == "PENDING"
    emulator.set_capacity("us-central1-a", "g2", 1)
    done = api.wait(operation)
    assert (done["status"], done.get("error")) == ("DONE", None)
    assert api.get(f"{INSTANCES}/vm")["status"] == "RUNNING"


def test_flex_start_vm_goes_when_its_wait_ends(emulator, api):
    emulator.set_capacity("us-central1-a", "g2", 0)
    operation = queued(api, 300)
    polls = [api.wait(operation) for _ in range(3)]
    assert [poll["status"] for poll in polls] == ["RUNNING", "RUNNING", "DONE"]
    assert error_code(polls[-1]) == "ZONE_RESOURCE_POOL_EXHAUSTED"
    assert api.names(INSTANCES) == api.names(f"{ZONE}/disks") == []


def test_deleting_a_queued_vm_ends_its_insert(emulator, api):
    emulator.set_capacity("us-central1-a", "g2", 0)
    operation = queued(api, 3600)
    api.write("DELETE", f"{INSTANCES}/vm")
    assert error_code(api.wait(operation)) == "RESOURCE_NOT_FOUND"


def test_stopped_vm_gives_up_its_capacity(emulator, api):
    emulator.set_capacity("us-central1-a", "n2", 1)
    first = Vm.create(api, name="first")
    first.do("stop")
    Vm.create(api, name="second")
    assert error_code(api.wait(api.call("POST", f"{first.path}/start"))) == "ZONE_RESOURCE_POOL_EXHAUSTED"
    assert first["status"] == "TERMINATED"


def test_each_state_is_left_by_its_own_method(api):
    vm = Vm.create(api)
    steps = [("reset", "RUNNING", "resume"), ("suspend", "SUSPENDED", "start"), ("resume", "RUNNING", "resume")]
    for verb, status, wrong in [*steps, ("stop", "TERMINATED", "reset"), ("start", "RUNNING", "resume")]:
        vm.do(verb)
        assert vm["status"] == status
        with pytest.raises(RefusedError, match="not ready"):
            vm.do(wrong)


@pytest.mark.parametrize("verb", ["stop", "suspend"])
def test_local_ssd_needs_a_choice(api, verb):
    vm = Vm.create(api, disks=[BOOT_DISK, SCRATCH])
    with pytest.raises(RefusedError, match="discard-local-ssd"):
        vm.do(verb)
    vm.do(verb, discardLocalSsd="false")
    assert vm["status"] != "RUNNING"


def test_titanium_ssd_cannot_be_kept(api):
    vm = Vm.create(api, shape="c4-standard-4-lssd")
    with pytest.raises(RefusedError, match="Titanium"):
        vm.do("stop", discardLocalSsd="false")


def test_protected_vm_is_deleted_only_once_unprotected(api):
    vm = Vm.create(api, deletionProtection=True)
    with pytest.raises(RefusedError, match="protected against deletion"):
        api.call("DELETE", vm.path)
    vm.do("setDeletionProtection", deletionProtection="false")
    api.write("DELETE", vm.path)
    assert api.names(INSTANCES) == api.names(f"{ZONE}/disks") == []
