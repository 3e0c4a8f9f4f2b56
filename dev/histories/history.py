"""Plays a history, and holds every apply in it to the invariants."""

import re
import tempfile
from collections import Counter
from contextlib import chdir
from random import Random

from dev.histories import announcements, convergence, fleet
from dev.histories.ambush import Ambush
from dev.histories.blocks import type_of
from dev.histories.core import INCONSISTENT, Core
from dev.histories.outsider import Made, Outsider
from dev.histories.site import Site
from dev.histories.steps import Step
from dev.sweep.faults import Wire
from tests.support.driver import PREFIX

_TYPES = {"instances": "instance", "disks": "disk", "addresses": "address"}


class ViolationError(AssertionError):
    def __init__(self, invariant, detail):
        super().__init__(f"{invariant}: {detail}")
        self.invariant = invariant


def require(invariant, breaches):
    if breaches := list(breaches):
        raise ViolationError(invariant, "; ".join(map(str, breaches)))


def play(host, steps, tally=None, log=None):
    """Raises ViolationError. `tally` counts what happened, and `log` is told each plan and apply."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        history = _History(host, steps[0].edits.get("regional", False), Counter() if tally is None else tally, log)
        for step in steps:
            history.take(step)
        history.converge()


class _History:
    def __init__(self, host, regional, tally, log):
        self._plugin, self._random, self._tally, self._log = host[0], Random(0), tally, log or (lambda _: None)
        self._plugin.new_workspace()
        self._site, self._core = Site(regional), Core(host, self._random)
        self._outsider = Outsider(self._site)
        self._wishes = fleet.DEFAULTS | {"regional": regional}
        self._causes = set()  # Patterns of the names that edits since the fleet last converged may cost.
        self._left = set()  # Members that the configuration gave up and meant to stay.
        self._warnings = ""
        # Once Google forgets the operations of an apply that was cut short, only an import mends the fleet.
        self._is_unsure = self._has_lost_proof = False
        self._halted = set()  # VMs that the configuration has stopped, and that stay down if it stops saying so.

    def take(self, step):
        self._log(step)
        self._random.seed(step.order)
        self._core.parallelism = 1 if step.one_by_one else 10
        self._tally["steps"] += 1
        self._meddle(step.before)
        if step.new_folder:
            self._plugin.new_workspace()
        wishes = self._wishes | step.edits
        if (plan := self._plan(wishes, step)).errors:
            self._tally["refused plans"] += 1  # The user takes the edit back.
            self._core.untaint(step.taint)
            return
        for knob, value in step.edits.items():
            if value != self._wishes[knob]:
                self._causes.add(fleet.may_cost(knob, self._wishes[knob], value))
        self._wishes = wishes
        self._halted |= {"solo"} if wishes["solo.status"] == "TERMINATED" else set()
        self._meddle(step.between)
        self._inherit(plan)
        run, is_disturbed = self._apply(plan, step)
        self._is_unsure |= is_disturbed
        require("applies", (each for _, each in run.errors if each.summary == INCONSISTENT and not step.between))
        if not (is_disturbed or step.between or self._in_the_way() or self._has_lost_proof or _is_put_off(run)):
            require("applies", convergence.failures(plan, run, step.unknown))
            if not (run.errors or step.destroy or step.unknown):
                self._require_convergence()

    def converge(self):
        """With nobody in the way and no fault, the configuration comes true."""
        if self._has_lost_proof:
            return
        self._core.refresh(Wire(self._site))
        for made in self._in_the_way():
            self._outsider.leaves(made)
        self._log("At last")
        if not (plan := self._plan(self._wishes, Step())).errors:
            run, _ = self._apply(plan, Step())
            require("applies", () if _is_put_off(run) else convergence.failures(plan, run))
            if not (run.errors or _is_put_off(run)):
                self._require_convergence()
                self._tally["histories that converged"] += 1
        require("converges", convergence.dead_ends(plan))

    def _meddle(self, deeds):
        for deed in deeds:
            self._outsider.do(*deed)
            self._causes |= {deed[1]} if "member" in deed[0] or "config" in deed[0] else set()
            self._has_lost_proof |= self._is_unsure and deed[0] == "expires_operations"

    def _inherit(self, plan):
        """To Terraform a name in state stands for whatever has it, so what an outsider made under one is ours."""
        held = convergence.held(plan.prior)
        self._outsider.made = [each for each in self._outsider.made if each.word or each[:2] not in held]

    def _plan(self, wishes, step, wire=None):
        blocks = fleet.configuration(wishes, step.unknown)
        named = {block.name: block.address for block in blocks if (block.address, "") in self._core.state}
        if step.taint in named:
            self._core.taint(named[step.taint])
        self._causes |= {fleet.held_by(name) for name in (step.taint, step.replace) if name in named}
        self._causes |= {".*"} if step.destroy else set()
        replace = [named[step.replace]] if step.replace in named and not step.destroy else []
        options = {"replace": replace, "destroy": step.destroy, "saved": bool(step.between)}
        plan = self._core.plan(blocks, wire or Wire(self._site), **options)
        self._heard(f"plan {plan.actions}", plan)
        return plan

    def _apply(self, plan, step):
        wire = Ambush(self._site, step.fault, self._plugin.end) if step.fault else Wire(self._site)
        plans, held = [plan], convergence.held(self._core.state)
        expendable = convergence.expendable(self._site, plan)
        vanished = {name for deed, name in step.between if deed == "deletes"}
        with self._site.watching() as harms:
            run = self._core.apply(plan, wire)
            self._heard(f"apply, struck by {step.fault[0]}" if wire.struck else "apply", run)
            if wire.struck and wire.way.hasty:  # The next apply starts while Google is still at work.
                if step.new_folder:
                    self._plugin.new_workspace()
                again = self._plan(self._wishes, Step(destroy=step.destroy), Wire(self._site, time_passes=True))
                if not again.errors:
                    plans.append(again)
                    self._heard("apply", self._core.apply(again, Wire(self._site, time_passes=True)))
            self._site.settle()
        self._log(f"  harm: {', '.join(map(str, harms))}")
        self._tally.update(["applies"] * len(plans) + ["faults"] * wire.struck + [each.deed for each in set(harms)])
        for each in plans:
            self._left |= convergence.left_by(each)
        self._judge(plans, harms, expendable, held, vanished)
        return run, wire.struck and not wire.way.passes

    def _judge(self, plans, harms, expendable, held, vanished):
        reports = [announcements.checked(self._core.show(plan)) for plan in plans]
        require("check", (each for report in reports for each in report["unchecked"]))
        # A create that an earlier apply left half done is finished, which may take a stop.
        resumed = {name for plan in plans for _, name in convergence.created_by(plan) - held.keys()}
        harms = [each for each in harms if each.deed != "stop" or each.name not in resumed]
        told = [notice for plan in plans for notice in announcements.in_plan(plan)]
        gate = [notice for report in reports for notice in announcements.in_report(report)]
        self._log(f"  check: {gate}")
        require("announced by the plan", announcements.unannounced(harms, told, expendable, vanished))
        require("announced by check", announcements.unannounced(harms, gate, expendable, vanished))
        gone = self._outsider.forget_what_is_gone()
        require("others' work stays", (each for each in gone if not any(_shows_going(plan, each) for plan in plans)))
        self._require_nothing_taken(held)
        lost = (each for each in harms if each.deed == "delete" and not (each.vm and each.name in expendable))
        require("has a cause", (each for each in lost if not any(re.fullmatch(c, each.name) for c in self._causes)))

    def _require_nothing_taken(self, held_before):
        """Only a single config may take up what it finds: a member that has no config, and not to delete it."""
        held, made = convergence.held(self._core.state), self._outsider.made
        configured = {each.name for each in made if each.collection == "configs"}
        for each in [each for each in made if not each.word and each[:2] in held.keys() - held_before.keys()]:
            is_allowed = held[each[:2]].get("remove_instance_on_destroy") is False and each.name not in configured
            require("others' work stays", [] if is_allowed else [f"{each} is taken into state"])
            made.remove(each)

    def _require_convergence(self):
        plan = self._plan(self._wishes, Step())
        require("converges", convergence.unsettled(plan))
        if not plan.actions and not plan.errors:
            require(
                "converges", convergence.untrue(self._site, self._wishes, plan, self._halted | self._outsider.stopped)
            )
            self._causes.clear()
            self._is_unsure = False
        known = {each[:2] for each in self._outsider.made if not each.word} | {("members", each) for each in self._left}
        if plan.blocks:  # With no resource, Terraform asks the provider nothing.
            require("no orphans", convergence.orphans(self._site, self._core.state, known, self._warnings))

    def _in_the_way(self):
        """What the configuration names, and is there already as somebody else's."""
        wanted = convergence.wanted(self._wishes)
        left = [Made("members", name, None) for name in self._left & self._site.members().keys()]
        theirs = [each for each in self._outsider.made if not each.word and each[:2] in wanted]
        return theirs + [each for each in left if each[:2] in wanted - convergence.held(self._core.state).keys()]

    def _heard(self, what, run):
        self._log(f"  {what}")
        for address, each in run.said:
            self._log(f"    {each.severity} on {address}: {each.summary}: {each.detail}")
            self._warnings += f"{each.detail}\n" if each.severity == "warning" else ""


def _is_put_off(run):
    """What was recovered and no longer fits the configuration waits for the next plan."""
    return any(each.summary == "The configuration has changed since" for _, each in run.said)


def _shows_going(plan, made):
    """Its holder is replaced or deleted, or the word is in the values before and not in those after."""
    changes = [each for each in plan.changes.values() if each.before]
    if made.word and any(made.word in str(each.before) and made.word not in str(each.after) for each in changes):
        return True
    going = [each for each in changes if each.action in ("replace", "delete")]
    if made.collection in _TYPES:
        return any(
            (type_of(e.address), e.before.get("name")) == (PREFIX + _TYPES[made.collection], made.name) for e in going
        )
    if any(type_of(each.address).endswith("group_manager") for each in going):
        return True
    if made.word and any(type_of(e.address).endswith("config") and e.before.get("name") == made.name for e in going):
        return True
    notices = announcements.in_plan(plan)
    return any(each.level == "REPLACE" and made.name in each.names for each in notices)
