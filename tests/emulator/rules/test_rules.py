"""What Compute Engine refuses, each with a near miss that it takes, and what it takes though one might doubt it."""

import pytest

from tests.emulator import attempts as a
from tests.emulator.direct import Direct
from tests.emulator.support import BOOT_DISK, FLEX_START, IMAGE, NO_REPAIRS, REGION, ManagedGroup, RefusedError

DAY = 86400
SPOT = {"provisioningModel": "SPOT"}
TERMINATE = {"onHostMaintenance": "TERMINATE"}
MIGRATE = {"onHostMaintenance": "MIGRATE"}
DELETE = {"instanceTerminationAction": "DELETE"}
STOP = {"instanceTerminationAction": "STOP"}
DISCARD = {"onInstanceStopAction": {"discardLocalSsd": True}}
BOUND = {"provisioningModel": "RESERVATION_BOUND"}
SOLE_TENANT = {"nodeAffinities": [{"key": "k", "operator": "IN", "values": ["v"]}]}
COMPACT = {"collocation": "COLLOCATED"}
SPREAD = {"availabilityDomainCount": 2}
SSD = {"type": "SCRATCH", "autoDelete": True, "initializeParams": {"diskType": "local-ssd"}}
NAMED = {"consumeReservationType": "SPECIFIC_RESERVATION", "key": "compute.googleapis.com/reservation-name"}
SPECIFIC = {"specificReservationRequired": True}
TARGETS = {"reservationAffinity": NAMED | {"values": ["r"]}, "reservation": SPECIFIC}
SHARED = {"shareSettings": {"shareType": "SPECIFIC_PROJECTS", "projectMap": {"q": {"projectId": "q"}}}}
FLEX_GROUP = {"vms": {"scheduling": FLEX_START}, "instanceLifecyclePolicy": NO_REPAIRS}
BULK = FLEX_GROUP | {"targetSizePolicy": {"mode": "BULK"}}
PLAIN_BULK = {"targetSizePolicy": {"mode": "BULK"}}
STATEFUL = {"statefulPolicy": {"preservedState": {"disks": {"persistent-disk-0": {}}}}}
FLEXIBLE = {"instanceFlexibilityPolicy": {"instanceSelections": {"s": {"machineTypes": ["n2-standard-4"]}}}}
CANARY = {"canary": {"fixed": 1}}
POOL = {"standbyPolicy": {"mode": "SCALE_OUT_POOL"}}
REGIONAL = {"scope": REGION}
THROUGHPUT = {"type": "HIGH_THROUGHPUT"}
ONE = {"resizeBy": 1}
RESIZE = ManagedGroup.resize


def on(shape="n2-standard-2", *scheduling, **fields):
    return {"machineType": shape, "scheduling": {k: v for part in scheduling for k, v in part.items()}} | fields


def s(*scheduling, **fields):
    return on("n2-standard-2", *scheduling, **fields)


def run(seconds):
    return {"maxRunDuration": {"seconds": seconds}}


def end(year):
    return {"terminationTime": f"{year}-01-01T00:00:00Z"}


def ssds(count):
    return {"disks": [BOOT_DISK, *[SSD] * count]}


def boot(kind=None, **disk):
    return {
        "disks": [
            BOOT_DISK | {"initializeParams": {"sourceImage": IMAGE} | ({"diskType": kind} if kind else {})} | disk
        ]
    }


def gpu(name):
    return {"guestAccelerators": [{"acceleratorType": f"nvidia-{name}", "acceleratorCount": 1}]}


def secret(technology):
    return {"confidentialInstanceConfig": {"confidentialInstanceType": technology}}


def wait(seconds):
    return s(FLEX_START, params={"requestValidForDuration": {"seconds": seconds}})


def shaped(shape, **policy):
    return REGIONAL | {"distributionPolicy": {"targetShape": shape}, "updatePolicy": policy}


def updates(surge=None, unavailable=None, **policy):
    limits = {"maxSurge": surge, "maxUnavailable": unavailable}
    return {"updatePolicy": {key: {"fixed": value} for key, value in limits.items() if value is not None} | policy}


def then(*calls):
    return {"then": calls}


def placement(**fields):
    return {"groupPlacementPolicy": fields}


def workload(**fields):
    return {"workloadPolicy": fields}


# Each row: words of the refusal, what breaks the rule, and a near miss.
ON_VMS_AND_TEMPLATES = [
    ("provisioningModel", s({"provisioningModel": "CHEAP"}), s({"provisioningModel": ""})),
    ("AutomaticRestart is true", s(SPOT, {"automaticRestart": True}), s(SPOT, {"automaticRestart": False})),
    ("must have onHostMaintenance TERMINATE", s(SPOT, MIGRATE), s(SPOT)),
    ("value is SPOT", s({"preemptible": True, "provisioningModel": "STANDARD"}), s({"preemptible": True})),
    ("cannot specify a termination action", s(STOP), s(STOP, run(60))),
    ("needs a termination action", s(run(60)), s(SPOT, run(60))),
    ("30 seconds and 120 days", s(STOP, run(29)), s(STOP, {"maxRunDuration": {"seconds": 30, "nanos": 5}})),
    ("30 seconds and 120 days", s(STOP, run(120 * DAY + 1)), s(STOP, run(120 * DAY))),
    ("RFC 3339", s(STOP, {"terminationTime": "2999-01-01"}), s(STOP, end(2999))),
    ("in the future", s(STOP, end(2001)), s(STOP, end(2999))),
    ("only with the SPOT", s({"preemptible": True}, STOP, run(60)), s({"preemptible": True}, SPOT, STOP, run(60))),
    ("must discard", s(STOP, run(60), **ssds(1)), s(STOP, run(60), DISCARD, **ssds(1))),
    ("steps of 30", s({"hostErrorTimeoutSeconds": 100}), s({"hostErrorTimeoutSeconds": 0})),
    ("steps of 30", s({"hostErrorTimeoutSeconds": 360}), s({"hostErrorTimeoutSeconds": 330})),
    (
        "whole number",
        s({"localSsdRecoveryTimeout": {"seconds": 5400}}),
        s({"localSsdRecoveryTimeout": {"seconds": 3600}}),
    ),
    (
        "and 168",
        s({"localSsdRecoveryTimeout": {"seconds": 8 * DAY}}),
        s({"localSsdRecoveryTimeout": {"seconds": 7 * DAY}}),
    ),
    (
        "Only Spot",
        s({"preemptionNoticeDuration": {"seconds": 120}}),
        s(SPOT, {"preemptionNoticeDuration": {"seconds": 120}}),
    ),
    ("needs a run duration", s(FLEX_START, {"maxRunDuration": None}), s(FLEX_START)),
    ("needs a termination action", s(FLEX_START, {"instanceTerminationAction": ""}), s(FLEX_START, STOP)),
    ("10 minutes and 7 days", s(FLEX_START, run(599)), s(FLEX_START, run(600))),
    ("10 minutes and 7 days", s(FLEX_START, run(7 * DAY + 1)), s(FLEX_START, run(7 * DAY))),
    ("But was MIGRATE", s(FLEX_START, MIGRATE), s(FLEX_START, {"automaticRestart": True})),
    (
        "cannot use a reservation",
        s(FLEX_START, **TARGETS),
        s(FLEX_START, reservationAffinity={"consumeReservationType": "ANY_RESERVATION"}),
    ),
    ("spread placement", s(FLEX_START, placements=[SPREAD]), s(FLEX_START, placements=[COMPACT])),
    ("needs a SPECIFIC_RESERVATION", s(BOUND), s(BOUND, **TARGETS)),
    ("reservationAffinity.values", {"reservationAffinity": NAMED}, TARGETS),
    ("reservationAffinity.key", {"reservationAffinity": NAMED | {"key": "", "values": ["r"]}}, TARGETS),
    ("local SSD as persistent", {"disks": [BOOT_DISK, SSD | {"type": "PERSISTENT"}]}, ssds(1)),
    (
        "availability domains",
        s({"availabilityDomain": 3}, placements=[SPREAD]),
        s({"availabilityDomain": 2}, placements=[SPREAD]),
    ),
    ("At most one placement", {"placements": [SPREAD, SPREAD]}, {"placements": [SPREAD]}),
    ("sole tenancy", s(SOLE_TENANT, placements=[SPREAD]), s(SOLE_TENANT)),
    (
        "distance of 1 or 2",
        s(MIGRATE, placements=[COMPACT | {"maxDistance": 2}]),
        s(MIGRATE, placements=[COMPACT | {"maxDistance": 3}]),
    ),
]
ON_VMS_ALONE = [
    ("e2 instances do not support", on("e2-medium", TERMINATE), on("e2-medium", TERMINATE, SPOT)),
    ("not supported for this VM family", on("a4x-highgpu-4g", SPOT), on("a4-highgpu-8g", SPOT)),
    ("not supported for this VM family", on("c3-highcpu-192-metal", SPOT), on("c3-highcpu-176", SPOT)),
    ("can not be targeted", TARGETS | {"reservation": {}}, TARGETS),
    ("live migration", on("g2-standard-4", MIGRATE), on("g2-standard-4", TERMINATE)),
    (
        "live migration",
        on("n1-standard-2", MIGRATE, **gpu("tesla-t4")),
        on("n1-standard-2", TERMINATE, **gpu("tesla-t4")),
    ),
    ("not compatible", s(TERMINATE, **gpu("tesla-v100")), on("n1-standard-2", TERMINATE, **gpu("tesla-v100"))),
    ("not compatible", on("g1-small", TERMINATE, **gpu("tesla-p4")), on("n1-standard-1", TERMINATE, **gpu("tesla-p4"))),
    ("does not support SEV", s(TERMINATE, **secret("SEV")), on("c2d-standard-2", TERMINATE, **secret("SEV"))),
    (
        "support SEV_SNP",
        on("c3d-standard-4", TERMINATE, **secret("SEV_SNP")),
        on("n2d-standard-2", TERMINATE, **secret("SEV_SNP")),
    ),
    ("support TDX", on("c3-highmem-4", TERMINATE, **secret("TDX")), on("c3-standard-4", TERMINATE, **secret("TDX"))),
    ("cannot migrate", on("c2d-standard-2", MIGRATE, **secret("SEV")), on("c3d-standard-4", MIGRATE, **secret("SEV"))),
    ("NVME", on("n2d-standard-2", **secret("SEV"), **boot(interface="SCSI")), on("n2d-standard-2", **secret("SEV"))),
    (
        "TDX VMs cannot use a reservation",
        on("c3-standard-4", TERMINATE, **secret("TDX"), **TARGETS),
        on("c3-standard-4", TERMINATE, **secret("TDX")),
    ),
    (
        "sole tenancy",
        on("c3-standard-4", TERMINATE, SOLE_TENANT, **secret("TDX")),
        on("n2d-standard-2", SOLE_TENANT, **secret("SEV")),
    ),
    ("local-ssd] features", on("g1-small", **ssds(1)), on("n1-standard-1", **ssds(1))),
    ("local-ssd] features", on("e2-medium", **ssds(1)), s(**ssds(1))),
    ("local-ssd] features", on("c3-standard-4", **ssds(1)), on("c3-standard-4-lssd", **ssds(1))),
    ("should be one of", on("n1-standard-2", **ssds(9)), on("n1-standard-2", **ssds(7))),
    (
        "should be one of",
        on("n1-standard-2", TERMINATE, **ssds(24), **gpu("tesla-t4")),
        on("n1-standard-2", **ssds(24)),
    ),
    ("should be one of", s(**ssds(6)), s(**ssds(8))),
    ("[0, 2, 4, 8, 16, 24]", on("n2d-highmem-32", **ssds(1)), on("n2d-highmem-16", **ssds(1))),
    ("[0, 4, 8]", on("c2-standard-30", **ssds(2)), on("c2d-standard-32", **ssds(2))),
    ("[0, 2, 4, 8]", on("a2-highgpu-2g", TERMINATE, **ssds(1)), on("a2-highgpu-1g", TERMINATE, **ssds(1))),
    ("must discard", on("c3-standard-4-lssd", STOP, run(60)), on("c3-standard-4-lssd", STOP, run(60), DISCARD)),
    ("[pd-balanced, n4-standard-2]", on("n4-standard-2", **boot("pd-balanced")), on("n4-standard-2")),
    ("[pd-standard, c3-standard-4]", on("c3-standard-4", **boot("pd-standard")), on("c3-standard-4")),
    (
        "[pd-ssd, h3",
        on("h3-standard-88", TERMINATE, **boot("pd-ssd")),
        on("h3-standard-88", TERMINATE, **boot("pd-balanced")),
    ),
    ("[pd-extreme, n1", on("n1-standard-2", **boot("pd-extreme")), s(**boot("pd-extreme"))),
    ("compact placement", on("e2-medium", placements=[COMPACT]), on("e2-medium", placements=[SPREAD])),
    ("No available resources in specified reservations [r]", on("n2-standard-4", **TARGETS), TARGETS),
]
ELSEWHERE = {
    a.vm: [("90 and 7200", wait(89), wait(90)), ("90 and 7200", wait(7201), wait(7200))],
    a.vm_with_policy_in: [("region", "regions/us-east1", REGION)],
    a.stop: [
        ("discard-local-ssd", (ssds(1), {}), (ssds(1), {"discardLocalSsd": "false"})),
        (
            "Titanium",
            (on("c4-standard-4-lssd"), {"discardLocalSsd": "false"}),
            (on("c4-standard-4-lssd"), {"discardLocalSsd": "true"}),
        ),
    ],
    a.reservation: [
        ("compact", SPECIFIC | {"placement": SPREAD}, SPECIFIC | {"placement": COMPACT}),
        ("specificReservationRequired", {"placement": COMPACT}, {}),
        ("shared", SPECIFIC | SHARED | {"placement": COMPACT}, SPECIFIC | SHARED),
        (
            "cannot be 1",
            SPECIFIC | {"placement": COMPACT | {"maxDistance": 1}},
            SPECIFIC | {"placement": COMPACT | {"maxDistance": 2}},
        ),
        ("Another reservation", SPECIFIC | {"placement": COMPACT, "names": "rs"}, SPECIFIC | {"names": "rs"}),
    ],
    a.policy: [
        ("equal to 8", placement(availabilityDomainCount=9), placement(availabilityDomainCount=8)),
        ("equal to 3", placement(**COMPACT, maxDistance=4), placement(**COMPACT, maxDistance=3)),
        (
            "cannot be combined",
            workload(**THROUGHPUT, acceleratorTopology="1x72", maxTopologyDistance="BLOCK"),
            workload(**THROUGHPUT, acceleratorTopology="1x72"),
        ),
        (
            "HIGH_THROUGHPUT",
            workload(type="HIGH_AVAILABILITY", maxTopologyDistance="BLOCK"),
            workload(type="HIGH_AVAILABILITY"),
        ),
    ],
    a.group: [
        (
            "placement policy",
            FLEX_GROUP | {"vms": s(FLEX_START, placements=[COMPACT])},
            {"vms": s(placements=[COMPACT])},
        ),
        ("action is DELETE", FLEX_GROUP | {"vms": s(FLEX_START, STOP)}, FLEX_GROUP),
        ("DO_NOTHING", {"vms": s(FLEX_START)}, FLEX_GROUP),
        ("FLEX_START VMs cannot be autoscaled", FLEX_GROUP | then([a.autoscale]), then([a.autoscale])),
        ("single version", FLEX_GROUP | CANARY, CANARY),
        ("instance flexibility", FLEX_GROUP | shaped("ANY") | FLEXIBLE, shaped("ANY") | FLEXIBLE),
        ("MANUAL", FLEX_GROUP | POOL, POOL),
        ("ANY or ANY_SINGLE_ZONE", FLEX_GROUP | shaped("BALANCED"), FLEX_GROUP | shaped("ANY")),
        ("when the MIG has instances", {"targetSize": 1} | then([a.add_workload]), then([a.add_workload])),
        ("single version", {"workload": True} | CANARY, {"workload": True}),
        ("placement policy", {"workload": True, "vms": s(placements=[COMPACT])}, {"workload": True}),
        ("ANY or ANY_SINGLE_ZONE", {"workload": True} | REGIONAL, {"workload": True} | shaped("ANY_SINGLE_ZONE")),
        (
            "maxSurge must be equal to 0",
            updates(1, replacementMethod="RECREATE"),
            updates(replacementMethod="RECREATE"),
        ),
        ("both be 0", updates(0, 0), updates(0)),
        ("number of zones", REGIONAL | updates(0, 2), REGIONAL | updates(0, 4)),
        (
            "size at least 10",
            REGIONAL | updates(maxUnavailable={"percent": 20}),
            updates(maxUnavailable={"percent": 20}),
        ),
        (
            "redistribution type NONE",
            REGIONAL | STATEFUL,
            REGIONAL | STATEFUL | updates(instanceRedistributionType="NONE"),
        ),
        ("method RECREATE", STATEFUL | updates(type="PROACTIVE"), STATEFUL | updates(replacementMethod="SUBSTITUTE")),
        ("stateful policy cannot be autoscaled", STATEFUL | then([a.autoscale]), STATEFUL),
        ("configs cannot be autoscaled", then([a.add, "x"], [a.autoscale]), then([a.add, "x"])),
        ("Exactly one version", {"canary": None}, CANARY),
        (
            "Resizing of autoscaled",
            REGIONAL | then([a.autoscale], [RESIZE, 3]),
            REGIONAL | then([a.autoscale, "OFF"], [RESIZE, 3]),
        ),
        ("already being used by", then([a.delete_template]), then([a.delete_group], [a.delete_template])),
        ("equal to 3600", {"standbyPolicy": {"initialDelaySec": 3601}}, {"standbyPolicy": {"initialDelaySec": 3600}}),
        ("shape ANY_SINGLE_ZONE", BULK | shaped("ANY"), BULK | shaped("ANY_SINGLE_ZONE")),
        ("DO_NOTHING", BULK | {"instanceLifecyclePolicy": {}}, BULK),
        ("mode cannot be autoscaled", PLAIN_BULK | then([a.autoscale]), PLAIN_BULK),
        ("cannot be in the BULK", BULK | then([a.request, ONE]), FLEX_GROUP | then([a.request, ONE])),
        (
            "instance flexibility",
            PLAIN_BULK | shaped("ANY_SINGLE_ZONE") | FLEXIBLE,
            shaped("ANY_SINGLE_ZONE") | FLEXIBLE,
        ),
        ("single version", PLAIN_BULK | CANARY, PLAIN_BULK),
        ("standby pool", PLAIN_BULK | {"targetStoppedSize": 1}, {"targetStoppedSize": 1}),
        ("cannot be changed", FLEX_GROUP | then([a.patch, PLAIN_BULK]), BULK | then([a.patch, PLAIN_BULK])),
        ("only from size 0", BULK | then([RESIZE, 1], [RESIZE, 2]), BULK | then([RESIZE, 2])),
        ("only from size 0", BULK | then([a.add, "x"], [a.add, "y"]), BULK | then([a.add, "x"])),
        (
            "only to size 0",
            BULK | then([a.limit, 1], [RESIZE, 2], [RESIZE, 1]),
            BULK | then([RESIZE, 2], [a.limit, 2], [RESIZE, 1]),
        ),
        (
            "greater than the most disruptive",
            then([RESIZE, 1], [a.apply, "REFRESH"]),
            then([RESIZE, 1], [a.apply, "RESTART"]),
        ),
        (
            "cannot be in both",
            {"allInstancesConfig": {"properties": {"metadata": {"k": "1"}}}} | then([a.add, "x", {"k": "2"}]),
            then([a.add, "x", {"k": "2"}]),
        ),
    ],
    a.queueing_group: [
        (
            "cannot be combined",
            then([a.request, ONE | {"instances": [{"name": "x"}]}]),
            then([a.request, {"instances": [{"name": "x"}]}]),
        ),
        (
            "10 minutes and 7 days",
            then([a.request, ONE | {"requestedRunDuration": {"seconds": 599}}]),
            then([a.request, ONE | {"requestedRunDuration": {"seconds": 600}}]),
        ),
        ("DO_NOTHING", {"instanceLifecyclePolicy": {}}, {}),
        ("autoscaled", then([a.autoscale], [a.request, ONE]), {}),
        ("MANUAL", POOL, {}),
        ("shape ANY_SINGLE_ZONE", shaped("ANY"), shaped("ANY_SINGLE_ZONE")),
        ("is TERMINATE", {"vms": s(MIGRATE)}, {}),
        ("placement policy", {"vms": s(TERMINATE, placements=[COMPACT])}, {}),
        (
            "cannot be resized",
            then([a.request, ONE], [RESIZE, 2]),
            then([a.request, ONE], [a.cancel_request], [RESIZE, 2]),
        ),
        ("None can be added", then([a.request, ONE], [a.add_version]), then([a.add_version])),
        (
            "has reached a final state",
            then([a.request, ONE], [a.limit, 1], [a.cancel_request]),
            then([a.request, ONE], [a.cancel_request]),
        ),
        (
            "not reached a final state",
            then([a.request, ONE], [a.delete_request]),
            then([a.request, ONE], [a.limit, 1], [a.delete_request]),
        ),
    ],
    a.bulk_insert: [
        ("namePattern", {}, {"perInstanceProperties": {"x": {}, "y": {}}}),
        ("namePattern", {"namePattern": "vm-#-#"}, {"namePattern": "vm-##"}),
        ("namePattern", {"namePattern": "vm-" + "#" * 19}, {"namePattern": "vm-" + "#" * 18}),
        (
            "instanceFlexibilityPolicy",
            {"namePattern": "vm-#"} | FLEXIBLE,
            {"namePattern": "vm-#"} | FLEXIBLE | REGIONAL,
        ),
    ],
}
# The documentation or a client advises against each of these, but nothing shows that the API refuses it.
DOUBTFUL_PROPERTIES = [
    s(SPOT, {"preemptible": False}),
    s(STOP, run(60), end(2999)),
    s(DISCARD),
    on("a4-highgpu-8g", TERMINATE, {"provisioningModel": "STANDARD"}),
    on("a4x-highgpu-4g", FLEX_START, disks=[BOOT_DISK | {"initializeParams": {"sourceImage": f"{IMAGE}-arm64"}}]),
    s(BOUND, MIGRATE, **TARGETS),
    on("g2-standard-4", TERMINATE, **gpu("tesla-a100")),
    on("n2d-standard-2", MIGRATE, **secret("SEV")),
    on("e2-medium", **boot("hyperdisk-balanced")),
    on("a4-highgpu-8g", TERMINATE, placements=[COMPACT | {"maxDistance": 1}]),
    s(placements=[COMPACT | {"vmCount": 2}]),
]
DOUBTFUL = {
    a.vm: DOUBTFUL_PROPERTIES,
    a.template: [*DOUBTFUL_PROPERTIES, *(broken for _, broken, _ in ON_VMS_ALONE)],
    a.policy: [placement(gpuTopology="1x72"), placement(**COMPACT, availabilityDomainCount=2)],
    a.reservation: [
        {"specificReservation": a.RESERVED | {"count": 1001}},
        {"specificReservation": {"count": 1, "instanceProperties": {"machineType": "a4-highgpu-8g"}}},
    ],
    a.group: [
        shaped("BALANCED", instanceRedistributionType="PROACTIVE"),
        shaped("ANY_SINGLE_ZONE", instanceRedistributionType="PROACTIVE"),
        BULK | {"vms": on("e2-medium", FLEX_START)},
        updates(minimalAction="REPLACE", mostDisruptiveAllowedAction="REFRESH"),
        {"vms": s(TERMINATE, placements=[COMPACT | {"maxDistance": 1}]), "targetSize": 23} | then([a.expect_vms, 23]),
    ],
    a.queueing_group: [then([a.request, {"instances": [{"name": "x"}]}], [a.limit, 1], [ManagedGroup.configure, "x"])],
}

REFUSED = {
    **ELSEWHERE,
    a.template: ON_VMS_AND_TEMPLATES,
    a.vm: [*ON_VMS_AND_TEMPLATES, *ON_VMS_ALONE, *ELSEWHERE[a.vm]],
}
RULES = [
    *(
        pytest.param(attempt, *row, id=f"{attempt.__name__}-{row[0]}")
        for attempt, rows in REFUSED.items()
        for row in rows
    ),
    *(
        pytest.param(attempt, None, None, row, id=f"{attempt.__name__}-doubtful")
        for attempt, rows in DOUBTFUL.items()
        for row in rows
    ),
]


def refusal(attempt, part):
    """The message, once its shape has been checked."""
    try:
        attempt(Direct("beta"), part)
    except RefusedError as refused:
        error = refused.document["error"]
        (entry,) = error["errors"]
        assert (entry["domain"], entry["message"]) == ("global", error["message"])
        assert error["code"] == (412 if entry["reason"] == "conditionNotMet" else 400)
        return entry["message"]
    except a.OperationFailedError as failed:
        operation = failed.operation
        (entry,) = operation["error"]["errors"]
        assert (operation["httpErrorStatusCode"], entry["code"]) == (400, "INVALID_FIELD_VALUE")
        return entry["message"]
    return None


@pytest.mark.parametrize(("attempt", "words", "broken", "accepted"), RULES)
def test_rule(attempt, words, broken, accepted):
    if words:
        assert words in (refusal(attempt, broken) or "It was accepted.")
    assert refusal(attempt, accepted) is None
