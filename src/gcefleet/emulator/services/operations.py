"""Global, regional and zonal operations."""

from gcefleet.emulator.documents import Json
from gcefleet.emulator.services.collection import Collection
from gcefleet.emulator.services.service import Request


class Operations(Collection):
    names = ("globalOperations", "regionOperations", "zoneOperations")
    verbs = ("get", "wait", "list", "aggregatedList", "delete")
    kind = "operation"
    scopes = ("global", "regions", "zones")

    def wait(self, request: Request) -> Json:
        operation = self.store.get(request.target)
        self.world.operations.wait(operation)
        return operation

    def get(self, request: Request) -> Json:
        """Most clients wait by polling, and would sleep between polls."""
        return self.wait(request)

    def delete(self, request: Request) -> Json:
        """Only the receipt goes: the work carries on."""
        self.store.remove(self.store.get(request.target)["selfLink"])
        return {}
