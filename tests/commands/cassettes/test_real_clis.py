"""Recording against an emulator in Google's place, and replaying once it has stopped."""

import base64
import shutil

import pytest

from gcefleet.commands.cassettes.format import read
from gcefleet.emulator.background import BackgroundEmulator
from tests.e2e.test_write_only import DISK, HIDDEN
from tests.standin.conftest import User
from tests.standin.test_real_clis import prepare

pytestmark = pytest.mark.long

KEY = base64.b64encode(b"k" * 32).decode()
SECRETS = ("the-access-token", KEY, "hunter2", "AAAAC3Nza")
FLEET = """
variable "size" { default = 10 }
resource "google_compute_disk" "data" {
  name = "data"
  size = var.size
  disk_encryption_key { raw_key = "KEY" }
}
resource "google_compute_instance_template" "twin" {
  count        = 2
  name_prefix  = "twin-"
  machine_type = "e2-small"
  description  = "Made at ${timestamp()}"
  metadata     = { ssh-keys = "me:ssh-ed25519 AAAAC3Nza me", startup-script = "export DB_PW=hunter2" }
  disk { source_image = "debian-cloud/debian-12" }
  network_interface { network = "default" }
  lifecycle { ignore_changes = [description] }
}
resource "google_compute_instance_group_manager" "fleet" {
  count              = 2
  name               = "fleet-${count.index}"
  base_instance_name = "fleet"
  version { instance_template = google_compute_instance_template.twin[count.index].self_link_unique }
  all_instances_config { metadata = { banner = "hunter2 for all" } }
}
resource "google_compute_per_instance_config" "member" {
  count                      = MEMBERS
  name                       = "member-${count.index}"
  instance_group_manager     = google_compute_instance_group_manager.fleet[0].name
  remove_instance_on_destroy = true
  preserved_state { metadata = { size = var.size, motd = "hunter2-${count.index}" } }
}
""".replace("KEY", KEY)
SHARED = """
resource "google_compute_project_metadata_item" "motd" {
  key   = "motd"
  value = "hunter2 in the project"
}
resource "google_compute_instance" "lone" {
  name                    = "lone"
  machine_type            = "e2-small"
  metadata                = { enable-oslogin = "TRUE" }
  metadata_startup_script = "echo hunter2"
  boot_disk {
    initialize_params { image = "debian-cloud/debian-12" }
  }
  network_interface { network = "default" }
}
output "digests" {
  value = [google_compute_instance.lone.metadata_fingerprint, google_compute_disk.data.disk_encryption_key[0].sha256]
}
"""
BULK = """
resource "google_compute_bulk_per_instance_config" "many" {
  instance_group_manager = google_compute_instance_group_manager.fleet[1].name
  instances {
    name = "many-0"
    preserved_state { metadata = { motd = "hunter2 in bulk" } }
  }
}
"""
OWN_SOURCE = 'terraform {\n required_providers { google = { source = "terraform.local/gcefleet/gcefleet" } }\n}\n'


def script(cli, parallelism, *steps):
    return "--", "sh", "-ec", ";".join(f"{cli} {step} -no-color -parallelism={parallelism}" for step in steps)


def configure(user, cli, emulator, resources, own=False):
    prepare(user, cli, emulator.endpoint, 'access_token = "the-access-token"\n poll_interval = "50ms"')
    main = user.folder / "main.tf"
    main.write_text(OWN_SOURCE * own + main.read_text().partition("resource ")[0] + resources)
    if not own:
        user.call(cli, "init")


@pytest.mark.parametrize(
    ("cli", "provider", "members"), [("terraform", "stand-in", 25), ("tofu", "official", 3), ("tofu", "alone", 3)]
)
def test_a_fleets_life_replays_under_another_parallelism(tmp_path, cli, provider, members):
    user, cassette = User(tmp_path), tmp_path / "fleet.jsonl"
    user.env["GCEFLEET_FORWARD_ALL"] = str(int(provider == "official"))
    grown = ("apply -auto-approve -var size=20", "plan -detailed-exitcode -var size=20")
    life = ("apply -auto-approve", *grown, "destroy -auto-approve -var size=20")
    with BackgroundEmulator() as google:
        configure(user, cli, google, FLEET.replace("MEMBERS", str(members)), own=provider == "alone")
        google.fail("disks.insert", 503, "backendError")
        user.run("--record", cassette, *script(cli, 10, *life))
    assert 503 in {each.status for each in read(cassette)}
    assert [each for each in SECRETS if each in cassette.read_text()] == []
    assert "127.0.0.1" not in (user.folder / "terraform.tfstate.backup").read_text()
    done = user.run("--replay", cassette, *script(cli, 3, life[0], "plan -detailed-exitcode", *life[1:]))
    assert f"{members + 5} destroyed" in done.stdout


def test_a_write_only_key_is_in_no_cassette_and_replays(tmp_path):
    user, cassette = User(tmp_path), tmp_path / "key.jsonl"
    user.env["TF_VAR_key"] = KEY
    life = script("terraform", 1, "apply -auto-approve", "plan -detailed-exitcode", "destroy -auto-approve")
    with BackgroundEmulator() as google:
        configure(user, "terraform", google, DISK % (HIDDEN % 1))
        user.run("--record", cassette, *life)
    assert ("rawKey" in cassette.read_text(), KEY in cassette.read_text()) == (True, False)
    replayed = user.run("--replay", cassette, *life).stdout
    assert ("1 destroyed" in replayed, "keeps its old key" in replayed) == (True, False)


def test_a_replay_shows_what_differs_and_spares_real_state(tmp_path):
    user, cassette = User(tmp_path), tmp_path / "disk.jsonl"
    apply = ("--", "terraform", "apply", "-auto-approve", "-no-color")
    forwarded = 'data "google_compute_regions" "forwarded" {}\n'
    with BackgroundEmulator() as google:
        configure(user, "terraform", google, FLEET.partition('resource "google_compute_instance_t')[0] + forwarded)
        user.run("--record", cassette, *apply)
    assert "refused in a replay" in user.run("--replay", cassette, *apply, code=1).stderr
    shutil.move(user.folder / "terraform.tfstate", tmp_path)
    done = user.run("--replay", cassette, "--", "sh", "-c", "terraform apply -auto-approve -var size=11; true", code=1)
    assert "body.sizeGb: " in done.stderr.splitlines()[-1]
    assert not (user.folder / "terraform.tfstate").exists()


@pytest.mark.parametrize("official", ["0", "1"])
def test_a_plan_on_real_state_replays_empty(tmp_path, official):
    user, cassette = User(tmp_path), tmp_path / "plan.jsonl"
    user.env["GCEFLEET_FORWARD_ALL"] = official
    plan = ("--", "terraform", "plan", "-detailed-exitcode")
    with BackgroundEmulator() as google:
        configure(user, "terraform", google, FLEET.replace("MEMBERS", "2") + SHARED + BULK * (official == "0"))
        user.run("--", "terraform", "apply", "-auto-approve")
        user.run("--record", cassette, *plan)
    recorded = cassette.read_text()
    assert [each for each in SECRETS if each in recorded] == []
    assert "was not written" in user.run("--record", cassette, "--", "true").stderr
    assert cassette.read_text() == recorded
    assert "No changes" in user.run("--replay", cassette, *plan).stdout


VMS = """
variable "shape" { default = "e2-small" }
resource "google_compute_disk" "data" {
  count = 2
  name  = "data-${count.index}"
  size  = 10
}
resource "google_compute_instance" "db" {
  count                     = 2
  name                      = "db-${count.index}"
  machine_type              = var.shape
  allow_stopping_for_update = true
  labels                    = { shape = var.shape }
  tags                      = ["a", var.shape]
  metadata                  = { password = "hunter2-${var.shape}-${count.index}", a = "1", b = "2" }
  boot_disk {
    initialize_params { image = "debian-cloud/debian-12" }
  }
  attached_disk { source = google_compute_disk.data[count.index].id }
  network_interface { network = "default" }
}
"""


@pytest.mark.parametrize("official", ["0", "1"])
def test_vms_that_stop_for_an_update_replay(tmp_path, official):
    user, cassette = User(tmp_path), tmp_path / "vms.jsonl"
    user.env["GCEFLEET_FORWARD_ALL"] = official
    changed = ("apply -auto-approve", "plan -detailed-exitcode", "destroy -auto-approve")
    life = ("apply -auto-approve", *(f"{step} -var shape=e2-medium" for step in changed))
    with BackgroundEmulator() as google:
        configure(user, "terraform", google, VMS)
        user.run("--record", cassette, *script("terraform", 10, *life))
    assert "hunter2" not in cassette.read_text()
    user.call("gcefleet", "emulator", "--verify", cassette)
    assert "4 destroyed" in user.run("--replay", cassette, *script("terraform", 1, *life)).stdout
