"""gcloud takes seconds to start, so `make test` runs only the scenarios without the `more_gcloud` mark."""

import pytest

from tests.emulator.clients.gcloud import GcloudError
from tests.emulator.support import NO_REPAIRS, REGION, ZONE, ManagedGroup, metadata_of

MANAGED = "instance-groups managed"
FLEX_START = (
    "--machine-type g2-standard-4 --provisioning-model FLEX_START --max-run-duration 1h --maintenance-policy TERMINATE"
    " --instance-termination-action DELETE --reservation-affinity none"
)


def test_stateful_group(gcloud, api):
    gcloud(f"{MANAGED} create g --template {api.template().rpartition('/')[2]} --size 0")
    gcloud(f"{MANAGED} create-instance g --instance db --stateful-metadata role=replica")
    gcloud(f"{MANAGED} instance-configs update g --instance db --stateful-metadata role=primary")
    assert "Group is stable" in gcloud.text(f"{MANAGED} wait-until g --stable")
    [vm] = gcloud("instances list --filter name~^d.*b+")
    assert (vm["name"], metadata_of(api.get(f"{ZONE}/instances/db"))["role"]) == ("db", "primary")


def test_instances_in_one_batch(gcloud, api):
    created = gcloud("instances create a b --machine-type n2-standard-2")
    assert {vm["name"]: vm["status"] for vm in created} == {"a": "RUNNING", "b": "RUNNING"}
    with pytest.raises(GcloudError, match="instances/missing' was not found"):
        gcloud("instances delete a missing")
    assert api.names(f"{ZONE}/instances") == ["b"]


@pytest.mark.more_gcloud
def test_instance_life(gcloud, api):
    gcloud("instances create vm --machine-type n2-standard-2 --image-family debian-12 --image-project debian-cloud")
    gcloud("instances add-metadata vm --metadata role=db")
    gcloud("instances update vm --update-labels tier=gold")
    gcloud("disks create data --size 20GB")
    gcloud("instances attach-disk vm --disk data")
    gcloud("instances stop vm")
    gcloud("instances set-machine-type vm --machine-type n2-standard-4")
    gcloud("instances start vm")
    vm = gcloud("instances describe vm")
    assert (vm["status"], vm["labels"], metadata_of(vm)) == ("RUNNING", {"tier": "gold"}, {"role": "db"})
    assert vm["machineType"].endswith("/n2-standard-4")
    gcloud("instances delete vm")
    assert api.names(f"{ZONE}/disks") == ["data"]


@pytest.mark.more_gcloud
def test_stockout_is_reported(gcloud, emulator):
    emulator.set_capacity("us-central1-a", "n2", 0)
    with pytest.raises(GcloudError, match="does not have enough resources"):
        gcloud("instances create vm --machine-type n2-standard-2")


@pytest.mark.more_gcloud
def test_templates(gcloud, api):
    gcloud("instance-templates create local --instance-template-region us-central1 --labels a=b")
    gcloud(f"instance-templates create flex {FLEX_START}", beta=True)
    assert {template["name"] for template in gcloud("instance-templates list")} == {"flex", "local"}
    assert gcloud("instance-templates describe local --region us-central1")["properties"]["labels"] == {"a": "b"}
    gcloud("instance-templates delete flex")
    assert api.names("global/instanceTemplates") == []


@pytest.mark.more_gcloud
@pytest.mark.parametrize(("scope", "flag"), [(ZONE, "--zone us-central1-a"), (REGION, "--region us-central1")])
def test_rollout(gcloud, api, scope, flag):
    old, new = (api.template(machineType=shape).rpartition("/")[2] for shape in ("n2-standard-2", "n2-standard-4"))
    group = ManagedGroup(api, f"{scope}/instanceGroupManagers/g")
    gcloud(f"{MANAGED} create g --template {old} --size 2 {flag}")
    gcloud(f"{MANAGED} resize g --size 3 {flag}")
    gcloud(f"{MANAGED} rolling-action start-update g --version template={new} {flag}")
    assert "target is reached" in gcloud.text(f"{MANAGED} wait-until g --version-target-reached {flag}")
    members = gcloud(f"{MANAGED} list-instances g {flag}")
    assert [member["version"]["instanceTemplate"].rpartition("/")[2] for member in members] == [new] * 3

    before = {vm["id"] for vm in group.vms().values()}
    gcloud(f"{MANAGED} rolling-action replace g {flag}")
    assert "Group is stable" in gcloud.text(f"{MANAGED} wait-until g --stable {flag}")
    assert len({member["id"] for member in group.members().values()} - before) == 3
    assert [(found["name"], int(found["size"])) for found in gcloud(f"{MANAGED} list")] == [("g", 3)]
    gcloud(f"{MANAGED} delete g {flag}")
    assert not any("instances" in found for found in api.get("aggregated/instances")["items"].values())


@pytest.mark.more_gcloud
def test_instance_configs_keep_a_disk(gcloud, api):
    group = ManagedGroup.create(api, targetSize=1)
    [name] = group.vms()
    disk = f"projects/p/{api.insert(f'{ZONE}/disks', name='data')}"
    gcloud(f"{MANAGED} instance-configs create g --instance {name} --stateful-disk device-name=data,source={disk}")
    [config] = gcloud(f"{MANAGED} instance-configs list g")
    assert config["preservedState"]["disks"]["data"]["source"].endswith(disk)
    gcloud(f"{MANAGED} recreate-instances g --instances {name}")
    assert "data" in [attached["deviceName"] for attached in group.vms()[name]["disks"]]
    gcloud(f"{MANAGED} instance-configs delete g --instances {name}")
    assert group.configs() == {}
    gcloud(f"{MANAGED} delete-instances g --instances {name}")
    assert (group.vms(), api.names(f"{ZONE}/disks")) == ({}, ["data"])


@pytest.mark.more_gcloud
def test_resize_requests_wait_for_capacity(gcloud, api, emulator):
    gcloud(f"instance-templates create flex {FLEX_START}", beta=True)
    group = ManagedGroup.create(api, template="global/instanceTemplates/flex", instanceLifecyclePolicy=NO_REPAIRS)
    emulator.set_capacity("us-central1-a", "g2", 0)
    gcloud(f"{MANAGED} resize-requests create g --resize-request kept --resize-by 2")
    gcloud(f"{MANAGED} resize-requests create g --resize-request dropped --resize-by 1")
    gcloud(f"{MANAGED} resize-requests cancel g --resize-requests dropped")
    states = {request["name"]: request["state"] for request in gcloud(f"{MANAGED} resize-requests list g")}
    assert states == {"kept": "ACCEPTED", "dropped": "CANCELLED"}
    emulator.set_capacity("us-central1-a", "g2", None)
    assert len(group.vms()) == 2
    assert gcloud(f"{MANAGED} resize-requests describe g --resize-request kept")["state"] == "SUCCEEDED"
    gcloud(f"{MANAGED} resize-requests delete g --resize-requests kept,dropped")
    assert api.names(f"{group.path}/resizeRequests") == []


@pytest.mark.more_gcloud
def test_reservations(gcloud, api):
    gcloud("reservations create r --vm-count 1 --machine-type n2-standard-2 --require-specific-reservation")
    gcloud("reservations update r --vm-count 2")
    gcloud("instances create vm --machine-type n2-standard-2 --reservation-affinity specific --reservation r")
    [reservation] = gcloud("reservations list")
    assert [reservation["specificReservation"][field] for field in ("count", "inUseCount")] == ["2", "1"]
    api.write("DELETE", f"{ZONE}/instances/vm")
    gcloud("reservations delete r")
    assert api.names(f"{ZONE}/reservations") == []
