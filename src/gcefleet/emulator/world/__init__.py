"""Everything that the emulator remembers, and the clock that moves it."""

from gcefleet.emulator.world.world import World

__all__ = ["World"]
