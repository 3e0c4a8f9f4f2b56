"""Host maintenance on request."""

from gcefleet.emulator import errors
from gcefleet.emulator.documents import Json
from gcefleet.emulator.fleet import power, preemption, termination
from gcefleet.emulator.services.instances.base import InstanceService
from gcefleet.emulator.services.request import Request


class InstanceMaintenance(InstanceService):
    verbs = ("simulateMaintenanceEvent",)

    def simulate_maintenance_event(self, request: Request) -> Json:
        """The VM does what its scheduling says, and a system operation records it."""
        vm = self.vm(request)
        if vm["status"] != "RUNNING":
            raise errors.not_ready(vm["selfLink"])
        if preemption.can_preempt(vm):
            operation = self.acknowledge(request, vm)
            preemption.preempt(self.world, vm)
            return operation
        if vm["scheduling"]["onHostMaintenance"] == "MIGRATE":
            termination.record(self.world, vm, "migrateOnHostMaintenance", "Instance migrated during maintenance.")
            return self.acknowledge(request, vm)
        termination.record(self.world, vm, "terminateOnHostMaintenance", "Instance terminated during maintenance.")
        if vm["scheduling"]["automaticRestart"]:
            return power.restart(self.world, vm, request.verb)
        return power.halt(self.world, vm, request.verb, "TERMINATED")
