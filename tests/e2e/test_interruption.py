import os
import signal
import subprocess
import time

from tests.support import tools

POLICY = """
resource "google_compute_resource_policy" "close" {
  name = "close"
  group_placement_policy {
    collocation = "COLLOCATED"
  }
}
"""


def test_a_create_that_ctrl_c_interrupts_is_kept_and_not_tainted(make_workspace, emulator, cloud):
    workspace = make_workspace()
    workspace.write(POLICY)
    emulator.fail("regionOperations.wait", 503, "backendError", times=1000)
    command = [tools.cli(workspace.cli), "apply", "-auto-approve"]
    environment = os.environ | workspace.env
    with subprocess.Popen(command, cwd=workspace.path, env=environment, stdout=subprocess.DEVNULL) as apply:
        while not cloud.calls("operations.wait") and apply.poll() is None:
            time.sleep(0.05)
        apply.send_signal(signal.SIGINT)
    emulator.settle()

    assert workspace.state().keys() == {"google_compute_resource_policy.close"}
    assert workspace.plan().actions == {}
