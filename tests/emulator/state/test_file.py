"""The state file as a file: kills, other users of it, damage and a full disk."""

import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from gcefleet.cli.main import main
from gcefleet.emulator.api import Emulator
from gcefleet.emulator.background import BackgroundEmulator
from gcefleet.emulator.state.file import StateError, _checksum
from tests.emulator.lone_vms import vm_body
from tests.emulator.support import ZONE, Client


@contextmanager
def command(path, *options):
    """A client of the real command, which is then killed."""
    arguments = ["emulator", "--port", "0", "--state", str(path), *options]
    launch = [sys.executable, "-c", "from gcefleet.cli.main import main; main()", *arguments]
    with subprocess.Popen(launch, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            with Client(SimpleNamespace(endpoint=process.stdout.readline().strip())) as api:
                yield api
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL


def refusal(path):
    """The command's one line. Nothing in the file's folder may change."""

    def folder():
        return {file.name: file.read_bytes() for file in path.parent.glob("*") if file.is_file()}

    before = folder()
    result = CliRunner().invoke(main, ["emulator", "--port", "0", "--state", str(path)])
    assert (result.exit_code, result.output.count("\n")) == (1, 1)
    assert result.output.startswith(f"Error: Cannot use {path}: ")
    assert folder() == before
    return result.output


def sql(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "my state?.db"
    with BackgroundEmulator(state=path) as emulator, Client(emulator) as api:
        api.call("POST", f"{ZONE}/instances", vm_body())
    return path


def test_acknowledged_writes_and_work_under_way_survive_kill_9(tmp_path):
    path = tmp_path / "state"
    with command(path) as api:
        operations = [api.call("POST", f"{ZONE}/instances", vm_body(f"vm-{number}")) for number in range(5)]
        assert "has it open" in refusal(path)
    assert path.stat().st_mode & 0o077 == 0
    with command(path) as api:
        assert [vm["status"] for vm in api.get(f"{ZONE}/instances")["items"]] == ["STAGING"] * 5
        assert api.wait(operations[-1])["status"] == "DONE"
    with BackgroundEmulator(state=path) as emulator, Client(emulator) as api:
        vms = api.get(f"{ZONE}/instances")["items"]
    assert [(vm["id"], vm["status"]) for vm in vms] == [(each["targetId"], "RUNNING") for each in operations]


def test_a_scenario_that_would_no_longer_start_a_world_does_not_block_a_resume(path):
    scenario = path.with_name("scenario.toml")
    scenario.write_text('version = 1\n[[stockout]]\nlocation = "us-central1"\nat = 2001-01-01T00:00:00Z')
    with command(path, "--scenario", str(scenario)) as api:
        assert len(api.names(f"{ZONE}/instances")) == 1

    new = path.with_name("new.db")
    result = CliRunner().invoke(main, ["emulator", "--port", "0", "--state", str(new), "--scenario", str(scenario)])
    assert "is in the past" in result.output
    assert not new.exists()


def test_a_resume_needs_what_the_catalog_had_added(path):
    catalog = path.with_name("catalog.toml")
    for zones in (["us-central1-x"], ["us-central1-x", "us-central1-y"]):
        catalog.write_text(f"version = 1\nzones = {zones}")
        with BackgroundEmulator(state=path, catalog=catalog):
            pass
        assert "needs the --catalog that adds the zone us-central1-x" in refusal(path)


def test_a_link_to_itself_is_refused(tmp_path):
    (path := tmp_path / "state").symlink_to("state")
    assert "symbolic links" in refusal(path)


def test_a_file_that_this_process_has_open_is_refused(path):
    with BackgroundEmulator(state=path), pytest.raises(StateError, match="has it open"):
        Emulator().keep_in(path)


def test_a_newer_file_is_refused(path):
    sql(path, "PRAGMA user_version = 2")
    assert "format 2, from a newer gcefleet; this one reads up to 1" in refusal(path)


def test_a_newer_file_is_refused_without_replaying_the_log_that_a_kill_left(path, tmp_path):
    (killed := tmp_path / "killed").mkdir()
    with closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA user_version = 2")
        for suffix in ("", "-wal"):
            (killed / f"state{suffix}").write_bytes(path.with_name(path.name + suffix).read_bytes())
    assert "format 2" in refusal(killed / "state")


def test_no_acknowledged_write_depends_on_what_a_kill_leaves_beside_the_file(tmp_path):
    with command(tmp_path / "state") as api:
        for number in range(3):
            api.call("POST", f"{ZONE}/instances", vm_body(f"vm-{number}"))
    for left in tmp_path.glob("state-*"):
        left.write_bytes(bytes(left.stat().st_size))
    with BackgroundEmulator(state=tmp_path / "state") as emulator, Client(emulator) as api:
        assert len(api.names(f"{ZONE}/instances")) == 3


@pytest.mark.parametrize(("mode", "left"), [("DELETE", "-journal"), ("WAL", "-wal")])
def test_a_write_that_a_kill_broke_off_is_undone(path, tmp_path, mode, left):
    """The first release kept a write-ahead log, which then holds every write."""
    (killed := tmp_path / "killed").mkdir()
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(
            f"CREATE TABLE kept AS SELECT * FROM world; DELETE FROM world; PRAGMA journal_mode = {mode};"
            "INSERT INTO world SELECT * FROM kept; DROP TABLE kept;"
            "PRAGMA cache_size = 1; BEGIN; UPDATE world SET data = zeroblob(9000)"
        )
        for suffix in ("", left):
            (killed / f"state{suffix}").write_bytes(path.with_name(path.name + suffix).read_bytes())
    with BackgroundEmulator(state=killed / "state") as emulator, Client(emulator) as api:
        assert api.names(f"{ZONE}/instances") == ["vm"]
    assert [each.name for each in killed.iterdir()] == ["state"]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"vm.arrive"', '"vm.teleport"', "holds 'vm.teleport', from a newer"),
        ('"$ip_pool"', '"$moat"', "holds '$moat', from a newer"),
        ('"being_deleted"', '"being_born"', "holds 'being_born', from a newer"),
        ('{"$row":', '{"$row":9999', "damaged"),
    ],
)
def test_rows_that_make_no_sense_are_refused(path, old, new, complaint):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE world SET data = replace(data, ?, ?)", (old, new))
        database.execute("UPDATE checksum SET total = ?", (_checksum(database.execute("SELECT * FROM world")),))
    assert complaint in refusal(path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: data[:50],
        lambda data: data[:4096] + bytes(len(data) - 4096),
        lambda data: data.replace(b"STAGING", b"STAGINK"),
        lambda data: data.replace(b"STAGING", b"STAGIN\xff"),
    ],
)
def test_a_damaged_file_is_refused(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    assert "it is damaged" in refusal(path)


def test_foreign_files_are_refused(tmp_path):
    (tmp_path / "terraform.tfstate").write_text(json.dumps({"version": 4}))
    sql(tmp_path / "other.db", "CREATE TABLE world (id)")
    assert "not a state file" in refusal(tmp_path / "terraform.tfstate")
    assert "not a state file" in refusal(tmp_path / "other.db")


def test_a_path_that_cannot_be_a_file_is_one_clear_line(tmp_path):
    (tmp_path / "folder").mkdir()
    assert "not a regular file" in refusal(tmp_path / "folder")
    assert "No such file or directory" in refusal(tmp_path / "missing/state")


@pytest.mark.parametrize("script", ["", "PRAGMA journal_mode = WAL"])
def test_a_blank_file_starts_a_new_world(tmp_path, script):
    sql(tmp_path / "state", script)
    with closing(Emulator().keep_in(tmp_path / "state")) as file:
        assert not file.resumed


def test_a_write_that_cannot_be_saved_is_not_acknowledged(path):
    def insert(name):
        return emulator.handle(
            "POST", f"/compute/v1/projects/{name}/{ZONE}/instances", {}, json.dumps(vm_body()).encode()
        )

    emulator = Emulator()
    with closing(emulator.keep_in(path)) as file:
        file._database.execute("PRAGMA max_page_count = 1")  # No more than it has now.
        status, answer = insert("q")
        assert (status, answer["error"]["message"]) == (503, f"Cannot write {path}: database or disk is full.")
        file._database.execute("PRAGMA max_page_count = 100000")
        assert insert("r")[0] == 200
    with BackgroundEmulator(state=path) as restarted, Client(restarted) as api:
        assert [api.names(f"projects/{name}/{ZONE}/instances") for name in "pqr"] == [["vm"]] * 3
