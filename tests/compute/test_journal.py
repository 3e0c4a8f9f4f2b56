"""The journal as a file: shared, damaged, too new, unwritable."""

import shutil
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest

from gcefleet.compute.catalog import RESOURCES
from gcefleet.compute.journal import Journal
from gcefleet.compute.resource import import_block
from gcefleet.provider.state import journal_path
from tests.e2e.official.samples import template
from tests.support.cloud import IN_REGION
from tests.support.cutting import cut_short
from tests.support.group_site import summaries

V1 = Path(__file__).parent / "journals" / "v1.jsonl"
POLICY = {"name": "close", "group_placement_policy": [{"collocation": "COLLOCATED"}]}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "journal.jsonl"


def opened(path, run=None, mark="0" * 10):
    return Journal(path, SimpleNamespace(run=run or uuid.uuid4().hex, name="", marks=[mark]))


def requests(journal):
    return sorted((key, intent.request) for key, intent in journal.unresolved())


def test_a_version_1_journal_still_recovers(driver, emulator, cloud):
    request_id = "11111111-1111-4111-8111-111111111111"
    body = {"name": "close", "groupPlacementPolicy": {"collocation": "COLLOCATED"}}
    cloud.write("POST", f"{IN_REGION}/resourcePolicies?requestId={request_id}", body)
    (file := journal_path(emulator.endpoint)).parent.mkdir(parents=True)
    shutil.copy(V1, file)

    assert summaries(driver.resource("resource_policy").apply(POLICY).warnings) == ["Recovered"]
    assert len(requests(opened(file))) == 2


def test_a_later_intent_keeps_an_earlier_one_until_the_key_is_forgotten(path):
    journal = opened(path)
    first, second = journal.intend(["a", "b"], "scope").request, journal.intend(["a"], "scope").request
    assert set(requests(opened(path))) == {("a", first), ("a", second), ("b", first)}

    journal.forget(["a"])
    journal.close(orderly=True)
    assert requests(opened(path)) == [("b", first)]


@pytest.mark.parametrize("has_entry", [True, False])
def test_of_two_processes_of_a_run_one_gets_the_claim(path, has_entry):
    request = opened(path if has_entry else None).intend(["a"], "scope").request
    one, other = opened(path, "same"), opened(path, "same")

    assert (one.claim(["a"], request, "scope"), other.claim(["a"], request, "scope")) == ({"a"}, set())


def test_a_process_writes_on_after_another_has_compacted(path):
    one, other = opened(path), opened(path)
    first = one.intend(["a", "b"], "scope").request
    other.forget(["a"])
    other.close(orderly=True)
    second = one.intend(["c"], "scope").request

    assert requests(opened(path)) == [("b", first), ("c", second)]


def test_another_state_gets_nothing(path):
    opened(path, mark="1" * 10).intend(["a"], "scope")

    assert (len(requests(opened(path, mark="1" * 10))), requests(opened(path, mark="2" * 10))) == (1, [])


@pytest.mark.parametrize("damage", [b'{"type":"intent","requ', b"\xff\x00\xfe\n", b"[1]\n", b'{"type":"intent"}\n'])
def test_damage_is_reported_and_kept_and_the_rest_is_used(path, damage):
    path.write_bytes(V1.read_bytes() + damage)
    journal = opened(path)
    added = journal.intend(["new"], "scope").request

    assert (len(requests(opened(path))), summaries(journal.take_warnings())) == (3, ["The journal is damaged"])
    journal.close(orderly=True)
    [kept] = path.parent.glob("*.damaged-*")
    assert damage in kept.read_bytes()
    assert (("new", added) in requests(after := opened(path)), after.take_warnings()) == (True, [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_editor_may_have_saved_it(path, encoding):
    path.write_bytes(V1.read_text().replace("\n", "\r\n").encode(encoding))
    journal = opened(path)
    journal.intend(["new"], "scope")

    assert (len(requests(opened(path))), journal.take_warnings()) == (3, [])


def test_a_later_version_is_reported_and_left_alone(driver, emulator):
    (file := journal_path(emulator.endpoint)).parent.mkdir(parents=True)
    file.write_bytes(content := b'{"gcefleet_journal":2}\nanything\n')

    assert summaries(driver.resource("resource_policy").apply(POLICY).warnings) == ["The journal is too new"]
    driver.configure()
    assert file.read_bytes() == content


def test_where_it_cannot_be_written_a_doubtful_create_stays_in_state(driver, emulator):
    Path(".terraform").touch()  # Root may write to a read-only folder, but not below a file.
    emulator.fail("resourcePolicies.get", 403, "forbidden")
    policy = driver.resource("resource_policy")

    step = policy.apply(POLICY, check=False)

    assert (len(step.errors), step.warnings, policy.tainted) == (1, [], True)


def test_each_workspace_and_endpoint_has_its_own(monkeypatch, tmp_path):
    monkeypatch.setenv("TF_DATA_DIR", str(tmp_path))
    paths = {journal_path(""), journal_path("http://127.0.0.1:1/")}
    (tmp_path / "environment").write_text("blue")
    paths.add(blue := journal_path(""))
    monkeypatch.setenv("TF_WORKSPACE", "../green")
    paths.add(journal_path(""))

    assert (len(paths), {each.parent for each in paths}) == (4, {blue.parent})
    assert blue.is_relative_to(tmp_path)


def test_no_setting_is_stored(driver, emulator, cloud):
    cut_short(driver.resource("instance_template"), template(name=None, metadata={"pin": "s3cret"}), "wait")
    [insert] = cloud.calls("instanceTemplates.insert")

    text = journal_path(emulator.endpoint).read_text()

    assert insert.body["name"] in text
    assert "s3cret" not in text


def test_an_import_block_keeps_an_id_as_text():
    network = RESOURCES["google_compute_network"]()
    network.project, network.name = 'a"\\${x}%{y}\x1b', "n"

    assert r'id = "projects/a\"\\$${x}%%{y}\U0000001b/global/networks/n"' in import_block(network)
