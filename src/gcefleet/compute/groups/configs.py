"""What single and bulk per-instance configs share: their members, and bringing configs to VMs within a limit."""

import asyncio
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

from gcefleet.client.errors import ApiError
from gcefleet.compute.disruption import ACTIONS
from gcefleet.compute.groups import auto_delete, ownership, preserved
from gcefleet.compute.groups.actions import (
    Gap,
    Limits,
    differs_in_metadata_alone,
    exceeds,
    greatest,
    needed_action,
    rollout_in,
)
from gcefleet.compute.groups.fields import Held, PreservedState
from gcefleet.compute.groups.members import (
    GROUPS,
    UNAPPLIED,
    Members,
    group_path,
    is_in_force,
    is_leaving,
    is_too_disruptive,
    last_errors,
    looks_generated,
    may_look_generated,
    member_keys,
    some,
)
from gcefleet.compute.groups.private import UNKNOWN_ACTION, ConfigsPrivate, Successor
from gcefleet.compute.links import Name, name_of
from gcefleet.compute.resource import Managed, Regional, Zonal
from gcefleet.compute.session import Session
from gcefleet.model import Defaults, Enum, Json, NotYetKnownError, Plan, Str
from gcefleet.model.private import Private
from gcefleet.terraform.values import UNKNOWN, Diagnostic, DiagnosticError, error, warning


class PartOfGroup(Managed):
    """What goes when its group is replaced."""

    def group_link(self) -> str:
        raise NotImplementedError

    def group_path(self) -> str:
        return f"{self.scope_path()}/{GROUPS}/{name_of(self.group_link())}"

    def derive(self, plan: Plan[Any]) -> None:
        super().derive(plan)
        if plan.prior:
            self.go_with(plan.prior.group_path(), plan)


_ALLOWED = ("most_disruptive_allowed_action",)


def _is_applying(config: Json) -> bool:
    return config.get("status") == "APPLYING"


def _awaits_first_vm(member: Json) -> bool:
    return member.get("currentAction", "").startswith("CREATING") and "instanceStatus" not in member


def _is_due(config: Json | None, member: Json) -> bool:
    if config is None:  # Google may store none that is empty.
        return bool(member.get("preservedStateFromConfig"))
    return config.get("status") not in ("EFFECTIVE", "APPLYING")


def _left_unapplied(names: Collection[str]) -> Diagnostic:
    detail = (
        f"most_disruptive_allowed_action is NONE, so the config of {some(names)} is stored and does not reach the VM. "
        "A google_compute_instance_group_rollout or `gcefleet rollout` applies it."
    )
    return warning("Per-instance config is left for a rollout", detail, _ALLOWED)


def _refuse_changed(names: Collection[str]) -> None:
    if names:
        detail = f"Somebody changed the per-instance config of {some(names)} after the plan was made. Plan again."
        raise DiagnosticError("Changed since the plan", detail)


class Configs(PartOfGroup):
    collection = GROUPS
    irreplaceable = True
    is_inserted = False
    private_type = ConfigsPrivate

    minimal_action = Enum("Least that a changed config does to its VM.", ACTIONS, default="NONE", local=True)
    most_disruptive_allowed_action = Enum(
        "Most that a changed or destroyed config may do to its VM. NONE stores an edit and leaves it to a rollout.",
        ACTIONS,
        default="REPLACE",
        local=True,
    )

    def members(self, session: Session) -> Members:
        return Members(session, group_path(self.scope_path(), self.group_link()))

    def limits(self) -> Limits:
        """The least and the most that an update of its configs does to a VM."""
        field = type(self).most_disruptive_allowed_action
        return Limits.of(self[Configs.minimal_action] or "NONE", self[field] or field.default)

    def _limits(self, private: Private) -> tuple[str, str]:
        """Those that hold now. Taking up a member never does more than REFRESH."""
        minimal, allowed, _ = self.limits()
        if ConfigsPrivate.of(private).joining:
            return "NONE", min(allowed, "REFRESH", key=ACTIONS.index)
        return "NONE" if self[Configs.minimal_action] is UNKNOWN else minimal, allowed

    def allowed_action(self) -> str:
        return self.most_disruptive_allowed_action or str(type(self).most_disruptive_allowed_action.default)

    async def refuse_rollout_beyond_limit(self, configs: Sequence[Json], session: Session) -> None:
        """A PROACTIVE group applies a config once it is stored or deleted, under its own limit and not ours."""
        members, (_, allowed) = self.members(session), self._limits(session.private)
        if not configs or allowed == "REPLACE":
            return
        if (rollout := rollout_in(await members.group())) is None:
            return
        needs = await self._needs({config["name"]: config for config in configs}, session)
        actions = {name: rollout.outcome(Gap(need, need))[0] for name, need in needs.items() if need != "NONE"}
        if beyond := [name for name, action in actions.items() if exceeds(action, allowed)]:
            limit, advice = f"most_disruptive_allowed_action is {allowed}", "Raise it, or make"
            if ConfigsPrivate.of(session.private).joining:
                limit, advice = f"taking up a member never does more than {allowed}", "Make"
            detail = (
                f"The PROACTIVE update policy of {members.path} would {greatest(*actions.values())} {some(beyond)}, "
                f"and {limit}. Nothing was changed. {advice} the group's update_policy OPPORTUNISTIC or less "
                "disruptive."
            )
            raise DiagnosticError("The group would exceed the allowed action", detail, _ALLOWED)

    async def apply_to_vms(self, names: Collection[str], session: Session, *, edited: Collection[str] = ()) -> None:
        """The call also brings a VM to the group's newest template, so it spares one that has its config already.

        Only `minimal_action` on an `edited` config overrides that: a retry never disrupts a VM a second time.
        """
        members, (minimal, allowed) = self.members(session), self._limits(session.private)
        configs, vms = await asyncio.gather(members.configs(names), members.instances(names))
        forced = () if minimal == "NONE" else set(edited)
        due = {name: vm for name, vm in vms.items() if name in forced or _is_due(configs.get(name), vm)}
        if allowed == "NONE":
            # A member that has no VM takes its config without any action.
            due, minimal = {name: vm for name, vm in due.items() if "instanceStatus" not in vm}, "NONE"
            if left := [name for name in vms if name not in due and configs.get(name, {}).get("status") in UNAPPLIED]:
                session.diagnostics.append(_left_unapplied(left))
        if due and exceeds(allowed, "REFRESH") and not members.changes.has_new_version:
            await self._refuse_newer_template(due, session)
        try:
            await members.apply_updates(due, minimal=minimal, allowed=allowed)
        except ApiError as failure:
            if not is_too_disruptive(failure):
                raise
            ConfigsPrivate.of(session.private).refused = allowed
            detail = (
                f"{failure}\n\nThe config of {some(names)} is stored, but not applied under {allowed}. "
                "Applying a config also applies any change of the group's template that the VM has yet to get."
            )
            raise DiagnosticError("The update needs more than the allowed action", detail, _ALLOWED) from failure
        busy = [name for name in vms if name in due or _is_applying(configs.get(name, {}))]
        busy = [name for name in busy if not _awaits_first_vm(vms[name])]  # That may take days.
        # Attaching a disk or an address can fail, and others may depend on it. New metadata is not worth the wait.
        harmless = [name for name in busy if differs_in_metadata_alone(configs.get(name, {}), vms[name])]
        await members.until_applied(busy, unless_refreshing=harmless)

    async def _refuse_newer_template(self, due: Mapping[str, Json], session: Session) -> None:
        behind = await self.members(session).behind(due)
        if unplanned := behind - ConfigsPrivate.of(session.private).vms.lags(behind).keys():
            detail = (
                f"The group has a newer template than the plan saw, and applying the config of {some(unplanned)} would "
                "apply that too. The config is stored, and the VM was not touched. Plan again, with a refresh."
            )
            raise DiagnosticError("Changed since the plan", detail)

    async def learn_unapplied(self, configs: Mapping[str, Json], session: Session) -> list[str]:
        """Record the action that each unapplied config needs, and what holds others up, for the plan to weigh."""
        applying = [name for name, config in configs.items() if session.refreshing and _is_applying(config)]
        failing = {name: last_errors(each) for name, each in (await self.members(session).instances(applying)).items()}
        waiting = {name: config for name, config in configs.items() if config.get("status") in UNAPPLIED}
        private = ConfigsPrivate.of(session.private)
        private.stalled = {name: errors[0].get("message", "") for name, errors in failing.items() if errors}
        private.needs = await self._needs(waiting, session)
        private.lacking = await preserved.lacking(self.members(session), configs)
        private.refused, private.successor = private.refused if private.needs else "", None
        unapplied = sorted({*private.needs, *private.lacking})
        private.inherited = unapplied if session.importing else sorted({*private.inherited}.intersection(unapplied))
        return unapplied

    async def _needs(self, configs: Mapping[str, Json], session: Session) -> dict[str, str]:
        members = await self.members(session).instances(configs)
        return {name: await needed_action(configs[name], member, session) for name, member in members.items()}

    def _retry_actions(self, names: Collection[str], private: Private) -> dict[str, str]:
        minimal, _ = self._limits(private)
        # Of a change of template that cannot be worked out, all that is known is what Google has refused.
        kept = ConfigsPrivate.of(private)
        assumed = ACTIONS[min(ACTIONS.index(kept.refused) + 1, len(ACTIONS) - 1)] if kept.refused else "NONE"
        lags = kept.vms.lags(needs := kept.needs)
        lags = {name: assumed if lag == UNKNOWN_ACTION else lag for name, lag in lags.items()}
        return {name: greatest(need, minimal, lags.get(name, "NONE")) for name, need in needs.items() if name in names}

    def within_limit(self, names: Collection[str], private: Private) -> list[str]:
        """Of the unapplied configs among the names, those that the allowed action lets us apply."""
        _, limit = self._limits(private)
        return [name for name, action in self._retry_actions(names, private).items() if not exceeds(action, limit)]

    def warn_of_lag(self, edited: Collection[str], plan: Plan[Self]) -> None:
        """Where the VM's template is gone or unreadable, no rule can tell what catching up takes."""
        _, allowed = self._limits(plan.private)
        if edited and allowed == "NONE" and plan.prior:
            plan.so_far.edited_groups.add(plan.prior.group_path())
            plan.diagnostics.append(_left_unapplied(edited))
            return
        names = [
            name for name, lag in ConfigsPrivate.of(plan.private).vms.lags(edited).items() if lag == UNKNOWN_ACTION
        ]
        if names and allowed != "REPLACE":
            detail = (
                f"Applying the config of {some(names)} also applies any change of the group's template that the VM "
                f"has yet to get. The apply fails unless {allowed} is enough for that."
            )
            plan.diagnostics.append(warning("The update may need more than the allowed action", detail, _ALLOWED))

    def plan_retries(self, names: Collection[str], plan: Plan[Self]) -> bool:
        """Whether an apply should retry some unapplied config. Warns of those that it may not, or need not."""
        names = self._without_inherited(names, plan)
        private, retried = ConfigsPrivate.of(plan.private), self.within_limit(names, plan.private)
        actions = self._retry_actions(names, plan.private)
        if (held := actions.keys() - retried) and self.allowed_action() == "NONE":
            plan.diagnostics.append(_left_unapplied(held))
        elif held:
            need = greatest(*(actions[name] for name in held))
            if private.joining:
                detail = (
                    f"The config of {some(held)} is stored but not applied: that may take {need}, and taking up a "
                    "member never does more than REFRESH. The VM gets it with the next edit of preserved_state, or "
                    "when you run `gcloud compute instance-groups managed update-instances` on it."
                )
            else:
                detail = (
                    f"The config of {some(held)} is stored but not applied: that takes {need}, and most_disruptive_"
                    f"allowed_action is {self.allowed_action()}. Raise it to let the next apply finish."
                )
            plan.diagnostics.append(warning("Per-instance config is not applied", detail, _ALLOWED))
        if stalled := {name: why for name, why in private.stalled.items() if name in names}:
            detail = f"The group keeps trying to apply the config of {some(stalled)}: {stalled[min(stalled)]}"
            plan.diagnostics.append(warning("Per-instance config is not applied yet", detail))
        lacking = {name: gone for name, gone in private.lacking.items() if name in names}
        if lost := {name: gone for name, gone in lacking.items() if gone}:
            disks = some({disk for gone in lost.values() for disk in gone})
            detail = f"The config of {some(lost)} names {disks}, which does not exist. Its VM runs without it."
            plan.diagnostics.append(warning("A preserved disk is gone", detail))
        return bool(retried) or len(lost) < len(lacking)

    def _without_inherited(self, names: Collection[str], plan: Plan[Self]) -> Collection[str]:
        """An import must not disrupt a VM for a config that somebody else left unapplied."""
        if inherited := {*ConfigsPrivate.of(plan.private).inherited}.intersection(names):
            detail = (
                f"The config of {some(inherited)} was stored but not applied when it was imported. The VM gets it with "
                "the next edit of preserved_state, or with the group's next update of that member."
            )
            plan.diagnostics.append(warning("Per-instance config is not applied", detail))
        return {*names} - inherited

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

    def takes_along(self, private: Private) -> Iterable[str]:
        stays = self.deletion_policy == "ABANDON" or self.raw.get("remove_instance_on_destroy") is False
        return [] if stays else self.going_with_members()

    def going_with_members(self) -> list[str]:
        return [held.link for _, held in self.holdings(Defaults()) if held.goes_with_member]

    def links(self, defaults: Defaults) -> set[str]:
        try:
            return {held.link or preserved.ANY_LINK for _, held in self.holdings(defaults)}
        except NotYetKnownError:
            return {preserved.ANY_LINK}

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        if plan.prior:
            self._plan_for_new_holdings(plan.prior, plan)
            return
        # A link that cannot be completed is reported by the apply, where the error gets its path.
        with suppress(DiagnosticError):
            if links := self.links(plan.defaults):
                groups = [path for path in plan.so_far.removed if f"/{GROUPS}/" in path]
                ConfigsPrivate.of(plan.private).successor = Successor(sorted(links), sorted(groups))

    def _plan_for_new_holdings(self, prior: Self, plan: Plan[Self]) -> None:
        """Terraform deletes a disk or a group before it makes the one that replaces it."""
        holdings, private = prior.holdings(plan.defaults), ConfigsPrivate.of(plan.private)
        if prior.group_path() in plan.so_far.removed:
            private.group_goes = True
            doomed = {held.link for _, held in holdings if held.goes_with_member} & self.links(plan.defaults)
            if doomed and prior.deletion_policy == "ABANDON":
                detail = (
                    f"Replacing the group deletes {some(doomed)}, and under ABANDON this resource does not step in. "
                    'First apply "NEVER" as their delete_rule or auto_delete.'
                )
                plan.diagnostics.append(error("A disk or address that is still named would be deleted", detail))
            return
        private.lacking |= {name: [] for name, held in holdings if held.is_disk and held.link in plan.created}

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
        await preserved.spare(members, present, spared)
        await members.delete(present)

    async def delete_all_members(self, session: Session) -> None:
        successor = ConfigsPrivate.of(session.private).successor or Successor()
        try:
            await self.delete_members(self.member_names(), successor.links, session)
        except ApiError as failure:
            if failure.status != 404 or await session.compute.find(self.group_path()) is not None:
                raise

    async def before_foreign_delete(self, session: Session) -> None:
        members, successor = self.members(session), ConfigsPrivate.of(session.private).successor or Successor()
        if self.raw.get("remove_instance_on_destroy", True) and await session.compute.find(self.group_path()):
            await preserved.spare(members, await members.instances(self.member_names()), successor.links)

    async def before_foreign_update(self, prior: Self, session: Session) -> None:
        members, kept = self.members(session), set(self.member_names())
        present = await members.instances(prior.member_names())
        dropped = {name: member for name, member in present.items() if name not in kept}
        await preserved.spare(members, dropped, self.links(session.defaults))
        if self.allowed_action() == "REPLACE":
            await auto_delete.before_recreate(members, {name: present[name] for name in kept.intersection(present)})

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
        lacking = ConfigsPrivate.of(session.private).lacking
        names = [name for name in lacking if name in states]
        if not names:
            return
        await members.until_applied(names)
        had = {held.link for _, held in prior.holdings(session.defaults)}
        gone = {disk for disks in lacking.values() for disk in disks}
        for name, member in (await members.instances(names)).items():
            disks = states[name].to_api(place).get("disks", {})
            due = {device: disk for device, disk in disks.items() if disk["source"] in had - gone}
            if "instance" in member:
                await preserved.reattach(member, due, session)


class InZonalGroup(Zonal, Configs):
    instance_group_manager = Str("Name or link of the group.", mode="required", api=None, wire=Name())

    def group_link(self) -> str:
        return self.instance_group_manager


class InRegionalGroup(Regional, Configs):
    region_instance_group_manager = Str("Name or link of the group.", mode="required", api=None, wire=Name())

    def group_link(self) -> str:
        return self.region_instance_group_manager
