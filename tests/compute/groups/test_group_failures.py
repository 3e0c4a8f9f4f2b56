"""Each HTTP call of a write fails in turn. The user must hear of it, and the next apply must finish the job."""

import itertools

import pytest

from tests.support.group_site import metadata, named, site_fixture

site = site_fixture()
MESSAGE = "Google says no."


def stages(site, kind):
    """A configuration, and an edit of it."""
    if kind == "instance_group_manager":
        edit = {"description": "New", "named_port": [{"name": "web", "port": 80}], "target_size": 1}
        return site.group_config(target_size=2), edit
    site.group()
    if kind == "per_instance_config":
        return site.in_group | {"name": "a", "remove_instance_on_destroy": True}, {"preserved_state": metadata(k="v")}
    return site.in_group | {"instances": named("a", "b")}, {"instances": named("c", a=metadata(k="v"))}


@pytest.mark.parametrize("kind", ["instance_group_manager", "per_instance_config", "bulk_per_instance_config"])
@pytest.mark.long
def test_each_call_fails_in_turn(site, emulator, cloud, kind):
    config, edit = stages(site, kind)
    resource = site.resource(kind)

    def reported(write, skip):
        """Whether the write made enough calls to meet the fault."""
        emulator.settle()
        emulator.calls.clear()
        emulator.fail(None, status=403, reason="forbidden", message=MESSAGE, skip=skip)
        step = write()
        struck = any(call.status == 403 for call in emulator.calls)
        assert struck == any(MESSAGE in each.detail for each in step.errors), emulator.calls
        while not any(call.status == 403 for call in emulator.calls):  # Use the fault up.
            site.driver.data("image", family="debian-12", project="debian-cloud", check=False)
        emulator.settle()
        return struck

    for skip in itertools.count():
        struck = reported(lambda: resource.apply(config, check=False), skip)
        resource.apply(config)
        ids = cloud.vm_ids()
        struck |= reported(lambda: resource.apply(config | edit, check=False), skip)
        resource.apply(config | edit)
        assert resource.plan().action == "no-op"
        assert all(ids.get(name, vm_id) == vm_id for name, vm_id in cloud.vm_ids().items())
        assert kind == "instance_group_manager" or site.metadata_of("a")["k"] == "v"
        struck |= reported(lambda: resource.destroy(check=False), skip)
        resource.destroy()
        assert cloud.vms() == {}
        if not struck:
            break
