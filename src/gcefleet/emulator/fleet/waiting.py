"""Jumps of the clock on behalf of a client that waits.

A group retries a failed member without end, which an event queue cannot run dry on. So retries are not kept on the
clock: one is made each time somebody waits.
"""

from gcefleet.emulator.fleet.controller import Controller
from gcefleet.emulator.world import World
from gcefleet.emulator.world.group import Group


def wait_for(world: World, group: Group) -> None:
    world.clock.run_for(group.link)
    Controller(world, group).retry()
    world.clock.run_for(group.link)


def settle(world: World) -> None:
    world.clock.run_dry()
    for group in list(world.groups.values()):
        Controller(world, group).retry()
    world.clock.run_dry()
