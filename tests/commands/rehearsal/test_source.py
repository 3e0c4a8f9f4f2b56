"""The source is only read, as the user, and what goes wrong with it is said."""

import logging
import os

import pytest

from gcefleet.client import retry
from gcefleet.client.settings import Settings
from gcefleet.client.transport import Transport
from gcefleet.commands.rehearsal.source import Source
from gcefleet.standin import RunError
from tests.commands.rehearsal.live import copy, deny, entry, intercept
from tests.emulator.lone_vms import vm_body
from tests.emulator.support import ZONE

VM = f"projects/p/{ZONE}/instances/vm"


@pytest.mark.parametrize(
    ("verb", "path"),
    [("POST", f"{VM}/stop"), ("DELETE", VM), ("PATCH", VM), ("POST", f"{VM}/listInstances"), ("POST", f"{VM}/../x")],
)
async def test_nothing_but_a_read_can_be_sent(emulator, verb, path):
    source = Source(Settings(emulator.endpoint))
    for attempt in (source.list(verb, path, "items"), source._client.start_once(verb, path, {})):
        with pytest.raises(RunError, match="only reads"):
            await attempt
    assert emulator.calls == []


def test_the_given_environment_says_who_reads(live, copied, monkeypatch):
    tokens, send, before = set(), Transport.send, dict(os.environ)

    async def watched(self, method, url, headers, *rest):
        tokens.add(headers.get("Authorization"))
        return await send(self, method, url, headers, *rest)

    monkeypatch.setattr(Transport, "send", watched)
    copy(live, copied, GOOGLE_OAUTH_ACCESS_TOKEN="mine")

    assert tokens == {"Bearer mine"}
    assert os.environ == before


def test_metadata_reaches_no_log_recorder_or_output(live, copied, caplog, capsys, closed_port):
    live.insert(f"{ZONE}/instances", **vm_body(metadata={"items": [{"key": "note", "value": "hush-hush"}]}))
    caplog.set_level(logging.DEBUG)

    copy(live, copied, GCEFLEET_RECORDER=f"http://127.0.0.1:{closed_port}")

    out, err = capsys.readouterr()
    assert copied.get(VM)["metadata"]["items"][0]["value"] == "hush-hush"
    assert (out, len(err.splitlines()), os.listdir()) == ("", 2, [])
    assert "VMs: 1," in err
    assert "hush-hush" not in err + caplog.text
    assert "/instances" not in caplog.text


def test_a_missing_permission_names_the_call_and_the_role(live, copied, monkeypatch):
    deny(live, monkeypatch, "/aggregated/disks")
    with pytest.raises(RunError, match=r"compute\.disks\.aggregatedList was denied.* roles/compute\.viewer on p\."):
        copy(live, copied)


@pytest.mark.parametrize(
    ("status", "reason", "said"),
    [(403, "accessNotConfigured", "API is disabled"), (401, "authError", "did not accept the credentials")],
)
def test_a_refusal_of_everything_is_explained(live, copied, status, reason, said):
    live.emulator.fail(None, status, reason)
    with pytest.raises(RunError, match=said):
        copy(live, copied)


def test_missing_credentials_are_explained(live, copied, tmp_path):
    with pytest.raises(RunError, match=r"(?i)Cannot copy p: .*credentials"):
        copy(live, copied, GOOGLE_CREDENTIALS=str(tmp_path / "absent.json"))


def test_an_unreachable_source_is_explained(live, copied, closed_port, monkeypatch):
    monkeypatch.setattr(retry, "FIRST_DELAY", 0.001)
    with pytest.raises(RunError, match=f"Cannot connect to http://127.0.0.1:{closed_port}"):
        copy(live, copied, GOOGLE_COMPUTE_CUSTOM_ENDPOINT=f"http://127.0.0.1:{closed_port}/compute/v1/")


@pytest.mark.parametrize(
    "gap", [{"unreachables": [ZONE]}, {"items": {ZONE: {"warning": {"code": "UNREACHABLE"}}}}], ids=["list", "warning"]
)
def test_an_unreachable_zone_is_not_an_empty_one(live, copied, monkeypatch, gap):
    intercept(live, monkeypatch, lambda path, answer: answer.update(gap) if "aggregated/instances" in path else None)
    with pytest.raises(RunError, match=f"could not reach {ZONE}"):
        copy(live, copied)


def test_only_a_collection_that_the_state_does_not_use_may_be_left_out(live, copied, capsys):
    live.emulator.fail("futureReservations.aggregatedList", times=2)

    copy(live, copied)
    assert "Left out projects/p/aggregated/futureReservations" in capsys.readouterr().err
    with pytest.raises(RunError, match=r"futureReservations\.aggregatedList"):
        copy(live, copied, entry("future_reservation", id=f"projects/p/{ZONE}/futureReservations/f"))


def test_a_source_without_any_of_the_state_s_resources_is_pointed_out(live, copied, capsys):
    copy(live, copied, entry("instance", id=VM))
    assert "none of the state's resources" in capsys.readouterr().err
