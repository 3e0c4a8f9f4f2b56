"""Our provider inside the test's process, driven as Terraform drives it, at a thousandth of the cost.

Terraform tolerates inconsistent results from a provider of the legacy type system. This does not.
"""

import asyncio
import copy
from unittest import mock

from gcefleet.compute.catalog import RESOURCES
from gcefleet.compute.images import DiskImage
from gcefleet.model.blocks import Nested
from gcefleet.model.fields import Scalar
from gcefleet.provider.provider import FleetProvider
from gcefleet.terraform.plugin.interface import Stored
from gcefleet.terraform.values import UNKNOWN, is_known
from tests.support.plugin_client import complete, proposed
from tests.support.terraform import PROJECT, REGION, ZONE

PREFIX = "google_compute_"


class Step:
    """What a plan, or a plan and its apply, came to. The action is create, update, replace, delete or no-op."""

    def __init__(self, action, diagnostics, state=None, replacing=()):
        self.action, self.diagnostics, self.state, self.replacing = action, list(diagnostics), state, list(replacing)

    @property
    def errors(self):
        return [each for each in self.diagnostics if each.severity == "error"]

    @property
    def warnings(self):
        return [each for each in self.diagnostics if each.severity == "warning"]

    def checked(self, check):
        assert not (check and self.errors), self.errors
        assert not any("bug in gcefleet" in each.detail for each in self.diagnostics), self.diagnostics
        return self


class _Driver:
    def resource(self, kind):
        """A resource that is in no state yet. `kind` leaves out "google_compute_"."""
        return Tracked(self, PREFIX + kind)

    def about_to(self, step, resource):
        """Hears of each "refresh", "plan" and "apply"."""

    def create(self, kind, **config):
        resource = self.resource(kind)
        resource.apply(config)
        return resource

    def take_over(self, other):
        """The resource as this provider finds it in the state that another one wrote."""
        resource = Tracked(self, other.type_name)
        version = other.driver.schema.resources[other.type_name].version
        state = self.provider.upgrade_state(other.type_name, version, copy.deepcopy(other.state))
        resource.stored, resource.config = other.stored._replace(state=state), other.config
        return resource

    def data(self, kind, *, check=True, **config):
        config = complete(self.schema.data_sources[PREFIX + kind].body, config)
        if problems := self.provider.validate_data_source(PREFIX + kind, config):
            return Step("read", problems).checked(check)
        outcome = self.run(self.provider.read_data_source(PREFIX + kind, config))
        return Step("read", outcome.diagnostics, outcome.stored.state).checked(check)


class OfficialDriver(_Driver):
    """The same, for a release of the official provider behind a PluginClient."""

    def __init__(self, plugin, endpoint):
        self.provider, self.schema = plugin, plugin.schema()
        config = {"project": PROJECT, "region": REGION, "zone": ZONE}
        config |= {"compute_custom_endpoint": endpoint, "access_token": "test-token"}
        if any(each.name == "poll_interval" for each in self.schema.provider.body.attributes):
            config["poll_interval"] = "10ms"
        Step("configure", plugin.configure(config)).checked(True)

    def run(self, outcome):
        return outcome

    def broken_promises(self, type_name, planned, actual):
        return []


class Driver(_Driver):
    def __init__(self, endpoint):
        self._endpoint = endpoint
        self._runner = asyncio.Runner()
        self._planned, self._has_applied = set(), False
        self.provider = FleetProvider()
        self.schema = self.provider.schema()
        self.configure()

    def close(self):
        self.run(self.provider.close())
        self._runner.close()

    def run(self, coroutine):
        self.provider._shared.forget_answers()  # Between two calls a test may change the world, as between commands.
        return self._runner.run(coroutine)

    def about_to(self, step, resource):
        """Starts another command where Terraform would have: with a refresh after an apply, or a second plan."""
        if (step == "refresh" and self._has_applied) or (step != "apply" and resource in self._planned):
            self.provider._planner.forget()
            self._planned, self._has_applied = set(), False
        if step == "apply":
            self._has_applied = True
            self.provider._planner._fates.clear()  # A create and a later destroy are no clash.
        self._planned |= {resource} if step == "plan" else set()

    def configure(self, **arguments):
        """Starts a new provider. The arguments go on top of the usual ones."""
        self.run(self.provider.close())
        self.provider, self._planned, self._has_applied = FleetProvider(), set(), False
        usual = {"project": PROJECT, "region": REGION, "zone": ZONE, "compute_custom_endpoint": self._endpoint}
        config = complete(self.schema.provider.body, usual | arguments)
        return [*self.provider.validate_provider(config), *self.provider.configure(config, "1.11.0")]

    def broken_promises(self, type_name, planned, actual):
        declared = RESOURCES[type_name]
        return list(_broken_promises(declared, planned, actual, declared(actual).place(self.provider._defaults)))


class Tracked:
    """One resource and its state. A configuration is a dict, in which a block is a list of dicts."""

    def __init__(self, driver, type_name):
        self.driver, self.type_name = driver, type_name
        self.stored, self.config, self.tainted = Stored(None), None, False

    @property
    def state(self):
        return self.stored.state

    def __getitem__(self, attribute):
        return self.state[attribute]

    def refresh(self, *, check=True):
        self.driver.about_to("refresh", self)
        outcome = self._call("read", self.stored)
        self.stored = outcome.stored
        return Step("read", outcome.diagnostics, self.state).checked(check)

    def import_(self, import_id="", identity=None, *, check=True):
        outcome = self._call("import_resource", import_id, identity)
        self.stored = outcome.stored
        return Step("import", outcome.diagnostics, self.state).checked(check)

    def plan(self, config=None, *, check=True, refresh=True):
        """Plans the configuration, by default the one last applied."""
        return self._plan(config, refresh)[0].checked(check)

    def apply(self, config=None, *, check=True, refresh=True):
        step, planned, full = self._plan(config, refresh)
        self.config = self.config if config is None else config
        if step.action == "replace" and not step.errors:
            # Terraform gives the delete the private state of the create's plan.
            outcome = self._call("apply", self.state, Stored(None, planned.private), None)
            step.diagnostics += outcome.diagnostics
            self.stored = self.stored if step.errors else outcome.stored
        if step.action != "no-op" and not step.errors:
            creating = self.state is None
            outcome = self._call("apply", self.state, planned, full)
            step.diagnostics += outcome.diagnostics
            self.stored, self.tainted = outcome.stored, bool(creating and step.errors and outcome.stored.state)
            assert is_known(self.state)
            if not step.errors:
                broken = self.driver.broken_promises(self.type_name, planned.state, self.state)
                assert not broken, f"The apply differs from its plan: {broken}"
        step.state = self.state
        return step.checked(check)

    def edit(self, *, check=True, **changes):
        """Applies the last configuration with some top-level arguments changed."""
        return self.apply(self.config | changes, check=check)

    def destroy(self, *, check=True, refresh=True):
        step = Step("delete", self.refresh(check=False).diagnostics if refresh else [])
        if self.state is not None and not step.errors:
            self.driver.about_to("plan", self)
            # With no refresh, this stands for a plan that was saved before the test changed the world.
            with mock.patch.object(self.driver.provider, "_is_stale", return_value=False, create=True):
                planned = self._call("plan", self.stored, None, None)
            step.diagnostics += planned.diagnostics
        if self.state is not None and not step.errors:
            outcome = self._call("apply", self.state, planned.stored, None)
            self.stored = outcome.stored
            step.diagnostics += outcome.diagnostics
        step.state = self.state
        return step.checked(check)

    def _plan(self, config, refresh):
        body = self.driver.schema.resources[self.type_name].body
        full = complete(body, self.config if config is None else config)
        step = Step(None, self.driver.provider.validate_resource(self.type_name, copy.deepcopy(full)))
        if refresh and not step.errors:
            step.diagnostics += self.refresh(check=False).diagnostics
        if step.errors:
            return step, None, full
        self.driver.about_to("plan", self)
        prior = Stored(None) if self.tainted else self.stored
        outcome = self._call("plan", prior, proposed(body, prior.state, full), full)
        step.diagnostics += outcome.diagnostics
        step.replacing = list(outcome.requires_replace)
        if self.state is None:
            step.action = "create"
        elif self.tainted or step.replacing:
            step.action = "replace"
            outcome = self._call("plan", Stored(None, outcome.stored.private), full, full)
            if not step.errors:  # Terraform drops the warnings of this second plan.
                step.diagnostics += [each for each in outcome.diagnostics if each.severity == "error"]
        else:
            step.action = "no-op" if outcome.stored.state == self.state else "update"
        step.state = outcome.stored.state
        return step, outcome.stored, full

    def _call(self, method, *arguments):
        if method == "apply":
            self.driver.about_to("apply", self)
        # Copied, as the wire would: a provider that changes its arguments must not change our state.
        return self.driver.run(getattr(self.driver.provider, method)(self.type_name, *copy.deepcopy(arguments)))


def _google_completes(field, want):
    """It resolves a family to one of its images, and some machine types bring their own Local SSD."""
    return isinstance(field.wire, DiskImage) or (field.name == "scratch_disk" and not want)


def _broken_promises(block, planned, actual, place):
    """Settings whose known planned value the apply did not deliver, in any spelling."""
    for field in block.fields:
        want, got = planned[field.name], actual[field.name]
        if want is UNKNOWN or field.mode == "output" or _google_completes(field, want):
            continue
        if isinstance(field, Nested) and not field.unordered:
            wants, gots = (field.meant(raw) for raw in (want, got))
            for one, other in zip(wants, gots, strict=False):
                yield from _broken_promises(field.block, one.raw, other.raw, place)
            if is_known(want) and len(wants) != len(gots) and not field.computed:
                yield field.name, want, got
        elif isinstance(field, Scalar) and want and want != got and not field.wire.same(got, want, place):
            yield field.name, want, got
