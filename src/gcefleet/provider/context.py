"""What Terraform knows of a plan and does not tell a provider, as far as its command line, state and folder show it.

What is read here never changes the values of a plan, only what is said about it.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from gcefleet.compute.resource import Managed
from gcefleet.provider.state import Holder, State
from gcefleet.terraform import UnreadableError, hcl, ordering
from gcefleet.terraform.command import Command


class PlanContext:
    def __init__(self, state: State | None = None) -> None:
        self._state = state or State(None)
        self._parsed: dict[Path, list[hcl.Item]] = {}
        self._created_first: dict[str, set[str]] = {}  # By module.
        self._looked_up: dict[str, bool] = {}

    def is_apply(self) -> bool:
        """Whether a plan with no refresh before it must be the one that Terraform repeats during an apply."""
        return self._command.name == "apply" and (self._command.refreshes or bool(self._command.operands))

    def skips_refresh(self) -> bool:
        return not self._command.refreshes

    def replaces(self, resource: Managed) -> bool:
        """Whether -replace is sure to name it. Only the state tells which resource an address means."""
        named = (self._by_address.get(address) for address in self._addresses(resource))
        # Not by id, which the bulk resources of one group share.
        return any(each and not set(each.resource.journal_keys()).isdisjoint(resource.journal_keys()) for each in named)

    def unresolved(self, resource: Managed) -> list[str]:
        """The addresses in -replace that may mean it: the state cannot be read, or a `moved` block is yet to apply."""
        return [address for address in self._addresses(resource) if address not in self._by_address]

    @cached_property
    def tainted(self) -> list[Holder]:
        return [each for each in self._by_address.values() if each.tainted]

    def may_replace(self, resource: Managed) -> bool:
        """Whether Terraform may replace it though its plan does not ask for that."""
        return bool(self.unresolved(resource)) or self._triggered is None or resource.terraform in self._triggered

    def never_creates_first(self) -> bool:
        """create_before_destroy spreads to whatever a resource refers to, so any mention of it may count."""
        return bool(self._sources) and self._blocks_with(ordering.SETTING) == []

    def creates_first(self, resource: Managed) -> bool:
        """Whether its module surely gives it create_before_destroy."""
        if self.never_creates_first() or not (holder := self._holder(resource)):
            return False
        *calls, kind, name = _without_keys(holder.address).split(".")
        if (module := ".".join(calls[1::2])) not in self._created_first:
            self._created_first[module] = set()
            with suppress(UnreadableError, KeyError):  # A `moved` block may have renamed the module.
                folder = self._command.directory.modules()[module]
                files = {file: text for file, text in self._sources.items() if file.parent == folder}
                # The setting does not spread from what -target leaves out.
                self._created_first[module] = ordering.created_first(files, spreads=not self.is_partial())
        return f"{kind}.{name}" in self._created_first[module]

    def may_create_first(self, resource: Managed) -> bool:
        """The state shows what other modules cause, and also what the configuration has since dropped."""
        return not self.never_creates_first() and bool((holder := self._holder(resource)) and holder.creates_first)

    def hands_over(self, old: Managed, users: Iterable[str]) -> bool:
        return self.creates_first(old) and all(map(self.resource_at, users))

    def destroys_before(self, gone: Managed, kept: Managed) -> bool:
        """Whether Terraform is sure to destroy the one before it updates the other, which referred to it."""
        old, user = self._holder(gone), self._holder(kept)
        if not (old and user and _without_keys(old.address) in user.needs):
            return False
        return not (old.creates_first or self.creates_first(gone))  # The state may lag for one that is deposed.

    def _holder(self, resource: Managed) -> Holder | None:
        return (self._state.held or {}).get(next(iter(resource.journal_keys()), ""))

    def resource_at(self, path: str) -> Managed | None:
        holder = (self._state.held or {}).get(path)
        return holder.resource if holder else None

    def resources(self) -> Iterator[Managed]:
        yield from {id(each): each.resource for each in (self._state.held or {}).values()}.values()

    def holds_any(self) -> bool:
        return bool(self._state.held)

    def knows_state(self) -> bool:
        return self._state.held is not None

    def destroys_all(self) -> bool:
        return self._command.destroys and not self.is_partial()

    def is_partial(self) -> bool:
        return self._command.has("target", "exclude")

    def holds(self, resource: Managed) -> bool:
        """Whether it is in state already, and not about to be imported."""
        return self._holder(resource) is not None

    def is_triggered(self, resource: Managed) -> bool:
        """For one that Terraform replaces though its plan did not ask for that."""
        return (self._triggered is None or resource.terraform in self._triggered) and not self.unresolved(resource)

    def tell_other_blocks(self, replaced: str) -> None:
        if self._has_other_blocks:
            self._state.post("replaced", replaced)

    def replaced_by_other_blocks(self) -> list[str]:
        """The paths of what they have planned to replace so far. An alias is another block, and so is google-beta."""
        return self._state.posted("replaced") if self._has_other_blocks else []

    @cached_property
    def _has_other_blocks(self) -> bool:
        """It is asked in every plan, and a wrong yes costs only a look at a file, so nothing is parsed."""
        return any(re.search(r"\balias\b|google-beta|\bproviders?\s*=", text) for text in self._sources.values())

    def looks_up(self, type_name: str) -> bool:
        """Whether the configuration has a data source of that type, or may."""
        if type_name not in self._looked_up:
            blocks = self._blocks(rf'\bdata\W+{type_name}\b|"data"\s*:')
            self._looked_up[type_name] = blocks is None or any(
                block.keys[:2] == ("data", type_name) for block in blocks
            )
        return self._looked_up[type_name]

    def may_make(self, words: str) -> bool:
        """Whether the configuration may have a provisioner, or a resource with one of those words in its type."""
        pattern = rf'\bresource[\s"]+\w*(?:{words})|\bprovisioner\b|"resource"\s*:'
        return not self._sources or any(re.search(pattern, text) for text in self._sources.values())

    def blocks_of(self, type_name: str) -> list[hcl.Item]:
        """Those of a resource type. None at all if another provider block may plan some of them."""
        blocks = None if self._has_other_blocks else self._blocks(type_name)
        return [block for block in blocks or () if block.keys[:2] == ("resource", type_name)]

    def _addresses(self, resource: Managed) -> list[str]:
        return [each for each in self._command.options.get("replace", ()) if f".{resource.terraform}." in f".{each}"]

    @property
    def _command(self) -> Command:
        return self._state.command

    @cached_property
    def _by_address(self) -> dict[str, Holder]:
        return {each.address: each for each in (self._state.held or {}).values() if not each.deposed}

    @cached_property
    def _triggered(self) -> set[str] | None:
        """The types of which some block has replace_triggered_by. None if any may have."""
        blocks = self._blocks_with("replace_triggered_by")
        return None if blocks is None else {name for block in blocks for name in block.keys[1:2]}

    def _blocks_with(self, argument: str) -> list[hcl.Item] | None:
        blocks = self._blocks(argument)
        return blocks and [block for block in blocks if any(item.keys == (argument,) for item in block.walk())]

    def _blocks(self, pattern: str) -> list[hcl.Item] | None:
        """Those of the files that match, so that most plans need no parser. None if one of them cannot be parsed."""
        files = [file for file, text in self._sources.items() if re.search(pattern, text)]
        try:
            for file in files:
                if file not in self._parsed:
                    self._parsed[file] = hcl.parse_module(file, self._sources[file])
        except UnreadableError:
            return None
        return [block for file in files for block in self._parsed[file]]

    @cached_property
    def _sources(self) -> dict[Path, str]:
        """The text of every module, or nothing if any of it is out of reach."""
        with suppress(OSError, UnreadableError):
            return self._command.directory.sources() if self._command.name else {}
        return {}


def _without_keys(address: str) -> str:
    return re.sub(r"\[.*?\]", "", address)
