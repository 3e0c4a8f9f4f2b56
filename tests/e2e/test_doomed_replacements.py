"""Terraform deletes first, so a replacement whose create would fail must fail its plan."""

import pytest

from tests.e2e.test_guards import summaries
from tests.e2e.test_replacing_disks import GROUP, OWN_BOOT, VM, fleet
from tests.support.cloud import IN_ZONE

pytestmark = pytest.mark.long

WOULD_FAIL, DB = "The replacement would fail", "google_compute_instance.db"
DEBIAN = "projects/debian-cloud/global/images/family/debian-12"


def from_image(image, script, lifecycle=""):
    return f"""
resource "google_compute_instance" "db" {{
  name                    = "db"
  machine_type            = "n2-standard-2"
  metadata_startup_script = "{script}"
  boot_disk {{
    initialize_params {{ image = "{image}" }}
  }}
  network_interface {{ network = "default" }}
  lifecycle {{ {lifecycle} }}
}}
"""


def test_a_vm_is_replaced_only_if_the_image_that_it_would_get_exists(workspace, cloud):
    source, ignoring = "projects/debian-cloud/global/images/family/debian-12", "ignore_changes = [boot_disk]"
    cloud.write("POST", "global/images", {"name": "golden", "sourceImage": source})
    workspace.write(from_image("golden", "a"))
    workspace.apply()
    cloud.write("DELETE", "global/images/golden")
    ids = cloud.vm_ids()

    assert summaries(workspace.apply("-replace=google_compute_instance.db", check=False)) == [WOULD_FAIL]
    for lifecycle in ("", ignoring):
        workspace.write(from_image("debian-cloud/debain-12", "b", lifecycle))
        assert summaries(workspace.apply(check=False)) == [WOULD_FAIL]
    assert cloud.vm_ids() == ids

    workspace.write(from_image(source, "b", ignoring))
    assert workspace.apply().actions == {"google_compute_instance.db": "replace"}


def test_a_name_that_this_state_holds_is_not_offered_for_import(workspace):
    workspace.write(from_image("debian-cloud/debian-12", "a"))
    workspace.apply()
    workspace.write(from_image("debian-cloud/debian-12", "b", "create_before_destroy = true"))
    assert summaries(workspace.apply(check=False)) == ["The name is still taken"]
    refused = workspace.plan(check=False)  # Now the state shows that setting.
    assert summaries(refused) == [WOULD_FAIL]
    assert not any("create_before_destroy" in each.detail for each in refused.warnings)


def test_removing_create_before_destroy_mends_that_though_another_resource_keeps_it(workspace):
    first = "create_before_destroy = true"
    other = f'resource "google_compute_address" "a" {{\n name = "a"\n lifecycle {{ {first} }}\n}}\n'
    workspace.write(from_image(DEBIAN, "a", first) + other)
    workspace.apply()
    workspace.write(from_image(DEBIAN, "b") + other)
    assert workspace.apply().actions == {DB: "replace"}


def test_a_warning_that_terraform_would_drop_is_an_error(workspace):
    baking = 'resource "terraform_data" "a" {\n provisioner "local-exec" { command = "true" }\n}\n'
    workspace.write(from_image(DEBIAN, "a", "ignore_changes = [boot_disk]") + baking)
    workspace.apply()
    workspace.write(from_image("baked", "b", "ignore_changes = [boot_disk]") + baking)
    assert summaries(workspace.plan(check=False)) == ["The replacement may fail"]


@pytest.mark.parametrize(("name", "options"), [("db", ["-refresh=false"]), ("renamed", [])])
def test_a_tainted_vm_is_checked_too(workspace, name, options):
    workspace.write(from_image(DEBIAN, "a"))
    workspace.apply()
    workspace.run("taint", DB)
    workspace.write(from_image("debian-cloud/debain-12", "a").replace('= "db"', f'= "{name}"'))
    assert summaries(workspace.plan(*options, check=False)) == [WOULD_FAIL]


def test_the_image_of_a_template_is_needed_too(workspace, cloud):
    cloud.write("POST", "global/images", {"name": "golden", "sourceImage": DEBIAN})
    workspace.write(f"""{GROUP.replace("debian-cloud/debian-12", "golden")}
resource "google_compute_instance_from_template" "db" {{
  name                     = "db"
  source_instance_template = google_compute_instance_template.db.self_link
}}""")
    workspace.apply()
    cloud.write("DELETE", "global/images/golden")

    for address in ("google_compute_instance_from_template.db", "google_compute_instance_group_manager.db"):
        assert summaries(workspace.plan(f"-replace={address}", check=False)) == [WOULD_FAIL]


def test_what_the_same_plan_destroys_is_as_good_as_gone(workspace):
    holder = VM % f'{OWN_BOOT} metadata_startup_script = "a"\n attached_disk {{ source = "data" }}\n'
    for holding in ("", holder):
        workspace.write(fleet(holding, "id", "pd-ssd"))
        workspace.apply()
    workspace.write(holder.replace('"a"', '"b"'))
    assert WOULD_FAIL in summaries(workspace.plan(check=False))


def test_protection_that_was_lifted_by_hand_is_no_new_guard(workspace, cloud):
    workspace.write(VM % f"{OWN_BOOT} deletion_protection = true")
    workspace.apply()
    cloud.write("POST", f"{IN_ZONE}/instances/db/setDeletionProtection?deletionProtection=false", {})
    assert workspace.plan(f"-replace={DB}").actions == {DB: "replace"}
