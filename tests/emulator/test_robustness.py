"""Seeded random use. The `emulator` fixture fails any test during which the answer was a 500."""

import contextlib
from random import Random

import pytest

from gcefleet.emulator.discovery import Enum, ListOf, MapOf, Object, load
from gcefleet.emulator.documents import merge_patch
from tests.emulator.support import (
    BOOT_DISK,
    IMAGE,
    REGION,
    ZONE,
    FailedError,
    ManagedGroup,
    RefusedError,
    vm_properties,
)

TEXTS = [
    "",
    "a",
    "b",
    "nic0",
    "persistent-disk-0",
    "x/y",
    "10.128.0.9",
    IMAGE,
    f"{ZONE}/disks/d",
    f"{ZONE}/instances/a",
]
JUNK = [None, -1, 2**70, 1.5, "junk", [], [None], {}, True]


def arbitrary(random, shape, depth=0):
    """Mostly of the right type, so as to get past the type check."""
    if depth and random.random() < 0.04:
        return random.choice(JUNK)
    match shape:
        case Object(schema):
            fields = [item for item in load("beta").fields(schema).items() if not item[1].output_only]
            chosen = random.sample(fields, min(len(fields), random.randint(1, 3) if depth < 5 else 0))
            return {name: arbitrary(random, field.shape, depth + 1) for name, field in chosen}
        case ListOf(item):
            return [arbitrary(random, item, depth + 1) for _ in range(random.randint(1, 2))]
        case MapOf(value):
            return {random.choice(TEXTS[:5]): arbitrary(random, value, depth + 1)}
        case Enum(values):
            return random.choice(values)
    if shape.format == "boolean":
        return random.random() < 0.5
    return random.randint(0, 3) if "int" in shape.format or shape.format == "float" else random.choice(TEXTS)


@pytest.mark.parametrize("seed", range(2))
def test_arbitrary_bodies_are_served_or_refused(emulator, beta, seed):
    random = Random(seed)
    beta.insert(f"{ZONE}/disks", name="d")
    policy = beta.insert(f"{REGION}/resourcePolicies", name="a")
    group = ManagedGroup.create(beta)
    group.add("a")
    manager = {"instanceTemplate": beta.template(), "targetSize": 1}
    writes = [
        ("POST", "global/instanceTemplates", {"properties": vm_properties()}),
        ("POST", f"{REGION}/instanceGroupManagers", manager),
        ("POST", f"{REGION}/subnetworks", {"network": "global/networks/default", "ipCidrRange": "10.0.0.0/24"}),
        *(("POST", f"{REGION}/{name}", {}) for name in ("resourcePolicies", "addresses", "targetPools")),
        *(("POST", f"global/{name}", {}) for name in ("images", "networks", "healthChecks")),
        ("POST", f"{ZONE}/disks", {}),
    ]
    for serial in range(400):
        verb, path, base = random.choice([*writes, *[("PATCH", group.path, None)] * 3, ("PATCH", policy, None)])
        method, _ = load("beta").route(verb, f"projects/p/{path}")
        body = arbitrary(random, Object(method.request))
        with contextlib.suppress(RefusedError):
            beta.call(verb, path, body if base is None else merge_patch(base | {"name": f"n{serial}"}, body))
            beta.get(path)
        with contextlib.suppress(RefusedError):
            properties = vm_properties() | arbitrary(random, Object("InstanceProperties"))
            group.patch(instanceTemplate=beta.template(**properties))
        with contextlib.suppress(RefusedError):
            group.configure("a", **arbitrary(random, Object("PreservedState")))
        with contextlib.suppress(RefusedError):
            group.apply()
            group.members()
    emulator.settle()
    assert {200, 400} <= {call.status for call in emulator.calls} <= {200, 400, 404, 409, 412}


@pytest.mark.parametrize("seed", range(6))
def test_any_interleaving_settles_and_leaks_nothing(emulator, api, seed):
    random = Random(seed)
    templates = [
        api.template(),
        api.template(labels={"a": "b"}, disks=[BOOT_DISK, {"autoDelete": True}]),
        api.template(machineType="n2-standard-4"),
        api.template(canIpForward=True, networkInterfaces=[{}, {"accessConfigs": [{}]}]),
    ]
    group = ManagedGroup.create(api, template=templates[0], baseInstanceName="vm-#")
    rollouts = {"type": "PROACTIVE", "minimalAction": "NONE"}
    if seed % 2:
        group.patch(updatePolicy=rollouts | {"replacementMethod": "RECREATE", "maxSurge": {"fixed": 0}})
    elif seed % 4:
        group.patch(updatePolicy=rollouts)

    def name():
        return f"vm-{random.randint(1, 5)}"

    moves = [
        lambda: group.resize(random.randint(0, 5)),
        lambda: group.add(name()),
        lambda: group.configure(name(), metadata={"k": name()}),
        lambda: group.do("deletePerInstanceConfigs", names=[name()]),
        lambda: group.do("deleteInstances", instances=[f"{ZONE}/instances/{name()}"]),
        lambda: group.do("recreateInstances", instances=[f"{ZONE}/instances/{name()}"]),
        lambda: group.patch(instanceTemplate=random.choice(templates)),
        lambda: group.apply(minimalAction=random.choice(["NONE", "RESTART", "REPLACE"])),
        lambda: api.write("DELETE", f"{ZONE}/instances/{name()}"),
        lambda: emulator.set_capacity("us-central1-a", "n2", random.choice([1, 3, None, None])),
        lambda: random.random() < 0.3 and group.get(),
    ]
    for _ in range(300):
        with contextlib.suppress(RefusedError, FailedError):
            random.choice(moves)()
    emulator.set_capacity("us-central1-a", "n2", None)
    manager = group.settled()
    assert manager["status"]["isStable"]
    assert len(api.names(f"{ZONE}/instances")) == len(group.members()) == manager["targetSize"]
    api.write("DELETE", group.path)
    assert api.names(f"{ZONE}/instances") == api.names(f"{ZONE}/disks") == []
