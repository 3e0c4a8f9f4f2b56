"""What Compute Engine does to a VM of its own accord: the termination action, and the time limit that triggers it."""

from gcefleet.emulator.documents import Json, dig
from gcefleet.emulator.fleet import vms
from gcefleet.emulator.links import Link
from gcefleet.emulator.rules.basics import Fields
from gcefleet.emulator.times import millis_of, text_of
from gcefleet.emulator.world import World
from gcefleet.emulator.world.tasks import task


def deletes(vm: Json) -> bool:
    return bool(dig(vm, "scheduling.instanceTerminationAction") == "DELETE")


def terminate(world: World, vm: Json) -> None:
    """For a VM outside any group."""
    if deletes(vm):
        vms.destroy(world, vm)
    else:
        vms.power_off(world, vm, "TERMINATED")


def start_countdown(world: World, vm: Json) -> int | None:
    """Call this when a VM has started to run. Returns when its time is up, if it has a limit."""
    scheduling = Fields(vm).part("scheduling")
    ends = [millis_of(end)] if (end := scheduling.get("terminationTime")) else []
    if seconds := scheduling.seconds("maxRunDuration"):
        ends.append(world.clock.millis + int(seconds * 1000))
    if not ends:
        return None
    stamp = vm["resourceStatus"]["scheduling"]["terminationTimestamp"] = text_of(min(ends))
    world.clock.at(min(ends), _expire(vm["selfLink"], stamp))
    return min(ends)


def record(world: World, vm: Json, kind: str, message: str) -> Json:
    """Leave an operation that nobody asked for, which is how a client learns why its VM went."""
    bits, now = world.random.getrandbits, world.clock.timestamp()
    name = f"systemevent-{world.clock.millis}-{bits(52):013x}-{bits(32):08x}-{bits(32):08x}"
    operation = {
        "operationType": f"compute.instances.{kind}",
        "targetLink": vm["selfLink"],
        "targetId": vm["id"],
        "status": "DONE",
        "statusMessage": message,
        "user": "system",
        "progress": 100,
        **dict.fromkeys(("insertTime", "startTime", "endTime"), now),
    }
    world.store.add(vm["selfLink"].scope / "operations" / name, "operation", operation)
    del operation["creationTimestamp"]
    return operation


@task("vm.expire")
def _expire(world: World, link: Link, stamp: str) -> None:
    vm = world.store.find(link)
    if vm is None or dig(vm, "resourceStatus.scheduling.terminationTimestamp") != stamp:
        return
    if link in world.group_of_vm:
        return  # A group ends its members itself.
    if deletes(vm):
        record(world, vm, "deferredDelete", "Instance deleted by Compute Engine.")
    else:
        record(world, vm, "deferredStop", "Instance stopped by Compute Engine.")
    terminate(world, vm)
