"""The benchmarks' verdicts, checks and chart. Nothing here is timed."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

from dev.bench import chart, fleet
from dev.bench.__main__ import BENCHMARKS, judge
from dev.bench.contenders import OFFICIAL, OURS, TUNED_VMS, names
from dev.bench.fleet import Call, Fleet, Stopwatch
from dev.bench.result import BenchmarkError, table
from dev.bench.schedule import Outcomes, sleeps
from dev.bench.server import Server
from dev.bench.trial import Job, Measurement, medians, prepared
from dev.bench.workspace import peak_of_children
from tests.support import tools


def took(seconds, calls=0, **others):
    return Measurement(seconds, [Call("get", None)] * calls, 0, **others)


@pytest.mark.parametrize(
    ("name", "measurements", "verdicts"),
    [
        ("apply", [took(10, 100), took(70, 400)], ["met", "met"]),
        ("update", [took(10, 101), took(69, 400)], ["MISSED", "MISSED"]),
        ("destroy-tuned", [took(10), took(9.4)], ["MISSED"]),
        ("apply-tuned", [took(10), took(9.6)], ["met"]),
        ("plan-500", [took(1, 11), took(2, 500)], ["met", "MISSED"]),
        ("plan-500", [took(1, 10), took(1.9, 500)], ["MISSED", "met"]),
        ("plan-2000", [took(9), took(4)], [""]),
        ("bulk-grow", [took(1, 20, touched=2)], ["met", "MISSED"]),
        ("pool", [took(1, 30), took(1, 11)], ["met", "MISSED"]),
        ("pool-tuned", [took(10), took(99)], ["MISSED"]),
        ("validate", [took(1), took(2)], ["met"]),
        ("memory", [took(1, peak_bytes=61), took(1, peak_bytes=100)], ["MISSED"]),
    ],
)
def test_verdicts(name, measurements, verdicts):
    outcomes = Outcomes()
    outcomes.measurements = dict(zip(BENCHMARKS[name].jobs, measurements, strict=True))
    assert [result.cells()[3] for result in judge(name, outcomes)] == verdicts


@pytest.mark.parametrize("size", [500, 2000])
def test_a_failed_run_meets_no_target_and_says_why(size):
    outcomes = Outcomes()
    outcomes.failures[Job(OURS, "plan", size)] = "The plan is not empty."
    (result,) = judge(f"plan-{size}", outcomes)
    assert not result.met
    assert result.cells()[3:] == ["FAILED", f"gcefleet: plan {size:,}: The plan is not empty."]


def test_short_commands_take_turns_and_long_ones_run_once():
    order, short = [], iter([4, 1, 5, 6, 7])

    def trial(name, seconds):
        order.append(name)
        return took(seconds)

    found = medians([lambda: trial("short", next(short)), lambda: trial("middle", 29), lambda: trial("long", 30)])

    assert order == ["short", "middle", "long", *["short", "middle"] * 2, "short", "short"]
    assert [each.seconds for each in found] == [5, 29, 30]


def test_only_the_official_providers_slow_writes_overlap():
    jobs = {job for benchmark in BENCHMARKS.values() for job in benchmark.jobs}
    assert {job[:2] for job in jobs if sleeps(job)} == {
        (TUNED_VMS, "apply"),
        *((OFFICIAL, work) for work in ("apply", "update", "destroy")),
    }


def test_the_table_is_aligned_markdown():
    assert table(["a", "bb"], [["ccc", ""]]) == "| a   | bb |\n| --- | -- |\n| ccc |    |"


def test_the_checks_and_counts_see_what_the_emulator_did():
    with Server("dev.bench.recorded") as server:
        group, watch = Fleet(server, regional=False), Stopwatch(server)
        group.add(names(2), "v1")
        before = group.vms()
        watch.start()
        path = "zones/us-central1-a/instanceGroupManagers/fleet/recreateInstances"
        server.send("POST", path, {"instances": [before["vm-0001"]["selfLink"]]})
        calls, after = watch.stop(), group.vms()
        assert group.configured() == names(2)

    assert [call.verb for call in calls] == ["recreateInstances"]
    assert fleet.touched(before, after, []) == fleet.touched(before, before, calls) == {"vm-0001"}
    assert fleet.touched(before, before, [Call("applyUpdatesToInstances", {"allInstances": True})]) == set(names(2))
    fleet.check_running(after, 2, "v1")
    with pytest.raises(BenchmarkError, match="recreated, such as vm-0001"):
        fleet.check_kept(before, after)
    with pytest.raises(BenchmarkError, match="missing or unwanted, such as vm-0002"):
        fleet.check_running(after, 3, "v1")
    with pytest.raises(BenchmarkError, match="lacks its metadata"):
        fleet.check_running(after, 2, "v2")


def test_a_repeated_listing_is_counted_and_never_stale():
    with Server("dev.bench.recorded") as server:
        group, watch = Fleet(server, regional=False), Stopwatch(server)
        group.add(names(1), "v1")
        watch.start()
        assert group.configured() == group.configured() == names(1)
        assert [call.verb for call in watch.stop()] == ["listPerInstanceConfigs"] * 2
        group.configured()
        group.add(names(2)[1:], "v1")
        group.vms()
        assert group.configured() == names(2)


def test_memory_is_the_childs_and_not_the_parents():
    child = "import time; held = b'x' * 100_000_000; time.sleep(0.3)"
    with subprocess.Popen(["sh", "-c", '"$0" -c "$1"; true', sys.executable, child]) as process:
        assert 100e6 < peak_of_children(process) < 150e6


def test_the_chart_names_each_line_and_its_last_time(tmp_path):
    chart.draw({job: job.size / 10 for job in chart.JOBS}, {OURS: {10: 2, 1000: 33}}, tmp_path / "chart.svg")
    texts = {element.text for element in ElementTree.parse(tmp_path / "chart.svg").findall(".//{*}text")}
    assert {"Apply per-instance configs", "hashicorp/google", "gcefleet, one bulk resource", "200 s", "33 s"} <= texts


@pytest.mark.long
@pytest.mark.parametrize("contender", [OURS, OFFICIAL.tuned()], ids=["ours", "official"])
def test_a_seeded_fleet_is_one_that_the_provider_can_update(contender):
    tools.cli("terraform")
    tools.official_provider()
    with prepared(Job(contender, "update", 3)) as update:
        assert "applyUpdatesToInstances" in {call.verb for call in update().calls}
