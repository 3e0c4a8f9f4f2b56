"""What the stand-in tells the user about who handles what. Each warning is given once in a command."""

from collections.abc import Iterator, Sequence

from gcefleet.standin.forwarding import Cause
from gcefleet.standin.official import Launch
from gcefleet.standin.routing import Route
from gcefleet.terraform.command import Command
from gcefleet.terraform.values import Diagnostic, Object, error, warning

_STILL = "gcefleet still checks the plan, but cannot make the change more gently or recover it after a crash."


class Notices:
    def __init__(self, launch: Launch, command: Command) -> None:
        self._launch, self._command = launch, command
        self._title = launch.title

    def of_block(self, arguments: Sequence[str]) -> Iterator[Diagnostic]:
        detail = f"gcefleet cannot honour {', '.join(arguments)}, so {self._title} handles all of its resources."
        yield from self._once(warning("gcefleet forwards everything of this provider block", detail))

    def of_type(self, route: Route, config: Object) -> Iterator[Diagnostic]:
        if route.obstacle:
            detail = f"{self._title} handles this type, since {route.obstacle}. {_STILL}"
            yield from self._once(warning(f"gcefleet forwards {route.name}", detail))
            return
        for name, path in _additions_in(route, config):
            detail = f"{self._title} lacks it, so this configuration works only under `gcefleet run`."
            yield from self._once(warning(f"{name} needs gcefleet", detail, path))

    def of_resource(self, route: Route, causes: Sequence[Cause]) -> Iterator[Diagnostic]:
        for attribute, how, is_sure in causes:
            summary = f"gcefleet forwards {route.name} where {attribute} {how if is_sure else 'may be set'}"
            detail = f"gcefleet cannot honour that {attribute}, so {self._title} handles each such resource."
            yield from self._once(warning(summary, f"{detail} {_STILL}"))

    def refusals(
        self, route: Route, config: Object, causes: Sequence[Cause], block: Sequence[str], removed: Sequence[str] = ()
    ) -> list[Diagnostic]:
        """For one that must be forwarded. Left out in silence, an addition would be planned and never sent."""
        beside, reason = "here", route.obstacle
        if block:
            beside, reason = (
                "with this provider block",
                f"gcefleet cannot honour {', '.join(block)} in the provider block",
            )
        elif causes:
            beside, reason = f"with {causes[0].attribute}", f"gcefleet does not know {causes[0].attribute}"
        detail = f"{self._title} lacks it, and must handle this resource, since {reason}."
        used = _additions_in(route, config, meant_only=True)
        first = f"{detail} Apply its removal by itself first."
        return [error(f"{name} cannot be used {beside}", detail, path) for name, path in used] + [
            error(f"{route.name}.{name} cannot be removed {beside}", first) for name in removed
        ]

    def of_reset(self, route: Route, names: Sequence[str]) -> Diagnostic:
        detail = (
            f"{self._title} has no {', '.join(names)}, so the plan cannot show that change. The configuration has "
            "dropped the setting, and this apply resets it."
        )
        return warning(f"This plan also changes {', '.join(names)} of a {route.name}", detail)

    def of_ignored(self, route: Route, names: Sequence[str]) -> Iterator[Diagnostic]:
        detail = (
            "It is no longer in the configuration, but ignore_changes lists its block in some resource of this type, "
            "and Terraform does not say in which. To change it, write the value that you want."
        )
        for name in names:
            yield from self._once(warning(f"{route.name}.{name} keeps its value", detail))

    def of_nudge(self, route: Route, names: Sequence[str]) -> Iterator[Diagnostic]:
        detail = (
            f"{self._title} has no {', '.join(names)}, so the plan shows {route.use.spare} as unknown in its place. "
            f"The apply brings the resource up to date, and {route.use.spare} stays as it is."
        )
        yield from self._once(warning(f"A {route.name} has yet to take effect", detail))

    def _once(self, found: Diagnostic) -> Iterator[Diagnostic]:
        if self._launch.is_first(f"{self._command.id} {found.summary} {found.detail}"):
            yield found


def _additions_in(route: Route, config: Object, *, meant_only: bool = False) -> list[tuple[str, tuple[str, ...]]]:
    """Each with the path of its top-level attribute."""
    if not route.is_pinned:
        return [(route.name, ())]
    found = (
        (f"{route.name}.{level.dotted(name)}", (*level.path, name)[:1])
        for level, own, _ in route.fit.walk(config)
        for name, member in level.shown.items()
        if member.settable and member.is_set(own.get(name)) and not (meant_only and member.is_default(own[name]))
    )
    return list(dict.fromkeys(found))
