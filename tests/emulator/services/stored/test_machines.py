import pytest

from tests.emulator.lone_vms import vm_body
from tests.emulator.support import REGION, ZONE, RefusedError, relative


def test_a_vm_is_made_from_a_machine_image_whose_source_has_gone(api):
    source = api.insert(f"{ZONE}/instances", **vm_body(name="source", labels={"a": "b"}, tags={"items": ["web"]}))
    size = api.get(source)["disks"][0]["diskSizeGb"]
    image = api.insert("global/machineImages", name="image", sourceInstance=source)
    api.write("DELETE", source)
    vm = api.get(api.insert(f"{ZONE}/instances", name="copy", sourceMachineImage=image, tags={"items": ["db"]}))
    assert (vm["status"], vm["labels"], vm["tags"]["items"]) == ("RUNNING", {"a": "b"}, ["db"])
    assert api.get(relative(vm["disks"][0]["source"]))["sizeGb"] == size
    assert vm["sourceMachineImage"] == api.get(image)["selfLink"]


def test_a_node_group_counts_its_nodes_and_keeps_its_template_in_use(api):
    node_type = api.get(f"{ZONE}/nodeTypes/n1-node-96-624")
    assert (node_type["guestCpus"], node_type["memoryMb"]) == (96, 624 * 1024)
    template = api.insert(f"{REGION}/nodeTemplates", name="t", nodeType=node_type["name"])
    api.write("POST", f"{ZONE}/nodeGroups", {"name": "g", "nodeTemplate": template}, initialNodeCount=1)
    group = f"{ZONE}/nodeGroups/g"
    api.write("POST", f"{group}/addNodes", {"additionalNodeCount": 2})
    first = api.call("POST", f"{group}/listNodes")["items"][0]
    api.write("POST", f"{group}/deleteNodes", {"nodes": [first["name"]]})
    assert api.get(group)["size"] == 2
    with pytest.raises(RefusedError, match="nodeGroups/g"):
        api.write("DELETE", template)


def test_a_storage_pool_is_in_use_while_it_has_a_disk(api):
    body = {"storagePoolType": "hyperdisk-balanced", "poolProvisionedCapacityGb": 10240}
    pool = api.insert(f"{ZONE}/storagePools", name="pool", **body)
    disk = api.insert(f"{ZONE}/disks", name="d", type=f"{ZONE}/diskTypes/hyperdisk-balanced", storagePool=pool)
    assert api.get(pool)["status"]["diskCount"] == "1"
    with pytest.raises(RefusedError, match="disks/d"):
        api.write("DELETE", pool)
    api.write("DELETE", disk)
    api.write("DELETE", pool)


def test_no_guest_writes_attributes(api):
    vm = api.insert(f"{ZONE}/instances", **vm_body(name="vm"))
    assert api.get(f"{vm}/getGuestAttributes")["queryValue"] == {}
    with pytest.raises(RefusedError, match="404"):
        api.get(f"{vm}/getGuestAttributes", variableKey="a/b")


def test_a_zone_has_metadata_of_its_own(api):
    path = f"{ZONE}/instanceSettings"
    for key, mask in (("a", "*"), ("b", "*"), ("c", "metadata.items.c")):
        api.write("PATCH", path, {"metadata": {"items": {key: "1"}}}, updateMask=mask)
    assert api.get(f"{path}/")["metadata"]["items"] == {"b": "1", "c": "1"}
    assert "items" not in api.get("zones/us-central1-b/instanceSettings")["metadata"]
