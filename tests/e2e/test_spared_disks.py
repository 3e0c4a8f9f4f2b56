"""A disk or an address that is a resource outlives its VM, even if it leaves the state in the same apply."""

import re

import pytest

from tests.e2e.test_guards import BOOTS, DATA, DOOMED
from tests.e2e.test_modules import ENCRYPTED
from tests.e2e.test_replacing_disks import GROUP, IN_GROUP, OWN_BOOT, VM, fleet
from tests.support.cloud import IN_REGION, IN_ZONE
from tests.support.terraform import PROJECT

pytestmark = pytest.mark.long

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


@pytest.mark.parametrize(
    "rolled", [LARGER.replace("target_size = 1", PROACTIVE), LARGER + ROLLOUT], ids=["proactive", "rollout"]
)
def test_also_once_that_template_is_gone(workspace, cloud, rolled):
    for holder in (ATTACHING, LARGER):
        workspace.write(fleet(holder, "id", "pd-ssd"))
        workspace.apply()
    vms, disk = cloud.vm_ids(), cloud.get(DATA)["id"]
    workspace.write(fleet(rolled, "id", "pd-ssd"))

    workspace.apply()

    assert (cloud.vm_ids() != vms, cloud.get(DATA)["id"]) == (True, disk)


def test_an_imported_boot_disk_outlives_a_rollout(workspace, cloud):
    workspace.write(STATELESS)
    workspace.apply()
    [name] = vms = cloud.vm_ids()
    disk = f'resource "google_compute_disk" "data" {{\n name = "{name}"\n lifecycle {{ ignore_changes = all }}\n}}\n'
    rotating = STATELESS.replace(
        'name         = "db"', 'name_prefix = "db-"\n lifecycle { create_before_destroy = true }'
    )
    workspace.write(STATELESS + disk)
    workspace.import_("google_compute_disk.data", name)
    made = cloud.get(f"{IN_ZONE}/disks/{name}")["id"]
    workspace.write(rotating.replace("n2-standard-2", "n2-standard-4") + disk + ROLLOUT)

    workspace.apply()

    assert (cloud.vm_ids() != vms, cloud.get(f"{IN_ZONE}/disks/{name}")["id"]) == (True, made)


def test_a_plan_that_opentofu_has_encrypted_spares_a_removed_disk_too(make_workspace, cloud):
    """The VM goes only after OpenTofu has saved a state that lacks the disk."""
    workspace = make_workspace("tofu")
    workspace.env["TF_VAR_pass"] = "a long enough passphrase"
    (workspace.path / "keys.tf").write_text(ENCRYPTED.replace("state {", "plan { method = method.aes_gcm.m }\nstate {"))
    slow = f"""{VM % f"{OWN_BOOT} count = COUNT"}
    resource "terraform_data" "drain" {{
      count      = COUNT
      depends_on = [google_compute_instance.db]
      provisioner "local-exec" {{
        when    = destroy
        command = "sleep 22"
      }}
    }}
    """
    workspace.write(slow.replace("COUNT", "1"))
    workspace.apply()
    workspace.write(slow.replace("COUNT", "1") + 'resource "google_compute_disk" "data" { name = "db" }')
    workspace.import_("google_compute_disk.data", "db")
    workspace.write(slow.replace("COUNT", "0") + forgotten("google_compute_disk.data"))
    workspace.plan("-out=saved")

    workspace.apply("saved")

    assert (cloud.vms(), bool(cloud.get(f"{IN_ZONE}/disks/db"))) == ({}, True)
