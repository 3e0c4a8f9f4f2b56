"""What a state uses in projects that the user may not list."""

import pytest

from gcefleet.emulator.links import Link
from gcefleet.standin import RunError
from tests.commands.rehearsal.live import SKU, copy, deny, entry
from tests.emulator.lone_vms import vm_body
from tests.emulator.support import BOOT_DISK, REGION, ZONE, ManagedGroup, RefusedError

SHARED = f"projects/host/{REGION}/subnetworks/shared"
RESERVATION = f"projects/host/{ZONE}/reservations/pool"
AFFINITY = {
    "consumeReservationType": "SPECIFIC_RESERVATION",
    "key": "compute.googleapis.com/reservation-name",
    "values": ["projects/host/reservations/pool"],
}


@pytest.fixture
def group(live):
    """Of two VMs, whose subnetwork, image and reservation are the host's. The host uses a third machine itself."""
    network = live.insert("projects/host/global/networks", name="vpc", autoCreateSubnetworks=False)
    pods = [{"rangeName": "pods", "ipCidrRange": "10.64.0.0/16"}]
    subnetwork = {"name": "shared", "network": network, "ipCidrRange": "10.9.0.0/24", "secondaryIpRanges": pods}
    live.insert(f"projects/host/{REGION}/subnetworks", **subnetwork)
    live.write("POST", "projects/host/enableXpnHost")
    live.write("POST", "projects/host/enableXpnResource", {"xpnResource": {"id": "p", "type": "PROJECT"}})
    live.insert("projects/host/global/images", name="base-1", family="base")
    sharing = {"shareType": "SPECIFIC_PROJECTS", "projectMap": {"p": {"projectId": "p"}}}
    terms = {"specificReservation": SKU | {"count": 4}, "specificReservationRequired": True, "shareSettings": sharing}
    live.insert(f"projects/host/{ZONE}/reservations", name="pool", **terms)
    own = vm_body("theirs", reservationAffinity=AFFINITY) | {"machineType": f"{ZONE}/machineTypes/c2-standard-4"}
    live.insert(f"projects/host/{ZONE}/instances", **own)
    template = live.template(
        machineType="c2-standard-4",
        networkInterfaces=[
            {"subnetwork": SHARED, "aliasIpRanges": [{"ipCidrRange": "/24", "subnetworkRangeName": "pods"}]}
        ],
        disks=[BOOT_DISK | {"initializeParams": {"sourceImage": "projects/host/global/images/family/base"}}],
        reservationAffinity=AFFINITY,
    )
    group = ManagedGroup.create(live, ZONE, template, targetSize=2)
    assert len(group.vms()) == 2
    return group


def test_what_is_used_resolves_without_a_list(live, copied, group):
    assert copy(live, copied) == {"p"}

    assert not [call for call in live.emulator.calls if "/host/" in call.path and "list" in call.method_id.lower()]
    for path in (RESERVATION, "projects/host/global/images/family/base", "getXpnHost"):
        assert copied.get(path) == live.get(path)
    assert copied.names(f"projects/host/{ZONE}/instances") == []
    twin = ManagedGroup(copied, group.path)
    twin.resize(4)
    assert len(twin.vms()) == 3  # The host's own VM has the last machine.


def test_what_may_not_be_read_gets_a_substitute_and_a_note(live, copied, group, monkeypatch, capsys):
    deny(live, monkeypatch, "/projects/host/")

    copy(live, copied)

    said = capsys.readouterr().err
    for call in ("subnetworks.get", "networks.get", "reservations.get", "images.getFromFamily"):
        assert f"compute.{call} on projects/host/" in said
    assert "roles/compute.viewer" in said
    twin = ManagedGroup(copied, group.path)
    before = {vm["id"] for vm in twin.vms().values()}
    twin.apply(minimalAction="REPLACE")
    after = twin.vms().values()
    assert [vm["status"] for vm in after] == ["RUNNING"] * 2
    assert before.isdisjoint(vm["id"] for vm in after)


def test_a_data_source_is_copied_alone(live, copied, monkeypatch):
    address = live.insert(f"projects/other/{REGION}/addresses", name="ip")
    live.insert(f"projects/other/{REGION}/addresses", name="unrelated")
    data = entry("address", "data", project="other", id=address)

    assert copy(live, copied, data) == set()
    assert copied.get(address) == live.get(address)
    assert copied.names(f"projects/other/{REGION}/addresses") == ["ip"]

    deny(live, monkeypatch, address)
    with pytest.raises(RunError, match=r"compute\.addresses\.get .* roles/compute\.viewer on other"):
        copy(live, copied, data)


def test_a_public_family_is_the_source_s(live, copied):
    newer = {"family": "debian-12", "status": "READY", "diskSizeGb": "10", "creationTimestamp": "2025-01-01T00:00:00Z"}
    link = Link("projects/debian-cloud/global/images/debian-12-real")
    live.template()
    live.emulator.within(lambda world: world.store.add(link, "image", newer))

    copy(live, copied)

    assert copied.get(link.parent / "family/debian-12") == live.get(link)
    assert copied.get(link.parent / "family/debian-13")["status"] == "READY"


def test_a_deleted_image_stays_deleted(live, copied):
    image = live.insert("projects/other/global/images", name="gone")
    disk = live.insert(f"{ZONE}/disks", name="d", sourceImage=image)
    live.write("DELETE", image)

    copy(live, copied)

    assert copied.get(disk) == live.get(disk)
    with pytest.raises(RefusedError, match="404"):
        copied.get(image)


@pytest.mark.parametrize(
    ("resource", "whole"),
    [
        (
            entry(
                "network_peering",
                id="a/to-b",
                network="projects/p/global/networks/a",
                peer_network="projects/q/global/networks/b",
            ),
            {"p"},
        ),
        (entry("subnetwork_iam_member", project="host", id=f"{SHARED}/roles/viewer/allUsers"), set()),
        (entry("shared_vpc_service_project", id="host/p", host_project="host", service_project="p"), set()),
        ({"mode": "managed", "type": "google_storage_bucket", "instances": [{"attributes": {"project": "p"}}]}, set()),
    ],
    ids=["peering", "grant", "service-project", "bucket"],
)
def test_which_projects_are_copied_whole(live, copied, resource, whole):
    assert copy(live, copied, resource) == whole
