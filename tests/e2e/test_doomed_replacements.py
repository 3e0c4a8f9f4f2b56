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


FIRST = "lifecycle { create_before_destroy = true }"
TEMPLATE = GROUP.partition('resource "google_compute_instance_group_manager"')[0]
FROM_TEMPLATE = """
resource "google_compute_instance_from_template" "db" {
  name                     = "db"
  source_instance_template = google_compute_instance_template.db.self_link
}
"""


@pytest.mark.parametrize("is_moved", [False, True])
def test_create_before_destroy_needs_another_name_as_soon_as_it_is_written(workspace, is_moved):
    workspace.write(TEMPLATE + FROM_TEMPLATE)
    workspace.apply()
    edited = TEMPLATE.replace('"n2-standard-2"', f'"n2-standard-4"\n{FIRST}') + FROM_TEMPLATE
    if is_moved:
        edited = edited.replace('instance_template" "db"', 'instance_template" "web"').replace("plate.db", "plate.web")
        edited += "moved {\n from = google_compute_instance_template.db\n to = google_compute_instance_template.web\n}"
    workspace.write(edited)

    refused = workspace.plan(check=False)

    assert summaries(refused) == [WOULD_FAIL]
    assert not any("create_before_destroy" in each.detail for each in refused.warnings)


@pytest.mark.parametrize("lifecycle", ["", "create_before_destroy = false"])
def test_dropping_that_setting_mends_it_though_another_resource_keeps_it(workspace, lifecycle):
    other = f'resource "terraform_data" "a" {{\n {FIRST}\n}}\n'
    workspace.write(from_image(DEBIAN, "a", "create_before_destroy = true") + other)
    workspace.apply()
    workspace.write(from_image(DEBIAN, "b", lifecycle) + other)
    assert workspace.apply().actions == {DB: "replace"}


def test_the_setting_does_not_spread_from_what_is_not_targeted(workspace):
    user = f'resource "terraform_data" "a" {{\n input = {DB}.name\n {FIRST}\n}}\n'
    workspace.write(from_image(DEBIAN, "a") + user)
    workspace.apply()
    workspace.write(from_image(DEBIAN, "b") + user)
    assert summaries(workspace.plan(check=False)) == [WOULD_FAIL]
    assert workspace.apply(f"-target={DB}").actions == {DB: "replace"}


def test_the_setting_of_another_module_draws_a_warning_and_no_offer_of_an_import(workspace):
    (module := workspace.path / "user").mkdir()
    user = f'variable "vm" {{}}\nresource "terraform_data" "a" {{\n input = var.vm\n {FIRST}\n}}\n'
    (module / "main.tf").write_text(user)
    call = f'module "user" {{\n source = "./user"\n vm = {DB}.id\n}}\n'
    workspace.write(from_image(DEBIAN, "a") + call)
    workspace.apply()
    workspace.write(from_image(DEBIAN, "b") + call)

    failed = workspace.apply(check=False)

    assert "The name may still be taken" in [each.summary for each in failed.warnings]
    assert summaries(failed) == ["The name is still taken"]


def test_a_tainted_vm_that_is_gone_holds_no_name(workspace, cloud):
    other = (VM % OWN_BOOT).replace('"db"', '"other"')
    workspace.write(other + VM % f"{OWN_BOOT} {FIRST}\n depends_on = [google_compute_instance.other]")
    workspace.apply()
    workspace.run("taint", DB)
    cloud.write("DELETE", f"{IN_ZONE}/instances/db")
    assert workspace.apply().actions == {DB: "create"}


def test_a_vm_is_not_renamed_to_a_name_that_another_keeps(workspace):
    other = (VM % OWN_BOOT).replace('"db"', '"other"')
    workspace.write(other + VM % OWN_BOOT)
    workspace.apply()
    workspace.write(other + (VM % OWN_BOOT).replace('= "db"', '= "other"'))
    assert summaries(workspace.plan(check=False)) == [WOULD_FAIL]


def test_a_vm_is_not_deleted_for_a_template_that_cannot_be_made(workspace):
    rotating = TEMPLATE.replace('name         = "db"', f'name_prefix = "db-"\n{FIRST}') + FROM_TEMPLATE
    workspace.write(rotating)
    workspace.apply()
    workspace.write(rotating.replace("debian-12", "debain-12"))
    assert summaries(workspace.plan(check=False)) == [WOULD_FAIL]
    workspace.write(rotating.replace("debian-12", "debian-11"))
    assert set(workspace.apply().actions.values()) == {"replace"}


@pytest.mark.parametrize("link", ["name", "self_link"])
def test_nor_for_such_a_disk(workspace, link):
    workspace.write(VM % OWN_BOOT)
    workspace.apply()
    disk = 'resource "google_compute_disk" "boot" {\n name = "boot"\n image = "debian-cloud/debain-12"\n}\n'
    workspace.write(disk + VM % f"boot_disk {{ source = google_compute_disk.boot.{link} }}")
    assert summaries(workspace.plan(check=False)) == [WOULD_FAIL]


def test_a_warning_that_terraform_would_drop_is_an_error(workspace):
    baking = 'resource "terraform_data" "a" {\n provisioner "local-exec" { command = "true" }\n}\n'
    workspace.write(from_image(DEBIAN, "a", "ignore_changes = [boot_disk]") + baking)
    workspace.apply()
    workspace.write(from_image("baked", "b", "ignore_changes = [boot_disk]") + baking)
    assert summaries(workspace.plan(check=False)) == ["The replacement may fail"]


@pytest.mark.parametrize(("name", "options"), [("db", ["-refresh=false"]), ("renamed", [])])
def test_a_tainted_vm_is_checked_and_announced_too(workspace, name, options):
    workspace.write(from_image(DEBIAN, "a"))
    workspace.apply()
    workspace.run("taint", DB)
    workspace.write(from_image("debian-cloud/debain-12", "a").replace('= "db"', f'= "{name}"'))
    assert summaries(workspace.plan(*options, check=False)) == [WOULD_FAIL]

    workspace.write(from_image(DEBIAN, "a").replace('= "db"', f'= "{name}"'))
    [said] = workspace.plan(*options).warnings
    assert "Its boot disk goes with it" in said.detail


def test_a_new_vm_is_not_said_to_replace_a_tainted_one_that_is_not_targeted(workspace):
    tainted = VM % f'{OWN_BOOT} zone = "us-central1-b"'
    workspace.write(tainted)
    workspace.apply()
    workspace.run("taint", DB)
    workspace.write(tainted + (VM % OWN_BOOT).replace('"db"', '"new"'))
    planned = workspace.plan("-refresh=false", "-target=google_compute_instance.new")
    assert [each.summary for each in planned.warnings] == ["Resource targeting is in effect"]


def test_the_image_of_a_template_is_needed_too(workspace, cloud):
    cloud.write("POST", "global/images", {"name": "golden", "sourceImage": DEBIAN})
    workspace.write(GROUP.replace("debian-cloud/debian-12", "golden") + FROM_TEMPLATE)
    workspace.apply()
    cloud.write("DELETE", "global/images/golden")

    for address in ("google_compute_instance_from_template.db", "google_compute_instance_group_manager.db"):
        assert summaries(workspace.plan(f"-replace={address}", check=False)) == [WOULD_FAIL]


def test_what_the_same_plan_destroys_or_renames_is_as_good_as_gone(workspace):
    holder = VM % f'{OWN_BOOT} metadata_startup_script = "a"\n attached_disk {{ source = "data" }}\n'
    for holding in ("", holder):
        workspace.write(fleet(holding, "id", "pd-ssd"))
        workspace.apply()
    rebuilt = holder.replace('"a"', '"b"')
    for edited in (rebuilt, fleet(rebuilt, "id", "pd-ssd").replace('name = "data"', 'name = "renamed"')):
        workspace.write(edited)
        assert WOULD_FAIL in summaries(workspace.plan(check=False))


def test_protection_that_was_lifted_by_hand_is_no_new_guard(workspace, cloud):
    workspace.write(VM % f"{OWN_BOOT} deletion_protection = true")
    workspace.apply()
    cloud.write("POST", f"{IN_ZONE}/instances/db/setDeletionProtection?deletionProtection=false", {})
    assert workspace.plan(f"-replace={DB}").actions == {DB: "replace"}
