"""Safeguards that go by what else the state or the configuration holds."""

import json

import pytest

from dev.histories.announcements import checked, in_report
from tests.e2e.test_interruption import POLICY
from tests.e2e.test_replacing_disks import GROUP, HOLDERS, OWN_BOOT, VM, fleet
from tests.support.cloud import IN_ZONE

pytestmark = pytest.mark.long

DATA = f"{IN_ZONE}/disks/data"
BOOTS = VM % "boot_disk { source = LINK }"
DOOMED = HOLDERS["bulk"].replace("source = LINK", 'source = LINK\n delete_rule = "ON_PERMANENT_INSTANCE_DELETION"')


def summaries(result):
    return [each.summary for each in result.errors]


@pytest.mark.parametrize("holder", [BOOTS, DOOMED], ids=["boot disk", "member's disk"])
def test_a_disk_that_is_a_resource_outlives_its_vm(workspace, cloud, holder):
    workspace.write(fleet(holder, "id", "pd-ssd"))
    workspace.apply()
    made = cloud.get(DATA)["id"]
    workspace.write(fleet("", "id", "pd-ssd"))

    workspace.apply()

    assert (cloud.vms(), cloud.get(DATA)["id"]) == ({}, made)


def test_a_destroy_takes_the_snapshot_of_a_boot_disk(workspace, cloud):
    workspace.write(fleet(BOOTS, "id", "pd-ssd", "create_snapshot_before_destroy = true"))
    workspace.apply()
    workspace.destroy()
    assert (len(cloud.get("global/snapshots")["items"]), cloud.get(DATA)) == (1, None)


def test_a_targeted_group_does_not_take_a_guarded_member(workspace, cloud):
    hcl = fleet(HOLDERS["bulk"].replace("instances {", 'deletion_policy = "PREVENT"\n instances {'), "id", "pd-ssd")
    workspace.write(hcl)
    workspace.apply()
    ids = cloud.vm_ids()
    workspace.write(hcl.replace('base_instance_name = "db"', 'base_instance_name = "other"'))

    result = workspace.apply("-target=google_compute_instance_group_manager.db", check=False)

    assert (summaries(result), cloud.vm_ids()) == (["Destroy is not allowed"], ids)


def test_a_new_label_without_a_moved_block_is_refused(workspace):
    hcl = fleet("", "id", "pd-ssd")
    workspace.write(hcl)
    workspace.apply()
    workspace.write(hcl := hcl.replace('disk" "data"', 'disk" "other"'))
    assert summaries(workspace.plan(check=False)) == ["A resource moves to another address"]

    workspace.write(f"{hcl}moved {{\n from = google_compute_disk.data\n to = google_compute_disk.other\n}}")
    assert summaries(workspace.apply()) == []


def test_a_template_is_not_destroyed_before_its_group_has_left_it(workspace):
    workspace.write(GROUP)
    workspace.apply()
    template, _, group = GROUP.partition('resource "google_compute_instance_group_manager"')
    moved = template.replace('"db"', '"next"') + _ + group.replace("template.db", "template.next")
    workspace.write(moved)
    assert summaries(workspace.plan(check=False)) == ["A resource in use cannot be destroyed"]

    for hcl in (template + moved, moved):
        workspace.write(hcl)
        workspace.apply()


def test_an_inherited_create_before_destroy_is_foretold_to_fail(workspace):
    holder = VM % f"{OWN_BOOT} attached_disk {{ source = LINK }}\n lifecycle {{ create_before_destroy = true }}"
    workspace.write(fleet(holder, "id", "pd-ssd"))
    workspace.apply()
    workspace.write(fleet(holder, "id", "pd-balanced", 'deletion_policy = "DELETE"'))
    assert summaries(workspace.plan(check=False)) == ["The replacement would fail"]


def test_an_unknown_template_that_a_data_source_may_supply_replaces_no_vm(workspace, cloud):
    template = GROUP.partition('resource "google_compute_instance_group_manager"')[0]
    copy = """
data "google_compute_instance_template" "db" {
  name       = "db"
  depends_on = [%s]
}
resource "google_compute_instance_from_template" "db" {
  name                     = "db"
  source_instance_template = data.google_compute_instance_template.db.self_link
}
"""
    workspace.write(template + copy % "google_compute_instance_template.db")
    workspace.apply()
    ids = cloud.vm_ids()
    workspace.write(template + template.replace('"db"', '"other"') + copy % "google_compute_instance_template.other")

    workspace.apply()

    assert cloud.vm_ids() == ids


def test_a_new_state_in_the_same_folder_takes_nothing_from_the_last(workspace):
    workspace.write(POLICY)
    workspace.apply()
    (workspace.path / "terraform.tfstate").rename(workspace.path / "other.tfstate")
    assert "import {" in workspace.apply(check=False).errors[0].detail


def test_a_removal_goes_by_what_the_refresh_found(workspace, cloud):
    lone = VM % f"{OWN_BOOT} lifecycle {{ ignore_changes = [attached_disk] }}"
    workspace.write(fleet(lone + GROUP, "id", "pd-ssd"))
    workspace.apply()
    cloud.write("POST", f"{IN_ZONE}/instances/db/attachDisk", {"source": DATA})
    cloud.write("POST", f"{IN_ZONE}/instanceGroupManagers/db/createInstances", {"instances": [{"name": "theirs"}]})
    workspace.write(lone)

    said = " ".join(each.detail for each in workspace.plan("-out=saved").warnings)
    report = checked(json.loads(workspace.run("show", "-json", "saved").stdout))
    workspace.run("apply", "saved")

    assert ("It is attached to db" in said, "delete 1 VM (theirs)" in said) == (True, True)
    assert sorted((each.unit, len(each.names) + each.others) for each in in_report(report)) == [("VM", 1), ("disk", 1)]
    assert (list(cloud.vms()), cloud.get(DATA)) == (["db"], None)


def test_a_disk_passes_from_one_vm_to_another_in_one_apply(workspace, cloud):
    def held_by(holder):
        return f"""
resource "google_compute_disk" "data" {{ name = "data" }}
resource "google_compute_instance" "db" {{
  count        = 2
  name         = "db-${{count.index}}"
  machine_type = "n2-standard-2"
  boot_disk {{
    initialize_params {{ image = "debian-cloud/debian-12" }}
  }}
  network_interface {{ network = "default" }}
  dynamic "attached_disk" {{
    for_each = count.index == {holder} ? [1] : []
    content {{ source = google_compute_disk.data.id }}
  }}
}}
"""

    for holder in (0, 1, 0):
        workspace.write(held_by(holder))
        workspace.apply()
        assert [link.rpartition("/")[2] for link in cloud.get(DATA)["users"]] == [f"db-{holder}"]
