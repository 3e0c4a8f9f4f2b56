"""Work for later, kept as data so that a state file can hold it.

    @task("vm.arrive")
    def arrive(world: World, vm: Json, status: str) -> None: ...

    world.clock.after(25, vm["selfLink"], arrive(vm, "RUNNING"))

The arguments are plain data or things that the world holds (a resource, a Group, a Member), never functions or
services. State files keep the name and the arguments in order: rename nothing, and give a new argument a default.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

if TYPE_CHECKING:
    from gcefleet.emulator.world.world import World

P = ParamSpec("P")

ACTIONS: dict[str, Callable[..., None]] = {}


@dataclass(frozen=True, slots=True)
class Task:
    name: str
    arguments: tuple[Any, ...]

    def run(self, world: "World") -> None:
        ACTIONS[self.name](world, *self.arguments)


def task(name: str) -> Callable[[Callable[Concatenate["World", P], None]], Callable[P, Task]]:
    """Calling the decorated function, without its `world`, gives a Task that will make the call."""

    def register(action: Callable[Concatenate["World", P], None]) -> Callable[P, Task]:
        if ACTIONS.setdefault(name, action) is not action:
            raise ValueError(f"Two tasks are named {name!r}")

        def describe(*arguments: P.args, **keywords: P.kwargs) -> Task:
            if keywords:
                raise TypeError(f"The task {name!r} takes its arguments by position")
            return Task(name, arguments)

        return describe

    return register
