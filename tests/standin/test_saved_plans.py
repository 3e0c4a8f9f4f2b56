"""A plan of a throw-away emulator or of a cassette does not reach the real endpoint, which a second emulator plays."""

import json
import zipfile

import pytest

from gcefleet.standin import RunError, state_guard
from gcefleet.terraform.command import parse
from tests.standin.test_guards import REAL, guarded
from tests.standin.test_real_clis import prepare
from tests.support import tools

SAVING = [("plan -out=p", {}), ("plan --out p", {}), ("plan", {"TF_CLI_ARGS_plan": "-out p"})]


@pytest.mark.parametrize(("line", "environment"), SAVING)
def test_a_saved_plan_gets_a_lineage_that_fits_only_emulators(tmp_path, line, environment):
    (tmp_path / "run").mkdir()
    guarded(tmp_path, line, **environment)
    (state,) = (tmp_path / "run").glob("*.tfstate")
    assert f"-state={state}" in guarded(tmp_path, line, **environment)
    made = json.loads(state.read_text())
    with zipfile.ZipFile(tmp_path / "p", "w") as plan:
        plan.write(state, "tfstate")
    with pytest.raises(RunError, match="was saved under --emulator"):
        state_guard.check_real(parse([f"-chdir={tmp_path}", "apply", "p"], {}))
    state.unlink()
    guarded(tmp_path, "apply p")
    assert json.loads(state.read_text()) == made


def test_a_terraform_that_passes_the_guard_saves_only_marked_plans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    state_guard.mark_unguarded_plans(environment := {"TF_CLI_ARGS_plan": "-out=p"}, tmp_path)
    state_guard.check_unguarded(parse(["plan"], environment), tmp_path)
    with pytest.raises(RunError, match="Drop -out"):
        state_guard.check_unguarded(parse(["plan", "-state", "other"], environment), tmp_path)
    state_guard.disarm(environment, tmp_path)
    assert environment == {"TF_CLI_ARGS_plan": "-out=p"}
    (tmp_path / "terraform.tfstate").write_text(REAL)
    state_guard.mark_unguarded_plans(environment, tmp_path)
    with pytest.raises(RunError, match="Drop -out"):
        state_guard.check_unguarded(parse(["plan"], environment), tmp_path)


@pytest.mark.long
def test_no_way_of_saving_a_plan_leads_to_the_real_endpoint(user, cli, emulator):
    prepare(user, cli, emulator.endpoint)
    user.call(cli, "init")
    user.run("--emulator", "--", cli, "plan", "-out", "direct")
    user.run("--emulator", "--", "sh", "-c", f"{tools.cli(cli)} plan -out=by-path && {cli} apply by-path")
    user.run("--emulator", "--", "sh", "-c", f"{cli} plan -out=killed && kill -9 $$", code=-9)
    (user.root / "cassette").write_text('{"gcefleet_cassette": 1}\n')
    user.run("--replay", "../cassette", "--", cli, "plan", TF_CLI_ARGS_plan="-out=replayed")
    refused = user.run("--replay", "../cassette", "--", "env", tools.cli(cli), "plan", "-out=unmarked", code=1)
    assert "Drop -out" in " ".join(refused.stderr.replace("│", "").split())
    assert not (user.folder / "unmarked").exists()
    for plan in ("direct", "by-path", "killed", "replayed"):
        assert "lineage" in user.call(cli, "apply", plan, code=1).stderr
    assert "was saved under --emulator" in user.run("--", cli, "apply", "direct", code=1).stderr
    assert not emulator.calls
    shown = user.call(cli, "show", "-json", "direct").stdout
    assert json.loads(shown)["resource_changes"][0]["change"]["actions"] == ["create"]
    user.call("gcefleet", "check", stdin=shown)
    assert "1 added" in user.run("--emulator", "--", cli, "apply", "direct").stdout
