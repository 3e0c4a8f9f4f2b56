"""Global and regional instance templates."""

from gcefleet.emulator.documents import Json, fill, fingerprint
from gcefleet.emulator.fleet.disks import find_policies
from gcefleet.emulator.fleet.images import resolve_image
from gcefleet.emulator.fleet.networking import default_access_config
from gcefleet.emulator.links import Link, global_scope
from gcefleet.emulator.rules.basics import Fields
from gcefleet.emulator.rules.machines import has_gpu
from gcefleet.emulator.rules.properties import check_placement, check_properties
from gcefleet.emulator.rules.scheduling import is_preemptible
from gcefleet.emulator.services.collection import Collection
from gcefleet.emulator.services.request import Request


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
        _complete_scheduling(properties)
        for index, disk in enumerate(properties.each("disks")):
            self._complete_disk(disk, index, link)
        for index, nic in enumerate(properties.each("networkInterfaces")):
            self._complete_interface(nic, index, link)
        if link.region:  # A global template's policies are looked up in the region of each VM.
            check_placement(properties, find_policies(self.world, link, properties))
        metadata = properties.document.setdefault("metadata", {})
        metadata.update(kind="compute#metadata", fingerprint=fingerprint(metadata.get("items")))
        self.store.add(link, self.kind, fill(request.body, description=""))

    def acknowledge(self, request: Request, resource: Json) -> Json:
        return self.world.operations.start(f"compute.{request.method.id}", resource["selfLink"])

    def _complete_disk(self, disk: Fields, index: int, template: Link) -> None:
        """The image has to exist, but is kept as it was spelt, so a family is resolved anew for each VM."""
        if image := disk.get("initializeParams.sourceImage"):
            resolve_image(self.world, image, template.project, f"{disk.path}.initializeParams.sourceImage")
        disk.document.update(kind="compute#attachedDisk", index=index)
        fill(disk.document, type="PERSISTENT", mode="READ_WRITE", deviceName=f"persistent-disk-{index}")
        fill(disk.document, boot=False, autoDelete=False)

    def _complete_interface(self, nic: Fields, index: int, template: Link) -> None:
        document, project = nic.document, template.project
        document.update(kind="compute#networkInterface", name=f"nic{index}")
        if "network" in document:
            document["network"] = self.world.resolve(document["network"], "networks", project, f"{nic.path}.network")
        if "subnetwork" in document:
            link = self.world.resolve(document["subnetwork"], "subnetworks", project, f"{nic.path}.subnetwork")
            network = self.store.get(link)["network"]
            nic.refuse("subnetwork", template.region not in (None, link.region), "It must be in the template's region.")
            nic.refuse("subnetwork", document.get("network", network) != network, "It is not part of the network.")
            document.update(subnetwork=link, network=network)
        elif "networkAttachment" not in document:
            document.setdefault("network", global_scope(project) / "networks/default")
        for access in document.get("accessConfigs", []):
            default_access_config(access)
        for access in document.get("ipv6AccessConfigs", []):
            fill(access, kind="compute#accessConfig", type="DIRECT_IPV6", name="external-ipv6", networkTier="PREMIUM")


def _complete_scheduling(properties: Fields) -> None:
    scheduling = properties.document.setdefault("scheduling", {})
    preemptible = is_preemptible(properties.part("scheduling"))
    model = scheduling.setdefault("provisioningModel", "STANDARD")
    migrates = model == "STANDARD" and not preemptible and not has_gpu(properties)
    fill(scheduling, preemptible=preemptible, automaticRestart=not preemptible)
    scheduling.setdefault("onHostMaintenance", "MIGRATE" if migrates else "TERMINATE")
