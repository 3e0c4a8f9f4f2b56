"""Opens the copied projects, with their own numbers and settings, and with nothing that the source lacks."""

import re

from gcefleet.emulator.cloning.snapshot import Snapshot
from gcefleet.emulator.documents import Json, dig, omit, pick
from gcefleet.emulator.world import World

_NUMBERED_ACCOUNT = re.compile(r"(\d+)(?:-compute@developer|@cloudservices)\.")
_SETTINGS = ("defaultNetworkTier", "defaultServiceAccount", "usageExportLocation")


def open_projects(world: World, snapshot: Snapshot) -> None:
    for project in sorted({*snapshot.projects, *(link.project for link in (*snapshot.resources, *snapshot.families))}):
        if project in world.catalog.image_families and project not in snapshot.whole:
            world.open_project(project)
        else:
            _empty(world, project)
    for project, document in snapshot.projects.items():
        world.projects[project] = document.get("creationTimestamp", world.projects[project])
        world.project_settings[project] = _settings(document)
        if project not in world.project_numbers and (number := _number(snapshot, project)):
            world.set_project_number(project, number)
    for guest, host in snapshot.hosts.items():
        world.project_settings.setdefault(guest, {})["xpnHost"] = host
    _displace_images(world, snapshot)


def _empty(world: World, project: str) -> None:
    world.projects.setdefault(project, world.clock.timestamp())
    for link in world.store.links_in(project):
        world.store.remove(link)
        world.internal_ips.pop(link, None)


def _displace_images(world: World, snapshot: Snapshot) -> None:
    """The emulator's made-up public images give way to the source's, name by name and family by family."""
    for image in world.store.everywhere("images"):
        link = image["selfLink"]
        if link in snapshot.resources:
            world.store.remove(link)
        elif link.parent / "family" / image.get("family", "") in snapshot.families:
            image.setdefault("deprecated", {"state": "DEPRECATED"})


def _settings(project: Json) -> Json:
    settings = pick(project, *_SETTINGS)
    if items := dig(project, "commonInstanceMetadata.items"):
        settings["metadata"] = items
    if project.get("xpnProjectStatus") == "HOST":
        settings["xpnProjectStatus"] = "HOST"
    return settings | {"copied": omit(project, *_SETTINGS, "selfLink", "commonInstanceMetadata", "xpnProjectStatus")}


def _number(snapshot: Snapshot, project: str) -> str | None:
    """Compute Engine's `id` of a project is not its number, which shows only in the names of its accounts."""
    managers = (each for each in snapshot.all("instanceGroupManagers") if each["selfLink"].project == project)
    accounts = [snapshot.projects[project].get("defaultServiceAccount", "")]
    accounts += [manager.get("serviceAccount", "") for manager in managers]
    return next((found[1] for found in map(_NUMBERED_ACCOUNT.match, accounts) if found), None)
