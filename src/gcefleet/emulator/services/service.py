"""The base of all services."""

import re
from collections.abc import Callable
from typing import ClassVar, TypeAlias

from gcefleet.emulator.documents import Json
from gcefleet.emulator.services.request import Request
from gcefleet.emulator.world import World

Handler: TypeAlias = Callable[[Request], Json]


class Service:
    """Serves each of `verbs` for each of `names`: `aggregatedList` with its method `aggregated_list`, and so on.

    Zonal, regional and global twins share one class. A pair that the API lacks has no route, and so does no harm.
    """

    names: ClassVar[tuple[str, ...]]
    verbs: ClassVar[tuple[str, ...]]

    def __init__(self, world: World) -> None:
        self.world = world
        self.store = world.store

    def handlers(self) -> dict[str, Handler]:
        return {
            f"{name}.{verb}": getattr(self, re.sub(r"(?=[A-Z])", "_", verb).lower())
            for name in self.names
            for verb in self.verbs
        }

    def acknowledge(self, request: Request, resource: Json) -> Json:
        """The operation for a write that has already taken effect."""
        kind = request.verb if request.verb in ("insert", "patch") else f"compute.{request.method.id}"
        return self.world.operations.start(kind, resource["selfLink"])
