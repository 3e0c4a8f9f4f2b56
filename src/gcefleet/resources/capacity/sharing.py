"""Changing the projects that a reservation is shared with."""

import re

from gcefleet.declare import Json, Place
from gcefleet.resources.capacity.blocks import Sharing
from gcefleet.resources.session import Session
from gcefleet.values.diagnostics import DiagnosticError


async def sharing_change(old: Sharing, new: Sharing, actual: Json, session: Session) -> tuple[Json, list[str]]:
    """The settings to send, and the paths that they replace. A project with a path and no entry is removed."""
    before, after = ({consumer.id for consumer in sharing.project_map} for sharing in (old, new))
    kind = new.share_type or ("SPECIFIC_PROJECTS" if after else "LOCAL")
    paths = [] if kind == actual.get("shareType", "LOCAL") else ["shareSettings.shareType"]
    if kind == "LOCAL" and not after:
        return {"shareType": kind}, paths
    present = set(actual.get("projectMap", ()))

    async def keys(projects: set[str]) -> set[str]:
        return {project if project in present else await _number(project, session) for project in projects}

    added, removed = after - before, await keys(before - after)
    if removed:
        removed = (removed & present) - await keys(added)  # An id in place of its number is the same project.
    paths += [f"shareSettings.projectMap.{project}" for project in sorted(added | removed)]
    entries = new.to_api(Place()).get("projectMap", {})
    return {"shareType": kind, "projectMap": {project: entries[project] for project in added}}, paths


async def _number(project: str, session: Session) -> str:
    """Google removes a project by its number, which Compute Engine shows only in the default service account."""
    if project.isdigit():
        return project
    account = (await session.compute.get(f"projects/{project}")).get("defaultServiceAccount", "")
    if found := re.match(r"(\d+)-compute@", account):
        return found[1]
    detail = (
        f"The default service account of {project} does not show its number. Import the reservation again, "
        "which puts numbers in state, and write project_map with numbers."
    )
    raise DiagnosticError("Unknown project number", detail, ("share_settings",))
