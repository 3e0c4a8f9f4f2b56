"""Terraform's requests, answered from the declarations."""

import asyncio
from collections.abc import Coroutine, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import Any, TypeVar

from gcefleet.client.batching import Shared
from gcefleet.client.compute import Compute
from gcefleet.compute.catalog import DATA_SOURCES, RESOURCES, LazyMap
from gcefleet.compute.journal import Journal
from gcefleet.compute.resource import Managed
from gcefleet.compute.session import Session
from gcefleet.model import Defaults, Resource
from gcefleet.model.private import FirstPlan, Private
from gcefleet.model.resource import identity_of, parse_import_id, validate_timeouts
from gcefleet.model.schema import identity_schema, resource_schema, upgrade
from gcefleet.model.validation import validate
from gcefleet.provider import config as provider_config
from gcefleet.provider.config import redirected
from gcefleet.provider.context import PlanContext
from gcefleet.provider.hints import targets_of
from gcefleet.provider.lifecycle import Lifecycle
from gcefleet.provider.orphans import Orphans
from gcefleet.provider.planning import Foreign, Planner
from gcefleet.provider.review import Review
from gcefleet.provider.state import State, journal_path
from gcefleet.provider.tainted import Resumption
from gcefleet.terraform.plugin.interface import Outcome, Stored, calling_module
from gcefleet.terraform.values import (
    UNKNOWN,
    Attribute,
    Body,
    Diagnostic,
    DiagnosticError,
    IdentitySchema,
    Object,
    ProviderSchema,
    Schema,
)

R = TypeVar("R", bound=Resource)


_APPLIED = ("apply",)
# Google's published modules carry provider_meta "google" { module_name = ... }.
_PROVIDER_META = Schema(Body([Attribute("module_name", "string", optional=True)]))


class FleetProvider:
    def __init__(self, terraform_pid: int | None = None, *, standing_in: bool = False, is_beta: bool = False) -> None:
        self._standing_in, self._is_beta = standing_in, is_beta
        self._state = State(terraform_pid)
        self._journal = Journal(None, self._state)
        self._stopped = False
        self._config = provider_config.ProviderConfig()
        self._defaults = Defaults()
        self._terraform_version = ""
        self._shared = Shared()
        self._planner = Planner(self._defaults, Review())
        self._resumption = Resumption(self._state, self._planner, self._defaults)
        self._is_configured = False
        self._block: Object | None = None  # As far as validation knows it.
        self._orphans = Orphans(self._state, lambda: self._lifecycle(Private()).session)
        self._met: set[tuple[str, ...]] = set()  # Since the present plan began.
        self._running: set[asyncio.Task[Any]] = set()

    def schema(self) -> ProviderSchema:
        return ProviderSchema(
            provider_config.provider_schema(),
            _PROVIDER_META,
            LazyMap(RESOURCES, lambda name: resource_schema(RESOURCES[name])),
            LazyMap(DATA_SOURCES, lambda name: resource_schema(DATA_SOURCES[name])),
        )

    def identity_schemas(self) -> Mapping[str, IdentitySchema]:
        return LazyMap(RESOURCES, lambda name: identity_schema(RESOURCES[name]) if RESOURCES[name].identity else None)

    def validate_provider(self, config: Object) -> Sequence[Diagnostic]:
        self._block = config
        return list(validate(provider_config.ProviderConfig(config)))

    def validate_resource(self, type_name: str, config: Object) -> Sequence[Diagnostic]:
        resource = _served(RESOURCES, type_name)(config)
        return [*validate(resource), *validate_timeouts(resource)]

    async def while_validating(self) -> Sequence[Diagnostic]:
        """A destroy of a state that holds nothing of ours asks no more of us than to validate."""
        if self._is_configured or not await self._orphans.is_last_chance():
            return []
        block = provider_config.ProviderConfig(self._block)
        if self._standing_in and self._block is None:
            block.raw[provider_config.ProviderConfig.compute_custom_endpoint.name] = UNKNOWN
        self.configure(block.raw, "")
        return await self._orphans.in_projects(self._defaults.project, required=True)

    def validate_data_source(self, type_name: str, config: Object) -> Sequence[Diagnostic]:
        return list(validate(_served(DATA_SOURCES, type_name)(config)))

    def configure(self, config: Object, terraform_version: str) -> Sequence[Diagnostic]:
        self._config = redirected(provider_config.with_environment(provider_config.ProviderConfig(config)))
        self._defaults = provider_config.resource_defaults(self._config)._replace(is_beta=self._is_beta)
        self._terraform_version = terraform_version
        endpoint = self._config[provider_config.ProviderConfig.compute_custom_endpoint] or ""
        self._is_configured, self._journal = True, Journal(journal_path(str(endpoint)), self._state)
        self._shared.forget_answers()
        self._state.before_planning()
        ignored = self._config[provider_config.ProviderConfig.ignore_rules]
        context = PlanContext(self._state)
        review = Review(ignored, partial(targets_of, context), real_time=not endpoint, standing_in=self._standing_in)
        self._planner = Planner(self._defaults, review, context)
        self._resumption = Resumption(self._state, self._planner, self._defaults)
        return list(review.misspelt_rules())

    def upgrade_state(self, type_name: str, version: int, state: Object) -> Object:
        self._resumption.stored(type_name)
        return upgrade(_served(RESOURCES, type_name), version, state)

    def upgrade_identity(self, type_name: str, version: int, identity: Object) -> Object:
        return {field.name: identity.get(field.name) for field in _served(RESOURCES, type_name).identity}

    async def read(self, type_name: str, current: Stored) -> Outcome:
        if current.state is None:
            return Outcome(current)
        stored = _served(RESOURCES, type_name)(current.state)
        lifecycle = self._lifecycle(private := stored.private_type.read(current.private))
        self._shown(stored, private)
        self._meet("read", stored)

        async def refresh() -> Managed | None:
            found = await lifecycle.read(stored, may_list=self._may_list)
            if found is not None and not self._planner.destroys(found):
                await self._resumption.refreshed(found, private)
                self._planner.refreshed(found, private)
            return found

        return await self._run(lifecycle, refresh(), current.private)

    async def plan(self, type_name: str, prior: Stored, proposed: Object | None, config: Object | None) -> Outcome:
        resource = _served(RESOURCES, type_name)
        private = resource.private_type.read(prior.private)
        if before := None if prior.state is None else resource(prior.state):
            self._shown(before, private)
            self._meet("plan", before)
            self._resumption.drop(before)
        else:
            private = private.for_successor()
        if proposed is None or config is None:
            return await self._plan_destroy(before, private, prior.private) if before else Outcome(prior)
        if before is None and resource.looks_before_create:
            await self._run(lifecycle := self._lifecycle(private), lifecycle.look_before_create(resource(config)))
        first = private.first_plan  # The planner takes it.
        planned = None if before else await self._resumption.plan(resource(config), private)
        planned = planned or self._planner.plan(before, resource(config), private)
        diagnostics = planned.diagnostics
        if self._state.command.destroys:
            diagnostics = []  # This plan will be thrown away, and must not stand in the way of the destroy.
        else:
            diagnostics = [*diagnostics, *await self._left_beside(resource(planned.state))]
            diagnostics += await self._before_replacing(planned.predecessor, resource(config), private, first)
        stored = Stored(planned.state, private.write(prior.private), prior.identity if before else None)
        return Outcome(stored, diagnostics, planned.replacing)

    async def _before_replacing(
        self, old: str, config: Managed, private: Private, first: FirstPlan | None
    ) -> list[Diagnostic]:
        if not old:
            return []
        try:
            return await self._planner.prerequisites(old, self._lifecycle(private).session).review(config, first)
        except DiagnosticError:  # The provider block is not known yet.
            return []

    def saw(self, type_name: str, current: Stored) -> None:
        """In the place of a read, for a resource that only the official provider can read."""
        resource = _served(RESOURCES, type_name)(current.state)
        self._planner.refreshed(resource, resource.private_type.read(current.private))

    async def review(self, type_name: str, prior: Stored, config: Object | None, foreign: Foreign) -> Outcome:
        """Holds the official provider's plan against our rules and guards. The outcome has only private state."""
        resource = _served(RESOURCES, type_name)
        before, private = (
            None if prior.state is None else resource(prior.state),
            resource.private_type.read(prior.private),
        )
        if before:
            self._meet("plan", before)
        if config is not None:
            private = private if before else private.for_successor()
            first = private.first_plan
            planned = self._planner.plan(before, resource(config), private, foreign)
            said = [] if self._state.command.destroys else planned.diagnostics
            if foreign.is_informed and not self._state.command.destroys:
                said = [*said, *await self._before_replacing(planned.predecessor, resource(config), private, first)]
        else:
            said = self._planner.plan_destroy(before, private, foreign) if before else []
        return Outcome(Stored(None, private.write(prior.private)), said)

    async def before_foreign_delete(self, type_name: str, prior: Stored) -> Outcome:
        """Our guards. The official provider is to go on only if the outcome has a state and no error."""
        resource = _served(RESOURCES, type_name)
        private = resource.private_type.read(prior.private)
        if private.keep is not None:
            return await self.apply(type_name, prior.state, Stored(None, prior.private), None)
        lifecycle = self._lifecycle(private)
        work = lifecycle.delete(resource((prior.state or {}) | private.drift), is_foreign=True)
        return await self._run(lifecycle, work, prior.private)

    async def before_foreign_update(
        self, type_name: str, prior: Stored, planned: Object | None
    ) -> Sequence[Diagnostic]:
        resource = _served(RESOURCES, type_name)
        lifecycle = self._lifecycle(resource.private_type.read(prior.private))
        work = lifecycle.before_foreign_update(resource(prior.state), resource(planned))
        return (await self._run(lifecycle, work)).diagnostics

    async def after_foreign_write(self, type_name: str, created: Object | None) -> Sequence[Diagnostic]:
        self._applied()
        if created is None:
            return []
        resource = _served(RESOURCES, type_name)(created)
        lifecycle = self._lifecycle(resource.private_type())
        return (await self._run(lifecycle, lifecycle.after_foreign_create(resource))).diagnostics

    async def _plan_destroy(self, stored: Managed, private: Private, blob: bytes) -> Outcome:
        """Terraform 1.11 plans this before the refresh, and gives the delete the resource as it was before that."""
        current = stored
        if self._state.command.only_refreshes:  # It asks all the same, and throws the answer away.
            return Outcome(Stored(None, blob))
        if self._is_stale(stored):
            lifecycle = self._lifecycle(private)  # The refresh that follows reports any failure.
            read = await self._run(lifecycle, lifecycle.read(stored, may_list=self._may_list), blob)
            if read.stored.state is None:
                return Outcome(Stored(None, blob))
            current = type(stored)(read.stored.state)
        said = [*self._planner.plan_destroy(current, private), *await self._left_beside(current)]
        private.drift = {name: value for name, value in current.raw.items() if value != stored.raw.get(name)}
        return Outcome(Stored(None, private.write(blob)), said)

    def _is_stale(self, stored: Managed) -> bool:
        command = self._state.command
        if command.refreshes:
            return not (command.destroys or self._planner.has_refreshed(stored))
        # Their deletes stop at users that the plan did not see. A saved plan must stay as `check` will read it.
        return command.name != "plan" and stored.asset_type in ("Disk", "RegionDisk", "InstanceGroupManager")

    async def apply(self, type_name: str, prior: Object | None, planned: Stored, config: Object | None) -> Outcome:
        resource = _served(RESOURCES, type_name)
        private = resource.private_type.read(planned.private)
        keep, drift, private.keep, private.drift = private.keep, private.drift, None, {}
        if keep is not None and planned.state is None:
            self._resumption.keep(resource(prior), private.from_json(keep))
            return Outcome(Stored(None))
        kept = None
        if prior is not None:
            self._shown(resource(prior), private)
        elif planned.state is not None and (kept := self._resumption.take(resource(planned.state))):
            private = private.from_json(kept.private.to_json(), private.to_json())
        lifecycle = self._lifecycle(private)
        if planned.state is None:
            work = lifecycle.delete(resource((prior or {}) | drift))
        elif prior is not None:
            work = lifecycle.update(resource(prior), resource(planned.state))
        else:
            work = lifecycle.create(resource(planned.state), resource(config), kept.resource if kept else None)
        try:
            return await self._run(lifecycle, work, planned.private)
        finally:
            self._applied()

    async def import_resource(self, type_name: str, import_id: str, identity: Object | None) -> Outcome:
        resource = _served(RESOURCES, type_name)
        lifecycle = self._lifecycle(resource.private_type())
        stub = resource()
        stub.raw |= identity if identity and not import_id else parse_import_id(resource, import_id)
        return await self._run(lifecycle, lifecycle.import_(stub))

    async def read_data_source(self, type_name: str, config: Object) -> Outcome:
        source = _served(DATA_SOURCES, type_name)(config)
        lifecycle = self._lifecycle(source.private_type())
        return await self._run(lifecycle, lifecycle.look_up(source))

    def stop(self) -> None:
        self._stopped = True
        for task in self._running:
            task.cancel()

    async def close(self, abandoned: bool = False) -> None:
        # After a second Ctrl-C, Terraform ends its plugins as usual but may not save what they returned.
        self._journal.close(orderly=not (self._stopped or abandoned))
        if "_compute" in vars(self):
            await self._compute.close()

    @cached_property
    def _compute(self) -> Compute:
        return Compute(provider_config.client_settings(self._config, self._terraform_version))

    @property
    def _may_list(self) -> bool:
        """A test's provider lives through the writes of other provider blocks, and hears nothing of them."""
        return self._state.command.name != "test"

    def _lifecycle(self, private: Private) -> Lifecycle:
        compute = self._compute.for_module(calling_module.get())
        return Lifecycle(Session(compute, self._defaults, private, self._journal, shared=self._shared))

    def _meet(self, step: str, resource: Managed) -> None:
        """Terraform 1.15 keeps a test file's provider for all of its runs, and does not say when a new plan begins."""
        if self._state.command.name != "test":
            return
        key = (step, resource.terraform, resource.id, *islice(resource.journal_keys(), 1))
        if key in self._met or (step == "read" and _APPLIED in self._met):
            self._met.clear()
            self._planner.forget()
            self._shared.forget_answers()
        self._met.add(key)

    def _applied(self) -> None:
        self._shared.forget_answers()
        if self._state.command.name == "test":
            self._met.add(_APPLIED)
            self._planner.applied()

    def _shown(self, resource: Managed, private: Private) -> None:
        """Terraform has recorded it for good, so whatever takes it out of state from now on means to."""
        if not (private.resumable or private.in_doubt):
            self._journal.forget(_keys_if_needed(resource))

    async def _left_beside(self, resource: Managed) -> list[Diagnostic]:
        return await self._orphans.in_projects(resource[Managed.project], self._defaults.project)

    async def _run(self, lifecycle: Lifecycle, work: Coroutine[Any, Any, R | None], blob: bytes = b"") -> Outcome:
        task = asyncio.create_task(work)
        self._running.add(task)
        try:
            result = await task
        finally:
            self._running.discard(task)
        session = lifecycle.session
        session.diagnostics.extend(self._journal.take_warnings())
        if result is None:
            return Outcome(Stored(None), session.diagnostics)
        return Outcome(Stored(result.raw, session.private.write(blob), identity_of(result)), session.diagnostics)


def _keys_if_needed(resource: Managed) -> Iterator[str]:
    """Lazy, since the journal is nearly always empty."""
    yield from resource.journal_keys()


def _served(types: Mapping[str, type[R]], name: str) -> type[R]:
    if name not in types:
        raise DiagnosticError("Unsupported type", f"gcefleet does not serve {name}.")
    return types[name]
