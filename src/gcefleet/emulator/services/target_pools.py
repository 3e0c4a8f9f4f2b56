"""Target pools."""

from gcefleet.emulator.documents import Json, fill
from gcefleet.emulator.links import Link
from gcefleet.emulator.services.collection import Collection
from gcefleet.emulator.services.request import Request


class TargetPools(Collection):
    names = ("targetPools",)
    kind = "targetPool"
    scopes = ("regions",)

    def create(self, request: Request, link: Link) -> None:
        self.store.add(link, self.kind, fill(request.body, description="", sessionAffinity="NONE"))

    def view(self, resource: Json) -> Json:
        groups = [self.world.groups[user] for user in self.store.users(resource["selfLink"])]
        managed = [member.link for group in groups for member in group.active() if member.vm]
        return resource | {"instances": resource.get("instances", []) + managed}
