"""What to look at, from the arguments, the environment and gcloud's files. It makes no call."""

import configparser
import dataclasses
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeAlias
from urllib.parse import unquote

from gcefleet import __version__
from gcefleet.client import urls
from gcefleet.client.authorizer import read_credentials
from gcefleet.client.errors import ClientError
from gcefleet.client.settings import Settings
from gcefleet.commands.status.report import (
    StatusError,
)
from gcefleet.compute.links import GROUP_LINK, RESOURCE_NAME, name_of, region_of
from gcefleet.compute.pools.fields import PoolFields
from gcefleet.provider.config import ProviderConfig, client_settings, with_environment
from gcefleet.terraform.values import DiagnosticError
from gcefleet.text import decode

_PROJECT = re.compile(r"[a-z0-9][-\w.:]{0,127}", re.ASCII | re.IGNORECASE)
_ZONE = re.compile(r"[a-z]+-[a-z]+\d+-[a-z0-9]+")
_REGION = re.compile(r"[a-z]+-[a-z]+\d+")
_POOL_LINK = re.compile(rf"(?:(?:.*/)?projects/(?P<project>[^/]+)/)?global/{PoolFields.collection}/(?P<name>[^/]+)")
_SHORT = re.compile(r"(?:(?:(?P<project>[^/]+)/)?(?P<location>[^/]+-[^/]+)/)?(?P<name>[^/]+)")
_LONGEST_LINK = 1000

Kind: TypeAlias = Literal["", "group", "pool"]


@dataclasses.dataclass(frozen=True)
class Target:
    settings: Settings
    project: str
    name: str  # Empty for every group.
    location: str  # A zone or region that the user named, or empty.
    exact: bool  # Whether the location is the group's very own, as in a link.
    usual: tuple[str, ...]  # The provider's zone and region. They only choose between groups of one name.
    kind: Kind = ""  # Empty where the name may be that of either.


def find_target(
    group: str | None, project: str | None, zone: str | None, region: str | None, url: str | None
) -> Target:
    for flag, value in (("--project", project), ("--zone", zone), ("--region", region), ("--endpoint", url)):
        if value == "":  # An unset shell variable would otherwise show some other fleet.
            raise StatusError(f"{flag} is empty.")
    given = ProviderConfig()
    given[ProviderConfig.compute_custom_endpoint] = url
    try:
        config = with_environment(given)
    except DiagnosticError as failure:
        raise StatusError(failure.diagnostic.detail) from None
    settings = _settings(config)

    kind: Kind
    linked_project, linked_location, name, kind = ("", "", "", "") if group is None else _parse(group)
    project, location = name_of(project or ""), _location(name_of(zone or ""), name_of(region or ""))
    if linked_project and project not in ("", linked_project):
        raise StatusError(f"GROUP is in the project {linked_project}, but --project says {project}.")
    if linked_location and location not in ("", linked_location, region_of(linked_location)):
        raise StatusError(f"GROUP is in {linked_location}, not in {location}.")

    project = linked_project or project or name_of(config.project) or _project_in_files(settings)
    if not project:
        raise StatusError("No project is set. Give --project, set GOOGLE_PROJECT, or name the group by its full path.")
    if not _PROJECT.fullmatch(project):
        raise StatusError(f"'{project[:140]}' is not a project id.")
    usual_zone = name_of(config.zone)
    usual = tuple(filter(None, (usual_zone, name_of(config.region) or region_of(usual_zone))))
    return Target(settings, project, name, linked_location or location, bool(linked_location), usual, kind)


def scope_of(location: str) -> str:
    return f"{'zones' if _ZONE.fullmatch(location) else 'regions'}/{location}"


def _settings(config: ProviderConfig) -> Settings:
    settings = client_settings(config, terraform_version="")
    endpoint = settings.endpoint
    if endpoint and re.fullmatch(r"https?://[^/]+/?", endpoint):
        endpoint = f"{endpoint.rstrip('/')}/compute/v1/"
    return dataclasses.replace(settings, endpoint=endpoint, user_agent=f"gcefleet/{__version__}")


def _parse(group: str) -> tuple[str, str, str, Kind]:
    """The host of a URL is dropped: credentials go only to the endpoint."""
    text = unquote(group.strip().partition("?")[0]).strip("/") if len(group) <= _LONGEST_LINK else ""
    forms: dict[Kind, re.Pattern[str]] = {"group": GROUP_LINK, "pool": _POOL_LINK, "": _SHORT}
    for kind, form in forms.items():
        parts = found.groupdict("") if (found := form.fullmatch(text)) else {}
        project, name = parts.get("project", ""), parts.get("name", "")
        location = parts.get("zone") or parts.get("region") or parts.get("location", "")
        is_placed = not location or _ZONE.fullmatch(location) or _REGION.fullmatch(location)
        if is_placed and RESOURCE_NAME(name) is None:
            return project, location, name, kind
    raise StatusError(
        f"'{group[:200]}' does not name a managed group or a pool. Give a name in lower case, LOCATION/NAME, a "
        "pool's id, or a path or URL like projects/PROJECT/zones/ZONE/instanceGroupManagers/NAME."
    )


def _location(zone: str, region: str) -> str:
    if zone and not _ZONE.fullmatch(zone):
        raise StatusError(f"--zone takes a zone such as us-central1-a, not '{zone}'.")
    if region and not _REGION.fullmatch(region):
        raise StatusError(f"--region takes a region such as us-central1, not '{region}'.")
    if zone and region and region_of(zone) != region:
        raise StatusError(f"The zone {zone} is not in the region {region}.")
    return zone or region


def _project_in_files(settings: Settings) -> str:
    """Reads files only. Google's own search would also run gcloud and ask the metadata server."""
    key = settings.credentials
    if not key and not urls.is_loopback(urls.endpoint(settings, "v1")):
        key = os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")
    return _project_of_key(key or "{}") or _project_of_gcloud()


def _project_of_key(path_or_json: str) -> str:
    with suppress(ClientError):  # The client says what is wrong with a key that it needs.
        return str(read_credentials(path_or_json).get("project_id") or "")
    return ""


def _project_of_gcloud() -> str:
    folder = Path(os.environ.get("CLOUDSDK_CONFIG") or os.path.expanduser("~/.config/gcloud"))
    active = os.environ.get("CLOUDSDK_ACTIVE_CONFIG_NAME") or _text_of(folder / "active_config").strip() or "default"
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error):
        parser.read_string(_text_of(folder / "configurations" / f"config_{active}"))
    return parser.get("core", "project", fallback="")


def _text_of(file: Path) -> str:
    with suppress(OSError, ValueError):
        return decode(file.read_bytes())
    return ""
