"""For each rule of VMs, templates, policies and reservations: a world that breaks it, and a near miss."""

from tests.compute.rules import cases_vm_parts as p
from tests.compute.rules.cases_vm_parts import (
    BOUND,
    COMPACT,
    FLEX,
    LEGACY,
    MIGRATE,
    NAMING,
    SPOT,
    SPREAD,
    STOP,
    TERMINATE,
    Case,
    lasting,
    placed,
    policy,
    reservation,
    scheduled,
    template,
    vm,
    workload,
)

G2, N2D, C3, A3 = "g2-standard-4", "n2d-standard-2", "c3-standard-4", "a3-highgpu-8g"
SEV, SNP, TDX = map(p.confidential, ("SEV", "SEV_SNP", "TDX"))
LATER = {"termination_time": "2099-01-01T00:00:00Z"}
NOTICE = {"preemption_notice_duration": [{"seconds": 120}]}
DISCARD = {"on_instance_stop_action": [{"discard_local_ssd": True}]}
BOOT = {"source_image": "debian-cloud/debian-12"}


def over(make, fires, passes, **more):
    return Case(make(fires), make(passes), **more)


def titanium(status, choice):
    return vm("c4-standard-4-lssd", desired_status=status, local_ssd_on_stop=choice)


def in_region(region):
    [(kind, config)] = policy(**SPREAD)
    return [(kind, config | {"region": region}), *vm(resource_policies=[f"regions/{region}/resourcePolicies/near"])]


CASES = {
    "provisioning-model-must-exist": over(
        lambda model: scheduled(provisioning_model=model), "standard", "", provider_sees=False
    ),
    "misspelt-choice": over(lambda it: scheduled(on_host_maintenance=it), "migrate", "MIGRATE", provider_sees=False),
    "misspelt-machine-type": over(vm, "N2-standard-2", "n9-standart-2"),
    "spot-cannot-restart": Case(scheduled(preemptible=True), scheduled(**LEGACY)),
    "spot-cannot-migrate": over(lambda it: scheduled(**SPOT, **it), MIGRATE, {}),
    "preemptible-needs-spot-model": over(lambda it: scheduled(**LEGACY, provisioning_model=it), "STANDARD", ""),
    "spot-needs-preemptible": over(lambda it: scheduled(**SPOT | {"preemptible": it}), False, True),
    "preemption-notice-needs-spot": over(lambda it: scheduled(**it, **NOTICE), LEGACY, SPOT),
    "spot-machine-type": over(lambda it: vm(it, SPOT), "c3-standard-192-metal", "c3-standard-176"),
    "standard-machine-type": over(template, "a4-highgpu-8g", A3),
    "e2-must-migrate": over(lambda it: vm("e2-small", TERMINATE | it), {}, SPOT),
    "host-error-timeout-range": over(lambda it: scheduled(host_error_timeout_seconds=it), 100, 330),
    "ssd-recovery-timeout-range": over(lambda it: scheduled(local_ssd_recovery_timeout=[{"seconds": it}]), 90, 604800),
    "termination-action-needs-cause": over(lambda it: scheduled(**STOP, **it), {}, lasting(600)),
    "time-limit-needs-action": over(lambda it: scheduled(**lasting(600), **it), {}, SPOT),
    "run-duration-range": over(lambda it: scheduled(**STOP, **lasting(it)), 120 * 86400 + 1, 120 * 86400),
    "one-time-limit": over(lambda it: scheduled(**STOP, **LATER, **it), lasting(600), {}),
    "termination-time-format": over(
        lambda it: scheduled(**STOP, termination_time=it), "2099-01-01T00:00:00", "2099-01-01T00:00:00+01:00"
    ),
    "termination-time-in-future": over(
        lambda it: scheduled(**STOP, **it), {"termination_time": "2020-01-01T00:00:00Z"}, LATER, provider_sees=False
    ),
    "preemptible-takes-no-time-limit": over(lambda it: scheduled(**it, **STOP, **lasting(600)), LEGACY, SPOT),
    "timed-stop-discards-local-ssd": over(lambda it: vm(A3, STOP | lasting(600) | it), {}, DISCARD),
    "flex-start-needs-run-duration": Case(vm(G2, FLEX | {"max_run_duration": []}), vm(G2, FLEX)),
    "flex-start-needs-action": over(lambda it: vm(G2, FLEX | {"instance_termination_action": it}), None, "STOP"),
    "flex-start-run-duration-range": over(lambda it: template(G2, FLEX | lasting(it)), 599, 604800),
    "flex-start-cannot-migrate": over(lambda it: template("h4d-standard-192", FLEX | it), MIGRATE, {}),
    "flex-start-machine-type": over(lambda it: template("n1-standard-4", FLEX, guest_accelerator=it), [], p.T4),
    "flex-start-takes-no-reservation": over(
        lambda it: template(G2, FLEX, **it), NAMING, {"reservation_affinity": [{"type": "ANY_RESERVATION"}]}
    ),
    "flex-start-wait-range": over(
        lambda it: vm(G2, FLEX, params=[{"request_valid_for_duration": [{"seconds": it}]}]), 89, 90
    ),
    "reservation-bound-needs-reservation": over(lambda it: template(A3, BOUND, **it), {}, NAMING),
    "reservation-bound-machine-type": over(lambda it: template(it, BOUND, **NAMING), "a3-highgpu-4g", A3),
    "reservation-bound-must-end": over(
        lambda it: template(A3, BOUND | {"instance_termination_action": it}, **NAMING), None, "STOP"
    ),
    "specific-reservation-needs-name": over(
        lambda it: template(**it), {"reservation_affinity": [{"type": "SPECIFIC_RESERVATION"}]}, NAMING
    ),
    "named-reservation-must-be-specific": over(lambda it: reservation(required=it) + vm(**NAMING), False, True),
    "vm-must-match-reservation": over(lambda it: reservation(it) + vm(**NAMING), "n2-standard-8", "n2-standard-4"),
    "calendar-reservation-needs-bound": over(lambda it: p.calendar() + vm(A3, it, **NAMING), TERMINATE, BOUND),
    "reservation-size": over(lambda it: reservation(count=it), 1001, 1000),
    "reservation-machine-type": over(reservation, "a3-highgpu-4g", A3),
    "gpu-cannot-migrate": over(lambda it: vm(G2, it), MIGRATE, {}),
    "gpu-needs-n1": over(lambda it: vm(it, guest_accelerator=p.T4), "n2-standard-4", "custom-4-8192"),
    "confidential-machine-type": over(lambda it: vm("c2d-standard-2", TERMINATE, **it), SNP, SEV),
    "confidential-cannot-migrate": over(lambda it: vm(it, MIGRATE, **SEV), "c2d-standard-2", "c3d-standard-4"),
    "confidential-needs-milan": over(lambda it: vm(N2D, TERMINATE, min_cpu_platform=it, **SNP), "AMD Rome", None),
    "confidential-needs-nvme": over(lambda it: vm(N2D, TERMINATE, **SEV, **p.ssds(1, it)), "SCSI", "NVME"),
    "confidential-takes-no-reservation": over(
        lambda it: reservation(N2D) + vm(N2D, TERMINATE, **it, **NAMING), SNP, SEV
    ),
    "tdx-takes-no-sole-tenancy": Case(vm(C3, TERMINATE | p.TENANT, **TDX), vm(N2D, TERMINATE | p.TENANT, **SEV)),
    "local-ssd-machine-type": over(lambda it: vm(it, **p.ssds(1)), C3, f"{C3}-lssd"),
    "local-ssd-count": over(lambda it: vm(it, **p.ssds(1)), "n2d-highmem-32", "n2d-highmem-16"),
    "local-ssd-must-be-scratch": over(
        lambda it: template(disk=[BOOT, {"disk_type": "local-ssd", "type": it}]), None, "SCRATCH"
    ),
    "titanium-ssd-cannot-be-kept": over(
        lambda it: titanium("TERMINATED", it), "KEEP", "DISCARD", before=titanium("RUNNING", "KEEP")
    ),
    "machine-needs-hyperdisk": Case(vm("n4-standard-2", **p.booting("pd-balanced")), vm("n4-standard-2")),
    "disk-type-not-offered": over(lambda it: vm(C3, **p.booting(it)), "pd-standard", "pd-ssd"),
    "availability-domain-count-range": over(lambda it: policy(availability_domain_count=it), 9, 8),
    "max-distance-range": over(lambda it: policy(**COMPACT, max_distance=it), 4, 3),
    "vm-count-is-exact": over(lambda it: placed(COMPACT | it), {"vm_count": 2}, {}),
    "gpu-topology-needs-collocation": over(lambda it: policy(gpu_topology="1x72", **it), {}, COMPACT),
    "one-workload-topology": over(
        lambda it: workload(accelerator_topology="1x72", max_topology_distance=it), "BLOCK", ""
    ),
    "topology-needs-high-throughput": over(
        lambda it: workload("HIGH_AVAILABILITY", max_topology_distance=it), "BLOCK", None
    ),
    "policy-in-same-region": over(in_region, "us-east1", "us-central1"),
    "availability-domain-range": over(lambda it: placed(SPREAD, scheduling={"availability_domain": it}), 4, 3),
    "placement-takes-no-sole-tenancy": Case(
        placed(SPREAD, scheduling=p.TENANT), policy(**SPREAD) + vm(scheduling=p.TENANT)
    ),
    "flex-start-takes-no-spread-policy": over(lambda it: placed(it, G2, FLEX), SPREAD, COMPACT),
    "compact-machine-type": over(lambda it: placed(it, "e2-small"), COMPACT, SPREAD),
    "close-placement-cannot-migrate": over(lambda it: placed(COMPACT | {"max_distance": it}, scheduling=MIGRATE), 2, 3),
    "closest-placement-machine-type": over(lambda it: placed(COMPACT | {"max_distance": 1}, it), A3, "a3-edgegpu-8g"),
    "spread-policy-size": over(lambda it: placed(SPREAD, "e2-micro", count=it), 257, 256, provider_sees=False),
    "compact-policy-size": over(
        lambda it: placed(COMPACT | {"max_distance": 1}, scheduling=TERMINATE, count=it), 23, 22, provider_sees=False
    ),
}
