import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gcefleet.terraform.plans import document
from tests.commands.check.plans import AUTOSCALER, RESIZED, RUNNING, UPSIDE_DOWN, VM, change, plan, report, run
from tests.support.tools import ROOT

FAULTY = plan(change(AUTOSCALER, "create", after=UPSIDE_DOWN, index="é"))
TEXT = json.dumps(FAULTY, ensure_ascii=False)
LOG = '{"@level":"info","@message":"Terraform 1.11.4"}\n'
SAMPLES = ROOT.parent / "shared/cai"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_plan_saved_on_windows_reads_the_same(encoding):
    text = json.dumps(json.loads(TEXT.replace('\\"\\\\u00e9', '\\"é')), ensure_ascii=False, indent=1)
    Path("plan.json").write_bytes(f"{text}\n".replace("\n", "\r\n").encode(encoding))
    result = run(None, "plan.json")
    assert (result.exit_code, result.stdout) == (1, run(text, "-").stdout)
    assert "é" in result.stdout


@pytest.mark.parametrize(
    ("content", "what", "command"),
    [
        (b"PK\x03\x04\x14", "a binary plan", "show -json tfplan"),
        (gzip.compress(b"{}", mtime=0), "compressed", "gzip -dc"),
        ({"version": 4, "serial": 1, "lineage": "x", "resources": []}, "a state file", "plan -out"),
        ({"format_version": "1.0", "values": {}}, "shows a state", "plan -out"),
        ({"format_version": "1.0"}, "shows a state", "plan -out"),
        (LOG, "log lines", "plan -out"),
        ((LOG * 3).encode("utf-16"), "log lines", "plan -out"),
        ("Terraform will perform the following actions:", "text for people", "plan -out"),
        (" \r\n", "is empty", "plan -out"),
        (TEXT[:-30], "cut short", "show -json tfplan"),
        (TEXT + TEXT, "one plan at a time", "show -json tfplan"),
        ("Warning: x\n" + TEXT, "other text before", "show -json tfplan"),
        (FAULTY | {"errored": True}, "ended in an error", "plan -out"),
        (f"[command]/bin/terraform-bin show\n{TEXT}\n::debug::exitcode: 0", "wrapper", "terraform_wrapper: false"),
        ({"format_version": "2.0", "changes": 1}, 'format_version "2.0"', "pip install"),
        ("[1]", "not a plan", "plan -out"),
        (plan(7), "resource_changes[0]", "plan -out"),
        (plan(change(VM, "teleport")), "does not know", "Upgrade"),
        (plan(change(VM, "delete")), "lacks the values", "show -json"),
        pytest.param('{"a":' * 100_000, "nested too deeply", "200 levels", id="deep"),
    ],
)
def test_what_is_no_plan_is_named(content, what, command):
    result = run(content)
    assert (result.exit_code, result.stdout) == (2, "")
    assert what in result.stderr
    assert command in result.stderr


def test_the_limits(monkeypatch):
    deep = json.loads('{"a":' * 190 + "1" + "}" * 190)
    assert run(plan(change("terraform_data", "create", after=deep), *FAULTY["resource_changes"])).exit_code == 1
    monkeypatch.setattr(document, "MAX_BYTES", 2**20)
    assert "limit of 1 MiB" in run(TEXT + " " * 2**20).stderr


@pytest.mark.parametrize("name", ["missing.json", "."])
def test_a_file_that_cannot_be_opened(name):
    result = run(None, name)
    assert result.exit_code == 2
    assert f"Cannot read {name}" in result.stderr


def test_a_closed_pipe_is_quiet_and_keeps_the_verdict():
    reading, writing = os.pipe()
    os.close(reading)
    command = [Path(sys.executable).with_name("gcefleet"), "check"]
    done = subprocess.run(command, input=json.dumps(plan()), stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, "")


def test_values_of_other_shapes_are_read():
    policy = {"min_replicas": "5", "max_replicas": 2.0, "new_in_9": [1]}
    assert report(plan(change(AUTOSCALER, "create", after=UPSIDE_DOWN | {"autoscaling_policy": policy})))["errors"] == 1


JSON = st.recursive(
    st.sampled_from([None, True, 0, -1, 1.5, "", "a/b"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "count"]), inner),
    max_leaves=4,
)
NAMES = ["name", "zone", "machine_type", "scheduling", "labels", "tags", "guest_accelerator", "network_interface"]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(st.sampled_from(NAMES), JSON, max_size=3), JSON, JSON)
def test_no_shape_of_value_stops_the_check(odd, unknown, sensitive):
    marks = {"after_unknown": dict.fromkeys(odd, unknown), "after_sensitive": dict.fromkeys(odd, sensitive)}
    found = report(plan(change(VM, "update", RUNNING, RESIZED | odd, **marks)))
    assert (found["checked"], found["unchecked"]) == (1, [])


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="Google's sample plans are not at hand")
def test_the_sample_plans_of_googles_asset_converter():
    reports = [report(file.read_bytes()) for file in SAMPLES.glob("*.tfplan.json")]
    assert reports
    assert all(each["checked"] and not each["unchecked"] for each in reports)
