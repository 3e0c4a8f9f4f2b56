"""What a killed or failed apply leaves, as the next command finds it on a runner that starts empty."""

import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.e2e.test_interruption import FLEET, POLICY, cut_apply
from tests.support.terraform import ZONE

pytestmark = pytest.mark.long

WAITING = """
resource "google_compute_instance_template" "gpu" {
  name         = "gpu"
  machine_type = "n2-standard-2"
  disk { source_image = "debian-cloud/debian-12" }
  network_interface { network = "default" }
}
resource "google_compute_instance_group_manager" "gpu" {
  name               = "gpu"
  base_instance_name = "gpu"
  version { instance_template = google_compute_instance_template.gpu.id }
}
resource "google_compute_bulk_per_instance_config" "gpu" {
  instance_group_manager = google_compute_instance_group_manager.gpu.name
  names                  = ["a", "b", "c", "d"]
  wait_for_instances     = true
  timeouts { create = "2s" }
  %s
}
"""
LEFT = "An earlier apply left something that is not in state"


def new_runner(workspace):
    shutil.rmtree(workspace.path / ".terraform", ignore_errors=True)


def kill_a_create(workspace, emulator, cloud, hcl=FLEET):
    emulator.calls.clear()
    workspace.write(hcl)
    cut_apply(workspace, emulator, "kill both", once=lambda: len(cloud.calls(".insert")) == 3)
    emulator.settle()
    new_runner(workspace)


def made(cloud):
    return cloud.vm_ids(), sorted(each["name"] for each in cloud.get("global/instanceTemplates")["items"])


@pytest.fixture
def http_backend():
    """The block of a remote state."""
    stored = [b""]

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            if self.command == "POST":
                stored[0] = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200 if stored[0] else 404)
            self.end_headers()
            self.wfile.write(stored[0] if self.command == "GET" else b"")

        do_GET = do_POST = answer  # noqa: N815

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f'terraform {{\n backend "http" {{ address = "http://127.0.0.1:{server.server_port}/state" }}\n}}\n'
        server.shutdown()


@pytest.mark.parametrize("options", [(), ("-refresh=false",)])
def test_a_killed_create_converges(workspace, emulator, cloud, options):
    kill_a_create(workspace, emulator, cloud)
    before = made(cloud)

    workspace.apply("-lock=false", *options)

    assert (made(cloud), len(workspace.state()), workspace.plan().actions) == (before, 3, {})


def test_a_checkout_elsewhere_recovers_for_the_same_state(make_workspace, cli, emulator, cloud):
    first, second = make_workspace(cli), make_workspace(cli)
    first.write(POLICY)
    first.apply()
    kill_a_create(first, emulator, cloud, POLICY + FLEET)
    before = made(cloud)
    second.write(POLICY + FLEET)
    shutil.copy(first.path / "terraform.tfstate", second.path)

    second.apply()

    assert (made(cloud), len(second.state())) == (before, 4)


def test_a_checkout_elsewhere_recovers_for_a_remote_state(make_workspace, cli, emulator, cloud, http_backend):
    first, second = make_workspace(cli), make_workspace(cli)
    for each in (first, second):
        each.write(http_backend)
        (each.path / "provider.tf").unlink()  # `init` would look for a provider that is only overridden.
        each.run("init")
    kill_a_create(first, emulator, cloud, http_backend + FLEET)
    before = made(cloud)
    second.write(http_backend + FLEET)

    second.apply()

    assert (made(cloud), second.plan().actions) == (before, {})


def test_a_saved_plan_goes_by_its_own_backend(make_workspace, cli, emulator, cloud, http_backend):
    """Terraform applies it there even from a folder that has none."""
    first, second = make_workspace(cli), make_workspace(cli)
    first.write(http_backend)
    (first.path / "provider.tf").unlink()
    first.run("init")
    kill_a_create(first, emulator, cloud, http_backend + FLEET)
    before = made(cloud)
    first.write(http_backend)
    (first.path / "provider.tf").unlink()
    first.run("init")
    first.write(http_backend + FLEET)
    first.plan(f"-out={second.path / 'saved'}")

    second.run("apply", "saved")

    assert (made(cloud), first.plan().actions) == (before, {})


def test_another_local_state_takes_nothing_up(make_workspace, cli, emulator, cloud):
    first, second = make_workspace(cli), make_workspace(cli)
    kill_a_create(first, emulator, cloud)
    vms, templates = made(cloud)
    second.write(FLEET)

    [refusal] = second.apply(check=False).errors
    second.destroy()

    assert ("import {" in refusal.detail, made(cloud)) == (True, (vms, templates))


@pytest.mark.parametrize("held", ["", POLICY], ids=["empty state", "other resources"])
def test_a_destroy_names_what_it_cannot_reach(workspace, emulator, cloud, held):
    workspace.write(held)
    workspace.apply()
    kill_a_create(workspace, emulator, cloud, held + FLEET)

    [warning] = [each for each in workspace.destroy("-lock=false").warnings if each.summary == LEFT]

    assert all(name in warning.detail for name in ("instances/db", *made(cloud)[1]))


def test_a_vm_that_we_stopped_is_started(workspace, emulator, cloud):
    workspace.write(FLEET)
    workspace.apply()
    workspace.write(FLEET.replace('    = "n2-standard-2"', ' = "n2-standard-4"'))
    cut_apply(workspace, emulator, "kill both", once=lambda: cloud.calls("instances.stop"))
    emulator.settle()
    new_runner(workspace)

    assert workspace.apply("-lock=false").actions == {"google_compute_instance.db": "update"}
    assert cloud.vms()["db"]["status"] == "RUNNING"


@pytest.mark.parametrize("how", ["", "-refresh=false", "create_before_destroy"])
def test_members_outlast_a_wait_that_failed(workspace, emulator, cloud, how):
    emulator.set_capacity(ZONE, "n2", 3)
    workspace.write(WAITING % ("lifecycle { create_before_destroy = true }" if how.startswith("create") else ""))
    assert workspace.apply(check=False).errors
    running = {name: vm["id"] for name, vm in cloud.vms().items() if vm["status"] == "RUNNING"}
    emulator.set_capacity(ZONE, "n2", 4)
    emulator.settle()
    new_runner(workspace)

    if how.startswith("create"):
        [refusal] = workspace.apply(check=False).errors
        workspace.run(*next(line for line in refusal.detail.splitlines() if " untaint " in line).split()[1:])
    workspace.apply(*[how] * how.startswith("-"))

    assert (len(running), running.items() <= cloud.vm_ids().items(), len(cloud.vms())) == (3, True, 4)
    assert (cloud.calls("deleteInstances"), workspace.plan().actions) == ([], {})
