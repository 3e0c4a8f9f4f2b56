"""The metadata that a project has for one zone. No guest reads it."""

from gcefleet.emulator.documents import Json, fingerprint, merge_patch
from gcefleet.emulator.errors import check_fingerprint
from gcefleet.emulator.services.service import Request, Service


class InstanceSettings(Service):
    names = ("instanceSettings",)
    verbs = ("get", "patch")

    def get(self, request: Request) -> Json:
        items = self._by_zone(request).get(request.parameters["zone"], {})
        metadata = {"kind": "compute#metadata", "items": items}
        settings = {"kind": "compute#instanceSettings", "metadata": metadata, "fingerprint": fingerprint(items)}
        return settings | request.path.location

    def patch(self, request: Request) -> Json:
        """The mask `*` replaces the items, and any other merges into them."""
        by_zone, zone = self._by_zone(request), request.parameters["zone"]
        check_fingerprint(request.body.get("fingerprint"), fingerprint(by_zone.get(zone)))
        kept = {} if request.query.get("updateMask", "*") == "*" else by_zone.get(zone, {})
        by_zone[zone] = merge_patch(kept, request.fields.get("metadata.items", {}))
        return self.world.operations.start(request.operation_type, request.path)

    def _by_zone(self, request: Request) -> Json:
        by_zone: Json = self.world.project_settings.setdefault(request.project, {}).setdefault("zonalMetadata", {})
        return by_zone
