"""Plans that depend on how Terraform itself orders, repeats and forces them."""

import pytest

from tests.support.cloud import IN_REGION, IN_ZONE

pytestmark = pytest.mark.long

BOOT = """
  machine_type = "n2-standard-2"
  boot_disk {
    initialize_params { image = "debian-cloud/debian-12" }
  }
  network_interface { network = "default" }
"""
TEMPLATE = """
resource "google_compute_instance_template" "web" {
  name         = "web"
  machine_type = "n2-standard-2"
  disk { source_image = "debian-cloud/debian-12" }
  network_interface { network = "default" }
}
"""


def located(run, region, zones, team="a"):
    """Each new `run` makes the place unknown until the apply."""
    return f"""{TEMPLATE}
resource "terraform_data" "place" {{
  input = {{ run = {run}, region = "{region}", zones = {zones} }}
}}
resource "google_compute_address" "front" {{
  name   = "front"
  region = terraform_data.place.output.region
  labels = {{ team = "{team}" }}
}}
resource "google_compute_region_instance_group_manager" "web" {{
  name                      = "web"
  base_instance_name        = "web"
  target_size               = 1
  distribution_policy_zones = terraform_data.place.output.zones
  version {{ instance_template = google_compute_instance_template.web.id }}
}}
"""


def test_an_unknown_place_costs_nothing(workspace, cloud):
    zones, address = '["us-central1-a", "us-central1-b"]', f"{IN_REGION}/addresses/front"
    workspace.write(located(1, "us-central1", zones))
    workspace.apply()
    before = cloud.vm_ids(), cloud.get(address)["id"]

    workspace.write(located(2, "us-central1", zones, team="b"))
    assert workspace.apply().actions == {"terraform_data.place": "update", "google_compute_address.front": "update"}

    workspace.write(located(3, "us-east1", '["us-central1-c"]', team="c"))
    assert [each.summary for each in workspace.apply(check=False).errors] == ["A value changed during the apply"]
    assert (cloud.vm_ids(), cloud.get(address)["id"], cloud.get(address)["labels"]["team"]) == (*before, "b")
    assert list(workspace.plan().actions.values()) == ["replace", "replace"]


def test_a_forced_replacement_is_announced(workspace):
    workspace.write(f'resource "google_compute_instance" "db" {{\n count = 2\n name = "db-${{count.index}}"{BOOT}}}')
    workspace.apply()

    (said,) = workspace.plan("-replace=google_compute_instance.db[1]").warnings
    assert "recreate 1 VM (db-1)" in said.detail

    workspace.run("taint", "google_compute_instance.db[0]")
    (said,) = workspace.plan().warnings
    assert "recreate 1 VM (db-0)" in said.detail


def rotating(machine, *, creates_first):
    return f"""
resource "google_compute_instance_template" "web" {{
  name_prefix  = "web-"
  machine_type = "{machine}"
  disk {{ source_image = "debian-cloud/debian-12" }}
  network_interface {{ network = "default" }}
  lifecycle {{ {"create_before_destroy = true" * creates_first} }}
}}
resource "google_compute_instance_group_manager" "web" {{
  name               = "web"
  base_instance_name = "web"
  version {{ instance_template = google_compute_instance_template.web.id }}
}}
"""


def test_a_template_in_use_draws_a_warning_only_where_its_delete_may_fail(workspace):
    def said(*, creates_first):
        workspace.write(rotating("n2-standard-4", creates_first=creates_first))
        return [each.summary for each in workspace.plan(check=False).warnings]

    in_use = "A template in use is being replaced"
    workspace.write(rotating("n2-standard-2", creates_first=True))
    workspace.apply()

    assert in_use not in said(creates_first=True)
    assert in_use in said(creates_first=False)
    workspace.run("state", "rm", "google_compute_instance_group_manager.web")
    assert in_use in said(creates_first=True)


def placed(domains, lifecycle=""):
    return f"""
resource "google_compute_resource_policy" "apart" {{
  name = "apart"
  group_placement_policy {{ availability_domain_count = {domains} }}
}}
resource "google_compute_instance" "db" {{
  name              = "db"
  resource_policies = [google_compute_resource_policy.apart.id]
  {BOOT}
  lifecycle {{ {lifecycle} }}
}}
"""


def test_a_placement_in_use_changes_only_with_its_vms(workspace, cloud):
    forced = "-replace=google_compute_resource_policy.apart"
    workspace.write(placed(2))
    workspace.apply()

    workspace.write(placed(3))
    assert [each.summary for each in workspace.plan(check=False).errors] == ["The policy cannot be changed"]
    assert [each.summary for each in workspace.plan(forced, check=False).errors] == [
        "A resource in use cannot be replaced"
    ]

    workspace.write(placed(3, "replace_triggered_by = [google_compute_resource_policy.apart]"))
    workspace.apply(forced)
    assert cloud.get(f"{IN_REGION}/resourcePolicies/apart")["groupPlacementPolicy"]["availabilityDomainCount"] == 3


def scaled(name, base, spelling, cpu="cpu_utilization { target = 0.3 }"):
    return f"""{TEMPLATE}
resource "google_compute_instance_group_manager" "web" {{
  name               = "{name}"
  base_instance_name = "{base}"
  version {{ instance_template = google_compute_instance_template.web.id }}
}}
resource "google_compute_autoscaler" "web" {{
  name   = "web"
  target = google_compute_instance_group_manager.web.{spelling}
  autoscaling_policy {{
    min_replicas = 1
    max_replicas = 2
    {cpu}
    load_balancing_utilization {{ target = 0.5 }}
  }}
}}
"""


def test_an_autoscaler_follows_its_group_and_drops_a_removed_target(workspace, cloud):
    for name, base, spelling in (("web", "a", "id"), ("web", "b", "name"), ("web", "c", "id"), ("www", "c", "name")):
        workspace.write(scaled(name, base, spelling))
        workspace.apply()
        assert cloud.get(f"{IN_ZONE}/autoscalers/web")["target"].endswith(name)

    workspace.write(scaled("www", "c", "name", cpu=""))
    workspace.apply()
    assert "cpuUtilization" not in cloud.get(f"{IN_ZONE}/autoscalers/web")["autoscalingPolicy"]
    assert workspace.plan().actions == {}
