"""Safeguards that go by what else the state or the configuration holds."""

import json
import re

import pytest

from dev.histories.announcements import checked, in_report
from tests.e2e.test_interruption import POLICY
from tests.e2e.test_replacing_disks import GROUP, HOLDERS, IN_GROUP, OWN_BOOT, VM, fleet
from tests.support.cloud import IN_REGION, IN_ZONE
from tests.support.terraform import PROJECT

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


BY_NAME = {
    "boot disk": BOOTS.replace("LINK", '"data"'),
    "member's disk": DOOMED.replace("LINK", f'"projects/{PROJECT}/{DATA}"'),
}


@pytest.mark.parametrize("holder", BY_NAME)
@pytest.mark.parametrize("way", ["abandon", "removed"])
def test_a_disk_that_leaves_the_state_first_outlives_its_vm(workspace, cloud, holder, way):
    """With no reference to it, Terraform lets go of the disk at once."""
    policy = 'deletion_policy = "ABANDON"' * (way == "abandon")
    for holding in ("", BY_NAME[holder]):
        workspace.write(fleet(holding, "id", "pd-ssd", policy))
        workspace.apply()
    workspace.write(forgotten("google_compute_disk.data") * (way == "removed"))

    workspace.apply()

    assert (cloud.vms(), bool(cloud.get(DATA))) == ({}, True)


def test_a_boot_disk_that_is_no_resource_is_said_to_go(workspace, cloud):
    for holding in ("", BY_NAME["boot disk"]):
        workspace.write(fleet(holding, "id", "pd-ssd"))
        workspace.apply()

    def is_said():
        return any("Its boot disk goes with it" in each.detail for each in workspace.plan("-destroy").warnings)

    assert not is_said()
    workspace.run("state", "rm", "google_compute_disk.data")
    assert is_said()


def forgotten(address):
    return f"removed {{\n from = {address}\n lifecycle {{ destroy = false }}\n}}\n"


def members(*names):
    """Each has a disk that is deleted with it."""
    disks = (f'resource "google_compute_disk" "{name}" {{\n name = "{name}-data"\n size = 10\n}}\n' for name in names)
    blocks = (
        f"""instances {{
          name = "{name}"
          preserved_state {{
            disk {{
              device_name = "data"
              source      = google_compute_disk.{name}.id
              delete_rule = "ON_PERMANENT_INSTANCE_DELETION"
            }}
          }}
        }}
        """
        for name in names
    )
    bulk = f'resource "google_compute_bulk_per_instance_config" "db" {{\n{IN_GROUP}{"".join(blocks)}}}\n'
    return "".join([*disks, GROUP, bulk])


@pytest.mark.parametrize("options", [[], ["-refresh=false"], ["saved"]])
def test_so_does_that_of_a_member_that_an_update_drops(workspace, cloud, options):
    workspace.write(members("a", "b"))
    workspace.apply()
    workspace.write(members("a") + forgotten("google_compute_disk.b"))
    workspace.plan("-out=saved")

    workspace.apply(*options)

    assert (list(cloud.vms()), bool(cloud.get(f"{IN_ZONE}/disks/b-data"))) == (["a"], True)


STATEFUL = GROUP.replace(
    'base_instance_name = "db"',
    """base_instance_name = "db"
    target_size        = 1
    wait_for_instances = true
    stateful_disk {
      device_name = "persistent-disk-0"
      delete_rule = "ON_PERMANENT_INSTANCE_DELETION"
    }""",
)
POOL = f"""{GROUP}
resource "google_compute_instance_pool" "db" {{
  name  = "db"
  size  = 1
  zones = ["us-central1-a"]
  option {{ instance_template = google_compute_instance_template.db.id }}
}}
"""
NUMBERED = STATEFUL.replace('base_instance_name = "db"', 'base_instance_name = "db-###"')


STATELESS = GROUP.replace(
    'base_instance_name = "db"', 'base_instance_name = "db"\n target_size = 1\n wait_for_instances = true'
)


@pytest.mark.parametrize("shrinks", [False, True])
@pytest.mark.parametrize(
    "holder", [STATEFUL, NUMBERED, STATELESS, POOL], ids=["group", "numbered", "stateless", "pool"]
)
def test_and_an_imported_disk_of_a_group_or_a_pool(workspace, cloud, holder, shrinks):
    workspace.write(holder)
    workspace.apply()
    [name] = cloud.vms()
    workspace.write(f'{holder}resource "google_compute_disk" "data" {{ name = "{name}" }}')
    workspace.import_("google_compute_disk.data", name)
    workspace.write(re.sub(r"size *= 1", "size = 0", holder) * shrinks + forgotten("google_compute_disk.data"))

    workspace.apply()

    assert (cloud.vms(), bool(cloud.get(f"{IN_ZONE}/disks/{name}"))) == ({}, True)


def test_and_an_imported_address(workspace, cloud):
    holder = STATEFUL.replace("stateful_disk", "stateful_internal_ip").replace(
        'device_name = "persistent-disk-0"', 'interface_name = "nic0"'
    )
    workspace.write(holder)
    workspace.apply()
    [name] = (each["name"] for each in cloud.get(f"{IN_REGION}/addresses")["items"])
    workspace.write(f'{holder}resource "google_compute_address" "a" {{ name = "{name}" }}')
    workspace.import_("google_compute_address.a", name)
    workspace.write(forgotten("google_compute_address.a"))

    workspace.apply()

    assert (cloud.vms(), bool(cloud.get(f"{IN_REGION}/addresses/{name}"))) == ({}, True)


@pytest.mark.parametrize("way", ["deposed", "tainted"])
def test_and_the_boot_disk_of_a_vm_that_is_renamed(workspace, cloud, way):
    lifecycle = "lifecycle { create_before_destroy = true }" * (way == "deposed")
    for holding in ("", VM % f'boot_disk {{ source = "data" }}\n {lifecycle}'):
        workspace.write(fleet(holding, "id", "pd-ssd"))
        workspace.apply()
    if way == "tainted":
        workspace.run("taint", "google_compute_instance.db")
    renamed = (VM % f"{OWN_BOOT} {lifecycle}").replace('= "db"', '= "next"')
    workspace.write(renamed + forgotten("google_compute_disk.data"))

    workspace.apply()

    assert (list(cloud.vms()), bool(cloud.get(DATA))) == (["next"], True)


ATTACHING = STATELESS.replace(
    "network_interface", "disk { source = google_compute_disk.data.name }\n network_interface"
).replace('name         = "db"', 'name_prefix = "db-"\n lifecycle { create_before_destroy = true }')
PROACTIVE = """target_size = 1
wait_for_instances_status = "UPDATED"
update_policy {
  type                  = "PROACTIVE"
  minimal_action        = "REPLACE"
  max_surge_fixed       = 0
  max_unavailable_fixed = 1
}"""
ROLLOUT = """resource "google_compute_instance_group_rollout" "db" {
  instance_group_manager         = google_compute_instance_group_manager.db.self_link
  minimal_action                 = "REPLACE"
  most_disruptive_allowed_action = "REPLACE"
}"""
LARGER = ATTACHING.replace("n2-standard-2", "n2-standard-4")


@pytest.mark.parametrize(
    "edited",
    [
        "",
        ATTACHING.replace("target_size = 1", "target_size = 0"),
        ATTACHING.replace('base_instance_name = "db"', 'base_instance_name = "next"'),
        LARGER.replace("target_size = 1", PROACTIVE),
        LARGER + ROLLOUT,
    ],
    ids=["removed", "shrunk", "replaced", "proactive", "rollout"],
)
def test_a_disk_that_a_group_s_template_attaches_outlives_its_members(workspace, cloud, edited):
    workspace.write(fleet(ATTACHING, "id", "pd-ssd"))
    assert "An existing disk may be deleted with its VM" in [each.summary for each in workspace.apply().warnings]
    vms, disk = cloud.vm_ids(), cloud.get(DATA)["id"]
    workspace.write(fleet(edited, "id", "pd-ssd"))

    workspace.apply()

    assert (cloud.vm_ids() != vms, cloud.get(DATA)["id"]) == (True, disk)
