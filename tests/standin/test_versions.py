"""Beside a version with attributes that we do not know, each resource goes to the provider that can honour it."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.e2e.test_spared_disks import ATTACHING, LARGER, PROACTIVE
from tests.standin import later_version
from tests.standin.project import disk, fleet, summaries, vm
from tests.support import tools
from tests.support.cli_output import Result
from tests.support.cloud import IN_ZONE
from tests.support.driver import OfficialDriver, Tracked
from tests.support.plugin_client import PluginClient
from tests.support.terraform import PROJECT, ZONE

pytestmark = pytest.mark.long

STATEFUL = 'preserved_state {\n disk {\n device_name = "a"\n source = google_compute_disk.kept.id\n }\n }'
PASSED_AROUND = """
variable "colour" { default = null }
output "whole" {
  value     = [google_compute_instance.plain, google_compute_disk.kept[*], google_compute_instance_template.t]
  sensitive = true
}
# google_compute_instance.plain.serial
"""
TEMPLATE = """
resource "google_compute_instance_template" "t" {
  name         = "t"
  machine_type = "n2-standard-2"
  disk { source_image = "debian-cloud/debian-12" }
  network_interface { network = "default" }
}
"""


def forwards(kind, where):
    return f"gcefleet forwards google_compute_{kind} where {where}"


def about_routes(result):
    return [each for each in summaries(result.warnings) if "gcefleet" in each]


def test_each_resource_goes_its_own_way_and_passes_between_the_two(project, cloud):
    project.pin(mode="invented")
    rest = disk("kept") + fleet(config=STATEFUL) + PASSED_AROUND
    project.write(vm("plain", "colour = var.colour") + vm("red", 'colour = "red"') + rest)
    assert summaries(project.apply().warnings) == [forwards("instance", "colour is set")]
    assert project.asked() == ["red"]
    plain = project.state()["instance.plain"]
    assert (plain["polite"], plain["serial"], plain["scheduling"][0]["mood"]) == (True, "serial of plain", "CALM")
    assert "description" not in project.state()["disk.kept"]
    assert "queue_count" not in plain["network_interface"][0]
    assert "mode" not in project.state()["per_instance_config.c"]["preserved_state"][0]["disk"][0]
    assert plain["token"] == "token of plain"
    assert "token of" not in project.prefixed("show", "-no-color").stdout, "it is sensitive"
    project.assert_no_trace()
    ids = cloud.vm_ids()

    project.write(vm("plain", nic="sparkle { level = 1 }") + vm("red") + rest)
    swapped = project.apply()
    assert set(swapped.actions.values()) == {"update"}
    assert project.asked() == ["plain", "red"]
    assert summaries(swapped.warnings) == [
        forwards("instance", "colour is removed"),
        forwards("instance", "network_interface.sparkle is set"),
    ]

    project.write(vm("plain", nic="sparkle { level = 1 }") + vm("red", 'tags = ["a"]') + rest)
    assert project.apply().actions == {"google_compute_instance.red": "update"}
    assert (project.asked(), project.state()["instance.red"]["colour"] or None) == ([], None)
    assert cloud.vm_ids() == ids

    project.write("")
    project.apply()
    assert project.asked("Delete") == ["plain"]
    assert not cloud.vms().keys() & {"plain", "red"}


def test_state_of_an_earlier_version_gets_the_new_defaults_and_an_output_forwards_its_type(project, cloud):
    queues = vm("q", nic="queue_count = 2")
    project.pin().write(vm("a") + queues + disk("d", 'description = "gone later"'))
    project.apply()
    project.pin(mode="invented")
    project.apply("-refresh=false")
    upgraded = project.apply()
    gone = ("disk.description", "instance.network_interface.queue_count")
    assert (upgraded.actions, summaries(upgraded.warnings)) == (
        {},
        [f"google_compute_{each} needs gcefleet" for each in gone],
    )
    assert project.state()["instance.q"]["network_interface"][0]["queue_count"] == 2
    assert (project.state()["instance.a"]["polite"], project.state()["disk.d"]["description"]) == (True, "gone later")

    project.write(vm("a") + vm("q"))
    assert project.apply().actions["google_compute_instance.q"] == "replace"
    assert "queue_count" not in project.state()["instance.q"]["network_interface"][0]
    assert not cloud.vms()["q"]["networkInterfaces"][0].get("queueCount")

    output = 'output "serials" { value = [for each in google_compute_instance.a[*] : each.serial] }'
    project.write(vm("a", 'tags = ["a"]') + output)
    (told,) = [each for each in project.apply().warnings if "gcefleet" in each.summary]
    assert (told.summary, "refers to serial" in told.detail) == ("gcefleet forwards google_compute_instance", True)
    assert project.asked() == ["a"]
    assert project.stored["outputs"]["serials"]["value"] == ["serial of a"]
    project.assert_no_trace()


def test_a_forwarded_resource_keeps_our_rules_preview_and_guards(project, cloud):
    project.pin(mode="invented")
    user = vm(
        "user", 'colour = "red"\nallow_stopping_for_update = true\nattached_disk { source = google_compute_disk.d.id }'
    )
    project.write(disk("d", 'flavour = "mint"') + user + vm("both", 'partner_metadata = { a = "{}" }'))
    project.apply()
    spot = vm("spot", 'colour = "red"\nscheduling {\nprovisioning_model = "SPOT"\npreemptible = true\n}')
    project.user.env["TF_VAR_word"] = "hunter2"
    project.write(disk("d", 'flavour = "mint"\npassword = var.word') + user + spot + 'variable "word" {}')
    refused = project.prefixed("plan", "-no-color", ok=False)
    errors = refused.errors
    assert forwards("disk", "password is set") in summaries(refused.warnings)
    assert "hunter2" not in repr(refused), "it is sensitive"
    assert "The change would erase a disk" in summaries(errors)
    assert any("spot-cannot-restart" in each.detail for each in errors)

    project.write(disk("d", 'flavour = "mint"') + user.replace("n2-standard-2", "n2-standard-4"))
    assert any("will restart 1 VM (user)" in each.summary for each in project.prefixed("plan", "-json").warnings)

    project.write(disk("d", 'flavour = "mint"') + user + vm("both", 'colour = "red"\nlocal_ssd_on_stop = "DISCARD"'))
    assert summaries(project.prefixed("plan", "-json", ok=False).errors) == [
        "google_compute_instance.local_ssd_on_stop cannot be used with colour",
        "google_compute_instance.partner_metadata cannot be removed with colour",
    ]


def test_a_forwarded_vm_is_replaced_only_with_one_that_can_be_made(project, cloud):
    def red(more="", image="debian-12"):
        return vm("a", f'colour = "red"\n{more}').replace("debian-12", image)

    first = "lifecycle { create_before_destroy = true }"
    project.pin(mode="invented").write(red(first))
    project.apply()
    ids = cloud.vm_ids()

    for doomed in (red(image="debain-12"), red(first, "debian-11")):
        project.write(doomed)
        assert summaries(project.apply(ok=False).errors) == ["The replacement would fail"]
    assert cloud.vm_ids() == ids

    project.write(red(image="debian-11"))
    assert project.apply().actions == {"google_compute_instance.a": "replace"}


def test_a_forwarded_vm_does_not_take_a_disk_resource_with_it(project, cloud):
    project.pin(mode="invented")
    boot = disk("boot", 'image = "debian-cloud/debian-12"')
    on_it = vm("a", 'flavour = "%s"').replace(
        'initialize_params { image = "debian-cloud/debian-12" }', "source = google_compute_disk.boot.id"
    )
    project.write(boot + on_it % "mint")
    project.apply()
    before = cloud.get(f"{IN_ZONE}/disks/boot")["id"]
    project.write(boot + on_it % "lime")
    assert project.apply().actions == {"google_compute_instance.a": "replace"}
    assert project.asked("Delete") == ["a"]
    assert cloud.get(f"{IN_ZONE}/disks/boot")["id"] == before


@pytest.mark.parametrize(
    "edited",
    [ATTACHING.replace("target_size = 1", "target_size = 0"), LARGER.replace("target_size = 1", PROACTIVE)],
    ids=["shrunk", "proactive"],
)
def test_nor_does_a_member_of_a_forwarded_group(project, cloud, edited):
    def red(group):
        return disk("data") + group.replace("base_instance_name", 'colour = "red"\nbase_instance_name')

    project.pin(mode="invented").write(red(ATTACHING))
    project.apply()
    vms, data = cloud.vm_ids(), cloud.get(f"{IN_ZONE}/disks/data")["id"]
    project.write(red(edited))

    assert forwards("instance_group_manager", "colour is set") in summaries(project.apply().warnings)
    assert (cloud.vm_ids() != vms, cloud.get(f"{IN_ZONE}/disks/data")["id"]) == (True, data)


def test_a_forwarded_disk_gets_the_snapshot_that_allowed_its_replacement_and_is_attached_again(project, cloud):
    project.pin(mode="invented")
    user = vm("user", "attached_disk { source = google_compute_disk.d.id }")
    project.write(disk("d", 'flavour = "mint"') + user)
    project.apply()
    before = cloud.get(f"{IN_ZONE}/disks/d")["id"]
    project.write(disk("d", 'flavour = "lime"\ncreate_snapshot_before_destroy = true') + user)
    project.apply()
    assert project.asked("Delete") == ["d"]
    assert [each["sourceDiskId"] for each in cloud.get("global/snapshots")["items"]] == [before]
    assert cloud.get(f"{IN_ZONE}/disks/d")["users"][0].endswith("/user")


@pytest.mark.parametrize("cli", ["terraform"])
def test_a_provider_block_that_is_forwarded_refuses_what_its_guards_cannot_do(project, cloud):
    on_it = vm("a").replace(
        'initialize_params { image = "debian-cloud/debian-12" }', "source = google_compute_disk.boot.id"
    )
    boot = disk("boot", 'image = "debian-cloud/debian-12"')
    project.pin("6.49.2").write(boot + on_it + disk("d") + disk("kept", 'deletion_policy = "ABANDON"'))
    project.apply()
    odd = 'add_terraform_attribution_label = false\nterraform_attribution_label_addition_strategy = "NONE"'
    (project.folder / "provider.tf").write_text(project.block(more=odd))
    project.write(boot + on_it + disk("d", 'type = "pd-ssd"\ncreate_snapshot_before_destroy = true'))
    assert summaries(project.apply("-replace=google_compute_instance.a", ok=False).errors) == [
        "Another resource would be deleted with this one",
        "The snapshot would not be taken",
    ]
    project.write(boot + on_it + disk("d"))
    assert project.apply("-target=google_compute_disk.kept").actions == {"google_compute_disk.kept": "delete"}
    assert cloud.get(f"{IN_ZONE}/disks/kept")


def test_an_unknown_value_that_turns_out_null_stays_forwarded_and_a_new_word_is_forwarded(project):
    project.pin(mode="invented")
    late = 'resource "terraform_data" "late" {}\n' + disk("d", 'colour = terraform_data.late.id == "" ? "red" : null')
    project.write(late)
    assert summaries(project.prefixed("plan", "-json", "-out=saved").warnings) == [
        forwards("disk", "colour may be set")
    ]
    project.apply("saved")
    assert project.asked() == ["d"]

    address = 'resource "google_compute_address" "a" {\nname = "a"\nnetwork_tier = "%s"\n}'
    project.write(late + address % "PLATINA")
    assert summaries(project.prefixed("plan", "-json").warnings) == [forwards("address", "network_tier is PLATINA")]


def test_two_aliases_keep_their_own_projects_and_processes(project, cloud, emulator):
    project.pin(mode="invented")
    check = 'resource "google_compute_http_health_check" "%s" {\nname = "h"\n%s\n}\n'
    there = "provider = google.other"
    project.write(
        project.block("other-project", "other")
        + disk("a")
        + disk("b", there)
        + disk("c", 'colour = "red"')
        + disk("d", f'colour = "red"\n{there}')
        + check % ("e", "")
        + check % ("f", there)
    )
    project.apply("-state=elsewhere")
    for place, names in (("", ["a", "c"]), ("projects/other-project/", ["b", "d"])):
        assert sorted(each["name"] for each in cloud.get(f"{place}{IN_ZONE}/disks")["items"]) == names
        assert cloud.get(f"{place}global/httpHealthChecks/h")
    assert len(project.prefixed("destroy", "-auto-approve", "-json", "-state=elsewhere").actions) == 6
    assert "items" not in cloud.get(f"projects/other-project/{IN_ZONE}/disks")

    condition = 'google_compute_disk.b.project == "other-project" && google_compute_disk.a.polite'
    (project.folder / "a.tftest.hcl").write_text(
        f'run "r" {{\nassert {{\ncondition = {condition}\nerror_message = "no"\n}}\n}}'
    )
    assert "1 passed" in project.prefixed("test", "-no-color").stdout
    assert "items" not in cloud.get(f"{IN_ZONE}/disks")


OLD_FORMS = """
resource "google_compute_network" "n" {
  name                    = "n"
  auto_create_subnetworks = false
}
resource "google_compute_subnetwork" "s" {
  name          = "s"
  network       = google_compute_network.n.id
  ip_cidr_range = "10.0.0.0/24"
  %s
}
resource "google_compute_instance_template" "t" {
  name         = "t"
  machine_type = "n2-standard-2"
  disk { source_image = "debian-cloud/debian-12" }
  network_interface {
    network = "default"
    access_config {}
  }
}
resource "google_compute_instance_from_template" "f" {
  name                     = "f"
  source_instance_template = google_compute_instance_template.t.self_link
}
"""
RANGE = 'secondary_ip_range {\nrange_name = "r"\nip_cidr_range = "10.1.0.0/24"\n}\n'
GPU = 'guest_accelerator {\ntype = "nvidia-tesla-t4"\ncount = 1\n}\nscheduling { on_host_maintenance = "TERMINATE" }'


@pytest.mark.parametrize(
    ("version", "theirs", "attribute"),
    [
        ("5.42.0", "secondary_ip_range = []", "secondary_ip_range"),
        ("6.49.2", f"{RANGE}enable_flow_logs = false", "enable_flow_logs"),
    ],
    ids=["5.42.0", "6.49.2"],
)
def test_an_older_version_gets_only_what_uses_its_own_arguments(project, cloud, emulator, version, theirs, attribute):
    gpu = vm("gpu", GPU).replace("n2-standard-2", "n1-standard-4")
    project.pin(version).write(gpu + OLD_FORMS % RANGE)
    assert project.apply().warnings == []
    inserts = [call for call in emulator.calls if call.method_id.endswith(".insert")]
    assert [call.path for call in inserts if "requestId" not in call.query] == [], "only ours sends one"
    project.assert_no_trace()

    project.write(gpu + OLD_FORMS % theirs)
    passed = project.prefixed("plan", "-json")
    assert forwards("subnetwork", f"{attribute} is set") in summaries(passed.warnings)
    assert set(passed.actions.values()) <= {"update"}


def test_a_data_source_is_forwarded_only_for_what_we_do_not_know(project):
    def read(more="", output="data.google_compute_network.n"):
        network = 'data "google_compute_network" "n" {\nname = "default"\n%s\n}\noutput "o" { value = %s }'
        project.write(network % (more, output))
        return summaries(project.apply().warnings), project.stored["outputs"]["o"]["value"]

    project.pin(mode="invented")
    told, whole = read()
    assert (told, whole["colour"], whole["serial"]) == ([], None, "serial of default")
    assert json.loads(project.alone("show", "-json").stdout)["values"]["outputs"]["o"]["value"] == whole
    told, red = read('colour = "red"')
    assert (told, red["colour"]) == (["gcefleet forwards data.google_compute_network where colour is set"], "red")
    assert (red["self_link"], red["serial"]) == (whole["self_link"], whole["serial"])
    named = read(output="data.google_compute_network.n.serial")
    assert named == (["gcefleet forwards data.google_compute_network"], "serial of default")


def test_a_new_required_argument_forwards_only_what_has_its_block(project, cloud):
    shielded = 'shielded_instance_config {\nenable_vtpm = true\nseal = "wax"\n}'
    project.pin(mode="invented").write(vm("a") + vm("b", shielded) + vm("c", nic='access_config { seal = "wax" }'))
    assert summaries(project.apply().warnings) == [
        forwards("instance", "network_interface.access_config.seal is set"),
        forwards("instance", "shielded_instance_config.seal is set"),
    ]
    assert (project.asked(), len(project.state()["instance.a"]["shielded_instance_config"])) == (["b", "c"], 1)
    ids = cloud.vm_ids()

    project.write(vm("a", nic="access_config {}"))
    assert summaries(project.prefixed("plan", "-json", ok=False).errors) == ["Missing required argument"]

    project.write(vm("a", 'tags = ["a"]') + vm("b", 'tags = ["a"]') + vm("c"))
    assert about_routes(project.apply()) == [forwards("instance", "network_interface.access_config.seal is removed")]
    assert (project.asked(), cloud.vm_ids()) == (["c"], ids)
    project.assert_no_trace()


def test_generated_configuration_fits_the_pinned_version_and_plans_no_change(project, cloud):
    project.with_recent_cli().pin(mode="invented").write(disk("d") + fleet())
    project.apply()
    ids = {each: project.state()[each]["id"] for each in ("disk.d", "per_instance_config.c")}
    (project.folder / "terraform.tfstate").unlink()
    project.write("".join(f'import {{\nto = google_compute_{to}\nid = "{id}"\n}}\n' for to, id in ids.items()))
    project.alone("plan", "-generate-config-out=made.tf")
    theirs = (project.folder / "made.tf").read_text()
    (project.folder / "made.tf").unlink()
    generated = project.prefixed("plan", "-json", "-generate-config-out=made.tf", "-out=saved")
    assert (generated.actions, about_routes(generated)) == ({}, [])
    made = (project.folder / "made.tf").read_text()
    # Our import gives no consent to lose data, and the relay's own leaves a default out.
    assert '"DELETE"' not in made
    made, theirs = (re.sub(r" +deletion_policy .*\n", "", each) for each in (made, theirs))
    assert sorted(made.splitlines()) == sorted(re.sub(r"(polite += )null", r"\1true", theirs).splitlines())
    assert {"google_compute_disk", "google_compute_per_instance_config"} <= set(re.findall(r"\w+", made))
    project.apply("saved")
    assert {each: state["id"] for each, state in project.state().items()} == ids
    again = project.apply()
    assert (again.actions, about_routes(again)) == ({}, [forwards("disk", "polite is set")])
    project.assert_no_trace()


def test_a_read_only_cache_only_costs_time(project):
    # Root writes anywhere, unless it gives that right up.
    bound = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
    cache = project.user.root / "cache/gcefleet/schemas"
    project.user.env["XDG_CACHE_HOME"] = str(cache.parents[1])
    if bound and not (shutil.which("setpriv") and subprocess.run([*bound, "true"]).returncode == 0):
        pytest.skip("No folder is read-only to root, and setpriv cannot change that here.")
    project.pin(installed=True).write(disk("d"))
    project.prefixed("validate")
    (entry,) = cache.iterdir()
    entry.write_bytes(b"damaged")
    entry.chmod(0o400)
    cache.chmod(0o500)
    try:
        project.user.call(*bound, "touch", cache / "probe", code=1)
        applied = Result(
            project.user.call(*bound, "gcefleet", "run", "--", project.cli, "apply", "-auto-approve", "-json")
        )
    finally:
        cache.chmod(0o700)
    assert (applied.actions, applied.warnings, applied.stderr) == ({"google_compute_disk.d": "create"}, [], "")
    assert [each.read_bytes() for each in cache.iterdir()] == [b"damaged"]


def test_a_cli_stores_a_new_identity_while_a_resource_passes_between_the_two(project, cloud):
    stores = project.cli == "terraform"
    if not stores and tools.version_of(tools.cli("tofu")) > (1, 11):
        pytest.skip("What this OpenTofu stores is not known. 1.11 stores no identity.")

    def write(more=""):
        project.write(vm("a", more) + TEMPLATE)

    def identities():
        return {address: each.get("identity") for address, each in project.instances().items()}

    # We know the VM's identity, and must ask for the template's.
    new = {
        "instance.a": {"name": "a", "project": PROJECT, "zone": ZONE},
        "instance_template.t": {"name": "t", "project": PROJECT},
    }
    project.with_recent_cli().pin()
    write()
    project.apply()
    assert identities() == dict.fromkeys(new)
    assert not any(each.get("identity_schema_version") for each in project.instances().values())
    project.assert_no_trace()
    ids, expected = cloud.vm_ids(), new if stores else dict.fromkeys(new)

    project.pin(mode="invented")
    write('tags = ["unread"]')
    project.apply("-refresh=false")
    assert identities()["instance.a"] == expected["instance.a"]
    assert (project.apply().actions, identities()) == ({}, expected)
    for more, asked in (('colour = "red"', ["a"]), ("", ["a"]), ('tags = ["a"]', [])):
        write(more)
        assert project.apply().actions == {"google_compute_instance.a": "update"}
        assert (project.asked(), identities(), cloud.vm_ids()) == (asked, expected, ids)
    project.assert_no_trace()

    (project.folder / "terraform.tfstate").unlink()
    blocks = (f"import {{\nto = google_compute_{to}\nidentity = {json.dumps(each)}\n}}\n" for to, each in new.items())
    (project.folder / "import.tf").write_text("".join(blocks))
    imported = project.apply(ok=stores)
    if not stores:
        assert "Unsupported argument" in summaries(imported.errors)
        return
    assert set(imported.actions.values()) <= {"update"}
    assert (project.asked(), identities(), cloud.vm_ids()) == ([], new, ids)
    project.assert_no_trace()

    (project.folder / "import.tf").unlink()
    project.write(re.sub(r'(name += )"[at]"', r'\1"other"', vm("a") + TEMPLATE))
    assert set(project.apply().actions.values()) == {"replace"}
    assert identities() == {address: each | {"name": "other"} for address, each in new.items()}


NIC, IMAGE = {"network_interface": [{"network": "default"}]}, "debian-cloud/debian-12"
IDENTIFIED = {
    "instance": NIC | {"boot_disk": [{"initialize_params": [{"image": IMAGE}]}]},
    "instance_template": NIC | {"disk": [{"source_image": IMAGE}]},
}


@pytest.mark.parametrize(
    ("kind", "names"), [("instance", ["name", "project", "zone"]), ("instance_template", ["name", "project"])]
)
def test_a_new_identity_is_written_only_beside_a_version_that_has_it(kind, names, emulator, tmp_path):
    """At the protocol, where a create shows it before any refresh can."""
    later = tmp_path / "terraform-provider-google_v8.7.0"
    later.write_text(
        f'#!/bin/sh\nexec "{sys.executable}" "{later_version.__file__}" "{tools.official_provider()}" beta\n'
    )
    later.chmod(0o755)
    identities = []
    for binary in (later, tools.official_provider()):
        with PluginClient([sys.executable, "-m", "gcefleet.standin", binary], {"CALLS": os.devnull}) as relay:
            driver = OfficialDriver(relay, emulator.endpoint)
            config = {"name": f"a{len(identities)}", "machine_type": "e2-small"} | IDENTIFIED[kind]
            identities.append(driver.create(kind, **config).stored.identity)
            if binary == later:
                imported = Tracked(driver, f"google_compute_{kind}")
                assert imported.import_(identity=identities[0]).state["name"] == "a0"
    expected = {"name": "a0", "project": PROJECT, "zone": ZONE}
    assert identities == [{name: expected[name] for name in names}, None]
