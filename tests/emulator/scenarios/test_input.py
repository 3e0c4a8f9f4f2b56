"""Scenario files and control requests, good and bad."""

import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner

from gcefleet.cli.main import main
from gcefleet.emulator.scenarios.changes import set_up_world
from gcefleet.emulator.world import World

SCENARIO = """\
version = 1
start = 2030-05-01T09:00:00+02:00

[[fault]]
status = 503
message = \"\"\"Überlastet,
später\"\"\"
lasts = "1h30m"
"""
V = "version = 1\n"
STOCKOUT = V + '[[stockout]]\nlocation = "us-central1-a"\n'


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "s.toml").write_text(SCENARIO, encoding=encoding, newline=newline)
    set_up_world(world := World(), tmp_path / "s.toml", None)
    [fault] = world.conditions.faults
    assert world.clock.timestamp() == "2030-04-30T23:00:00.000-08:00"
    assert (fault.message, fault.until - world.clock.millis) == ("Überlastet,\nspäter", 5_400_000)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (None, "No such file"),
        ("", "version: is required"),
        ("version = 2\nnovelty = 1", "version: format 2 needs a newer gcefleet"),
        ('version = "1"', "version: expected a whole number, got text"),
        (V + "seed = ", "not valid TOML"),
        (V + "# caf\xe9", "byte 17 is not UTF-8"),
        (V + "a = " + "[" * 5000, "it is nested too deeply"),
        (V + "#" * 2**20, "the file may have at most"),
        pytest.param(V + "a." * 97_500 + "a = 1", "line 2: a dotted name may have at most 16 parts", id="dotted"),
        (V + "sede = 1", "sede: unknown key; the keys here are assume, capacity, clock,"),
        (V + '"a\\nb" = 1', "a\\nb: unknown key"),
        (V + "start = 2030-01-01T00:00:00", "start: expected a time such as 2026-01-01T09:00:00Z with a timezone"),
        (V + "start = 9999-01-01T00:00:00Z", "start: must lie in the years"),
        (V + '[clock]\nmode = "fast"', "clock.mode: expected 'jumping' or 'manual' or 'real', got 'fast'"),
        (V + '[clock]\nmode = "real"\nspeed = nan', "clock.speed: expected a number"),
        (V + "[timing]\nround_trip = 200", "timing.round_trip: must be at most 60 seconds"),
        (V + "[stockout]", "stockout: expected a list of tables, written [[stockout]]"),
        (V + "[[stockout]]", "stockout[0].location: is required"),
        (V + '[[stockout]]\nlocation = "us-central-1"', "stockout[0].location: there is no zone or region"),
        (STOCKOUT + 'zone = "a"', "stockout[0].zone: unknown key"),
        (STOCKOUT + 'family = "g2-standard-8"', "stockout[0].family: there is no machine family 'g2-standard-8'; did"),
        (STOCKOUT + 'lasts = "soon"', "stockout[0].lasts: expected seconds, or text such as"),
        (STOCKOUT + "lasts = inf", "stockout[0].lasts: must be between 0 and 3650 days"),
        (STOCKOUT + "at = 2020-01-01T00:00:00Z", "stockout[0].at: is in the past"),
        (V + '[[capacity]]\nlocation = "us-east1"\nfamily = "n2"\nvms = -1', "capacity[0].vms: expected a whole"),
        (V + '[[quota]]\nlocation = "us-east1"\nmetric = "GPU"\nlimit = 1', "quota[0].metric: Unknown quota metric"),
        (V + "[[fault]]", "fault[0].status: is required, unless drop = true"),
        (V + '[[fault]]\nstatus = 500\nmethod = "instance.get"', "fault[0].method: there is no method 'instance.get'"),
        (V + '[[fault]]\nstatus = 500\nmethod = "reads"\nwhen = "operation"', "fault[0].when: 'reads' starts no"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_file_is_one_line_with_the_key_and_the_cause(tmp_path, monkeypatch, text, complaint):
    monkeypatch.setattr("gcefleet.emulator.http.listen", lambda *_: pytest.fail("The file was accepted."))
    path = tmp_path / "s.toml"
    if text is not None:
        path.write_text(text, encoding="latin-1")
    result = CliRunner().invoke(main, ["emulator", "--scenario", str(path)])
    assert result.output.startswith(f"Error: {path}: {complaint}")
    assert (result.exit_code, result.output.count("\n")) == (1, 1)


@pytest.fixture
def send(emulator):
    def send(verb, command, body=None):
        connection.request(verb, f"/control/v1/{command}", body)
        response = connection.getresponse()
        return response.status, json.load(response)

    with closing(HTTPConnection(urlsplit(emulator.endpoint).netloc, timeout=30)) as connection:
        yield send


def test_control_requests_are_neither_failed_nor_recorded(emulator, send):
    assert send("POST", "fault", '{"drop": true, "times": 9}')[0] == 200
    status, answer = send("POST", "advance", '{"by": "1d"}')
    assert (status, answer["now"], answer["faults"]) == (200, "2026-01-02T00:00:00Z", 1)
    assert send("GET", "status") == (200, answer)
    assert emulator.calls == []


@pytest.mark.parametrize("body", [{"group": "workers", "after": "1h"}, {"name": "db-*"}])
def test_a_strike_may_mean_what_is_to_come_or_a_pattern_that_matches_nothing(send, body):
    assert send("POST", "preempt", json.dumps(body))[0] == 200


def test_a_bad_control_request_gets_a_4xx_and_changes_nothing(send):
    before = send("GET", "status")
    half_good = {"clock": {"mode": "manual"}, "stockout": [{"location": "us-east1"}, {"location": "mars"}]}
    for verb, command, body, status, words in [
        ("POST", "nonsense", None, 404, "one of: status"),
        ("GET", "advance", None, 405, "takes POST"),
        ("POST", "advance?by=1h", None, 400, "no query parameters"),
        ("POST", "advance", "{", 400, "Invalid JSON"),
        ("POST", "advance", "[]", 400, "expected a table, got a list"),
        ("POST", "advance", None, 400, "by: give either by or to"),
        ("POST", "advance", '{"by": -1}', 400, "by: must be between"),
        ("POST", "advance", '{"to": "2020-01-01T00:00:00Z"}', 400, "to: is in the past"),
        ("POST", "clock", "null", 400, "expected a table"),
        ("POST", "settle", '{"hard": true}', 400, "hard: unknown key"),
        ("POST", "stockout", '{"location": 1}', 400, "stockout.location: expected text"),
        ("POST", "preempt", '{"group": "wrokers"}', 400, "preempt.group: there is no group 'wrokers'"),
        ("POST", "stop", '{"cause": "guest", "name": "db-1"}', 400, "stop.name: there is no VM 'db-1'"),
        ("POST", "scenario", '{"seed": 1}', 400, "seed: unknown key"),
        ("POST", "scenario", json.dumps(half_good), 400, "stockout[1].location"),
        ("POST", "scenario", json.dumps({"fault": [{"drop": True}] * 1001}), 400, "fault: at most 1000"),
        ("POST", "scenario", " " * (2**20 + 1), 413, "at most"),
    ]:
        got, answer = send(verb, command, body)
        assert (got, words in answer["error"]["message"]) == (status, True), answer
    assert send("GET", "status") == before
