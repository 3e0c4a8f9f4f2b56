"""The report of a rehearsal, against what was done to the emulator."""

import json

import pytest

from gcefleet.commands.rehearsal import display, report
from gcefleet.emulator.scenarios import control
from tests.emulator.direct import Direct
from tests.emulator.lone_vms import SCRATCH
from tests.emulator.support import (
    BOOT_DISK,
    FLEX_START,
    NO_REPAIRS,
    REGION,
    ZONE,
    FailedError,
    ManagedGroup,
    RefusedError,
    vm_properties,
)

EXTERNAL = [{"accessConfigs": [{}]}]
SPOT = {"provisioningModel": "SPOT", "instanceTerminationAction": "STOP"}


class Rehearsal(Direct):
    def begin(self):
        self.settle()
        self.world.begin_rehearsal()

    def control(self, command, **keys):
        control.carry_out(self.world, command, keys)

    def vm(self, name="a", zone=ZONE, **properties):
        machine = f"{zone}/machineTypes/n2-standard-2"
        return self.insert(f"{zone}/instances", name=name, **vm_properties(machineType=machine, **properties))

    def group(self, size=3, **manager):
        return ManagedGroup.create(self, targetSize=size, baseInstanceName="vm-#", **manager)

    def end(self, *mocked):
        result = report.conclude(self.world, mocked)
        self.text, self.json = display.as_text(result), json.loads(report.as_json(result))
        return {fate: names for fate, names in self.json["vms"].items() if names}

    def lost(self, what):
        return [(each["kind"], each["name"]) for each in self.json[f"{what}_lost"]]

    def standing(self):
        (group,) = self.json["groups"]
        return group["state"], group["running"], group["fewest_running"]


@pytest.fixture
def run():
    return Rehearsal()


def rolling(surge=0, unavailable=1, **more):
    limits = {"maxSurge": {"fixed": surge}, "maxUnavailable": {"fixed": unavailable}}
    return {"type": "PROACTIVE", "replacementMethod": "SUBSTITUTE" if surge else "RECREATE", **limits, **more}


def test_what_was_there_before_is_not_news(run):
    run.vm()
    group = run.group()
    run.begin()
    group.members()
    with pytest.raises(RefusedError):
        run.vm()
    assert run.end() == {}
    assert (run.text, run.json["wrote"], run.standing()) == ("", False, ("stable", 3, 3))


@pytest.mark.parametrize("mode", ["jumping", "manual", "real"])
@pytest.mark.parametrize(
    ("change", "fate", "fewest"),
    [
        ({"labels": {"a": "b"}}, "refreshed", 3),
        ({"machineType": "n2-standard-4"}, "restarted", 1),
        ({"canIpForward": True}, "recreated", 1),
    ],
)
def test_a_rollout_is_followed_to_its_end(run, mode, change, fate, fewest):
    group = run.group(updatePolicy=rolling(unavailable=2, minimalAction="REFRESH"))
    template = run.template(**change)
    run.begin()
    run.control("clock", mode=mode)
    run.call("PATCH", group.path, {"instanceTemplate": template})
    names = ["vm-1", "vm-2", "vm-3"]
    assert run.end() == {fate: names}
    assert run.standing() == ("stable", 3, fewest)
    assert run.lost("disks") == [("boot", name) for name in names if fate == "recreated"]


def test_a_surge_keeps_all_running_under_new_names(run):
    group = run.group(1, updatePolicy=rolling(surge=1, unavailable=0))
    run.begin()
    group.patch(instanceTemplate=run.template())
    assert run.end() == {"created": ["vm-2"], "deleted": ["vm-1"]}
    assert run.standing() == ("stable", 1, 1)


def test_a_stockout_leaves_a_rollout_stuck_and_is_not_waited_out(run):
    group = run.group(updatePolicy=rolling())
    template = run.template()
    run.begin()
    run.control("stockout", location="us-central1-a", lasts="6h")
    run.call("PATCH", group.path, {"instanceTemplate": template})
    assert run.end() == {"deleted": ["vm-1"]}
    assert run.standing() == ("stuck", 2, 2)
    assert "Group g: STUCK with 2 of 3 running; fewest running 2; 2 not updated.\n    The zone" in run.text


def test_a_shortage_that_ends_on_the_way_leaves_nothing_stuck(run):
    group = run.group(updatePolicy=rolling())
    template = run.template()
    run.begin()
    run.control("stockout", location="us-central1-a", lasts="33s")
    run.call("PATCH", group.path, {"instanceTemplate": template})
    assert run.end() == {"recreated": ["vm-1", "vm-2", "vm-3"]}


@pytest.mark.parametrize("mode", ["INDIVIDUAL", "BULK"])
def test_a_queue_says_what_it_waits_for(run, mode):
    run.begin()
    run.control("stockout", location="us-central1-a")
    template = run.template(scheduling=FLEX_START, reservationAffinity={"consumeReservationType": "NO_RESERVATION"})
    run.group(template=template, instanceLifecyclePolicy=NO_REPAIRS, targetSizePolicy={"mode": mode})
    assert run.end() == {}
    assert run.standing() == ("stuck", 0, 0)
    assert "does not have enough resources" in run.json["groups"][0]["reason"]


def test_the_clock_stops_short_of_a_time_limit(run):
    run.begin()
    run.group(template=run.template(scheduling=FLEX_START), instanceLifecyclePolicy=NO_REPAIRS)
    assert run.end() == {"created": ["vm-1", "vm-2", "vm-3"]}
    assert run.standing() == ("stable", 3, 3)


def test_a_group_that_never_rests_does_not_hold_the_run(run):
    limit = {"maxRunDuration": {"seconds": 30}, "instanceTerminationAction": "DELETE"}
    run.begin()
    group = run.group(1, template=run.template(scheduling=limit))
    policy = {"minNumReplicas": 3, "maxNumReplicas": 3}
    run.advance(20)
    group.resize(2)
    run.advance(20)
    run.insert(f"{ZONE}/autoscalers", name="s", target=f"projects/p/{group.path}", autoscalingPolicy=policy)
    run.end()
    assert run.standing()[0] == "changing"


def test_a_new_group_counts_from_when_it_is_up_until_it_is_deleted(run):
    run.begin()
    group = run.group(updatePolicy=rolling())
    run.settle()
    group.patch(instanceTemplate=run.template())
    run.settle()
    run.write("DELETE", group.path)
    assert run.end() == {fate: ["vm-1", "vm-2", "vm-3"] for fate in ("created", "recreated", "deleted")}
    assert "Group g: created, now deleted; fewest running 2 until then." in run.text


def test_nothing_runs_between_a_group_and_its_namesake(run):
    group = run.group()
    run.begin()
    run.write("DELETE", group.path)
    run.group()
    run.end()
    assert "Group g: recreated, now stable with 3 of 3 running; fewest running 0." in run.text


def test_standby_members_do_not_count_as_running(run):
    run.begin()
    run.group(0, targetStoppedSize=1, standbyPolicy={"mode": "SCALE_OUT_POOL"}).resize(2)
    assert len(run.end()["stopped"]) == 1
    assert run.standing() == ("stable", 2, 2)


def test_dips_between_calls_count(run):
    group = run.group(template=run.template(scheduling=SPOT))
    run.begin()
    run.control("preempt", name="vm-1", after="1m")
    run.control("hold", name="vm-2", status="REPAIRING", after="70s", lasts="10s")
    run.advance(600)
    group.do("abandonInstances", instances=[f"{ZONE}/instances/vm-3"])
    assert run.end() == {"recreated": ["vm-1"], "restarted": ["vm-2"]}
    assert run.standing() == ("stable", 2, 1)


def test_the_words_for_lone_vms(run):
    vms = {name: run.vm(name) for name in ("edited", "reset", "cycled", "off", "on", "replaced", "gone", "same")}
    run.write("POST", f"{vms['on']}/stop")
    run.begin()
    run.write("POST", f"{vms['edited']}/setDeletionProtection")
    for name, verb in map(
        str.split, ("reset reset", "cycled stop", "cycled start", "off stop", "on start", "same start")
    ):
        run.write("POST", f"{vms[name]}/{verb}")
    for path in (vms["replaced"], vms["gone"], run.vm("brief")):
        run.write("DELETE", path)
    run.vm("replaced")
    assert run.end() == {
        "created": ["brief"],
        "refreshed": ["edited"],
        "restarted": ["cycled", "reset"],
        "recreated": ["replaced"],
        "deleted": ["brief", "gone"],
        "started": ["on"],
        "stopped": ["off"],
    }


def test_a_vm_that_found_no_room_leaves_no_trace(run):
    run.begin()
    run.control("stockout", location="us-central1-a")
    with pytest.raises(FailedError):
        run.vm(disks=[BOOT_DISK, SCRATCH], networkInterfaces=EXTERNAL)
    assert (run.end(), run.lost("disks"), run.lost("addresses")) == ({}, [], [])
    assert "No VM was created" in run.text


def test_lost_disks(run):
    kept, dropped = (run.vm(name, disks=[BOOT_DISK, SCRATCH]) for name in ("kept", "dropped"))
    data = {"autoDelete": True, "initializeParams": {"diskName": "data", "diskSizeGb": "10"}}
    gone = run.vm("gone", disks=[BOOT_DISK, data, {"initializeParams": {"diskName": "left", "diskSizeGb": "10"}}])
    lone = run.insert(f"{ZONE}/disks", name="lone")
    run.begin()
    run.write("POST", f"{kept}/stop", discardLocalSsd="false")
    run.write("POST", f"{dropped}/stop", discardLocalSsd="true")
    run.write("DELETE", gone)
    run.write("DELETE", lone)
    run.end()
    assert run.lost("disks") == [("boot", "gone"), ("data", "data"), ("data", "lone"), ("local_ssd", "dropped")]


def test_lost_addresses(run):
    static, spare = (run.insert(f"{REGION}/addresses", name=name) for name in ("static", "spare"))
    pinned = run.vm("pinned", networkInterfaces=[{"accessConfigs": [{"natIP": run.get(static)["address"]}]}])
    cycled, replaced = run.vm("cycled", networkInterfaces=EXTERNAL), run.vm("replaced")
    before = run.get(cycled)["networkInterfaces"][0]["accessConfigs"][0]["natIP"]
    run.begin()
    run.write("POST", f"{pinned}/deleteAccessConfig", accessConfig="external-nat", networkInterface="nic0")
    run.write("POST", f"{cycled}/stop")
    run.write("POST", f"{cycled}/start")
    run.write("DELETE", replaced)
    run.write("DELETE", spare)
    run.vm("replaced")
    run.end()
    assert run.lost("addresses") == [("external", "cycled"), ("internal", "replaced"), ("static", "spare")]
    assert f"cycled ({before})" in run.text


def test_namesakes_are_told_apart(run):
    run.begin()
    zones = ["projects/p/zones/us-central1-a", "projects/p/zones/us-central1-b"]
    for zone in zones:
        run.vm("a", zone)
    run.vm("b")
    run.vm("b", f"projects/q/{ZONE}")
    assert run.end() == {"created": ["a", "b", "a", "b"]}
    assert run.json["vm_ids"]["created"][::2] == [f"{zone}/instances/a" for zone in zones]
    assert "us-central1-a/a, p/us-central1-a/b, us-central1-b/a, q/us-central1-a/b" in run.text


def test_the_text_stays_short(run):
    run.begin()
    template = run.template()
    for index in range(12):
        ManagedGroup.create(run, template=template, name=f"g{index}", baseInstanceName=f"g{index}", targetSize=5)
    assert len(run.end()["created"]) == 60
    assert "and 55 more" in run.text
    assert run.text.count("Group g") == 10
    assert "Other groups: 2, with 0 stuck." in run.text


def test_mocks_are_listed_even_if_nothing_was_written(run):
    run.begin()
    run.get("projects/vendor/global/images/family/app")
    run.end("google_b\x1b[2J", "data.google_a", "data.google_a")
    assert [line.split() for line in run.text.splitlines()[1:]] == [
        ["Types", "2", "data.google_a,", "google_b\\x1b[2J"],
        ["Images", "1", "vendor/family/app"],
    ]
