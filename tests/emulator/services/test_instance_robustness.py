"""Seeded random calls on VMs and disks. The `emulator` fixture fails a test during which the answer was a 500."""

import contextlib
from random import Random

import pytest

from gcefleet.emulator.discovery import Object, load
from gcefleet.emulator.documents import merge_patch
from gcefleet.emulator.services import handlers
from gcefleet.emulator.world import World
from tests.emulator.lone_vms import SCRATCH, Vm, vm_body
from tests.emulator.support import BOOT_DISK, ZONE, ManagedGroup, RefusedError
from tests.emulator.test_robustness import arbitrary

WRITES = [
    method
    for name in handlers(World())
    if name.startswith(("instances.", "disks.")) and (method := load("beta").methods.get(name))
    if method.verb not in ("GET", "DELETE")
]
QUERIES = {
    "deviceName": ["persistent-disk-0", "persistent-disk-1", "local-ssd-0"],
    "networkInterface": ["nic0"],
    "accessConfig": ["external-nat"],
    "autoDelete": ["true", "false"],
    "discardLocalSsd": ["true", "false"],
    "paths": ["sizeGb", "labels", "provisionedIops", "accessMode", "licenses"],
    "mostDisruptiveAllowedAction": ["RESTART"],
}


def plausible_body(method, vm, serial):
    """What gets a call past its first checks."""
    return {
        "instances.insert": vm_body(f"n{serial}"),
        "instances.update": vm,
        "instances.attachDisk": {"source": f"{ZONE}/disks/d"},
        "instances.setMetadata": vm["metadata"],
        "instances.setTags": vm["tags"],
        "instances.updateNetworkInterface": {"fingerprint": vm["networkInterfaces"][0]["fingerprint"]},
        "disks.insert": {"name": f"d{serial}"},
        "disks.createSnapshot": {"name": f"s{serial}"},
    }.get(method.id, {})


@pytest.mark.parametrize("seed", range(2))
def test_arbitrary_calls_are_served_or_refused(emulator, beta, seed):
    random = Random(seed)
    beta.insert(f"{ZONE}/disks", name="d")
    Vm.create(beta, name="a", networkInterfaces=[{"accessConfigs": [{}]}])
    Vm.create(beta, name="b", disks=[BOOT_DISK, SCRATCH])
    group = ManagedGroup.create(beta)
    group.add("c")
    emulator.settle()
    for serial in range(500):
        method, name = random.choice(WRITES), random.choice("abc")
        names = {"instance": name, "disk": name, "resource": name}
        path = method.path.format(project="p", zone="us-central1-a", **names)
        query = {key: random.choice(values) for key, values in QUERIES.items() if key in method.query}
        with contextlib.suppress(RefusedError):
            body = method.request and plausible_body(method, beta.get(f"{ZONE}/instances/{name}"), serial)
            if method.request and random.random() < 0.8:
                body = merge_patch(body, arbitrary(random, Object(method.request)))
            beta.call(method.verb, path, body, **query)
        if serial % 50 == 0:
            group.patch(instanceTemplate=beta.template(labels={"n": str(serial)}))
            group.apply()
    emulator.settle()
    assert {200, 400} <= {call.status for call in emulator.calls} <= {200, 400, 404, 409, 412, 501}
