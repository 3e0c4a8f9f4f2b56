"""The template data sources."""

from typing import Self

from gcefleet.declare import Json, Str
from gcefleet.declare.checks import exactly_one, matches
from gcefleet.resources.links import name_of, segment
from gcefleet.resources.lookup import Filtered
from gcefleet.resources.session import Session
from gcefleet.resources.templates.template import InstanceTemplate, RegionTemplate, Template
from gcefleet.values.diagnostics import DiagnosticError

_NAME_OR_LINK = matches(r"(.*/instanceTemplates/)?[^/]+", "the name or the link of a template")


class TemplateLookup(Filtered, Template):
    name = Template.name.but(mode="optional", check=_NAME_OR_LINK)
    project = Template.project.but(mode="optional")

    async def find(self, session: Session) -> Json:
        if self.filter:
            return await self.sole_match(f"{self.scope_path()}/{self.collection}", session)
        self.follow(self.name)
        return await session.compute.get(self.path(), self.read_params(session))

    def follow(self, link: str) -> None:
        """A link says where the template is, whatever the defaults."""
        self.project, self.name = segment(link, "projects") or self.project, name_of(link)

    async def look_up(self, session: Session) -> Self:
        return self.from_api(await self.find(session))


class InstanceTemplateLookup(TemplateLookup, InstanceTemplate):
    """A global instance template, found by name, by unique link or by a filter."""

    self_link_unique = Str(
        "URL of the template, with its unique id.",
        api=None,
        check=matches(r".*/instanceTemplates/[^/]+", "the self_link_unique of a template"),
    )

    rules = (exactly_one(TemplateLookup.name, Filtered.filter, self_link_unique),)
    arguments = (TemplateLookup.name, TemplateLookup.project, Filtered.filter, Filtered.most_recent, self_link_unique)

    async def find(self, session: Session) -> Json:
        if not self.self_link_unique:
            return await super().find(session)
        link, _, unique_id = self.self_link_unique.partition("?uniqueId=")
        self.follow(link)
        body = await session.compute.get(self.path(), self.read_params(session))
        if unique_id and unique_id != body["id"]:
            detail = f"{self.path()} has been made anew: its id is {body['id']}, not {unique_id}."
            raise DiagnosticError("Template not found", detail, ("self_link_unique",))
        return body


class RegionTemplateLookup(TemplateLookup, RegionTemplate):
    """A regional instance template, found by name or by a filter."""

    region = RegionTemplate.region.but(mode="optional")

    rules = (exactly_one(TemplateLookup.name, Filtered.filter),)
    arguments = (TemplateLookup.name, TemplateLookup.project, Filtered.filter, Filtered.most_recent, region)

    def follow(self, link: str) -> None:
        super().follow(link)
        self.region = segment(link, "regions") or self.region
