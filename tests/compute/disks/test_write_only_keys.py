"""Keys that are sent to Google and kept nowhere."""

import base64
import logging
from pathlib import Path

import pytest

from gcefleet.terraform.values import UNKNOWN
from tests.e2e.official.samples_disks import DISK, RAW_KEY, REGION_DISK
from tests.support.group_site import summaries
from tests.support.life_cycle import change_in_place, imported
from tests.support.vm_site import SOLO, vm, writes

OTHER_KEY = base64.b64encode(b"o" * 32).decode()
WRAPPED, REWRAPPED = (base64.b64encode(each * 256).decode() for each in (b"w", b"r"))
ERASES = ["The change would erase a disk"]


def key(**arguments):
    return {"disk_encryption_key": [arguments]}


def hidden(secret=RAW_KEY, version="1", name="raw_key"):
    return key(**{f"{name}_wo": secret, f"{name}_wo_version": version})


@pytest.fixture(params=["disk", "region_disk"])
def make(request, driver):
    """Makes a disk that a VM has, so that the consent guard holds."""

    def make(keyed):
        disk = driver.create(request.param, **(DISK if request.param == "disk" else REGION_DISK), **keyed)
        [given] = keyed["disk_encryption_key"]
        secret = next(value for name, value in given.items() if not name.endswith("version"))
        unlocking = {f"disk_encryption_key_{'raw' if secret == RAW_KEY else 'rsa'}": secret}
        driver.create("instance", **vm(attached_disk=[{"source": disk["self_link"]} | unlocking]))
        return disk

    return make


@pytest.mark.parametrize(
    ("name", "secret", "sent"), [("raw_key", RAW_KEY, "rawKey"), ("rsa_encrypted_key", WRAPPED, "rsaEncryptedKey")]
)
def test_it_is_sent_and_kept_nowhere(driver, cloud, caplog, name, secret, sent):
    caplog.set_level(logging.DEBUG, "gcefleet.client")
    disk, config = driver.resource("disk"), DISK | hidden(secret, name=name)
    planned = disk.plan(config).state
    disk.apply(config)
    journal = [file.read_text() for file in Path().rglob("*.jsonl")]

    assert cloud.calls("disks.insert")[0].body["diskEncryptionKey"] == {sent: secret}
    assert (bool(journal), sent in caplog.text, disk.plan().action) == (True, True, "no-op")
    assert secret not in repr([planned, disk.stored, journal, caplog.text])


@pytest.mark.parametrize("method", ["disks.insert", "disks.get"])
def test_a_failed_create_shows_it_neither_in_its_error_nor_in_state(driver, emulator, method):
    emulator.fail(method, 400, "invalid", message=f"No use for {RAW_KEY}.")
    disk = driver.resource("disk")
    step = disk.apply(DISK | hidden(), check=False)

    assert ("No use for (sensitive value)." in step.errors[0].detail, disk.tainted) == (True, method == "disks.get")
    assert RAW_KEY not in repr([step.diagnostics, disk.stored])


@pytest.mark.parametrize(
    ("given", "summary"),
    [
        ({"raw_key_wo": RAW_KEY}, "Missing argument"),
        ({"rsa_encrypted_key_wo_version": "1"}, "Missing argument"),
        ({"raw_key_wo": "", "raw_key_wo_version": "1"}, "Missing argument"),
        ({"raw_key": RAW_KEY, "raw_key_wo": RAW_KEY, "raw_key_wo_version": "1"}, "Conflicting arguments"),
    ],
)
def test_it_needs_its_version_and_excludes_its_twin(driver, given, summary):
    assert summaries(driver.resource("disk").plan(DISK | key(**given), check=False).errors) == [summary]


def test_a_new_version_needs_consent_and_the_new_key_attaches_the_new_disk(make, cloud):
    disk = make(hidden())
    assert summaries(disk.plan(disk.config | hidden(version="2"), check=False).errors) == ERASES

    assert disk.edit(**hidden(OTHER_KEY, "2"), deletion_policy="DELETE").action == "replace"
    assert cloud.get(SOLO)["disks"][1]["diskEncryptionKey"] == {"sha256": disk["disk_encryption_key"][0]["sha256"]}


def test_another_key_under_the_same_version_only_warns(make):
    disk = make(hidden())
    step = disk.plan(disk.config | hidden(OTHER_KEY))
    assert (step.action, summaries(step.warnings)) == ("no-op", ["The disk keeps its old key"])
    assert disk.plan(disk.config | hidden(UNKNOWN, UNKNOWN)).action == "no-op"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (key(raw_key=RAW_KEY), hidden()),
        (key(raw_key=RAW_KEY), hidden(RAW_KEY.rstrip("="))),
        (hidden(), key(raw_key=RAW_KEY)),
        (key(rsa_encrypted_key=WRAPPED), hidden(WRAPPED, name="rsa_encrypted_key")),
    ],
)
def test_moving_the_same_key_changes_only_the_state(make, emulator, before, after):
    disk = make(before)
    writes(emulator)
    change_in_place(disk, **after)

    [stored], [written] = disk["disk_encryption_key"], after["disk_encryption_key"]
    assert (writes(emulator), stored["raw_key"], stored["rsa_encrypted_key"]) == ([], written.get("raw_key"), None)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (key(raw_key=RAW_KEY), hidden(OTHER_KEY)),
        (key(raw_key=RAW_KEY), hidden("not base64 é")),
        (key(raw_key=RAW_KEY), hidden(WRAPPED, name="rsa_encrypted_key")),
        (key(rsa_encrypted_key=WRAPPED), hidden(REWRAPPED, name="rsa_encrypted_key")),
        (hidden(), key(raw_key=OTHER_KEY)),
    ],
)
def test_moving_to_what_may_be_another_key_needs_consent(make, before, after):
    disk = make(before)
    assert summaries(disk.plan(disk.config | after, check=False).errors) == ERASES


def test_a_key_that_is_not_known_yet_replaces_nothing(make):
    disk = make(key(raw_key=RAW_KEY))
    assert disk.plan(disk.config | hidden(UNKNOWN)).action == "update"


def test_an_import_records_the_version(driver, make):
    original = make(hidden())
    disk = imported(driver, original, original["id"])
    change_in_place(disk)
    assert disk["disk_id"] == original["disk_id"]


def test_a_final_snapshot_needs_the_key_in_state(make, cloud):
    disk = make(hidden())
    refused = ["The snapshot cannot be taken"]
    replacing = disk.config | {"type": "pd-ssd", "create_snapshot_before_destroy": True}
    assert summaries(disk.plan(replacing, check=False).errors) == refused
    assert summaries(disk.edit(create_snapshot_before_destroy=True).warnings) == [
        "A destroy could not take the snapshot"
    ]
    assert summaries(disk.destroy(check=False).errors) == refused

    disk.edit(**key(raw_key=RAW_KEY))
    disk.destroy()
    assert len(cloud.get("global/snapshots")["items"]) == 1


def test_a_refused_delete_says_that_it_could_not_attach_the_disk_again(make, emulator):
    disk = make(hidden())
    emulator.fail(f"{'regionDisks' if 'region' in disk.type_name else 'disks'}.delete", 403, "forbidden")
    step = disk.edit(type="pd-ssd", deletion_policy="DELETE", check=False)
    assert "The disk data may be left detached" in summaries(step.warnings)
