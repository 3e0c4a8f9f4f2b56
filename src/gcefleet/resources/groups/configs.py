"""What single and bulk per-instance configs share: members, and the disks and addresses that those hold."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Self

from gcefleet.client.errors import ApiError
from gcefleet.declare import Defaults, Json, NotYetKnownError, Plan, Str
from gcefleet.resources.base import Regional, Zonal
from gcefleet.resources.groups import ownership, preserved_disks, sparing
from gcefleet.resources.groups.applying import Applied
from gcefleet.resources.groups.notes import GROUP_GOES, LACKING, SUCCESSOR, note
from gcefleet.resources.groups.preserved_state import Held, PreservedState
from gcefleet.resources.groups.roster import (
    GROUPS,
    is_in_force,
    is_leaving,
    looks_generated,
    may_look_generated,
    member_keys,
    some,
)
from gcefleet.resources.links import Name
from gcefleet.resources.session import Session
from gcefleet.values.diagnostics import DiagnosticError, error


def _refuse_changed(names: Collection[str]) -> None:
    if names:
        detail = f"Somebody changed the per-instance config of {some(names)} after the plan was made. Plan again."
        raise DiagnosticError("Changed since the plan", detail)


class Configs(Applied):
    collection = GROUPS
    irreplaceable = True

    def member_names(self) -> Collection[str]:
        raise NotImplementedError

    def journal_keys(self) -> Iterable[str]:
        return member_keys(self.group_path(), self.member_names())

    async def is_result_of(self, operation: Json, session: Session) -> bool:
        return not operation.get("error") or await ownership.had_no_rival(self.members(session), operation)

    def states(self) -> dict[str, PreservedState]:
        """Of the members that keep something."""
        raise NotImplementedError

    def holdings(self, defaults: Defaults) -> list[tuple[str, Held]]:
        """Each disk and address, with the name of its member."""
        place = self.place(defaults)
        return [(name, held) for name, state in self.states().items() for held in state.held(place)]

    def takes_along(self, notes: Json) -> Iterable[str]:
        stays = self.deletion_policy == "ABANDON" or self.raw.get("remove_instance_on_destroy") is False
        return [held.link for _, held in self.holdings(Defaults()) if held.goes_with_member and not stays]

    def links(self, defaults: Defaults) -> set[str]:
        try:
            return {held.link or sparing.ANY for _, held in self.holdings(defaults)}
        except NotYetKnownError:
            return {sparing.ANY}

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        if plan.prior:
            self._plan_for_new_holdings(plan.prior, plan)
            return
        # A link that cannot be completed is reported by the apply, where the error gets its path.
        with suppress(DiagnosticError):
            if links := self.links(plan.defaults):
                groups = [path for path in plan.so_far.removed if f"/{GROUPS}/" in path]
                plan.notes[SUCCESSOR] = {"links": sorted(links), "groups_going": sorted(groups)}

    def _plan_for_new_holdings(self, prior: Self, plan: Plan[Self]) -> None:
        """Terraform deletes a disk or a group before it makes the one that replaces it."""
        holdings = prior.holdings(plan.defaults)
        if prior.group_path() in plan.so_far.removed:
            plan.notes[GROUP_GOES] = True
            doomed = {held.link for _, held in holdings if held.goes_with_member} & self.links(plan.defaults)
            if doomed and prior.deletion_policy == "ABANDON":
                detail = (
                    f"Replacing the group deletes {some(doomed)}, and under ABANDON this resource does not step in. "
                    'First apply "NEVER" as their delete_rule or auto_delete.'
                )
                plan.diagnostics.append(error("A disk or address that is still named would be deleted", detail))
            return
        renewed: Json = {name: [] for name, held in holdings if held.is_disk and held.link in plan.created}
        note(plan.notes, LACKING, plan.notes.get(LACKING, {}) | renewed)

    def _shows(self, state: PreservedState | None, config: Json | None, defaults: Defaults) -> bool:
        """Whether Google's config of a member is the state that this resource has for it."""
        place, found = self.place(defaults), config.get("preservedState", {}) if config and self.counts(config) else {}
        return PreservedState.from_api(found, state).to_api(place) == (state.to_api(place) if state else {})

    def counts(self, config: Json) -> bool:
        """Whether a read shows that config."""
        return is_in_force(config)

    async def onto_stored(self, configs: Sequence[Json], prior: Self, session: Session) -> list[Json]:
        """Each config with the fingerprint of the one that it overwrites, which must be what the plan saw."""
        stored = await self.members(session).configs([config["name"] for config in configs])
        before, after = prior.states(), self.states()
        _refuse_changed(
            [
                name
                for name in (config["name"] for config in configs)
                if not prior._shows(before.get(name), stored.get(name), session.defaults)
                and not self._shows(after.get(name), stored.get(name), session.defaults)
            ]
        )
        return [
            config | {key: value for key, value in stored.get(config["name"], {}).items() if key == "fingerprint"}
            for config in configs
        ]

    def may_overwrite(self, stored: Json, wanted: Json, session: Session) -> bool:
        """For a config that an earlier apply made. Somebody may have added to it, and no plan has shown that going."""
        old, new = (each.get("preservedState", {}) for each in (stored, wanted))
        if lost := [key for kind, entries in old.items() for key in entries if key not in new.get(kind, ())]:
            detail = f"The config of {stored['name']} also has {some(lost)}. It is left for the next plan to show."
            session.warn("The configuration has changed since", detail)
        return not lost

    async def delete_members(self, names: Collection[str], spared: Collection[str], session: Session) -> None:
        """`spared` are the disks and addresses that must outlive them."""
        members, states, defaults = self.members(session), self.states(), session.defaults
        present = await members.instances(names)
        # Nearly always the VM has its config, which saves a listing.
        odd = [
            name
            for name, member in present.items()
            if not is_leaving(member)
            and not self._shows(
                states.get(name), {"preservedState": member.get("preservedStateFromConfig", {})}, defaults
            )
        ]
        stored = await members.configs(odd)
        _refuse_changed([name for name in odd if not self._shows(states.get(name), stored.get(name), defaults)])
        await sparing.spare(members, present, spared)
        await members.delete(present)

    async def delete_all_members(self, session: Session) -> None:
        try:
            await self.delete_members(self.member_names(), session.notes.get(SUCCESSOR, {}).get("links", ()), session)
        except ApiError as failure:
            if failure.status != 404 or await session.compute.find(self.group_path()) is not None:
                raise

    async def mark_as_named(self, names: Collection[str], session: Session) -> None:
        """Of members that keep nothing, gives a config to those that a size could otherwise take."""
        members = self.members(session)
        if names := [name for name in names if may_look_generated(name)]:
            group = await members.group()
            names = [name for name in names if looks_generated(name, group)]
        stored = await members.configs(names)
        await members.put_configs([{"name": name} for name in names if not is_in_force(stored.get(name))])

    async def reattach_disks(self, prior: Self, session: Session) -> None:
        members, place, states = self.members(session), self.place(session.defaults), self.states()
        names = [name for name in session.notes.get(LACKING, ()) if name in states]
        if not names:
            return
        await members.until_applied(names)
        had = {held.link for _, held in prior.holdings(session.defaults)}
        gone = {disk for disks in session.notes[LACKING].values() for disk in disks}
        for name, member in (await members.instances(names)).items():
            disks = states[name].to_api(place).get("disks", {})
            due = {device: disk for device, disk in disks.items() if disk["source"] in had - gone}
            if "instance" in member:
                await preserved_disks.reattach(member, due, session)


class InZonalGroup(Zonal, Configs):
    instance_group_manager = Str("Name or link of the group.", mode="required", api=None, wire=Name())

    def group_link(self) -> str:
        return self.instance_group_manager


class InRegionalGroup(Regional, Configs):
    region_instance_group_manager = Str("Name or link of the group.", mode="required", api=None, wire=Name())

    def group_link(self) -> str:
        return self.region_instance_group_manager
