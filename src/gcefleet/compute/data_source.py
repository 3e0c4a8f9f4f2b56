"""Finding the one resource that a data source asks for."""

import json
from datetime import datetime
from typing import ClassVar, Self

from gcefleet.client.errors import ApiError
from gcefleet.compute.links import name_of, segment
from gcefleet.compute.resource import Collected, Located
from gcefleet.compute.session import Session
from gcefleet.model import Bool, Defaults, Json, Str
from gcefleet.model.checks import matches
from gcefleet.terraform.values import DiagnosticError

BARE_NAME = matches(r"[^/]+", "a name, not a link")


async def filtered(path: str, expression: str, session: Session) -> list[Json]:
    try:
        return await session.compute.list(path, params={"filter": expression} if expression else None)
    except ApiError as failure:
        if failure.status == 400 and expression:
            raise DiagnosticError("Invalid filter", str(failure), ("filter",)) from None
        raise


class DataSource(Located):
    async def look_up(self, session: Session) -> Self:
        raise NotImplementedError


class Filtered(DataSource):
    filter = Str("A Compute Engine list filter. It must match one, unless `most_recent` is set.", local=True)
    most_recent = Bool("Take the newest of those that the filter matches.", local=True)

    async def sole_match(self, path: str, session: Session) -> Json:
        found = await filtered(path, self.filter, session)
        if len(found) == 1 or (found and self.most_recent):
            return max(found, key=lambda item: datetime.fromisoformat(item["creationTimestamp"]))
        advice = " Narrow it, or set most_recent = true." if found else ""
        detail = f"The filter {json.dumps(self.filter)} matches {len(found)} of {path}.{advice}"
        raise DiagnosticError("The filter must match exactly one", detail, ("filter",))


class Lookup(DataSource):
    """Shows a resource, which is found by `name`, or by `self_link` where that is an argument.

    It borrows that resource's fields, unless `whole` is false. Those that are not its `arguments` become outputs.
    """

    shows: ClassVar[type[Collected]]
    is_whole: ClassVar[bool]

    name = Collected.name
    self_link = Collected.self_link

    def __init_subclass__(cls, shows: type[Collected] | None = None, whole: bool = True) -> None:
        super().__init_subclass__()
        if shows:
            cls.shows, cls.is_whole = shows, whole
            cls.terraform, cls.collection, cls.id_forms = shows.terraform, shows.collection, shows.id_forms
            cls.private_type = shows.private_type
            fields = (*cls.fields, *(shows.fields if whole else ()), *cls.arguments)
            cls.fields = tuple({field.name: field for field in fields}.values())

    def wanted(self) -> Collected:
        return self.shows({field.name: self.raw.get(field.name) for field in self.shows.fields})

    async def find(self, session: Session) -> Json:
        if (body := await self.wanted().fetch(session)) is None:
            detail = f"{self.wanted().path()} was not found."
            raise DiagnosticError(f"Could not read {self.terraform}", detail, ("name",))
        return body

    async def look_up(self, session: Session) -> Self:
        body = await self.find(session)
        found = type(self)(type(self)().raw | (self.shows if self.is_whole else self).from_api(body).raw)
        for field in self.location_defaults(session.defaults):
            found[field] = name_of(self[field])
        return found

    def locate_now(self, defaults: Defaults) -> None:
        if link := self.self_link:
            self.name = name_of(link)
            for field in self.location_defaults(defaults):
                self[field] = segment(link, f"{field.name}s") or self[field]
        super().locate_now(defaults)
