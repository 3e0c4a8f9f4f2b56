"""A copy reads as its source does, and answers the same changes in the same way."""

import pytest

from gcefleet.emulator.cloning import listings
from gcefleet.emulator.fields import text_of
from gcefleet.emulator.links import Link
from gcefleet.emulator.services import handlers
from gcefleet.emulator.world import World
from tests.commands.rehearsal.live import (
    DATA_DISK,
    NIC,
    SKU,
    SUBNETWORK,
    assert_same,
    build_fleet,
    build_surroundings,
    copy,
    entry,
    frozen,
    ledgers,
    outcome,
    vm_ids,
)
from tests.emulator.lone_vms import vm_body
from tests.emulator.support import (
    BOOT_DISK,
    FLEX_START,
    NO_REPAIRS,
    REGION,
    ZONE,
    Client,
    FailedError,
    ManagedGroup,
    RefusedError,
    metadata_of,
    vm_properties,
)
from tests.emulator.worlds import Shadow, difference

WEB, KAFKA = f"{REGION}/instanceGroupManagers/web", f"{ZONE}/instanceGroupManagers/kafka"
PROACTIVE = {"type": "PROACTIVE", "minimalAction": "REPLACE"}


def template(api, name, **properties):
    return api.insert("global/instanceTemplates", name=name, properties=vm_properties(**properties))


def test_a_copy_reads_as_its_source_and_stays_at_rest(live, copied):
    build_fleet(live)
    build_surroundings(live)

    assert copy(live, copied) == {"p"}
    copied.emulator.advance(86400)

    assert_same(live, copied)
    for ours, theirs in zip(ledgers(copied), ledgers(live), strict=True):
        assert ours == theirs
    assert copied.get("global/images/family/golden")["name"] == "golden-a"
    assert copied.emulator.within(lambda world: difference(world, Shadow(world).reload())) is None


def test_whatever_can_be_inserted_is_listed():
    place = {"project": "p", "region": "r", "zone": "r-a", "instanceGroupManager": "g"}
    listed = {listing.path for listing in listings.of_project("p", ["r-a"])}
    for scope in ("zones/r-a", "regions/r"):
        manager = {"selfLink": Link(f"projects/p/{scope}/instanceGroupManagers/g")}
        listed |= {listing.path for listing in listings.within(manager, is_managed=False)}
    methods = listings.api().methods
    served = [methods[name] for name in handlers(World()) if name.endswith(".insert") and name in methods]

    for path in (Link(method.path.format_map(place)) for method in served):
        assert path in listed or (path.region and f"projects/p/aggregated/{path.name}" in listed)


def roll_out(api):
    new = template(api, "next", networkInterfaces=[NIC], machineType="e2-small")
    ManagedGroup(api, WEB).patch(versions=[{"instanceTemplate": new}], updatePolicy=PROACTIVE)


def recreate_stateful(api):
    new = template(api, "other", networkInterfaces=[NIC], disks=[BOOT_DISK, DATA_DISK], canIpForward=True)
    ManagedGroup(api, KAFKA).patch(versions=[{"instanceTemplate": new}], updatePolicy=PROACTIVE)


def edit_config(api):
    ManagedGroup(api, KAFKA).configure("kafka-1", metadata={"role": "spare"})
    ManagedGroup(api, KAFKA).apply(mostDisruptiveAllowedAction="REFRESH")


CHANGES = [
    lambda api: ManagedGroup(api, WEB).resize(9),
    roll_out,
    lambda api: ManagedGroup(api, WEB).resize(4),
    edit_config,
    recreate_stateful,
    lambda api: ManagedGroup(api, f"{ZONE}/instanceGroupManagers/warm").patch(targetSize=2, targetStoppedSize=0),
    lambda api: api.write(
        "PATCH", f"{ZONE}/autoscalers", {"name": "scaler", "autoscalingPolicy": {"minNumReplicas": 3}}
    ),
    lambda api: api.write("POST", f"{ZONE}/instances/idle/start"),
    lambda api: api.write("DELETE", KAFKA),
    lambda api: api.write("DELETE", WEB),
    lambda api: api.write("DELETE", f"{ZONE}/instances/db"),
    lambda api: api.write("DELETE", f"{REGION}/addresses/door"),
]


def test_the_same_changes_have_the_same_outcome(live, copied):
    build_fleet(live)
    copy(live, copied)
    copied.emulator.within(lambda world: world.begin_rehearsal({"p"}))
    original = set(vm_ids(live).items())

    for change in CHANGES:
        before = outcome(live)
        change(live)
        change(copied)

        assert outcome(copied) == outcome(live) != before
        assert original & set(vm_ids(copied).items()) == original & set(vm_ids(live).items())


def refusal(attempt, api):
    with pytest.raises((RefusedError, FailedError)) as refused:
        attempt(api)
    return str(refused.value)


def test_what_is_in_use_or_taken_stays_so(live, copied):
    build_fleet(live)
    copy(live, copied)
    nic = live.get(f"{ZONE}/instances/db")["networkInterfaces"][0]
    used = (SUBNETWORK, f"{ZONE}/disks/data", f"{REGION}/addresses/door", "global/healthChecks/up")
    used += ("global/networks/vpc", "global/instanceTemplates/template-0", f"{ZONE}/instanceGroupManagers/scaled")
    taken = [{"networkIP": nic["networkIP"]}, {"aliasIpRanges": nic["aliasIpRanges"]}]
    taken += [{"accessConfigs": [{"natIP": nic["accessConfigs"][0]["natIP"]}]}]

    for path in used:
        assert "is already being used" in refusal(lambda api, path=path: api.write("DELETE", path), copied)
    for wanted in taken:
        body = vm_body("rival", networkInterfaces=[NIC | wanted])
        said = [refusal(lambda api, body=body: api.insert(f"{ZONE}/instances", **body), api) for api in (live, copied)]
        assert said[0] == said[1]


def test_new_resources_do_not_get_copied_ids(live, copied):
    """Both emulators have the same seed."""
    ids = {live.get(live.insert(f"{ZONE}/disks", name=f"old-{n}"))["id"] for n in range(3)}
    copy(live, copied)
    ids.add(live.get(f"{REGION}/subnetworks/default")["id"])
    ids.add(live.get("global/networks/default")["id"])

    assert copied.get(copied.insert(f"{ZONE}/disks", name="new"))["id"] not in ids


def test_the_default_network_is_the_source_s_or_absent(live, copied):
    live.write("DELETE", "global/networks/default")
    assert copied.names("global/networks") == ["default"]

    copy(live, copied)

    assert copied.names("global/networks") == copied.names(f"{REGION}/subnetworks") == []


def test_the_project_keeps_its_number(live, copied):
    live.emulator.within(lambda world: world.set_project_number("p", 4242))
    copy(live, copied)
    group = ManagedGroup.create(copied, ZONE, copied.template(serviceAccounts=[{"email": "default"}]), targetSize=1)
    (vm,) = group.vms().values()
    sharing = {"shareType": "SPECIFIC_PROJECTS", "projectMap": {"p": {"projectId": "p"}}}
    sku = {"count": 1, "instanceProperties": {"machineType": "e2-small"}}
    shared = copied.insert(f"projects/q/{ZONE}/reservations", name="r", specificReservation=sku, shareSettings=sharing)

    assert vm["serviceAccounts"][0]["email"] == "4242-compute@developer.gserviceaccount.com"
    assert metadata_of(vm)["created-by"].startswith("projects/4242/")
    with Client(copied.emulator, "beta") as beta:
        assert beta.get(group.path)["serviceAccount"].startswith("4242@")
    assert copied.get("projects/4242")["name"] == "p"
    assert [*copied.get(shared)["shareSettings"]["projectMap"]] == ["4242"]


def test_copied_vms_run_through_a_stockout_and_count_against_limits(live, copied):
    group = ManagedGroup.create(live, targetSize=3)
    group.settled()
    copied.emulator.control("stockout", {"location": "us-central1"})
    copied.emulator.control("capacity", {"location": "us-central1-a", "family": "n2", "vms": 4})
    copied.emulator.control("quota", {"location": "us-central1", "metric": "N2_CPUS", "limit": 100})
    copy(live, copied)
    twin = ManagedGroup(copied, group.path)
    assert copied.get(REGION)["quotas"] == [{"metric": "N2_CPUS", "limit": 100, "usage": 6}]

    twin.resize(5)
    assert twin.settled()["currentActions"]["none"] == 3
    copied.emulator.control("clear", {"only": "stockout"})
    assert twin.settled()["currentActions"]["none"] == 4


def test_a_scenario_keeps_its_timing_when_the_clock_catches_up(live, copied):
    live.emulator.advance(30 * 86400)
    group = ManagedGroup.create(live, targetSize=1)
    (vm,) = group.vms().values()
    copied.emulator.control("stockout", {"location": "us-central1", "lasts": 3600})
    copied.emulator.control("fault", {"method": "disks.list", "status": 400, "lasts": 3600})
    copy(live, copied)

    assert copied.get(copied.insert(f"{ZONE}/disks", name="new"))["creationTimestamp"] > vm["lastStartTimestamp"]
    assert "enough resources" in refusal(lambda api: api.insert(f"{ZONE}/instances", **vm_body()), copied)
    assert "400" in refusal(lambda api: api.names(f"{ZONE}/disks"), copied)
    copied.emulator.advance(3600)
    assert copied.get(copied.insert(f"{ZONE}/instances", **vm_body()))["status"] == "RUNNING"


@pytest.mark.parametrize("seconds", [20, *(pytest.param(each, marks=pytest.mark.long) for each in (3, 45, 70))])
@pytest.mark.parametrize(
    "policy",
    [
        {"maxSurge": {"fixed": 2}, "maxUnavailable": {"fixed": 0}},
        {"maxSurge": {"fixed": 0}, "maxUnavailable": {"fixed": 2}, "replacementMethod": "RECREATE"},
    ],
    ids=["surging", "recreating"],
)
def test_a_rollout_goes_on_within_its_limits(live, copied, policy, seconds):
    group = ManagedGroup.create(live, targetSize=6)
    group.settled()
    new = live.template(machineType="e2-small", canIpForward=True)
    group.patch(versions=[{"instanceTemplate": new}], updatePolicy=PROACTIVE | policy)
    twin = ManagedGroup(copied, group.path)
    with frozen(live, copied):
        live.emulator.advance(seconds)
        copy(live, copied)
        assert twin.members() == group.members()
        done = {
            each["id"]
            for each in twin.members().values()
            if "id" in each and new in each["version"]["instanceTemplate"] and each["instanceStatus"] != "STOPPING"
        }
        while not twin.get()["status"]["isStable"]:
            copied.emulator.advance(5)
            statuses = [member.get("instanceStatus") for member in twin.members().values()]
            assert statuses.count("RUNNING") >= 6 - policy["maxUnavailable"]["fixed"]
            assert len(statuses) <= 6 + policy["maxSurge"]["fixed"]

    vms = twin.vms().values()
    assert [vm["machineType"].rpartition("/")[2] for vm in vms] == ["e2-small"] * 6
    assert done <= {vm["id"] for vm in vms}


def test_work_under_way_and_to_come_ends_as_it_does_in_the_source(live, copied):
    live.emulator.set_capacity("us-central1-a", "c3", 0)
    copied.emulator.set_capacity("us-central1-a", "c3", 0)
    never = {"consumeReservationType": "NO_RESERVATION"}
    flex = live.template(machineType="c3-standard-4", scheduling=FLEX_START, reservationAffinity=never)
    batch = ManagedGroup.create(live, ZONE, flex, name="b", baseInstanceName="b-#", instanceLifecyclePolicy=NO_REPAIRS)
    live.insert(f"{batch.path}/resizeRequests", name="job", resizeBy=2)
    short = live.template(machineType="c3-standard-4")
    ManagedGroup.create(live, ZONE, short, name="stuck", baseInstanceName="stuck-#", targetSize=1)
    bulk = {"targetSize": 2, "targetSizePolicy": {"mode": "BULK"}, "instanceLifecyclePolicy": NO_REPAIRS}
    ManagedGroup.create(live, ZONE, short, name="bulk", baseInstanceName="bulk-#", **bulk)
    leaving = ManagedGroup.create(live, name="leaving", baseInstanceName="leaving-#", targetSize=3)
    limit = {"maxRunDuration": {"seconds": 7200}, "instanceTerminationAction": "STOP"}
    live.insert(f"{ZONE}/instances", **vm_body("timed", scheduling=limit))
    live.insert(f"{ZONE}/instances", **vm_body("stopping"))
    start = live.emulator.within(lambda world: text_of(world.clock.millis + 86400_000))
    future = {"planningStatus": "SUBMITTED", "timeWindow": {"startTime": start, "duration": {"seconds": 864000}}}
    live.insert(f"{ZONE}/futureReservations", name="f", specificSkuProperties=SKU | {"totalCount": 1}, **future)
    live.emulator.settle()
    with frozen(live, copied):
        live.call("POST", f"{ZONE}/instances/stopping/stop")
        live.call("POST", f"{ZONE}/instances", vm_body("booting"))
        for number, verb in enumerate(("deleteInstances", "abandonInstances", "stopInstances"), 1):
            live.call("POST", f"{leaving.path}/{verb}", {"instances": [f"{ZONE}/instances/leaving-{number}"]})
        copy(live, copied)
        assert_same(live, copied)
    copied.emulator.within(lambda world: world.begin_rehearsal({"p"}))

    for step in (lambda each: each.set_capacity("us-central1-a", "c3", None), lambda each: each.advance(2 * 86400)):
        before = outcome(live)
        assert outcome(copied) == before
        step(live.emulator)
        step(copied.emulator)
        assert outcome(copied) == outcome(live) != before


@pytest.mark.long
def test_every_page_is_read(live, copied):
    group = ManagedGroup.create(live, targetSize=501, listManagedInstancesResults="PAGINATED")
    group.settled()

    copy(live, copied)

    assert vm_ids(copied) == vm_ids(live)
    assert ManagedGroup(copied, group.path).get()["currentActions"]["none"] == 501


def test_the_iam_policies_and_partner_metadata_of_the_state_are_copied(live, copied):
    partner = {"iam.googleapis.com": {"entries": {"a": "b"}}}
    with Client(live.emulator, "beta") as beta, Client(copied.emulator, "beta") as twin:
        vm = "projects/p/" + beta.insert(f"{ZONE}/instances", **vm_body(partnerMetadata=partner))
        policy = beta.call(
            "POST", f"{vm}/setIamPolicy", {"bindings": [{"role": "roles/viewer", "members": ["allUsers"]}]}
        )
        member = entry("instance_iam_member", id=f"{vm}/roles/viewer/allUsers", project="p")

        copy(live, copied, entry(id=vm, partner_metadata={"iam.googleapis.com": "{}"}), member)

        assert twin.get(vm, view="FULL")["partnerMetadata"] == partner
        assert twin.get(f"{vm}/getIamPolicy") == policy
