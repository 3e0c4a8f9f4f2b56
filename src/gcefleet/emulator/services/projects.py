"""A project's own settings, and its place in a Shared VPC."""

import re

from gcefleet.emulator import errors
from gcefleet.emulator.documents import Json, fill, fingerprint, pick
from gcefleet.emulator.fields import Fields
from gcefleet.emulator.links import Link
from gcefleet.emulator.rules.instances import check_annotations
from gcefleet.emulator.services.catalog import entry
from gcefleet.emulator.services.collection import list_response, metadata_view
from gcefleet.emulator.services.lists import page
from gcefleet.emulator.services.service import PROJECT, Request, Service

_BUCKET = re.compile(r"(?:gs://|https://storage\.googleapis\.com/)?[a-z0-9][-_.a-z0-9]{1,220}[a-z0-9]/?")


class Projects(Service):
    names = ("projects",)
    verbs = (
        *("get", "setCommonInstanceMetadata", "setDefaultNetworkTier", "setUsageExportBucket"),
        *("enableXpnHost", "disableXpnHost", "enableXpnResource", "disableXpnResource"),
        *("getXpnHost", "getXpnResources", "listXpnHosts"),
    )

    def get(self, request: Request) -> Json:
        """A project that has been used answers to its number too."""
        numbered = (each for each in self.world.projects if self.world.project_number(each) == request.project)
        return self._view(next(numbered, request.project) if request.project.isdecimal() else request.project)

    def set_common_instance_metadata(self, request: Request) -> Json:
        current = self._settings(request.project).get("metadata")
        errors.check_fingerprint(request.body.get("fingerprint"), fingerprint(current))
        check_annotations(Fields({"metadata": request.body}))
        return self._set(request, request.project, metadata=request.body.get("items"))

    def set_default_network_tier(self, request: Request) -> Json:
        return self._set(request, request.project, defaultNetworkTier=request.fields.need("networkTier"))

    def set_usage_export_bucket(self, request: Request) -> Json:
        """An empty body turns the export off."""
        bucket = request.body.get("bucketName")
        request.fields.refuse("bucketName", bucket and not _BUCKET.fullmatch(bucket), "Must be the name of a bucket.")
        location = fill(request.body, reportNamePrefix="usage_gce") if bucket else None
        return self._set(request, request.project, usageExportLocation=location)

    def enable_xpn_host(self, request: Request) -> Json:
        if host := self._settings(request.project).get("xpnHost"):
            raise errors.bad_request(f"The project '{request.project}' is a service project of '{host}'.")
        return self._set(request, request.project, xpnProjectStatus="HOST")

    def disable_xpn_host(self, request: Request) -> Json:
        if guests := self._with("xpnHost", request.project):
            raise errors.in_use(request.target, f"projects/{guests[0]}")
        return self._set(request, request.project, xpnProjectStatus=None)

    def enable_xpn_resource(self, request: Request) -> Json:
        guest = self._guest(request)
        settings = self._settings(guest)
        taken = settings.get("xpnProjectStatus") or settings.get("xpnHost") not in (None, request.project)
        request.fields.refuse("xpnResource.id", taken, "It is a host project, or has another host.")
        self.world.open_project(guest)
        return self._set(request, guest, xpnHost=request.project)

    def disable_xpn_resource(self, request: Request) -> Json:
        guest = self._guest(request)
        foreign = self._settings(guest).get("xpnHost") != request.project
        request.fields.refuse("xpnResource.id", foreign, "It is not a service project of this host.")
        return self._set(request, guest, xpnHost=None)

    def get_xpn_host(self, request: Request) -> Json:
        host = self._settings(request.project).get("xpnHost")
        return self._view(host) if host else {}

    def get_xpn_resources(self, request: Request) -> Json:
        guests = {guest: {"id": guest, "type": "PROJECT"} for guest in self._with("xpnHost", request.project)}
        items, token = page(request, guests, dict)
        return {"kind": "compute#projectsGetXpnResources", "resources": items, "nextPageToken": token}

    def list_xpn_hosts(self, request: Request) -> Json:
        """All projects are in one organization."""
        hosts = {host: host for host in self._with("xpnProjectStatus", "HOST")}
        return list_response(request, "xpnHostList", *page(request, hosts, self._view))

    def _view(self, project: str) -> Json:
        number, settings = self.world.project_number(project), self._settings(project)
        defaults = {
            "id": number,
            "creationTimestamp": self.world.projects[project],
            "commonInstanceMetadata": metadata_view(settings.get("metadata")),
            "defaultServiceAccount": self.world.default_service_account(project),
            "defaultNetworkTier": self.world.network_tier(project),
            "xpnProjectStatus": "UNSPECIFIED_XPN_PROJECT_STATUS",
        }
        chosen: Json = settings.get("copied", {}) | pick(settings, "usageExportLocation", "xpnProjectStatus")
        return entry("project", Link(f"projects/{project}")) | defaults | chosen

    def _settings(self, project: str) -> Json:
        return self.world.project_settings.get(project, {})

    def _with(self, setting: str, value: str) -> list[str]:
        return [project for project, settings in self.world.project_settings.items() if settings.get(setting) == value]

    def _guest(self, request: Request) -> str:
        if not self._settings(request.project).get("xpnProjectStatus"):
            raise errors.bad_request(f"The project '{request.project}' is not a shared VPC host project.")
        guest: str = request.fields.need("xpnResource.id")
        request.fields.refuse("xpnResource.id", not PROJECT.fullmatch(guest), "Must be a project id or number.")
        return next((known for known in self.world.projects if self.world.project_number(known) == guest), guest)

    def _set(self, request: Request, project: str, **changes: object) -> Json:
        settings = self._settings(project) | changes
        self.world.project_settings[project] = {key: value for key, value in settings.items() if value is not None}
        return self.world.operations.start(request.operation_type, request.target)
