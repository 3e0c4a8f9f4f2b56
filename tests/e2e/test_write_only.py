"""A disk's key from an ephemeral variable."""

import zipfile

import pytest

from tests.e2e.official.samples_disks import RAW_KEY
from tests.support.cloud import IN_ZONE

pytestmark = pytest.mark.long

DISK = """
variable "key" {
  type      = string
  ephemeral = true
}
resource "google_compute_disk" "data" {
  name = "data"
  disk_encryption_key {
    %s
  }
}
"""
HIDDEN = 'raw_key_wo = var.key\n raw_key_wo_version = "%d"'


def traces(workspace):
    """The files that hold the key."""
    with zipfile.ZipFile(workspace.path / "saved") as plan:
        contents = {name: plan.read(name) for name in plan.namelist()}
    contents |= {file.name: file.read_bytes() for file in workspace.path.rglob("*") if file.is_file()}
    assert {"tfplan", "terraform.tfstate", "log"} <= contents.keys()
    return [name for name, content in contents.items() if RAW_KEY.encode() in content]


def test_the_key_reaches_google_and_no_file(workspace, cloud):
    workspace.env |= {"TF_VAR_key": RAW_KEY, "TF_LOG_PROVIDER": "DEBUG", "TF_LOG_PATH": str(workspace.path / "log")}
    workspace.write(DISK % (HIDDEN % 1))
    workspace.plan("-out=saved")
    workspace.apply("saved")

    assert cloud.calls("disks.insert")[0].body["diskEncryptionKey"] == {"rawKey": RAW_KEY}
    assert (workspace.plan().actions, traces(workspace)) == ({}, [])
    workspace.write(DISK % (HIDDEN % 2))
    assert workspace.apply().actions == {"google_compute_disk.data": "replace"}
    assert (cloud.calls("disks.insert")[1].body["diskEncryptionKey"], traces(workspace)) == ({"rawKey": RAW_KEY}, [])


def test_a_stored_key_leaves_the_state_and_the_disk_stays(workspace, cloud):
    workspace.env["TF_VAR_key"] = RAW_KEY
    workspace.write(DISK % f'raw_key = "{RAW_KEY}"')
    workspace.apply()
    made = cloud.get(f"{IN_ZONE}/disks/data")["id"]

    workspace.write(DISK % (HIDDEN % 1))
    assert workspace.apply().actions == {"google_compute_disk.data": "update"}
    assert (cloud.get(f"{IN_ZONE}/disks/data")["id"], RAW_KEY in repr(workspace.state())) == (made, False)
