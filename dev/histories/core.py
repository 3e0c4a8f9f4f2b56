"""Terraform's core, as far as a provider can tell: a plan and an apply of a whole configuration, in this folder."""

import asyncio
import copy
import graphlib
import itertools
import json
import os
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from dev.histories import documents
from dev.histories.blocks import canonical, evaluated, type_of
from dev.sweep import providers
from gcefleet.compute import resource
from gcefleet.provider.provider import FleetProvider
from gcefleet.terraform.command import command_of
from gcefleet.terraform.plugin.interface import Outcome, Stored
from gcefleet.terraform.values import UNKNOWN, DiagnosticError, error, is_known
from tests.support.driver import Step
from tests.support.plugin_client import complete, proposed

INCONSISTENT = "Provider produced inconsistent final plan"


class Object(NamedTuple):
    """What the state holds under an address and a deposed key, which is empty for the current object."""

    stored: Stored
    needs: frozenset
    creates_first: bool = False
    tainted: bool = False


class Change(NamedTuple):
    address: str
    deposed: str
    action: str  # "create", "update", "replace", "delete" or "no-op".
    before: dict | None
    planned: Stored
    creates_first: bool

    @property
    def after(self):
        return self.planned.state


@dataclass
class Run:
    said: list = field(default_factory=list)  # Each diagnostic, after the address that it is about.

    @property
    def errors(self):
        return [(address, each) for address, each in self.said if each.severity == "error"]

    def hear(self, address, diagnostics):
        """Whether all went well."""
        self.said += [(address, each) for each in diagnostics]
        return not Step("", diagnostics).checked(False).errors


@dataclass
class Plan(Run):
    blocks: dict = field(default_factory=dict)
    prior: dict = field(default_factory=dict)  # The state as refreshed.
    changes: dict = field(default_factory=dict)
    is_saved: bool = False

    @property
    def actions(self):
        return {each.address: each.action for each in self.changes.values() if each.action != "no-op"}

    def needs(self, address):
        direct = self.blocks[address].needs
        return frozenset(direct.union(*map(self.needs, direct)))


@contextmanager
def hosted():
    """The provider in process, as the child of a Terraform whose command line it can read."""

    async def in_this_thread(function, *arguments):  # A thread would make the order of calls a matter of chance.
        return function(*arguments)

    with (
        mock.patch("psutil.Process") as process,
        mock.patch("tests.support.driver.FleetProvider", partial(FleetProvider, os.getppid())),
        mock.patch.object(resource, "PATIENCE_SECONDS", 0),  # Sleeps take no time here.
        mock.patch.object(asyncio, "to_thread", in_this_thread),
    ):
        process.return_value.exe.return_value = "/nonexistent/terraform"

        def start(*words):
            process.return_value.cmdline.return_value = ["terraform", *words]
            process.return_value.create_time.return_value = time.time()
            command_of.cache_clear()

        start("validate")
        try:
            with providers.ours() as plugin:
                yield plugin, start
        finally:
            command_of.cache_clear()


class Core:
    def __init__(self, host, random):
        self._plugin, self._start = host
        self._random, self._schemas = random, self._plugin.driver.schema.resources
        self._lineage, self._serials = str(uuid.UUID(int=random.getrandbits(128))), itertools.count(1)
        self.state, self.parallelism = {}, 10

    def taint(self, address):
        self.state[address, ""] = self.state[address, ""]._replace(tainted=True)
        self._save()

    def untaint(self, name):
        for key in [key for key in self.state if key[0].endswith(f".{name}")]:
            self.state[key] = self.state[key]._replace(tainted=False)
            self._save()

    def plan(self, blocks, wire, *, replace=(), destroy=False, saved=False):
        """Unless it is `saved`, it is the first half of `terraform apply`."""
        Path("main.tf.json").write_text(json.dumps(documents.source(blocks)))
        options = [*(f"-replace={each}" for each in replace), *["-destroy"] * destroy]
        self._start(*(("plan", "-out=tfplan") if saved else ("apply",)), *options)
        plan = Plan(blocks={} if destroy else {each.address: each for each in blocks}, is_saved=saved)
        graph = {key: [] for key in self.state}
        graph |= {(address, ""): [(each, "") for each in block.needs] for address, block in plan.blocks.items()}
        self._walk(graph, wire, lambda address, deposed: self._plan_one(plan, address, deposed, address in replace))
        return plan

    def refresh(self, wire):
        self.state = self.plan([], wire, destroy=True).prior
        self._save()

    def show(self, plan):
        return documents.shown(plan, self._schemas)

    def apply(self, plan, wire):
        if plan.is_saved:
            self._start("apply", "tfplan")
        run, self.state = Run(), dict(plan.prior)
        self._walk(_apply_graph(plan), wire, lambda half, *key: getattr(self, half)(plan, plan.changes[key], run))
        self._save()
        return run

    def _walk(self, graph, wire, visit):
        """In a new provider. A node is passed over if one before it failed, or if Terraform has been stopped."""
        self._plugin.restart()
        self._plugin.wire = wire
        graphlib.TopologicalSorter(graph).prepare()  # Raises on a cycle.

        async def walk():
            async def node(key):
                if not all([await tasks[each] for each in sorted(graph[key])]):
                    return False
                async with slots:
                    return not wire.ended and await visit(*key)

            slots, order = asyncio.Semaphore(self.parallelism), self._random.sample(sorted(graph), len(graph))
            tasks = {key: asyncio.create_task(node(key)) for key in order}
            for result in await asyncio.gather(*tasks.values(), return_exceptions=True):
                if isinstance(result, BaseException):
                    raise result

        self._plugin.driver.run(walk())

    async def _plan_one(self, plan, address, deposed, forced):
        key, block = (address, deposed), None if deposed else plan.blocks.get(address)
        if plan.blocks and not block:  # Terraform 1.11 plans a removal first, and refreshes afterwards.
            await self._plan_removal(plan, key, self.state[key])
        if old := self.state.get(key):
            version = self._schemas[type_of(address)].version
            state = self._plugin.driver.provider.upgrade_state(
                type_of(address), version, copy.deepcopy(old.stored.state)
            )
            read = await self._call("read", address, old.stored._replace(state=state))
            if not plan.hear(address, read.diagnostics):
                return False
            old = old._replace(stored=read.stored) if read.stored.state else None
        if block:
            values = {each.address: each.after for each in plan.changes.values() if not each.deposed}
            change = await self._change(block, evaluated(block.arguments, values, applying=False), old, plan, forced)
            if change is None:
                return False
            plan.changes[key] = change
            if change.action == "no-op":  # A refresh alone brings the stored dependencies up to date.
                old = old._replace(needs=plan.needs(address))
        elif not old:
            plan.changes.pop(key, None)
        elif not plan.blocks:
            await self._plan_removal(plan, key, old)
        if old:
            plan.prior[key] = old
        return True

    async def _plan_removal(self, plan, key, old):
        outcome = await self._call("plan", key[0], old.stored, None, None)
        plan.hear(key[0], outcome.diagnostics)
        plan.changes[key] = Change(*key, "delete", old.stored.state, outcome.stored, old.creates_first)

    async def _change(self, block, arguments, old, run, forced=False):
        address, body = block.address, self._schemas[type_of(block.address)].body
        written = canonical(body, complete(body, arguments))
        if not run.hear(
            address, self._plugin.driver.provider.validate_resource(type_of(address), copy.deepcopy(written))
        ):
            return None
        prior = old.stored if old and not old.tainted else Stored(None)
        config = written | {name: _as_written(body, name, prior.state) for name in block.ignored if prior.state}
        outcome = await self._call("plan", address, prior, proposed(body, prior.state, config), config)
        if not run.hear(address, outcome.diagnostics):
            return None
        if prior.state is None:
            action = "replace" if old else "create"
        elif forced or any(
            _at(prior.state, path) != _at(outcome.stored.state, path) for path in outcome.requires_replace
        ):
            action = "replace"
            outcome = await self._call("plan", address, Stored(None, outcome.stored.private), written, written)
            if not run.hear(address, Step("", outcome.diagnostics).errors):  # Its warnings are dropped.
                return None
        else:
            action = "no-op" if outcome.stored.state == prior.state else "update"
        return Change(address, "", action, old and old.stored.state, outcome.stored, block.creates_first)

    async def _make(self, plan, change, run):
        if change.action == "no-op":
            return True
        address, key, block = change.address, (change.address, ""), plan.blocks[change.address]
        old = self.state.get(key) if change.action == "update" else None
        values = {each: self.state[each, ""].stored.state for each in block.needs}
        arguments = evaluated(block.arguments, values, applying=True)
        if (final := await self._change(block, arguments, old, run)) is None:
            return False
        body = self._schemas[type_of(address)].body
        broken = ["its action"] if final.action == "replace" else list(_broken(body, change.after, final.after))
        if broken:
            return run.hear(address, [error(INCONSISTENT, ", ".join(broken))])
        if final.action == "no-op":
            return True
        config = canonical(body, complete(body, arguments))
        outcome = await self._call("apply", address, final.before, final.planned, config)
        is_well = run.hear(address, outcome.diagnostics)
        assert is_known(outcome.stored.state), f"The apply left an unknown value in {address}"
        if outcome.stored.state and not self._plugin.wire.dead:
            if not old and key in self.state:
                self.state[address, _deposed_key(change)] = self.state[key]
            tainted = not (old or is_well)
            self.state[key] = Object(outcome.stored, plan.needs(address), block.creates_first, tainted)
            self._save()
        return is_well

    async def _destroy(self, plan, change, run):
        """The delete half of a replacement gets the private state that was planned for the create."""
        is_deposed = change.action == "replace" and change.creates_first
        key = change.address, _deposed_key(change) if is_deposed else change.deposed
        outcome = await self._call("apply", change.address, change.before, Stored(None, change.planned.private), None)
        is_well = run.hear(change.address, outcome.diagnostics)
        if not self._plugin.wire.dead:
            if outcome.stored.state:
                self.state[key] = self.state[key]._replace(stored=outcome.stored)
            elif is_well:
                del self.state[key]
            self._save()
        return is_well

    async def _call(self, method, address, *arguments):
        try:
            outcome = await getattr(self._plugin.driver.provider, method)(type_of(address), *copy.deepcopy(arguments))
        except DiagnosticError as failure:
            return Outcome(Stored(None), [failure.diagnostic])
        except asyncio.CancelledError:
            return Outcome(Stored(None), [error("Interrupted", "")])
        state = canonical(self._schemas[type_of(address)].body, copy.deepcopy(outcome.stored.state))
        return outcome._replace(stored=outcome.stored._replace(state=state))

    def _save(self):
        """The local backend writes after each resource."""
        if not self._plugin.wire.dead or self.state:
            document = documents.state(self.state, self._schemas, self._lineage, next(self._serials))
            Path("terraform.tfstate").write_text(json.dumps(document))


def _apply_graph(plan):
    """Whatever is tied to a destroyed object waits for it to go, unless that has create_before_destroy."""
    makes = {("_make", *key): each for key, each in plan.changes.items() if each.after}
    destroys = {("_destroy", *key): each for key, each in plan.changes.items() if each.action in ("replace", "delete")}
    graph = {node: [("_make", each, "") for each in plan.needs(change.address)] for node, change in makes.items()}

    def needed(node):
        return plan.prior[node[1:]].needs if node[1:] in plan.prior else ()

    for node, change in destroys.items():
        graph[node] = [other for other in destroys if change.address in needed(other)]
        for other, made in makes.items():
            is_tied = made.address == change.address or made.address in needed(node) or change.address in needed(other)
            if change.creates_first and (is_tied or change.address in plan.needs(made.address)):
                graph[node].append(other)
            elif is_tied and made.action != "no-op" and not made.creates_first:
                graph[other].append(node)
    return graph


def _deposed_key(change):
    return uuid.uuid5(uuid.NAMESPACE_URL, change.before["id"]).hex[:8]


def _as_written(body, name, state):
    """For ignore_changes of a block: as the state has it, less what only a provider may set."""
    inner = next(block.body for block in body.blocks if block.name == name)
    outputs = dict.fromkeys(each.name for each in inner.attributes if each.computed and not each.optional)
    return [item | outputs for item in state[name]]


def _at(value, path):
    for step in path:
        try:
            value = value[getattr(step, "name", step)]
        except (LookupError, TypeError):
            return value if value is UNKNOWN else None
    return value


def _broken(body, planned, final):
    """What the plan knew, and the plan during the apply contradicts. Terraform forgives no provider that."""
    for each in body.attributes:
        if is_known(planned[each.name]) and planned[each.name] != final[each.name]:
            yield f"{each.name} was {planned[each.name]!r} and is {final[each.name]!r}"
    for each in body.blocks:
        was, now = planned[each.name], final[each.name]
        if each.nesting == "list" and isinstance(was, list) and isinstance(now, list) and len(was) == len(now):
            for pair in zip(was, now, strict=True):
                yield from _broken(each.body, *pair)
        elif is_known(was) and was != now:
            yield f"{each.name} was {was!r} and is {now!r}"
