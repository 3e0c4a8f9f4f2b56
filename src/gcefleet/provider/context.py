"""What Terraform knows of a plan and does not tell a provider, as far as its command line, state and folder show it.

What is read here never changes the values of a plan, only what is said about it.
"""

import json
import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from gcefleet.compute.resource import Managed
from gcefleet.provider.state import Holder, State
from gcefleet.terraform.command import Command

_SOURCES = ("*.tf", "*.tofu", "*.tf.json", "*.tofu.json")
_UNREADABLE = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)


class PlanContext:
    def __init__(self, state: State | None = None) -> None:
        self._state = state or State(None)
        self._data_folder = Path(os.environ.get("TF_DATA_DIR") or ".terraform")

    def is_apply(self) -> bool:
        """Whether a plan with no refresh before it must be the one that Terraform repeats during an apply."""
        return self._command.name == "apply" and (self._command.refreshes or bool(self._command.operands))

    def replaces(self, resource: Managed) -> bool:
        """Whether -replace is sure to name it. Only the state tells which resource an address means."""
        named = (self._by_address.get(address) for address in self._addresses(resource))
        # Not by id, which the bulk resources of one group share.
        return any(each and not set(each.resource.journal_keys()).isdisjoint(resource.journal_keys()) for each in named)

    def unresolved(self, resource: Managed) -> list[str]:
        """The addresses in -replace that may mean it: the state cannot be read, or a `moved` block is yet to apply."""
        return [address for address in self._addresses(resource) if address not in self._by_address]

    @cached_property
    def tainted(self) -> list[Managed]:
        return [each.resource for each in self._by_address.values() if each.tainted]

    def may_replace(self, resource: Managed) -> bool:
        """Whether Terraform may replace it though its plan does not ask for that."""
        return bool(self.unresolved(resource)) or resource.terraform in self._triggered

    def never_creates_first(self) -> bool:
        """create_before_destroy spreads to whatever a resource refers to, so any mention of it may count."""
        return bool(self._sources) and not any("create_before_destroy" in text for text in self._sources)

    def creates_first(self, resource: Managed) -> bool:
        """As the state has it."""
        return bool((holder := self._holder(resource)) and holder.creates_first)

    def destroys_before(self, gone: Managed, kept: Managed) -> bool:
        """Whether Terraform is sure to destroy the one before it updates the other, which referred to it."""
        old, user = self._holder(gone), self._holder(kept)
        return bool(old and user and not old.creates_first and re.sub(r"\[.*?\]", "", old.address) in user.needs)

    def _holder(self, resource: Managed) -> Holder | None:
        return (self._state.held or {}).get(next(iter(resource.journal_keys()), ""))

    def holds(self, resource: Managed) -> bool:
        """Whether it is in state already, and not about to be imported."""
        return self._holder(resource) is not None

    def is_triggered(self, resource: Managed) -> bool:
        """For one that Terraform replaces though its plan did not ask for that."""
        return resource.terraform in self._triggered and not self.unresolved(resource)

    def tell_other_blocks(self, replaced: str) -> None:
        if self._has_other_blocks:
            self._state.post("replaced", replaced)

    def replaced_by_other_blocks(self) -> list[str]:
        """The paths of what they have planned to replace so far. An alias is another block, and so is google-beta."""
        return self._state.posted("replaced") if self._has_other_blocks else []

    @cached_property
    def _has_other_blocks(self) -> bool:
        return any(re.search(r"\balias\b|google-beta|\bproviders?\s*=", text) for text in self._sources)

    def looks_up(self, type_name: str) -> bool:
        """Whether the configuration has a data source of that type."""
        return type_name in self._data_sources

    @cached_property
    def _data_sources(self) -> set[str]:
        return {name for text in self._sources for name in re.findall(r'\bdata\s+"?(\w+)', text)}

    def _addresses(self, resource: Managed) -> list[str]:
        return [each for each in self._command.options.get("replace", ()) if f".{resource.terraform}." in f".{each}"]

    @property
    def _command(self) -> Command:
        return self._state.command

    @cached_property
    def _by_address(self) -> dict[str, Holder]:
        return {each.address: each for each in (self._state.held or {}).values() if not each.deposed}

    @cached_property
    def _triggered(self) -> set[str]:
        """The types of which some block has replace_triggered_by."""
        types: set[str] = set()
        for text in self._sources:
            for block in re.split(r"(?m)^[ \t]*(?=resource\s)", text):
                if "replace_triggered_by" in block:
                    named = re.findall(r"google_compute_\w+", block)
                    types.update(named[:1] if block.startswith("resource") else named)
        return types

    @cached_property
    def _sources(self) -> list[str]:
        """The text of every module, or nothing if any of it is out of reach."""
        with suppress(*_UNREADABLE):
            manifest = self._data_folder / "modules" / "modules.json"
            modules = json.loads(manifest.read_bytes())["Modules"] if manifest.exists() else []
            folders = {Path(), *(Path(each["Dir"]) for each in modules)} if self._command.name else ()
            files = (file for folder in folders for pattern in _SOURCES for file in folder.glob(pattern))
            return [file.read_text("utf-8", "replace") for file in files if file.is_file()]
        return []
