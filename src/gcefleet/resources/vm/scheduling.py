"""How a VM gets its capacity, and when it ends."""

from typing import Self

from gcefleet.declare import Block, Bool, Enum, Int, Json, One, SetOf, Str, StrSet

PROVISIONING_MODELS = ("STANDARD", "SPOT", "FLEX_START", "RESERVATION_BOUND")
_GPU_FAMILIES = ("a2", "a3", "a4", "a4x", "g2", "g4")


class Duration(Block):
    seconds = Int("Whole seconds.", mode="required", send_zero=True)
    nanos = Int("Nanoseconds on top.")


class NodeAffinity(Block):
    key = Str("Label of a sole-tenant node.", mode="required")
    operator = Enum("Whether the label must or must not have one of the values.", ("IN", "NOT_IN"), mode="required")
    values = StrSet("Values of the label.", mode="required")


class StopAction(Block):
    discard_local_ssd = Bool("Discard Local SSD data when the time limit stops the VM.", default=False, send_zero=True)


class Scheduling(Block):
    automatic_restart = Bool("Restart after a host failure.", default=True, send_zero=True)
    availability_domain = Int("Domain of a spread placement policy, from 1.")
    instance_termination_action = Enum("What ends a preempted or expired VM.", ("STOP", "DELETE"))
    local_ssd_recovery_timeout = One(Duration, "How long to try to recover Local SSD data after a host failure.")
    maintenance_interval = Enum("How often maintenance comes.", ("AS_NEEDED", "PERIODIC", "RECURRENT"), beta=True)
    max_run_duration = One(Duration, "Time until the VM is ended.")
    min_node_cpus = Int("Least number of vCPUs that it takes on a sole-tenant node.")
    node_affinities = SetOf(NodeAffinity, "Sole-tenant nodes that it may run on.")
    on_host_maintenance = Enum(
        "What host maintenance does. TERMINATE by default for VMs that cannot migrate.",
        ("MIGRATE", "TERMINATE"),
        mode="server",
    )
    on_instance_stop_action = One(StopAction, "What a STOP at the time limit does.")
    preemptible = Bool("Google may end the VM at any time. Set it with SPOT.", default=False, send_zero=True)
    provisioning_model = Enum("How capacity is obtained.", PROVISIONING_MODELS, mode="server")
    termination_time = Str("RFC 3339 time at which the VM is ended.")

    def adjust(self, prior: Self | None, config: Self) -> None:
        # Google fills these in for a Spot VM, and undoing that would rebuild it on every apply.
        if prior and prior.provisioning_model == self.provisioning_model == "SPOT":
            if config[Scheduling.preemptible] is None:
                self.preemptible = prior.preemptible
            if not config.instance_termination_action and prior.instance_termination_action == "STOP":
                self.instance_termination_action = "STOP"


def default_maintenance(vm: Json) -> None:
    """In a request, choose TERMINATE for a VM that cannot migrate. Google's own default would be refused."""
    scheduling = vm.setdefault("scheduling", {})
    cannot_migrate = (
        scheduling.get("preemptible")
        or scheduling.get("provisioningModel", "STANDARD") != "STANDARD"
        or vm.get("guestAccelerators")
        or vm.get("machineType", "").rpartition("/")[2].partition("-")[0] in _GPU_FAMILIES
    )
    if cannot_migrate:
        scheduling.setdefault("onHostMaintenance", "TERMINATE")
