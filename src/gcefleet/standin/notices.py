"""What the user is told. Diagnostics keep -json output whole, and come only for types that a configuration has."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from gcefleet.standin.launch import Launch
from gcefleet.standin.routing import Route
from gcefleet.standin.shapes import beyond
from gcefleet.terraform.values import Diagnostic, Path, error, warning


def about_type(name: str, route: Route, config: Any, launch: Launch) -> Iterator[Diagnostic]:
    """Each is said once in a command."""
    if route.obstacle:
        if launch.is_first(f"forwarded {name}"):
            yield warning(f"gcefleet forwards {name}", f"{launch.title} handles this type, since {route.obstacle}.")
        return
    for path in [()] if route.theirs is None else beyond(config, route.theirs):
        if launch.is_first(f"needed by {(used := _dotted(name, path))}"):
            detail = f"{launch.title} lacks it, so this configuration works only under `gcefleet run`."
            yield warning(f"{used} needs gcefleet", detail, tuple(takewhile(lambda step: isinstance(step, str), path)))


def about_block(arguments: list[str], launch: Launch) -> Iterator[Diagnostic]:
    if arguments and launch.is_first(f"block {arguments}"):
        detail = f"gcefleet cannot honour {', '.join(arguments)}, so {launch.title} handles all of its resources."
        yield warning("gcefleet forwards everything of this provider block", detail)


def unforwardable(name: str, route: Route, config: Any, arguments: list[str], launch: Launch) -> list[Diagnostic]:
    """Left out in silence, a setting would be planned and never sent."""
    detail = f"{launch.title} lacks it, and gcefleet cannot honour {', '.join(arguments)} in the provider block."
    paths = [()] if route.theirs is None else beyond(config, route.theirs)
    return [error(f"{_dotted(name, path)} cannot be used with this provider block", detail) for path in paths]


def _dotted(name: str, path: Path) -> str:
    return ".".join([name, *(step for step in path if isinstance(step, str))])
