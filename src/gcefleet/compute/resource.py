"""What every Compute Engine resource has: a place, and the usual insert, get and delete."""

import re
from collections.abc import Awaitable, Callable, Collection, Hashable, Iterable, Sequence
from textwrap import indent
from typing import Any, ClassVar, Literal, NamedTuple, Self

from gcefleet.client.compute import Params
from gcefleet.client.errors import ApiError, DeadlineError
from gcefleet.compute import operations
from gcefleet.compute.labels import Labels
from gcefleet.compute.links import RESOURCE_NAME, Name, Url, name_of, region_of
from gcefleet.compute.session import Session
from gcefleet.compute.updates import UpdateStep
from gcefleet.model import Block, Defaults, Enum, Field, Json, Map, Place, Plan, Resource, Str
from gcefleet.model.checks import matches
from gcefleet.model.codec import Alike, bury
from gcefleet.model.private import Private
from gcefleet.terraform.values import DiagnosticError, Path, Unknown

DELETION_POLICIES = ("DELETE", "PREVENT", "ABANDON")


def usual_ids(collection: str, scope: Literal["", "region", "zone"] = "") -> tuple[str, ...]:
    """The `id_forms` of most types: the path, and ever shorter forms of it."""
    if not scope:
        return f"projects/{{project}}/global/{collection}/{{name}}", "{project}/{name}", "{name}"
    place = f"{{{scope}}}"
    path = f"projects/{{project}}/{scope}s/{place}/{collection}/{{name}}"
    return path, f"{{project}}/{place}/{{name}}", f"{place}/{{name}}", "{name}"


class Located(Resource):
    """In a project, and global unless a subclass says otherwise."""

    project = Str(
        "Project that holds it. Defaults to the provider's.",
        mode="server",
        api=None,
        wire=Alike(lambda old, new: name_of(old) == name_of(new)),
        check=matches(r"(projects/)?[^/]+", "a project id"),
    )

    def place(self, defaults: Defaults) -> Place:
        def known(value: str | Unknown) -> str:
            return "" if isinstance(value, Unknown) else value

        return Place(name_of(self.project) or known(defaults.project), known(defaults.region), known(defaults.zone))

    def scope_path(self) -> str:
        return f"projects/{name_of(self.project)}/global"

    def location_defaults(self, defaults: Defaults) -> dict[Field[str], str | Unknown]:
        return {Located.project: defaults.project}

    def locate(self, config: Self, defaults: Defaults) -> None:
        """Take from the provider each part of the location that the configuration leaves out."""
        for field, default in self.location_defaults(defaults).items():
            if not config[field]:
                if not default:
                    detail = f"Set {field.name} here or on the provider, or export GOOGLE_{field.name.upper()}."
                    raise DiagnosticError(f"Missing {field.name}", detail, (field.name,))
                self[field] = default

    def locate_now(self, defaults: Defaults) -> None:
        """For a read, which cannot wait for apply."""
        self.locate(self, defaults)
        for field in self.location_defaults(defaults):
            if isinstance(self[field], Unknown):
                detail = f"The provider's {field.name} is not known until apply. Set {field.name} here."
                raise DiagnosticError(f"Unknown {field.name}", detail, (field.name,))

    def own_id(self) -> str:
        parts = {name: name_of(value) for name, value in self.raw.items() if isinstance(value, str)}
        return self.id_forms[0].format_map(parts)


class Regional(Located):
    region = Str("Region that holds it. Defaults to the provider's.", mode="server", api=None, wire=Name())

    def place(self, defaults: Defaults) -> Place:
        place = super().place(defaults)
        return place._replace(region=name_of(self.region) or place.region)

    def scope_path(self) -> str:
        return f"projects/{name_of(self.project)}/regions/{name_of(self.region)}"

    def location_defaults(self, defaults: Defaults) -> dict[Field[str], str | Unknown]:
        return super().location_defaults(defaults) | {Regional.region: defaults.region}


class Zonal(Located):
    zone = Str("Zone that holds it. Defaults to the provider's.", mode="server", api=None, wire=Name())

    def place(self, defaults: Defaults) -> Place:
        place = super().place(defaults)
        zone = name_of(self.zone) or place.zone
        return Place(place.project, region_of(zone), zone)

    def scope_path(self) -> str:
        return f"projects/{name_of(self.project)}/zones/{name_of(self.zone)}"

    def location_defaults(self, defaults: Defaults) -> dict[Field[str], str | Unknown]:
        return super().location_defaults(defaults) | {Zonal.zone: defaults.zone}


class Insertion(NamedTuple):
    """The one write that makes a resource."""

    scope_path: str
    path: str
    body: Json
    params: Params


class _DeletionPolicy(Enum):
    def essence(self, raw: Any) -> Hashable:
        return None if raw == "DELETE" else super().essence(raw)  # An import stores null for it.


class Managed(Located):
    """A resource that Terraform creates. During an apply, a value that Google has yet to choose is null."""

    collection: ClassVar[str] = ""  # Empty for what is only a part of another resource.
    asset_type: ClassVar[str] = ""  # What Cloud Asset Inventory calls it, after "compute.googleapis.com/".
    updates: ClassVar[tuple[UpdateStep, ...]] = ()
    timeouts: ClassVar = {"create": 20, "update": 20, "delete": 20}
    after_insert: ClassVar[tuple[Field[bool], ...]] = ()  # Local flags that ask a create for a step that no read shows.
    shares_id: ClassVar[bool] = False  # Several may have one id, and only their `journal_keys` tell them apart.
    is_inserted: ClassVar[bool] = True  # Its `insertion` makes it. If not, `create` does.
    looks_before_create: ClassVar[bool] = False
    disrupts_when_new: ClassVar[bool] = False  # Its create can harm what was there before it.
    rolls_out: ClassVar[bool] = False  # All that its apply does is to update the members of a group.
    conflict_advice: ClassVar[str] = ""

    is_current = False  # Its write ended with a look at it. A read back that failed would taint it for nothing.

    deletion_policy = _DeletionPolicy(
        "On destroy: DELETE it, PREVENT the destroy, or ABANDON it in Google Cloud. Defaults to the provider's.",
        DELETION_POLICIES,
        mode="server",
        local=True,
    )

    @property
    def on_destroy(self) -> Any:
        """Its `deletion_policy`, which one type omits."""
        return self.raw.get(Managed.deletion_policy.name, "DELETE")

    def derive(self, plan: Plan[Self]) -> None:
        """Takes its place, its deletion policy and its default labels from the provider."""
        if plan.prior is None:  # What exists stays where it is when the provider's defaults move.
            self.locate(plan.config, plan.defaults)
        if not plan.config.on_destroy:
            self[Managed.deletion_policy] = plan.defaults.deletion_policy
        if labels := Labels.of(self):
            labels.plan(plan)

    def to_api(self, place: Place) -> Json:
        body = super().to_api(place)
        if (labels := Labels.of(self)) and labels.sent and (field := self.variant_of(Labels.effective_labels)):
            bury(body, field.api, labels.sent)
        return body

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb(body, prior)
        if labels := Labels.of(self):
            labels.keep_managed(Labels.of(prior) if prior else None)

    def attribute_behind(self, failure: ApiError) -> Path:
        """For an error that names no field."""
        return ()

    def journal_keys(self) -> Iterable[str]:
        """A name for each thing that this stands for, and that no other resource may take."""
        return ()

    def takes_along(self, private: Private) -> Iterable[str]:
        """The paths of the disks and addresses that Google deletes with it."""
        return ()

    def gives_up(self, after: Self | None) -> Iterable[str]:
        """The paths of the VMs that it deletes one by one, in an update or, with None, as it goes."""
        return ()

    def may_take_along(self, private: Private, in_state: Iterable["Managed"]) -> Iterable[str]:
        """The same for one that we have not read, with all that its state does not rule out."""
        return self.takes_along(private)

    def holding(self, private: Private) -> Self:
        """Without the links that it only shows, and that another resource answers for."""
        return self

    async def is_result_of(self, operation: Json, session: Session) -> bool:
        """Whether that finished operation of ours, which may have failed, made what is there now."""
        return not operation.get("error")

    def without(self, keys: Collection[str]) -> Self | None:
        """What is left of it once those turn out not to be ours."""
        return None

    async def look_before_create(self, session: Session) -> None:
        """Leaves in private state what the plan of its create may say. No planned value may depend on that."""

    async def insertion(self, session: Session) -> Insertion:
        raise NotImplementedError

    async def insert_failed(self, failure: ApiError, session: Session) -> None:
        """May raise an error that says more."""

    async def finish_create(self, session: Session, *, adopted: bool) -> None:
        """The steps after the insert. `adopted` says that an earlier apply made that."""

    async def create(self, session: Session) -> None:
        """Sets `id` as soon as something may exist, which keeps it in state if the rest fails."""
        raise NotImplementedError

    async def read(self, session: Session) -> Self | None:
        raise NotImplementedError

    async def update(self, prior: Self, session: Session) -> None:
        """After a failure, the read that finds the true state starts from `prior`."""
        await self.run_steps(self.updates, prior, session)

    async def run_steps(self, steps: Sequence[UpdateStep], prior: Self, session: Session) -> None:
        for step in steps:
            if changed := step.changed(prior, self):
                await step.run(prior, self, changed, session)

    async def delete(self, session: Session) -> None:
        raise NotImplementedError

    async def abandon(self, session: Session) -> None:
        """In the place of `delete`. It leaves the state even if this fails."""

    async def before_foreign_delete(self, session: Session) -> None:
        """The guards of `delete`, for one that the official provider is about to delete."""

    async def before_foreign_update(self, prior: Self, session: Session) -> None:
        """Spares what that provider's update would delete along with a VM."""

    async def after_foreign_create(self, session: Session) -> None:
        """Puts back what the delete of its predecessor took from other resources."""


class Collected(Managed):
    """A member of an API collection."""

    name = Str("Name, unique in its location.", mode="required", check=RESOURCE_NAME)
    self_link = Str("URL of the resource.", mode="output", wire=Url())

    # Never from a list: its read goes on to its members or parts, and a body that is older than they are would mislead.
    is_read_alone: ClassVar[bool] = False

    def path(self) -> str:
        return f"{self.scope_path()}/{self.collection}/{self.name}"

    def journal_keys(self) -> Iterable[str]:
        return (self.path(),) if self.name else ()

    def insert_body(self, place: Place) -> Json:
        """As much of the insert as takes no call to work out."""
        return self.to_api(place)

    async def insert_request(self, session: Session) -> Json:
        return self.insert_body(self.place(session.defaults))

    def insert_params(self, session: Session) -> Params:
        return {}

    def read_params(self, session: Session) -> Params:
        return {}

    async def fetch(self, session: Session) -> Json | None:
        return await (session.compute if self.is_read_alone else session).find(self.path(), self.read_params(session))

    async def insertion(self, session: Session) -> Insertion:
        body, params = await self.insert_request(session), self.insert_params(session)
        return Insertion(self.scope_path(), self.path().rpartition("/")[0], body, params)

    async def is_result_of(self, operation: Json, session: Session) -> bool:
        body = await session.compute.find(self.path())
        if body is None or not operations.is_target(body, operation):
            return False
        if not operation.get("error"):
            return True
        # An insert that failed may name as its target what had the name already.
        if operations.is_long_before(body.get("creationTimestamp"), operation.get("insertTime")):
            return False
        history = await operations.history(str(body.get("id")), self.scope_path(), session.compute)
        return not any(operations.is_kind(each, "insert", "bulkInsert") and not each.get("error") for each in history)

    async def read(self, session: Session) -> Self | None:
        body = await self.fetch(session)
        return None if body is None else self.from_api(body, self)

    def refuse_namesake(self, actual: Json) -> None:
        """Before a delete of what cannot be had again."""
        known = (self[field] for field in self.fields if field.api in (("id",), ("creationTimestamp",)))
        ours = {str(each) for each in known if each}
        if ours and ours.isdisjoint(str(actual.get(key)) for key in ("id", "creationTimestamp")):
            detail = f"Somebody has made {self.id} anew since the plan was made. It was not deleted. Plan again."
            raise DiagnosticError("Changed since the plan", detail)

    async def before_foreign_delete(self, session: Session) -> None:
        if actual := await self.fetch(session):
            self.refuse_namesake(actual)

    async def delete(self, session: Session) -> None:
        try:
            request_id = session.journal.request_id(operations.Purpose.DELETE, [self.path()])
            await session.compute.write("DELETE", self.path(), params={"requestId": request_id})
        except ApiError as failure:
            if failure.status != 404 or await session.compute.find(self.path()) is not None:
                raise


def import_block(resource: Managed) -> str:
    """A provider is not told a resource's address, so the user fills in NAME."""
    return f'import {{\n  to = {resource.terraform}.NAME\n  id = "{_escaped(resource.own_id())}"\n}}'


def import_advice(resource: Managed) -> str:
    return (
        f"Nothing shows that this workspace made it. To manage it here, add:\n\n{indent(import_block(resource), '  ')}"
    )


def _escaped(text: str) -> str:
    text = re.sub(r"([$%])\{", r"\1\1{", re.sub(r'["\\]', r"\\\g<0>", text))
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in text)


PATIENCE_SECONDS = 30  # Enough for a user that the same apply is changing or deleting.
_IN_USE = ("resourceInUseByAnotherResource", "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE")


async def when_unused(write: Callable[[], Awaitable[None]], session: Session, *, noun: str, advice: str) -> None:
    """Tries for a while, then gives Google's refusal, which names the user."""
    refusal: ApiError | None = None

    async def written() -> bool | None:
        nonlocal refusal
        try:
            await write()
        except ApiError as failure:
            if failure.reason not in _IN_USE:
                raise
            refusal = failure
            return None
        return True

    try:
        await session.compute.within(PATIENCE_SECONDS).poll(written, f"the {noun} to be free")
    except DeadlineError:
        if refusal is None:
            raise
        raise DiagnosticError(f"The {noun} is still in use", f"{refusal}\n\n{advice}") from None


class TagParams(Block):
    resource_manager_tags = Map("Resource Manager tags to bind, as tagKeys/ID = tagValues/ID.")
