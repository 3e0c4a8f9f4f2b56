"""Under a provider block that gcefleet cannot honour it makes no calls, so a plan that may lose a disk is refused."""

import pytest

from tests.standin.project import disk, fleet, summaries, vm
from tests.standin.test_no_trace import ENCRYPTION
from tests.support.cloud import IN_ZONE

pytestmark = pytest.mark.long

ODD = 'add_terraform_attribution_label = false\nterraform_attribution_label_addition_strategy = "NONE"'
BOOT = disk("boot", 'image = "debian-cloud/debian-12"')
ON_IT = vm("a").replace(
    'initialize_params { image = "debian-cloud/debian-12" }', "source = google_compute_disk.boot.id"
)
PRESERVED = """preserved_state {
  disk {
    device_name = "db"
    source      = google_compute_disk.db.id
    delete_rule = "ON_PERMANENT_INSTANCE_DELETION"
  }
}"""
GOES_ALONG = "Another resource would be deleted with this one"


def forwarded(project, before, *options):
    project.pin().write(before)
    project.apply(*options)
    (project.folder / "provider.tf").write_text(project.block(more=ODD))


@pytest.mark.parametrize("cli", ["terraform"])
def test_disks_that_may_go_with_a_vm_or_a_group_are_kept(project, cloud):
    disks, user = disk("data") + disk("db"), vm("user", "attached_disk { source = google_compute_disk.data.id }")
    forwarded(project, BOOT + ON_IT + disks + user + fleet(config=PRESERVED))
    project.write(BOOT + ON_IT + disks)
    errors = project.apply(ok=False).errors
    assert sorted(each.detail.split()[0].rpartition("/")[2] for each in errors) == ["data", "db"]
    assert set(summaries(errors)) == {GOES_ALONG}

    project.alone("state", "rm", "google_compute_disk.boot")
    project.write(
        BOOT + 'import {\nto = google_compute_disk.boot\nid = "boot"\n}\n' + disks + user + fleet(config=PRESERVED)
    )
    assert "boot" in project.apply(ok=False).errors[0].detail
    assert cloud.get(f"{IN_ZONE}/disks/boot")


@pytest.mark.parametrize("cli", ["tofu"])
def test_a_state_that_cannot_be_read_may_hold_the_disk(project):
    project.user.env["TF_ENCRYPTION"] = ENCRYPTION + "state { method = method.aes_gcm.m }\n"
    forwarded(project, BOOT + ON_IT, "-state=prod.tfstate")
    project.write(BOOT)
    assert summaries(project.apply("-state=prod.tfstate", ok=False).errors) == [GOES_ALONG]
