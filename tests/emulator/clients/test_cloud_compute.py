"""The google-cloud-compute library, set up as docs/guides/other-clients.md shows.

An operation's own `result()` polls Google's host whatever the endpoint. So these tests call the `_unary` methods,
whose operations cannot poll, and wait through an operations client.
"""

from contextlib import ExitStack

import pytest

from tests.emulator.support import IMAGE

IN_ZONE = {"project": "p", "zone": "us-central1-a"}
PROPERTIES = {
    "disks": [{"boot": True, "auto_delete": True, "initialize_params": {"source_image": IMAGE}}],
    "network_interfaces": [{"network": "global/networks/default"}],
}
VM = PROPERTIES | {"machine_type": "zones/us-central1-a/machineTypes/n2-standard-2"}


@pytest.fixture
def connect(emulator):
    # The import takes seconds, which collecting other tests should not pay.
    from google.auth.credentials import AnonymousCredentials
    from google.cloud import compute_v1

    options = {"api_endpoint": emulator.endpoint.removesuffix("/compute/v1/")}
    with ExitStack() as clients:
        yield lambda name: clients.enter_context(
            getattr(compute_v1, f"{name}Client")(credentials=AnonymousCredentials(), client_options=options)
        )


@pytest.fixture
def wait(connect):
    def wait(operation, error=None):
        kind = "Zone" if operation.zone else "Region" if operation.region else "Global"
        scope = {} if kind == "Global" else {kind.lower(): (operation.zone or operation.region).rpartition("/")[2]}
        done = connect(f"{kind}Operations").wait(project="p", operation=operation.name, **scope)
        assert (done.status.name, [entry.code for entry in done.error.errors]) == ("DONE", [error] if error else [])

    return wait


@pytest.fixture
def template(connect, wait):
    def create(name, **properties):
        resource = {"name": name, "properties": PROPERTIES | {"machine_type": "n2-standard-2"} | properties}
        wait(connect("InstanceTemplates").insert_unary(project="p", instance_template_resource=resource))
        return f"global/instanceTemplates/{name}"

    return create


def test_instance_life(connect, wait):
    instances, vm = connect("Instances"), IN_ZONE | {"instance": "vm"}
    wait(instances.insert_unary(**IN_ZONE, instance_resource=VM | {"name": "vm"}))
    labels = {"labels": {"tier": "db"}, "label_fingerprint": instances.get(**vm).label_fingerprint}
    wait(instances.set_labels_unary(**vm, instances_set_labels_request_resource=labels))
    wait(instances.stop_unary(**vm))
    stopped = instances.get(**vm)
    assert (stopped.status, stopped.labels, stopped.disks[0].disk_size_gb) == ("TERMINATED", {"tier": "db"}, 10)
    assert stopped.network_interfaces[0].network_i_p.startswith("10.128.")
    wait(instances.delete_unary(**vm))
    assert list(instances.list(**IN_ZONE)) == []


def test_lists_page_filter_and_aggregate(connect, wait):
    instances = connect("Instances")
    for name in "abc":
        wait(instances.insert_unary(**IN_ZONE, instance_resource=VM | {"name": name}))
    pages = instances.list(request=IN_ZONE | {"max_results": 1, "filter": "name != b"}).pages
    assert [[vm.name for vm in page.items] for page in pages] == [["a"], ["c"]]
    counts = {scope: len(found.instances) for scope, found in instances.aggregated_list(project="p") if found.instances}
    assert counts == {"zones/us-central1-a": 3}


def test_failures_reach_the_caller(connect, wait, emulator):
    from google.api_core import exceptions

    instances = connect("Instances")
    with pytest.raises(exceptions.NotFound, match="was not found"):
        instances.get(**IN_ZONE, instance="vm")
    emulator.set_capacity("us-central1-a", "n2", 0)
    wait(instances.insert_unary(**IN_ZONE, instance_resource=VM | {"name": "vm"}), "ZONE_RESOURCE_POOL_EXHAUSTED")


def test_stateful_group_takes_a_new_template(connect, wait, emulator, template):
    managers, group = connect("InstanceGroupManagers"), IN_ZONE | {"instance_group_manager": "g"}
    manager = {"name": "g", "instance_template": template("small"), "target_size": 0}
    wait(managers.insert_unary(**IN_ZONE, instance_group_manager_resource=manager))
    members = {"instances": [{"name": "db", "preserved_state": {"metadata": {"role": "primary"}}}]}
    wait(managers.create_instances_unary(**group, instance_group_managers_create_instances_request_resource=members))
    change = {"instance_template": template("large", machine_type="n2-standard-4")}
    wait(managers.patch_unary(**group, instance_group_manager_resource=change))
    everyone = {"all_instances": True}
    wait(
        managers.apply_updates_to_instances_unary(
            **group, instance_group_managers_apply_updates_request_resource=everyone
        )
    )
    emulator.settle()
    assert managers.get(**group).status.is_stable
    [member] = managers.list_managed_instances(**group)
    assert member.preserved_state_from_config.metadata == {"role": "primary"}
    assert connect("Instances").get(**IN_ZONE, instance="db").machine_type.endswith("/n2-standard-4")


def test_regional_group_spreads(connect, wait, emulator, template):
    managers, region = connect("RegionInstanceGroupManagers"), {"project": "p", "region": "us-central1"}
    manager = {"name": "g", "instance_template": template("t"), "target_size": 3}
    wait(managers.insert_unary(**region, instance_group_manager_resource=manager))
    emulator.settle()
    members = managers.list_managed_instances(**region, instance_group_manager="g")
    assert len({member.instance.split("/")[-3] for member in members}) == 3


def test_reservation_is_consumed(connect, wait):
    reservations = connect("Reservations")
    terms = {"count": 2, "instance_properties": {"machine_type": "n2-standard-2"}}
    wait(reservations.insert_unary(**IN_ZONE, reservation_resource={"name": "r", "specific_reservation": terms}))
    wait(connect("Instances").insert_unary(**IN_ZONE, instance_resource=VM | {"name": "vm"}))
    assert reservations.get(**IN_ZONE, reservation="r").specific_reservation.in_use_count == 1
