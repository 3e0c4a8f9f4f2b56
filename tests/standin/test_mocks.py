"""Google's other services under `run --emulator`."""

import base64
import json
import shlex

import pytest

from gcefleet.emulator.scenarios.parsing import ScenarioError, read
from gcefleet.emulator.scenarios.schema import Changes
from gcefleet.standin.members import UNKNOWN, Member
from gcefleet.standin.mocks.scenario import checked
from gcefleet.standin.mocks.values import Maker, Site
from gcefleet.terraform.values import DiagnosticError
from tests.standin.project import vm
from tests.support.terraform import PROJECT

SITE = Site("demo", "123", "us-central1", "us-central1-a")
GIVEN, OUTPUT = Member("string", required=True), Member("string", settable=False, computed=True)


def made(kind, given, *outputs, site=SITE):
    members = dict.fromkeys(given, GIVEN) | dict.fromkeys(outputs, OUTPUT)
    values = Maker(f"google_{kind}", members, given | dict.fromkeys(outputs, UNKNOWN), site, {}).made()
    return [values[name] for name in outputs]


@pytest.mark.parametrize("account", ["web", "web@demo.iam.gserviceaccount.com", "projects/-/serviceAccounts/web"])
def test_an_account_is_the_same_however_it_is_named(account):
    member, unique = made("service_account", {"account_id": account}, "member", "unique_id")
    assert member == "serviceAccount:web@demo.iam.gserviceaccount.com"
    assert [unique] == made("service_account", {"account_id": "web"}, "unique_id")
    assert [unique] != made("service_account", {"account_id": "db"}, "unique_id")
    assert (len(unique), unique.isdigit()) == (21, True)


@pytest.mark.parametrize("ring", ["projects/demo/locations/us/keyRings/r", "demo/us/r", "us/r"])
def test_a_key_has_its_whole_id(ring):
    assert made("kms_crypto_key", {"key_ring": ring, "name": "k"}, "id") == [
        "projects/demo/locations/us/keyRings/r/cryptoKeys/k"
    ]


def test_a_type_without_forms_gets_googles_usual_name_and_users_text_stays_text():
    assert made("network_security_authz_policy", {"name": "{project}", "location": "us"}, "id")[0].endswith(
        "/locations/us/authzPolicies/{project}"
    )
    assert made("certificate_manager_certificate_map", {"name": "a"}, "id") == [
        "projects/demo/locations/global/certificateMaps/a"
    ]
    assert made("vpc_access_connector", {"name": "a", "region": "us-east1"}, "id") == [
        "projects/demo/locations/us-east1/connectors/a"
    ]
    assert made("compute_region_ssl_policy", {"name": "a", "region": "us-east1"}, "self_link") == [
        "https://www.googleapis.com/compute/v1/projects/demo/regions/us-east1/sslPolicies/a"
    ]


def test_what_a_forwarding_rule_would_take_as_its_target_is_in_the_mocks_own_region():
    [link] = made("sql_database_instance", {"name": "db", "region": "europe-west4"}, "psc_service_attachment_link")
    assert link.startswith("projects/service-producer/regions/europe-west4/serviceAttachments/")


def test_an_accounts_key_decodes_to_a_key_file():
    [key] = made("service_account_key", {"service_account_id": "projects/-/serviceAccounts/a@b.c"}, "private_key")
    assert json.loads(base64.b64decode(key))["client_email"] == "a@b.c"


def test_a_scenarios_value_takes_the_attributes_type_or_is_refused():
    block = Member("list", {"ip": OUTPUT, "port": Member("number")})
    assert checked([{"ip": 7}], block, "t.a") == [{"ip": "7", "port": None}]
    for bad, why in (
        ([{"port": "x"}], "t.a.port must be a number"),
        ([{"pot": 1}], "no attribute 'pot'"),
        ("x", "list"),
    ):
        with pytest.raises(DiagnosticError) as refusal:
            checked(bad, block, "t.a")
        assert why in refusal.value.diagnostic.detail


@pytest.mark.parametrize(
    ("table", "why"),
    [
        ({"type": "data.google_project", "values": {}}, r"mock\[0\].type: must be a type such as"),
        ({"type": "google_project", "values": {"number": 1}}, "where.project_id: is required"),
        ({"type": "google_project", "where": {"project_id": "a"}, "values": {"number": "x"}}, "must be a number"),
    ],
)
def test_a_bad_table_is_refused_before_the_run(table, why):
    with pytest.raises(ScenarioError, match=why):
        read({"mock": [table]}, Changes)


STACK = """
variable "location" { default = "US" }
data "google_project" "here" {}
data "google_project" "other" { project_id = "other" }
data "google_compute_default_service_account" "here" {}
data "google_compute_default_service_account" "other" { project = "other" }
data "google_iam_policy" "local" {
  binding {
    role    = "roles/viewer"
    members = [google_service_account.a.member]
  }
}
ephemeral "google_secret_manager_secret_version" "s" { secret = "s" }
resource "google_service_account" "a" { account_id = "account-a" }
resource "google_service_account" "b" { account_id = "account-b" }
resource "google_storage_bucket" "b" {
  name     = "bucket"
  location = var.location
  labels   = { location = lower(var.location) }
}
resource "google_storage_bucket_object" "o" {
  name    = "startup.sh"
  bucket  = google_storage_bucket.b.name
  content = "true"
}
resource "google_kms_key_ring" "r" {
  name     = "r"
  location = "us-central1"
}
resource "google_kms_crypto_key" "k" {
  name     = "k"
  key_ring = google_kms_key_ring.r.id
}
resource "google_compute_disk" "d" {
  name = "d"
  size = 10
  disk_encryption_key { kms_key_self_link = google_kms_crypto_key.k.id }
}
resource "google_compute_interconnect" "lacking" {
  name                 = "i"
  interconnect_type    = "DEDICATED"
  link_type            = "LINK_TYPE_ETHERNET_10G_LR"
  location             = "iad-zone1-1"
  requested_link_count = 1
}
resource "google_service_networking_connection" "c" {
  network                 = "default"
  service                 = "servicenetworking.googleapis.com"
  reserved_peering_ranges = ["r"]
}
resource "google_service_networking_connection" "second" {
  network                 = "default"
  service                 = "netapp.servicenetworking.goog"
  reserved_peering_ranges = ["r2"]
}
resource "google_compute_network_peering_routes_config" "c" {
  network              = "default"
  peering              = google_service_networking_connection.c.peering
  import_custom_routes = true
  export_custom_routes = true
}
resource "google_compute_network" "n" {
  name                    = "n"
  auto_create_subnetworks = false
}
resource "google_network_connectivity_internal_range" "r" {
  count             = 2
  name              = "r${count.index}"
  network           = google_compute_network.n.self_link
  usage             = "FOR_VPC"
  peering           = "FOR_SELF"
  prefix_length     = 24
  target_cidr_range = ["10.7.0.0/23"]
}
resource "google_compute_subnetwork" "s" {
  count                   = 2
  name                    = "s${count.index}"
  network                 = google_compute_network.n.id
  reserved_internal_range = "networkconnectivity.googleapis.com/${local.ranges[count.index].id}"
}
locals { ranges = google_network_connectivity_internal_range.r }
output "all" {
  value = {
    ranges   = local.ranges[*].ip_cidr_range
    subnets  = google_compute_subnetwork.s[*].ip_cidr_range
    numbers  = [data.google_project.here.number, data.google_project.other.number]
    defaults = [
      data.google_compute_default_service_account.here.email,
      data.google_compute_default_service_account.other.email,
    ]
    members  = [google_service_account.a.member, google_service_account.b.member]
    policy   = data.google_iam_policy.local.policy_data
    url      = google_storage_bucket.b.url
  }
}
""" + vm("a", 'service_account {\nemail = google_service_account.a.email\nscopes = ["cloud-platform"]\n}')
SCENARIO = """
version = 1
[[mock]]
type = "google_project"
where = { project_id = "other" }
values = { number = 4711 }
[[mock]]
type = "google_service_account"
where = { account_id = "account-b" }
values = { email = "b@elsewhere.iam.gserviceaccount.com" }
[[mock]]
type = "google_servise_account"
values = {}
"""


@pytest.mark.long
def test_a_stack_applies_plans_empty_and_lists_its_mocks(project):
    project.pin().write(STACK)
    (project.folder / "s.toml").write_text(SCENARIO)
    steps = (
        "apply -auto-approve -no-color",
        "plan -detailed-exitcode",
        "output -json all > all.json",
        "plan -no-color -var location=EU > edit.txt",
        "destroy -auto-approve",
    )
    script = " && ".join(f"{shlex.quote(project.cli)} {step}" for step in steps)
    done = project.user.run("--emulator", "--scenario", "s.toml", "--report", "r.json", "--", "sh", "-c", script)
    seen = json.loads((project.folder / "all.json").read_text())
    assert [f"{number}-compute@developer.gserviceaccount.com" for number in seen["numbers"]] == seen["defaults"]
    assert (seen["numbers"][1], seen["url"]) == ("4711", "gs://bucket")
    assert seen["members"][1] == "serviceAccount:b@elsewhere.iam.gserviceaccount.com"
    assert (seen["subnets"], sorted(seen["ranges"])) == (seen["ranges"], ["10.7.0.0/24", "10.7.1.0/24"])
    assert json.loads(seen["policy"])["bindings"][0]["members"] == seen["members"][:1]
    assert "google_storage_bucket.b must be replaced" in (project.folder / "edit.txt").read_text()
    assert "The scenario has a [[mock]] of google_servise_account" in done.stdout
    assert json.loads((project.folder / "r.json").read_text())["mocked"]["types"] == [
        "data.google_project",
        "ephemeral.google_secret_manager_secret_version",
        "google_compute_interconnect",
        "google_kms_crypto_key",
        "google_kms_key_ring",
        "google_network_connectivity_internal_range",
        "google_service_account",
        "google_service_networking_connection",
        "google_storage_bucket",
        "google_storage_bucket_object",
    ]
    assert "google_storage_bucket" in done.stderr


CHANGING = """
variable "age" { default = "old" }
import {
  to = google_kms_crypto_key.imported
  id = "projects/demo/locations/us/keyRings/r/cryptoKeys/k"
}
import {
  to = google_project_iam_member.imported
  id = "demo roles/viewer user:a@example.com"
}
resource "google_kms_crypto_key" "imported" {
  name     = "k"
  key_ring = "projects/demo/locations/us/keyRings/r"
}
resource "google_project_iam_member" "imported" {
  project = "demo"
  role    = "roles/viewer"
  member  = "user:a@example.com"
}
resource "google_service_account" "edited" {
  account_id   = "edited"
  display_name = var.age
}
resource "google_pubsub_topic" "edited" {
  name   = "edited"
  labels = { age = var.age }
}
resource "google_pubsub_topic" "replaced" { name = var.age }
output "ids" { value = [google_kms_crypto_key.imported.id, google_pubsub_topic.replaced.id] }
"""


@pytest.mark.long
def test_mocks_are_imported_edited_and_replaced_by_a_terraform_that_keeps_identities(project):
    project.pin().with_recent_cli().write(CHANGING)
    steps = (
        "apply -auto-approve -json > first",
        "apply -auto-approve -json -var age=new > second",
        "plan -detailed-exitcode -var age=new",
        "output -json ids > ids",
    )
    project.user.run("--emulator", "--", "sh", "-c", " && ".join(f"{project.cli} {step}" for step in steps))

    def actions(name):
        lines = map(json.loads, (project.folder / name).read_text().splitlines())
        changes = (each["change"] for each in lines if each["type"] == "planned_change")
        return sorted(f"{each['action']} {each['resource']['resource_name']}" for each in changes)

    assert actions("first") == ["create edited"] * 2 + ["create replaced"] + ["update imported"] * 2
    assert actions("second") == ["replace replaced"] + ["update edited"] * 2
    key, topic = json.loads((project.folder / "ids").read_text())
    assert (key, topic) == ("projects/demo/locations/us/keyRings/r/cryptoKeys/k", f"projects/{PROJECT}/topics/new")
