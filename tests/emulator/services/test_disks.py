"""Disks: their sources, changes, keys and attachment."""

import base64
import hashlib

import pytest

from tests.emulator.lone_vms import Vm
from tests.emulator.support import BOOT_DISK, IMAGE, REGION, ZONE, RefusedError, relative

DISKS = f"{ZONE}/disks"
SECRET = b"k" * 32
KEY = {"rawKey": base64.b64encode(SECRET).decode()}
REPLICAS = [ZONE, "zones/us-central1-b"]


def test_disk_takes_after_its_source(api):
    original = api.insert(DISKS, name="original", sourceImage=IMAGE, sizeGb=20)
    api.write("POST", f"{original}/createSnapshot", {"name": "s"})
    restored = api.get(api.insert(DISKS, name="restored", sourceSnapshot="global/snapshots/s"))
    cloned = api.get(api.insert(DISKS, name="cloned", sourceDisk=original))
    assert restored["sourceSnapshotId"] == api.get("global/snapshots/s")["id"]
    assert cloned["sourceDiskId"] == api.get(original)["id"]
    for disk in (restored, cloned):
        assert (disk["sizeGb"], disk["licenses"]) == ("20", api.get(original)["licenses"])


@pytest.mark.parametrize(
    ("collection", "fields", "refusal"),
    [
        (DISKS, {"sourceImage": IMAGE, "sizeGb": 5}, "smaller than the image"),
        (DISKS, {"sourceImage": IMAGE, "sourceDisk": f"{DISKS}/x"}, "cannot be combined"),
        (DISKS, {"type": f"{ZONE}/diskTypes/floppy"}, "cannot be found"),
        (DISKS, {"provisionedIops": 3000}, "cannot be set"),
        (DISKS, {"diskEncryptionKey": {"rawKey": "c2hvcnQ="}}, "32 bytes"),
        (f"{REGION}/disks", {"replicaZones": [ZONE, ZONE]}, "Exactly two zones"),
    ],
)
def test_refused_disk(api, collection, fields, refusal):
    with pytest.raises(RefusedError, match=refusal):
        api.insert(collection, name="d", **fields)


def test_disk_only_grows_and_its_vm_shows_it(api):
    vm = Vm.create(api)
    api.write("POST", f"{DISKS}/vm/resize", {"sizeGb": 30})
    assert vm["disks"][0]["diskSizeGb"] == "30"
    with pytest.raises(RefusedError, match="must be larger"):
        api.call("POST", f"{DISKS}/vm/resize", {"sizeGb": 20})


def test_update_touches_only_the_masked_fields(api):
    disk = api.insert(DISKS, name="d", type=f"{ZONE}/diskTypes/hyperdisk-balanced")
    api.write("PATCH", disk, {"provisionedIops": 5000, "provisionedThroughput": 999}, paths="provisionedIops")
    assert (api.get(disk)["provisionedIops"], api.get(disk)["provisionedThroughput"]) == ("5000", "290")
    with pytest.raises(RefusedError, match="not a field that can be updated"):
        api.call("PATCH", disk, {"type": "pd-ssd"}, updateMask="type")


def test_policy_is_attached_once(api):
    schedule = {"schedule": {"dailySchedule": {"daysInCycle": 1, "startTime": "04:00"}}}
    body = {"resourcePolicies": [api.insert(f"{REGION}/resourcePolicies", name="p", snapshotSchedulePolicy=schedule)]}
    disk = api.insert(DISKS, name="d")
    for verb, refusal, count in (("add", "already attached", 1), ("remove", "not attached", 0)):
        api.write("POST", f"{disk}/{verb}ResourcePolicies", body)
        assert len(api.get(disk).get("resourcePolicies", [])) == count
        with pytest.raises(RefusedError, match=refusal):
            api.call("POST", f"{disk}/{verb}ResourcePolicies", body)


def test_disk_has_one_writer_or_many_readers(api):
    disk = api.insert(DISKS, name="d")
    first, second = (Vm.create(api, name=name) for name in "ab")
    first.do("attachDisk", {"source": disk})
    for refused in (lambda: second.do("attachDisk", {"source": disk}), lambda: api.call("DELETE", disk)):
        with pytest.raises(RefusedError, match="already being used"):
            refused()
    first.do("detachDisk", deviceName="persistent-disk-1")
    for vm in (first, second):
        vm.do("attachDisk", {"source": disk, "mode": "READ_ONLY"})
    assert api.get(disk)["users"] == [first["selfLink"], second["selfLink"]]


def test_boot_disk_is_swapped_on_a_stopped_vm(api):
    vm, other = Vm.create(api), api.insert(DISKS, name="other", sourceImage=IMAGE)
    with pytest.raises(RefusedError, match="boot disk cannot be detached"):
        vm.do("detachDisk", deviceName="persistent-disk-0")
    vm.do("stop")
    vm.do("detachDisk", deviceName="persistent-disk-0")
    with pytest.raises(RefusedError, match="no boot disk"):
        vm.do("start")
    vm.do("attachDisk", {"source": other, "boot": True})
    vm.do("start")
    vm.do("setDiskAutoDelete", deviceName="persistent-disk-0", autoDelete="true")
    api.write("DELETE", vm.path)
    assert api.names(DISKS) == ["vm"]


def test_replica_zones_make_a_regional_boot_disk(api):
    vm = Vm.create(api, disks=[BOOT_DISK | {"initializeParams": {"sourceImage": IMAGE, "replicaZones": REPLICAS}}])
    disk = vm.boot_disk()
    assert relative(disk["type"]) == f"projects/p/{REGION}/diskTypes/pd-standard"
    assert [relative(zone) for zone in disk["replicaZones"]] == [f"projects/p/{zone}" for zone in REPLICAS]
    other = Vm.create(api, name="other")
    other.do("attachDisk", {"source": disk["selfLink"]}, forceAttach="true")
    assert other["selfLink"] in vm.boot_disk()["users"]


def test_customer_supplied_key_is_shown_as_a_hash_and_needed_to_start(api):
    vm = Vm.create(api, disks=[BOOT_DISK | {"diskEncryptionKey": KEY}])
    shown = {"sha256": base64.b64encode(hashlib.sha256(SECRET).digest()).decode()}
    assert vm["disks"][0]["diskEncryptionKey"] == vm.boot_disk()["diskEncryptionKey"] == shown
    vm.do("stop")

    def start(key):
        vm.do("startWithEncryptionKey", {"disks": [{"source": f"{DISKS}/vm", "diskEncryptionKey": key}]})

    with pytest.raises(RefusedError, match="none was provided"):
        vm.do("start")
    with pytest.raises(RefusedError, match="does not match"):
        start({"rawKey": base64.b64encode(b"x" * 32).decode()})
    start({"rawKey": KEY["rawKey"].rstrip("=")})
    assert vm["status"] == "RUNNING"


def test_kms_key_is_shown_with_its_version(api):
    name = "projects/p/locations/global/keyRings/r/cryptoKeys/k"
    vm = Vm.create(api, disks=[BOOT_DISK | {"diskEncryptionKey": {"kmsKeyName": name}}])
    assert vm["disks"][0]["diskEncryptionKey"] == {"kmsKeyName": f"{name}/cryptoKeyVersions/1"}


def test_catalogs_of_disk_and_accelerator_types(api):
    assert api.get(f"{ZONE}/diskTypes/local-ssd")["defaultDiskSizeGb"] == "375"
    assert set(api.names(f"{REGION}/diskTypes")) < set(api.names(f"{ZONE}/diskTypes"))
    assert api.get(f"{ZONE}/acceleratorTypes/nvidia-l4")["maximumCardsPerInstance"] == 8
