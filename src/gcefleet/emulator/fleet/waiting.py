"""Jumps of the clock on behalf of a client that waits.

A group retries a failed member without end, which an event queue cannot run dry on. So retries are not kept on the
clock: one is made each time somebody waits.
"""

from gcefleet.emulator.fleet.controller import Controller
from gcefleet.emulator.fleet.members import SCHEDULE_SECONDS
from gcefleet.emulator.world import World
from gcefleet.emulator.world.group import Group

_END_OF_TIME = 221_845_392_000_000  # The year 9000, after which dates would soon be beyond spelling.


def wait_for(world: World, group: Group) -> None:
    if not world.clock.jumps:
        return
    world.clock.run_for(group.link)
    Controller(world, group).retry()
    world.clock.run_for(group.link)
    # Five seconds a read would make a client poll through a stockout of hours.
    if _is_stuck(group) and (change := world.conditions.next_change_of_supply()):
        pass_time(world, change)


def pass_time(world: World, until: int) -> None:
    """Groups retry after each event on the way, because only an event can change the outcome."""
    clock, until = world.clock, min(until, _END_OF_TIME)
    clock.run_until(clock.millis)
    while clock.millis < until:
        for group in filter(_is_stuck, list(world.groups.values())):
            Controller(world, group).retry()
        clock.run_until(min(until, clock.millis + SCHEDULE_SECONDS * 1000))
        clock.run_until(min(until, clock.next_due() or until))


def _is_stuck(group: Group) -> bool:
    return bool(group.stalled or group.bulk_waiting or group.requested)


def settle(world: World) -> None:
    world.clock.run_dry()
    for group in list(world.groups.values()):
        Controller(world, group).retry()
    world.clock.run_dry()
