"""A create that failed after it had made something is finished by the next apply, and not done again.

Terraform taints such a resource, and so plans to replace it. It gives the private state of the new one's plan to the
delete of the old, which is how that delete knows to do nothing. The create that follows it then carries on.
"""

import shlex
from typing import NamedTuple

from gcefleet.compute.resource import Collected, Managed
from gcefleet.model import Defaults, NotYetKnownError
from gcefleet.model.plan import Planned, plan_resource
from gcefleet.model.private import Private
from gcefleet.provider.planning import Planner
from gcefleet.provider.state import State
from gcefleet.terraform.values import UNKNOWN, Diagnostic, error, warning


class Unfinished(NamedTuple):
    resource: Managed
    private: Private


class Resumption:
    def __init__(self, state: State, planner: Planner, defaults: Defaults) -> None:
        self._state, self._planner, self._defaults = state, planner, defaults
        self._by_key: dict[str, Unfinished] = {}
        self._stored_types: set[str] = set()  # Those that Terraform has in state, and that we have yet to look at.

    def stored(self, type_name: str) -> None:
        self._stored_types.add(type_name)

    async def refreshed(self, resource: Managed, private: Private) -> None:
        if not private.resumable:
            return
        holder = (await self._state.holders() or {}).get(next(iter(resource.journal_keys()), ""))
        if holder and not holder.tainted:  # A later taint is the user's, and asks for a new one.
            private.resumable = False
        else:
            self.keep(resource, private)

    def keep(self, resource: Managed, private: Private) -> None:
        self._by_key |= dict.fromkeys(resource.journal_keys(), Unfinished(resource, private.copy()))

    def drop(self, resource: Managed) -> None:
        for key in resource.journal_keys() if self._by_key else ():
            self._by_key.pop(key, None)

    def take(self, planned: Managed) -> Unfinished | None:
        if isinstance(planned, Collected) and planned[Collected.name] is UNKNOWN:  # The create makes one up.
            return None
        if found := self._match(planned):
            self.drop(found.resource)
        return found

    async def plan(self, config: Managed, private: Private) -> Planned | None:
        """The plan of a create that takes the place of an unfinished one, if it does."""
        await self._look_without_refresh(config.terraform)
        if not self._by_key or (isinstance(config, Collected) and not config[Collected.name]):
            return None
        created = plan_resource(None, config, self._defaults, private.copy())
        try:
            old = self._match(type(config)(created.state))
        except NotYetKnownError:
            old = next((each for each in self._by_key.values() if type(each.resource) is type(config)), None)
            return old and created._replace(diagnostics=[await self._ask_for_untaint(old.resource)])
        if old is None or plan_resource(old.resource, config, self._defaults, old.private.copy()).replacing:
            return None
        holder = (await self._state.holders() or {}).get(next(iter(old.resource.journal_keys())))
        if holder and holder.creates_first:
            return created._replace(diagnostics=[await self._ask_for_untaint(old.resource)])
        said = self._planner.plan(old.resource, config, old.private.copy()).diagnostics
        plan_resource(None, config, self._defaults, private)  # Only now is it the plan that counts.
        private.keep = old.private.to_json()
        detail = (
            f"Terraform shows {old.resource.id} as replaced, because its create failed part of the way. The apply "
            "keeps it, and does what is left. To make it anew, untaint it and apply with -replace."
        )
        return created._replace(diagnostics=[*said, warning("A tainted resource is kept", detail)])

    def _match(self, planned: Managed) -> Unfinished | None:
        found = (self._by_key.get(key) for key in (planned.journal_keys() if self._by_key else ()))
        return next((each for each in found if each and type(each.resource) is type(planned)), None)

    async def _look_without_refresh(self, type_name: str) -> None:
        if type_name in self._stored_types and not self._state.command.refreshes:
            holders = {id(each): each for each in (await self._state.holders() or {}).values()}
            for holder in holders.values() if type_name in self._stored_types else ():
                if holder.tainted and holder.private.resumable and holder.resource.terraform == type_name:
                    self.keep(holder.resource, holder.private)
            self._stored_types.discard(type_name)

    async def _ask_for_untaint(self, old: Managed) -> Diagnostic:
        holder = (await self._state.holders() or {}).get(next(iter(old.journal_keys())))
        address = shlex.quote(holder.address) if holder else f"{old.terraform}.NAME"
        program = self._state.command.program.rpartition("/")[2] or "terraform"
        detail = (
            f"{old.id} is tainted only because its create failed part of the way, and this plan would destroy it. "
            f"To keep it and carry on, first run:\n\n  {program} untaint {address}\n\n"
            "To make it anew, do the same and then apply with -replace."
        )
        return error("A tainted resource would be destroyed", detail)
