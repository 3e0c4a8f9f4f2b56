"""Puts on the clock what a copied group was in the middle of. A stable group is left alone."""

from gcefleet.emulator.cloning.documents import metadata_of
from gcefleet.emulator.documents import Json, dig
from gcefleet.emulator.fleet.members import BOOT_SECONDS, SCHEDULE_SECONDS, Step
from gcefleet.emulator.links import last_segment
from gcefleet.emulator.world import World
from gcefleet.emulator.world.clock import Task
from gcefleet.emulator.world.group import Group, Member

_OPEN_REQUESTS = ("CREATING", "ACCEPTED", "PROVISIONING")
_COMING_UP = ("PROVISIONING", "STAGING", "RUNNING")


def carry_on(world: World, group: Group, status: Json, unplaced: list[Member]) -> None:
    """`status` is the manager's, and `unplaced` are the members that have no URL."""
    _queue(world, group, status, unplaced)
    queued = group.queued()
    for member in group.members.values():
        if member in queued or (member.action == "NONE" and member.vm is not None):
            continue
        member.action = "RECREATING" if member.action == "NONE" else member.action
        step = _next_step(member)
        if member.last_error and step in ("launch", "wake", "converge"):
            group.stalled[member.link.name] = member
        else:
            seconds = SCHEDULE_SECONDS if step == "launch" else BOOT_SECONDS
            member.next_step = world.clock.after(seconds, group.link, Task("member.step", (group, step, member)))
    if not status.get("isStable", True):
        _pair_surge(group)
        group.reconcile_due = True
        world.clock.after(1, group.link, Task("group.reconcile", (group,)))


def _queue(world: World, group: Group, status: Json, unplaced: list[Member]) -> None:
    """The API does not say which request a member waits for, unless the request names it."""
    first = set(unplaced)
    new = [member for member in group.members.values() if member.vm is None and member.action == "CREATING"]
    waiting = {member.link.name: member for member in sorted(new, key=lambda member: member not in first)}
    requests = [each for each in world.store.all(group.link / "resizeRequests") if each.get("state") in _OPEN_REQUESTS]
    for request in sorted(requests, key=lambda request: "instances" not in request):
        names = [entry["name"] for entry in request.get("instances", ())]
        names = names or list(waiting)[: request.get("resizeBy") or request.get("count", 0)]
        if members := [waiting.pop(name) for name in names if name in waiting]:
            group.requested[request["selfLink"]] = members
            for member in members:
                member.run_duration, member.last_error = request.get("requestedRunDuration"), None
        request["state"] = "ACCEPTED" if members else "SUCCEEDED"
    if group.is_bulk:
        group.bulk_waiting = waiting
        group.bulk_check = dig(status, "bulkInstanceOperation.lastProgressCheck")


def _next_step(member: Member) -> Step:
    action = member.action
    if member.departing:
        return "remove" if action == "DELETING" else "let_go"
    if member.vm is None or member.vm["status"] == "PENDING":
        return "launch"
    if action in ("STOPPING", "SUSPENDING"):
        return "wind_down"
    if action in ("STARTING", "RESUMING"):
        return "wake"
    if action == "REFRESHING":
        return "converge"
    status = member.vm["status"]
    if action.startswith("RESTARTING") and status not in ("PROVISIONING", "STAGING"):
        member.action = "RESTARTING"
        return "converge"
    template = member.spec.version.template["selfLink"].name
    is_old = last_segment(metadata_of(member.vm).get("instance-template", template)) != template
    if action == "RECREATING" and (is_old or status not in _COMING_UP):
        return "rebuild"
    return "come_to_rest" if status == "RUNNING" and member.target_status == "RUNNING" else "boot"


def _pair_surge(group: Group) -> None:
    """In a rollout, each member beyond the target size is there to replace an old one, which goes once it runs."""
    if group.manager["updatePolicy"]["type"] != "PROACTIVE":
        return
    current = {version.key for version in group.versions}
    running = [member for member in group.active() if member.target_status == "RUNNING"]
    old: dict[str, list[Member]] = {}
    for member in reversed(running):
        if member.spec.version.key not in current and member.action == "NONE":
            old.setdefault(member.zone, []).append(member)
    surplus = len(running) - group.manager["targetSize"]
    for member in reversed(running):
        if surplus > 0 and member.action != "NONE" and member.spec.version.key in current and old.get(member.zone):
            member.replaces = predecessor = old[member.zone].pop()
            predecessor.superseded = True
            group.rollout.surging.add(predecessor)
            surplus -= 1
    leaving = [member for member in group.members.values() if member.action == "DELETING"]
    group.rollout.surging.update(leaving[: max(0, group.update_limits()["maxSurge"] - len(group.rollout.surging))])
