"""`gcefleet run --emulator` from end to end: its options, its images and its report."""

import json
import shlex
import signal
import subprocess
import sys

import pytest

# Makes a VM of the image in its argument, and does not wait for it.
CLIENT = """
import json, os, sys, urllib.request
disk = {"boot": True, "initializeParams": {"sourceImage": sys.argv[1]}}
machine = "zones/us-central1-x/machineTypes/e2-small"
vm = {"name": "a", "machineType": machine, "disks": [disk], "networkInterfaces": [{}]}
url = os.environ["GCEFLEET_ENDPOINT"] + "projects/p/zones/us-central1-x/instances"
print(json.load(urllib.request.urlopen(url, json.dumps(vm).encode()))["targetId"], flush=True)
with open(os.environ["GCEFLEET_RUN_DIR"] + "/mocked", "a") as mocked:
    mocked.write("google_service_account\\n" * 2)
sys.stdin.read()
sys.exit(3)
"""
DISKS = """
import json, os, urllib.request
url = os.environ["GCEFLEET_ENDPOINT"] + "projects/fleet-test/zones/us-central1-a/disks"
print(json.dumps({disk["name"]: disk["sourceImage"] for disk in json.load(urllib.request.urlopen(url))["items"]}))
"""
IMAGES = {
    "public": "debian-12",
    "older": "debian-11-bullseye-v20240415",
    "own": "golden",
    "own-family": "family/debian-hardened",
    "vendor": "vendor-images/appliance",
    "vendor-family": "projects/vendor-images/global/images/family/firewall",
}
CONFIGURATION = """
variable "images" { type = map(string) }
resource "google_compute_disk" "d" {
  for_each = var.images
  name     = each.key
  image    = each.value
}
resource "google_compute_image" "built" {
  name         = "built-1"
  family       = "built"
  source_image = "projects/vendor-images/global/images/base"
}
resource "google_compute_disk" "built" {
  name  = "built"
  image = google_compute_image.built.family
}
"""


def test_reports_after_a_failure_and_after_an_interrupt(user):
    (user.folder / "catalog.toml").write_text('version = 1\nzones = ["us-central1-x"]\n')
    options = ["--emulator", "--catalog", "catalog.toml", "--seed", "0", "--report", "report.json"]
    line = [*options, "--", sys.executable, "-c", CLIENT, "global/images/golden"]
    failed = user.run(*line, code=3)
    report = json.loads((user.folder / "report.json").read_text())
    assert (report["version"], report["vms"]["created"], report["vms"]["deleted"]) == (1, ["a"], [])
    assert report["mocked"] == {"types": ["google_service_account"], "images": ["projects/p/global/images/golden"]}
    assert ["VMs", "created", "1", "a"] in [line.split() for line in failed.stderr.splitlines()]

    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with user.start(*line, text=True, **pipes) as process:
        assert process.stdout.readline() == failed.stdout, "the seed fixes the id"
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == -signal.SIGTERM
        assert "VMs created" in process.stderr.read()


def test_a_run_that_wrote_nothing_says_nothing_but_writes_the_file(user):
    assert user.run("--emulator", "--report", "report.json", "--", "true").stderr == ""
    assert json.loads((user.folder / "report.json").read_text())["wrote"] is False


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (["--emulator", "--report", "missing/report.json"], 1, "Cannot write the report to missing/report.json"),
        (["--emulator", "--catalog", "missing.toml"], 1, "missing.toml"),
        (["--seed", "0"], 2, "--seed needs --emulator"),
    ],
)
def test_bad_options_are_refused_before_the_command_runs(user, options, code, words):
    assert words in user.run(*options, "--", "touch", "ran", code=code).stderr
    assert not (user.folder / "ran").exists()


@pytest.mark.long
@pytest.mark.parametrize(("cli", "forward"), [("terraform", ""), ("tofu", "1")], ids=["ours", "official"])
def test_both_providers_find_each_kind_of_image(user, project, forward):
    project.pin().write(CONFIGURATION)
    cli = project.cli
    script = f"""set -e
    {cli} apply -auto-approve >&2
    {cli} plan -detailed-exitcode >&2
    {shlex.join([sys.executable, "-c", DISKS])}
    ! {cli} apply -auto-approve -no-color -var 'images={{typo="debain-12"}}' -target 'google_compute_disk.d["typo"]' >&2
    """
    variables = {"TF_VAR_images": json.dumps(IMAGES), "GCEFLEET_FORWARD_ALL": forward}
    done = user.run("--emulator", "--report", "report.json", "--", "sh", "-c", script, **variables)
    found = {
        name: url.split("/projects/")[1].replace("/global/images", "") for name, url in json.loads(done.stdout).items()
    }
    assert found == {
        "public": "debian-cloud/debian-12-bookworm-v20261110",
        "older": "debian-cloud/debian-11-bullseye-v20240415",
        "own": "fleet-test/golden",
        "own-family": "fleet-test/debian-hardened-v20261110",
        "vendor": "vendor-images/appliance",
        "vendor-family": "vendor-images/firewall-v20261110",
        "built": "fleet-test/built-1",
    }
    assert "debain-12" in done.stderr.rpartition("Error: ")[2]
    mocked = json.loads((user.folder / "report.json").read_text())["mocked"]["images"]
    assert {link.rpartition("/")[2] for link in mocked} == {
        "golden",
        "debian-hardened",
        "appliance",
        "firewall",
        "base",
    }
