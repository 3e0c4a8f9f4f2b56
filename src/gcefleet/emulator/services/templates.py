"""Global and regional instance templates."""

from gcefleet.emulator.documents import fill, fingerprint
from gcefleet.emulator.fields import Fields
from gcefleet.emulator.fleet import defaults
from gcefleet.emulator.fleet.disks import find_policies
from gcefleet.emulator.fleet.images import resolve_image
from gcefleet.emulator.links import Link
from gcefleet.emulator.rules.instances import check_placement, check_properties
from gcefleet.emulator.services.collection import Collection
from gcefleet.emulator.services.service import Request


class Templates(Collection):
    names = ("instanceTemplates", "regionInstanceTemplates")
    kind = "instanceTemplate"
    scopes = ("global", "regions")

    def create(self, request: Request, link: Link) -> None:
        request.fields.need("properties")
        properties = request.fields.part("properties")
        check_properties(properties, self.world.clock.now())
        properties.refuse("machineType", "/" in properties.get("machineType"), "A template takes a name, not a URL.")
        properties.refuse(
            "resourcePolicies",
            any("/" in policy for policy in properties.get("resourcePolicies", [])),
            "A template takes the names of resource policies, not their URLs.",
        )
        defaults.complete_scheduling(properties)
        for index, disk in enumerate(properties.each("disks")):
            self._complete_disk(disk, index, link)
        for index, nic in enumerate(properties.each("networkInterfaces")):
            defaults.complete_interface(self.world, link, nic, f"nic{index}")
        if link.region:  # A global template's policies are looked up in the region of each VM.
            check_placement(properties, find_policies(self.world, link, properties))
        metadata = properties.document.setdefault("metadata", {})
        metadata.update(kind="compute#metadata", fingerprint=fingerprint(metadata.get("items")))
        self.store.add(link, self.kind, fill(request.body, description=""))

    def _complete_disk(self, disk: Fields, index: int, template: Link) -> None:
        """The image has to exist, but is kept as it was spelt, so a family is resolved anew for each VM."""
        if image := disk.get("initializeParams.sourceImage"):
            resolve_image(self.world, image, template.project, f"{disk.path}.initializeParams.sourceImage")
        defaults.complete_attached_disk(disk.document, index)
