"""A run that touches most of what the world can hold, and ends with work under way."""

from tests.emulator.lone_vms import vm_body
from tests.emulator.support import FLEX_START, REGION, ZONE, vm_properties

REQUEST_ID = "11111111-2222-3333-4444-555555555555"
GROUPS = f"{ZONE}/instanceGroupManagers"
_SKU = {"instanceProperties": {"machineType": "n2-standard-2"}}


def _template(name, **properties):
    return "POST", "global/instanceTemplates", {"name": name, "properties": vm_properties(**properties)}


def _group(name, template, size, **fields):
    template = f"global/instanceTemplates/{template}"
    body = {"name": name, "baseInstanceName": name, "instanceTemplate": template, "targetSize": size}
    return "POST", GROUPS, body | fields


def _control(command, **keys):
    return "POST", f"/control/v1/{command}", keys


# Each step is an HTTP method, a path within project p and a body.
TOUR = [
    _control("quota", location="us-central1", metric="INSTANCES", limit=50),
    _control("capacity", location="us-central1-a", family="c3", vms=0),
    _control("rate_limit", calls=1000, method="disks.*"),
    _control("fault", method="firewalls.insert", status=503, probability=0.5),
    _control("stockout", location="us-east1", after=86400, lasts=60),
    ("POST", f"{REGION}/addresses", {"name": "ip", "labels": {}}),
    ("POST", f"{ZONE}/reservations", {"name": "pool", "specificReservation": _SKU | {"count": 1}}),
    _template("old"),
    _template("new", machineType="e2-small"),
    _template(
        "flex",
        machineType="c3-standard-4",
        scheduling=FLEX_START,
        reservationAffinity={"consumeReservationType": "NO_RESERVATION"},
    ),
    _group("web", "old", 2),
    (
        "POST",
        f"{GROUPS}/web/createInstances",
        {"instances": [{"name": "pet", "preservedState": {"metadata": {"$row": "1"}}}]},
    ),
    ("POST", f"{ZONE}/instances", vm_body("lone", networkInterfaces=[{"aliasIpRanges": [{"ipCidrRange": "/28"}]}])),
    ("POST", f"{ZONE}/instances", vm_body("spot", scheduling={"provisioningModel": "SPOT"})),
    _control("settle"),
    _control("preempt", count=1),
    _group("batch", "flex", 0, instanceLifecyclePolicy={"defaultActionOnFailure": "DO_NOTHING"}),
    ("POST", f"{GROUPS}/batch/resizeRequests", {"name": "job", "resizeBy": 1}),
    ("GET", f"{GROUPS}/batch/resizeRequests/job", None),
    ("POST", f"{ZONE}/instances", vm_body("doomed", "c3-standard-4")),
    (
        "POST",
        f"{ZONE}/futureReservations",
        {
            "name": "later",
            "reservationName": "block",
            "planningStatus": "SUBMITTED",
            "specificSkuProperties": _SKU | {"totalCount": 1},
            "timeWindow": {"startTime": "2026-01-11T00:00:00Z", "duration": {"seconds": 172800}},
        },
    ),
    ("POST", f"{ZONE}/disks?requestId={REQUEST_ID}", {"name": "data", "sizeGb": 10}),
    ("POST", f"{ZONE}/instances/lone/stop", None),
    (
        "PATCH",
        f"{GROUPS}/web",
        {
            "versions": [{"instanceTemplate": "global/instanceTemplates/new"}],
            "updatePolicy": {
                "type": "PROACTIVE",
                "minimalAction": "REPLACE",
                "replacementMethod": "RECREATE",
                "maxSurge": {"fixed": 0},
            },
        },
    ),
    ("DELETE", f"{REGION}/addresses/ip", None),
    ("POST", f"{ZONE}/instances", vm_body("refused", "c3-standard-4")),
]

# What lets that work finish, and then shows the result.
SEQUEL = [
    _control("advance", by=40),
    _control("capacity", location="us-central1-a", family="c3", vms=5),
    _control("settle"),
    ("POST", f"{ZONE}/disks?requestId={REQUEST_ID}", {"name": "data", "sizeGb": 10}),
    ("GET", f"{ZONE}/instances", None),
    _control("advance", by=11 * 86400),
    ("DELETE", f"{GROUPS}/web", None),
    _control("settle"),
    ("GET", f"{ZONE}/instances", None),
    ("GET", f"{ZONE}/operations", None),
]
