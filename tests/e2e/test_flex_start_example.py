import re
import shutil

from gcefleet.commands.install import mirror
from gcefleet.testing import Emulator
from tests.support.terraform import run_cli
from tests.support.tools import ROOT

EXAMPLE = ROOT / "examples/flex-start"


def test_the_fleet_waits_out_a_stockout_runs_and_expires(cli, tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "example", ignore=shutil.ignore_patterns(".terraform*"))
    mirror.install(tmp_path / "plugins")
    with Emulator(folder / "scenario.toml", strict=True) as emulator:
        run_cli(cli, folder, "init", f"-plugin-dir={tmp_path / 'plugins'}")
        address = emulator.endpoint.removesuffix("/compute/v1/")
        (folder / "emulator.tfvars").write_text(f'emulator = "{address}"')  # Terraform 1.15 parses -var as HCL here.
        result = run_cli(cli, folder, "test", "-no-color", "-var-file=emulator.tfvars")
    assert re.search(r"3 passed, 0 failed", str(result))
    deletions = [call.method_id for call in emulator.calls if call.http_method == "DELETE" and call.status == 200]
    assert deletions[-2:] == ["instanceGroupManagers.delete", "regionInstanceTemplates.delete"]
