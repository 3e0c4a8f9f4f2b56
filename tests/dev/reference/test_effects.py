"""What the pages say that a change does, against the plan for that change and its disruption preview."""

import pytest

from gcefleet.compute.catalog import RESOURCES
from gcefleet.model import Bool, Effect, Enum, Int, Map, Str, StrList
from gcefleet.model.blocks import Nested
from gcefleet.model.effects import effect
from tests.support.terraform import ZONE

IMAGE = "debian-cloud/debian-12"
NETWORK = [{"network": "default"}]
TEMPLATE = {"machine_type": "n2-standard-2", "disk": [{"source_image": IMAGE}], "network_interface": NETWORK}
POLICY = {"type": "PROACTIVE", "minimal_action": "RESTART", "max_unavailable_fixed": 1, "max_surge_fixed": 1}
GROUP = {"base_instance_name": "a", "target_size": 2, "version": [{"instance_template": "global/instanceTemplates/t"}]}
SHAPE = {"count": 2, "instance_properties": [{"machine_type": "n2-standard-2"}]}
STATE = [{"metadata": {"role": "primary"}}]

# A configuration, and the effects that its edits must come to between them.
CASES = {
    "instance": (
        {
            "machine_type": "n2-standard-2",
            "allow_stopping_for_update": True,
            "boot_disk": [{"initialize_params": [{"image": IMAGE, "size": 20}]}],
            "network_interface": NETWORK,
            "scheduling": [{"automatic_restart": False, "on_host_maintenance": "TERMINATE"}],
            "shielded_instance_config": [{"enable_secure_boot": True}],
            "advanced_machine_features": [{"threads_per_core": 1}],
            "reservation_affinity": [{"type": "ANY_RESERVATION"}],
        },
        "NOTHING IN_PLACE STOP KEPT REPLACES",
    ),
    "instance_template": (TEMPLATE, "KEPT REPLACES"),
    "instance_group_manager": (
        GROUP | {"update_policy": [POLICY], "all_instances_config": [{"labels": {"a": "b"}}]},
        "NOTHING IN_PLACE ROLLOUT REPLACES",
    ),
    "per_instance_config": (
        {"instance_group_manager": "g", "minimal_action": "RESTART", "preserved_state": STATE},
        "NOTHING APPLIED REPLACES",
    ),
    "reservation": ({"zone": ZONE, "specific_reservation": [SHAPE]}, "NOTHING IN_PLACE KEPT GUARDED"),
    "disk": ({"size": 20}, "NOTHING IN_PLACE REPLACES"),
    "resource_policy": ({"group_placement_policy": [{"vm_count": 2}]}, "NOTHING IN_PLACE REPLACES"),
    "subnetwork": ({"network": "default", "ip_cidr_range": "10.1.0.0/24"}, "NOTHING IN_PLACE REPLACES"),
    "health_check": ({"http_health_check": [{"port": 80}]}, "NOTHING IN_PLACE REPLACES"),
}
OTHER_VALUES = {"machine_type": "n2-standard-4", "zone": "us-central1-b", "ip_cidr_range": "10.2.0.0/24"}


def other_values(field, value):
    if field.name in OTHER_VALUES:
        return [OTHER_VALUES[field.name]]
    if isinstance(field, Enum):
        return [choice for choice in field.choices if choice != value]
    if isinstance(field, Bool | Int):
        return [not value if isinstance(field, Bool) else (value or 0) + 1]
    others = {Str: "other", Map: {"other": "value"}, StrList: ["other"]}
    return [other for kind, other in others.items() if isinstance(field, kind)]


def edits(block, config, state, above=()):
    """Each argument in turn, in the blocks that the configuration has."""
    for field in block.fields:
        chain = (*above, field)
        if isinstance(field, Nested) and field.name in config:
            for inner, edited in edits(field.block, config[field.name][0], state[field.name][0], chain):
                yield inner, config | {field.name: [edited]}
        elif field.mode != "output" and field.name != "id":
            yield from ((chain, config | {field.name: other}) for other in other_values(field, state[field.name]))


def shown_by(plan):
    """The effects that agree with this plan. None, if it is refused for its value or changes nothing."""
    said = " ".join(f"{each.summary} {each.detail}" for each in plan.diagnostics)
    if "release reserved capacity" in said:
        return {Effect.GUARDED}
    if plan.errors:
        return None
    if plan.action == "replace":
        return {Effect.REPLACES}
    if "plan with -replace" in said:
        return {Effect.KEPT}
    if "needs a stop" in said:
        return {Effect.STOP}
    if "rolls out" in said:
        return {Effect.ROLLOUT}
    if "will restart" in said:
        return {Effect.APPLIED}
    return {Effect.NOTHING, Effect.IN_PLACE} if plan.action == "update" else None


@pytest.mark.parametrize("kind", CASES)
def test_a_plan_does_what_the_page_says(driver, kind):
    config, expected = CASES[kind]
    driver.create("instance_template", name="t", **TEMPLATE)
    if kind == "per_instance_config":
        driver.create("instance_group_manager", name="g", **GROUP)
    resource, declared = driver.create(kind, name="a", **config), RESOURCES[f"google_compute_{kind}"]
    resource.refresh()
    confirmed, wrong = set(), []
    for chain, edited in edits(declared, resource.config, resource.state):
        said, shown = effect(declared, chain), shown_by(resource.plan(edited, check=False, refresh=False))
        but = chain[-1].caveat
        if shown is None or (Effect.REPLACES in shown and "replaces" in but) or "only recorded" in but:
            continue
        if said in shown:
            confirmed.add(said.name)
        elif not (chain[0].name == "update_policy" and Effect.IN_PLACE in shown):  # No member lags, so none rolls.
            wrong.append((".".join(link.name for link in chain), said.name, [each.name for each in shown]))
    assert wrong == []
    assert confirmed == set(expected.split())


@pytest.mark.parametrize(
    ("edit", "writes"), [({"create_snapshot_before_destroy": True}, 0), ({"labels": {"a": "b"}}, 1)]
)
def test_state_only_means_that_nothing_is_written(driver, cloud, edit, writes):
    disk, declared = driver.create("disk", name="a"), RESOURCES["google_compute_disk"]
    assert effect(declared, (getattr(declared, *edit),)) is (Effect.IN_PLACE if writes else Effect.NOTHING)
    before = cloud.get(f"zones/{ZONE}/disks/a")
    disk.edit(**edit)
    assert (cloud.get(f"zones/{ZONE}/disks/a") != before) == bool(writes)
