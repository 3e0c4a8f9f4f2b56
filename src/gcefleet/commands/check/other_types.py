"""What a plan disrupts through the types that gcefleet does not implement, as far as their names tell."""

from gcefleet.compute.disruption import Disruption, is_spared
from gcefleet.terraform.plans.plan import Planned

# Each with what it holds one of.
_HOLD_ONE = {
    "google_compute_instance_from_machine_image": "VM",
    "google_compute_global_address": "address",
    "google_compute_snapshot": "snapshot",
    "google_compute_region_snapshot": "snapshot",
    "google_compute_instant_snapshot": "snapshot",
    "google_compute_region_instant_snapshot": "snapshot",
    "google_compute_image": "image",
    "google_compute_machine_image": "image",
    "google_compute_storage_pool": "storage pool",
}
_HOLD_VMS = (
    "google_compute_node_group",
    "google_container_cluster",
    "google_container_node_pool",
    "google_dataproc_cluster",
    "google_notebooks_instance",
    "google_tpu_node",
    "google_tpu_v2_queued_resource",
    "google_tpu_v2_vm",
    "google_workbench_instance",
)
_PROJECT = "google_project"
_LABELS = {"labels", "effective_labels", "terraform_labels", "label_fingerprint"}
_HARMLESS = _LABELS | {"description", "deletion_policy", "deletion_protection", "timeouts", "allow_stopping_for_update"}
_HARMLESS_TO_ONE_VM = _HARMLESS | {"metadata", "metadata_fingerprint", "tags", "tags_fingerprint"}


def disruptions(resource: Planned) -> list[Disruption]:
    """No value is quoted, so none that is sensitive."""
    kind, before, unit = resource.type, resource.values.before or {}, _HOLD_ONE.get(resource.type)
    if resource.is_data or resource.action in ("none", "create") or not (unit or kind in (*_HOLD_VMS, _PROJECT)):
        return []
    if resource.action != "update":
        if is_spared(before) or before.get("skip_delete") is True:
            return []
        cause = f"the {kind} is {'replaced' if resource.action == 'replace' else 'destroyed'}"
        verb = "release" if unit == "address" else "delete"
        return [Disruption("REPLACE", verb, 1 if unit else None, (), cause, certain=bool(unit), unit=unit or "VM")]
    cause = f"gcefleet does not know what this edit of a {kind} does"
    if unit == "VM" and _edited(resource) - _HARMLESS_TO_ONE_VM:
        return [Disruption("RESTART", "restart or stop", 1, (), cause, certain=False)]
    if kind in _HOLD_VMS and _edited(resource) - _HARMLESS:
        return [Disruption("REPLACE", "recreate or delete", None, (), cause, certain=False)]
    return []


def _edited(resource: Planned) -> set[str]:
    before, after, unknown = resource.values.before or {}, resource.values.after or {}, resource.values.after_unknown
    names = {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}
    return names | ({name for name, mark in unknown.items() if mark is True} if isinstance(unknown, dict) else set())
